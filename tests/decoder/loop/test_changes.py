"""A new level, or a new kind of signal, costs a frame or two and no more."""

import numpy as np
import pytest

import signloop

pytestmark = pytest.mark.accuracy


def waves(count, seed):
    """Smooth and never repeating, with unit variance."""
    noise = np.random.default_rng(seed).standard_normal(count + 31)
    smooth = np.convolve(noise, np.hanning(32), "valid")
    return (smooth - smooth.mean()) / smooth.std()


@pytest.mark.parametrize("offset", [30, 1000])
@pytest.mark.parametrize(("block", "median_db"), [(128, 14), (512, 3)])
def test_a_long_first_frame_is_found_on_top_of_an_offset(offset, block, median_db):
    sizes = {"frame": 512, "bits": 512, "block": block}
    errors = [
        signloop.simulate(waves(512, s) + offset, seed=s, **sizes).error[0] for s in range(12)
    ]
    assert -20 * np.log10(np.median(errors)) > median_db
    assert max(errors) < 3


def test_an_encoder_that_is_left_alone_closes_in_on_a_step():
    errors = []
    for seed in range(12):
        signal = waves(384, seed) + 100 * (np.arange(384) >= 256)
        errors.append(signloop.simulate(signal, frame=128, bits=256, block=256, seed=seed).error[2])
    assert np.median(errors) < 0.3


def test_dense_frames_do_not_outstay_a_turn_to_sparse_ones(frames):
    after = []
    for seed in range(5):
        signal = np.concatenate((0.2 * waves(1500, seed), frames(12, seed=seed).ravel()))
        after.extend(signloop.simulate(signal, block=200, seed=seed).snr_db[-4:])
    assert np.median(after) > 150


def test_a_sparse_champion_does_not_keep_dense_frames_to_itself():
    sizes, after = {"frame": 256, "bits": 512, "block": 16, "link": "ble"}, []
    for seed in range(6):
        sparse = np.random.default_rng(seed).permuted(np.eye(1, 256).repeat(8, 0), axis=1)
        signal = np.concatenate((16 * sparse.ravel(), waves(8 * 256, seed)))
        after.append(np.median(signloop.simulate(signal, seed=seed, **sizes).snr_db[-4:]))
    assert min(after) > 25
