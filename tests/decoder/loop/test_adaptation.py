"""The decoder is told nothing, and must follow whatever the stream does."""

import itertools

import numpy as np
import pytest

import signloop

pytestmark = pytest.mark.accuracy


def snr_db(frames, offset=0.0, **options):
    """Each frame's, scored without the offset."""
    decoded = signloop.simulate((frames + offset).ravel(), **options).reconstruction
    errors = (frames + offset - decoded.reshape(frames.shape)) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return 10 * np.log10((frames**2).sum(axis=1) / errors.sum(axis=1))


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e6, 0), (1e-25, 0), (1, 100), (1, -1e4)])
def test_scale_and_offset_cost_nothing_after_a_few_frames(frames, gain, offset):
    signal = frames(100)
    plain, changed = snr_db(signal)[5:], snr_db(gain * signal, offset)[5:]
    assert np.median(changed) > np.median(plain) - 3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gain", [100, 0.01])
def test_a_jump_in_level_is_followed_within_three_frames(frames, gain, seed):
    signal = frames(24, seed=seed)
    signal[12:] *= gain
    after = snr_db(signal, seed=seed)[15:]
    assert after.min() > 110
    assert np.median(after) > 145


def test_a_silence_leaves_no_trace(frames):
    after = []
    for quiet, seed in itertools.product([slice(0, 8), slice(5, 8), slice(7, 8)], range(3)):
        signal = frames(16, seed=seed)
        signal[quiet] = 0
        after.extend(snr_db(signal, seed=seed)[11:])
    assert min(after) > 110


def test_a_change_of_sparsity_is_followed(frames):
    snr = snr_db(np.concatenate((frames(15), frames(15, sparsity=12), frames(10, sparsity=3))))
    assert np.median(snr[20:30]) > 50
    assert np.median(snr[33:]) > 220


def test_a_single_frame_on_its_own():
    snr = [signloop.simulate(frames=1, seed=seed).snr_db[0] for seed in range(10)]
    assert np.median(snr) > 135
    assert min(snr) > 100


@pytest.mark.parametrize("level", [0.0, 5.0, -1e-9])
def test_a_constant_is_ordinary_input(level):
    for seed in range(5):
        decoded = signloop.simulate(np.full(350, level), seed=seed).reconstruction
        # If the Kalman filters win the first frame, their rounding holds it near 110 dB.
        np.testing.assert_allclose(decoded[:100], level, rtol=1e-4, atol=1e-20)
        np.testing.assert_allclose(decoded[100:], level, rtol=1e-6, atol=1e-20)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"block": 1}, 160),
        ({"block": 200}, 140),
        ({"sparsity": 100}, 4),
        ({"bits": 2000, "frames": 3}, 290),
        ({"frame": 1, "sparsity": 1}, 250),
        ({"frame": 7, "sparsity": 7, "bits": 333}, 150),
        ({"bits": 1, "block": 1}, -30),
        ({"noise": 0}, 2),
        ({"flips": "25%", "frames": 30}, -1),
    ],
    ids=str,
)
def test_extreme_settings_stay_finite(options, least):
    result = signloop.simulate(**{"frames": 10, **options})
    assert np.isfinite(result.reconstruction).all()
    assert result.summary["snr_db_median"] > least


@pytest.mark.parametrize("size", [16, 100])
def test_a_lone_pulse_that_is_small_by_chance_does_not_cost_the_next(frames, size):
    """A pulse's place takes some 8 of the 32 bits, and each of the others gains up to 6 dB."""
    after = []
    for seed in range(3):
        signal = frames(150, size=size, sparsity=1, seed=seed)
        heights, scores = abs(signal).max(axis=1), snr_db(signal, frame=size, bits=32, block=4)
        after.extend(scores[11:][(heights[10:-1] < 0.15) & (heights[11:] > 0.5)])
    assert len(after) > 20
    assert np.median(after) > 80


def test_empty_frames_between_pulses_do_not_cost_the_pulses(frames):
    scores = []
    for seed in range(6):
        signal = np.sign(frames(66, sparsity=1, seed=seed))
        signal[6:] *= (np.arange(60) % 6 == 5)[:, None]
        scores.extend(snr_db(signal, bits=40, block=10, seed=seed)[11::6])
    assert np.median(scores) > 60


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_tone_after_pulses_is_not_taken_for_emptiness(frames, seed):
    signal = frames(42, size=32, sparsity=1, seed=seed)
    signal[12:] = 1e-4 * np.sin(0.21 * np.arange(30 * 32)).reshape(30, 32)
    assert np.median(snr_db(signal, frame=32, bits=64, block=8, seed=seed)[22:]) > 50
