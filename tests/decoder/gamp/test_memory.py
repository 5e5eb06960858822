"""Frames that are decoded with the help of those before them, with nothing told."""

import numpy as np
import pytest
import sleepecg

import signloop
from signloop.decoder.gamp import constants

pytestmark = pytest.mark.accuracy


def snr_db(signal, decoded):
    return 10 * np.log10(np.var(signal) / np.mean((signal - decoded) ** 2))


@pytest.mark.parametrize("feedback", ["compact", "thresholds"])
@pytest.mark.parametrize("frame", [16, 32])
def test_short_frames_of_an_ecg_once_a_few_beats_are_known(frame, feedback):
    ecg = sleepecg.get_toy_ecg()[0][:7200]
    sizes = {"frame": frame, "bits": 2 * frame, "block": frame // 4}
    result = signloop.simulate(ecg, feedback=feedback, **sizes)
    assert snr_db(ecg[3600:], result.reconstruction[3600:]) > (22 if feedback == "compact" else 20)
    assert abs(np.median(result.predicted_snr_db - result.snr_db)) < 3


@pytest.mark.parametrize(("frame", "block"), [(32, 8), (256, 16)])
def test_steady_tones_off_the_grid(frame, block):
    time = np.arange(4096)
    signal = np.sin(0.213 * time) + 0.6 * np.sin(0.911 * time + 1) + 0.3 * np.sin(1.77 * time)
    decoded = signloop.simulate(signal, frame=frame, bits=2 * frame, block=block).reconstruction
    assert snr_db(signal[2048:], decoded[2048:]) > 40


@pytest.mark.parametrize(("frame", "period"), [(64, 64), (256, 64), (256, 300)])
def test_frames_that_repeat_go_on_gaining(frame, period):
    signal = np.resize(np.random.default_rng(0).standard_normal(period), 20 * frame)
    snr = signloop.simulate(signal, frame=frame, bits=2 * frame, block=16).snr_db
    assert snr[-3:].min() > snr[0] + 30


def test_an_event_is_decoded_under_its_own_spectrum(monkeypatch):
    """Nothing in the noise before it tells how this burst rings."""
    time = np.arange(400)
    signal = 300 * np.sin(0.45 * time) * np.exp(-(((time - 300) / 25) ** 2))
    signal += np.random.default_rng(0).standard_normal(400)

    def mean_snr():
        return np.mean([signloop.simulate(signal, seed=s).summary["snr_db"] for s in range(6)])

    whole = mean_snr()
    monkeypatch.setattr(constants, "OWN_SPECTRUM", (0, *constants.OWN_SPECTRUM[1:]))
    assert whole > mean_snr() + 2


@pytest.mark.parametrize("options", [{}, {"thresholds": "estimate"}, {"feedback": "thresholds"}])
def test_a_support_that_stays_is_used(options):
    rng, frames = np.random.default_rng(0), np.zeros((30, 100))
    frames[:, rng.choice(100, 10, replace=False)] = rng.standard_normal((30, 10))
    still, moving = (
        np.median(signloop.simulate(signal.ravel(), **options).snr_db[10:])
        for signal in (frames, rng.permuted(frames, axis=1))
    )
    assert still > moving + 10


def test_a_converters_levels_are_recovered_and_the_gain_is_predicted():
    rng, time = np.random.default_rng(0), np.arange(4096)
    smooth = 20 * np.sin(time / 300) + 0.3 * rng.standard_normal(len(time))
    sizes = {"frame": 256, "bits": 512, "block": 16}
    dithered = np.rint(smooth) + rng.uniform(-0.25, 0.25, len(time))
    on, off = (signloop.simulate(signal, **sizes) for signal in (np.rint(smooth), dithered))
    assert np.median(on.error[8:]) < np.median(off.error[8:]) / 2
    assert 1 / 3 < np.median(on.error[8:] / on.predicted_error[8:]) < 2


@pytest.mark.parametrize("frame", [32, 256])
def test_noise_on_evenly_spaced_levels_is_not_snapped_away(frame):
    time = np.arange(4096)
    signal = np.rint(abs(time / 100 % 20 - 10)) + np.random.default_rng(0).normal(0, 0.06, 4096)
    result = signloop.simulate(signal, frame=frame, bits=2 * frame, block=16)
    ratios = result.error / result.predicted_error
    assert np.median(ratios) < 10 ** (4 / 20)
    assert np.mean(ratios > 10**0.5) < 0.07


def test_long_frames_gain_from_their_patches(monkeypatch):
    ecg, sizes = sleepecg.get_toy_ecg()[0][:5120], {"frame": 256, "bits": 512, "block": 16}
    refined = signloop.simulate(ecg, **sizes).summary["snr_db"]
    monkeypatch.setattr(constants, "SHORTEST_REFINED", np.inf)
    assert refined > signloop.simulate(ecg, **sizes).summary["snr_db"] + 0.5


def test_one_bad_frame_does_not_spoil_the_next():
    signal = np.sin(0.3 * np.arange(1920))
    signal[960:992] = np.random.default_rng(0).normal(0, 30, 32)
    result = signloop.simulate(signal, frame=32, bits=64, block=8)
    assert np.median(result.snr_db[33:40]) > 15
    assert np.median(result.snr_db[50:]) > 30


@pytest.mark.parametrize(
    ("frame", "sparsity", "bits", "least"), [(32, 2, 32, 18), (16, 1, 24, 18), (64, 2, 40, 32)]
)
def test_memory_does_not_take_over_short_sparse_frames(frame, sparsity, bits, least):
    sizes = {"frame": frame, "sparsity": sparsity, "bits": bits, "block": 12}
    snr_db = [signloop.simulate(frames=60, seed=seed, **sizes).snr_db for seed in range(4)]
    assert np.median(snr_db) > least
