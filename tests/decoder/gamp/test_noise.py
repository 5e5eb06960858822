"""Noise that thresholds at the estimate hide is found, and counts as error where it may be hiss."""

import numpy as np
import pytest

import signloop
from signloop.decoder.gamp.noise import NoiseFit
from signloop.decoder.gamp.sparse.offsets import Offset
from signloop.sensing.bases import OFFSET

pytestmark = pytest.mark.accuracy


def streams(make, seeds=4, first=4, **options):
    """True over predicted error in dB, and the SNR, of each stream's frames from `first` on."""
    results = [signloop.simulate(make(seed), seed=seed, **options) for seed in range(seeds)]
    misses = [20 * np.log10(result.error / result.predicted_error) for result in results]
    return np.array(misses)[:, first:], np.array([result.snr_db for result in results])[:, first:]


def on_hiss(frames, below_db, seed):
    deviation = np.sqrt(np.mean(frames**2)) * 10 ** (-below_db / 20)
    return (frames + np.random.default_rng(seed).normal(0, deviation, frames.shape)).ravel()


@pytest.mark.parametrize(("bits", "noise"), [(200, 150), (100, 40)])
def test_a_noise_that_only_the_last_probe_reaches_is_learned(frames, bits, noise):
    """Clean frames would end some 25 dB further down."""
    misses, _ = streams(lambda s: frames(45, seed=s).ravel(), first=20, bits=bits, noise=noise)
    assert np.mean(misses > 10) < 0.08
    assert abs(np.median(misses)) < 5


@pytest.mark.parametrize(("sparsity", "bits", "below_db"), [(3, 100, 30), (5, 200, 60)])
def test_hiss_that_the_rows_cannot_tell_from_noise_counts_as_error(
    frames, sparsity, bits, below_db
):
    misses, _ = streams(
        lambda s: on_hiss(frames(24, sparsity=sparsity, seed=s), below_db, s), bits=bits
    )
    assert np.mean(misses > 10) < 0.05
    assert np.median(misses) < 5


@pytest.mark.parametrize("rows", ["orthogonal", "sign"])
def test_noise_that_they_can_tell_from_hiss_does_not(frames, rows):
    misses, _ = streams(lambda s: frames(24, seed=s).ravel(), noise=30, rows=rows)
    assert abs(np.median(misses)) < 2.5


def test_a_noise_that_has_ended_is_forgotten(frames):
    def make(seed):
        return np.concatenate((on_hiss(frames(10, seed=seed), 47, seed), frames(12).ravel()))

    assert np.median(streams(make, seeds=12, first=15)[1]) > 170


def test_frames_of_uneven_size_are_not_taken_for_noisy_ones(frames):
    """Their probes fail often, but at coefficients that are then found."""

    def make(seed):
        sizes = np.exp(2 * np.random.default_rng(seed).normal(size=(20, 100)))
        return (np.sign(frames(20, sparsity=8, seed=seed)) * sizes).ravel()

    misses, snr_db = streams(make, block=16)
    assert np.percentile(snr_db, 20) > 70
    assert np.median(misses) > -4


def test_a_level_that_was_fixed_before_the_noise_was_found_is_mended():
    shares = []
    for seed in (21, 6300):
        result = signloop.simulate(frames=60, noise=30, seed=seed)
        errors = (result.reconstruction - result.signal).reshape(60, 100)[30:]
        shares.append(np.median(errors.mean(axis=1) ** 2 / (errors**2).mean(axis=1)))
    assert max(shares) < 0.03


def test_slabs_that_the_noise_hides_do_not_keep_their_weight():
    runs = [signloop.simulate(frames=50, noise=10, seed=seed) for seed in range(10, 18)]
    assert np.mean([run.snr_db[10:] for run in runs]) > 20.5


def test_a_level_is_no_surer_than_the_noisy_frames_make_it_unless_it_never_moved():
    moved, still = Offset(OFFSET, 1.0), Offset(OFFSET, 1.0)
    moved.remember(3.0, 1e-15, 0.0)
    for frames in range(1, 4):
        moved.remember(3.0, 1e-15, 1e-6)
        still.remember(0.0, 1e-15, 1e-6)
        assert (moved.variance, still.variance) == (1e-6 / frames, 0.0)


def test_the_furthest_of_many_failed_probes_still_counts():
    noises = 10.0 ** np.arange(-12, -3)
    failed = 5.0 * sum(noises >= reach for reach in (1e-10, 1e-9, 1e-6))
    fit = NoiseFit(np.log([1e-14, 1e-13]), np.zeros(2), 0.0)
    odds = fit.joined(noises, np.array([0 * failed, failed]), True, 0.0)
    assert odds[noises >= 1e-6].min() > odds[noises < 1e-6].max() + 3
