"""Covariances, mixtures and denoisers, on streams and in `decode`."""

import numpy as np
import pytest
from scipy import linalg

import signloop
from signloop import InputError, mixture

SMALL = {"frame": 32, "bits": 96, "block": 12, "sparsity": 2}
RNG = np.random.default_rng(0)
FIRST, SECOND = RNG.standard_normal((2, 32, 4))
LOW_RANK = FIRST @ FIRST.T
IN_FIRST = RNG.standard_normal((12, 4)) @ FIRST.T
IN_EITHER = np.where(np.arange(12)[:, None] % 2, IN_FIRST, 3 + IN_FIRST[:, :4] @ SECOND.T / 2)
EITHER = mixture([1, 1], [LOW_RANK, SECOND @ SECOND.T], [np.zeros(32), np.full(32, 3)])
SPARSE = RNG.standard_normal((12, 32)) * np.eye(32)[RNG.integers(32, size=(2, 12))].sum(axis=0)


def garrote(noisy, variance):
    return noisy * np.maximum(1 - 6 * variance / (noisy**2 + 1e-300), 0)


def wiener(noisy, variance):
    return LOW_RANK @ np.linalg.solve(LOW_RANK + variance * np.eye(32), noisy)


def wiener_with_variance(noisy, variance):
    gain = np.linalg.solve(LOW_RANK + variance * np.eye(32), LOW_RANK)
    return gain @ noisy, variance * np.trace(gain) / 32


CASES = {
    "covariance": (LOW_RANK, IN_FIRST),
    "mixture": (EITHER, IN_EITHER),
    "independent": (mixture([15, 1], [0, 1]), SPARSE),
    "separable denoiser": (garrote, SPARSE),
    "denoiser": (wiener, IN_FIRST),
    "denoiser with a variance": (wiener_with_variance, IN_FIRST),
}
cases = pytest.mark.parametrize(("prior", "frames"), CASES.values(), ids=CASES)


@cases
def test_a_true_prior_beats_a_white_one_and_predicts_its_error(prior, frames):
    white = frames.var() * np.eye(32)
    told, blind = (signloop.simulate(frames.ravel(), prior=p, **SMALL) for p in (prior, white))
    assert np.median(told.snr_db) > np.median(blind.snr_db) + 20
    assert np.median(told.predicted_snr_db - told.snr_db) < 3


@cases
def test_decode_takes_the_same_priors(prior, frames):
    rng, gains = np.random.default_rng(1), []
    for x in frames[:5]:
        rows = rng.normal(0, 0.01, (96, 32))
        thresholds = rng.normal(0, 0.01 * np.linalg.norm(x), 96)
        told, blind = (
            np.linalg.norm(signloop.decode(rows, rows @ x > thresholds, thresholds, prior=p) - x)
            for p in (prior, frames.var() * np.eye(32))
        )
        gains.append(blind / told)
    assert np.median(gains) > 2


def test_at_zero_thresholds_decode_gives_a_direction():
    rows, x = np.random.default_rng(1).standard_normal((96, 32)), IN_FIRST[0]
    direction = signloop.decode(rows, rows @ x > 0, prior=LOW_RANK)
    assert direction == pytest.approx(x / np.linalg.norm(x), abs=0.05)


@pytest.mark.parametrize("name", ["covariance", "independent", "denoiser"])
def test_a_prior_is_in_the_signals_units_whatever_the_mixers_gain(name):
    prior, frames = CASES[name]
    plain, scaled = (
        signloop.simulate(frames.ravel(), prior=prior, mixer_gain=gain, **SMALL)
        for gain in (1.0, 1 / 64)
    )
    assert np.median(scaled.snr_db) > 0.8 * np.median(plain.snr_db)


@pytest.mark.parametrize("link", [{"noise": 20}, {"flips": 0.02}, {"delay": "20ms", "loss": 0.1}])
def test_faults_and_links_leave_a_prior_of_use(link):
    options = {"prior": LOW_RANK, **SMALL, **link}
    snr = [signloop.simulate(IN_FIRST.ravel(), seed=seed, **options).snr_db for seed in range(3)]
    assert np.median(snr) > 20


@pytest.mark.parametrize("thresholds", ["zero", "dither"])
def test_a_prior_far_larger_than_any_threshold_so_far_is_kept(thresholds):
    options = {**SMALL, "thresholds": thresholds, "prior": 1e12 * LOW_RANK}
    assert np.median(signloop.simulate(1e6 * IN_FIRST.ravel(), **options).snr_db[6:]) > 5


def test_a_prior_that_is_far_too_small_is_stretched():
    covariance = linalg.toeplitz(0.95 ** np.arange(32))
    signal = 100 * np.random.default_rng(2).multivariate_normal(np.zeros(32), covariance, 20)
    result = signloop.simulate(signal.ravel(), prior=covariance, **SMALL)
    assert np.median(result.snr_db) > 12
    assert np.mean(result.predicted_snr_db > result.snr_db + 6) <= 0.1
    sparse = signloop.simulate(1e9 * SPARSE.ravel(), prior=CASES["independent"][0], **SMALL)
    assert np.median(sparse.snr_db) > 50


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"prior": np.eye(8)}, "for frames of 8, not 32"),
        ({"prior": np.ones((32, 8))}, "N × N"),
        ({"prior": np.ones(32)}, "give a matrix"),
        ({"prior": np.tri(32)}, "not symmetric"),
        ({"prior": np.ones((32, 32)) - 2 * np.eye(32)}, "semidefinite"),
        ({"prior": np.zeros((32, 32))}, "not zero"),
        ({"prior": np.eye(32) * np.nan}, "NaN"),
        ({"prior": object()}, "real numbers"),
        ({"prior": lambda noisy, variance: noisy[:3]}, "32 finite numbers"),
        ({"prior": lambda noisy, variance: noisy * np.nan}, "NaN"),
        ({"prior": lambda noisy: noisy}, "your denoiser raised TypeError"),
        ({"prior": LOW_RANK, "decoder": "vb"}, "prior of its own"),
        ({"prior": LOW_RANK, "rows": "fast"}, "dense rows"),
    ],
)
def test_bad_priors_are_refused_with_the_reason(options, reason):
    with pytest.raises(InputError, match=reason):
        signloop.simulate(frames=1, **SMALL, **options)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (([1, -1], [1, 2]), "positive"),
        (([1, 1], [1, 2, 3]), "shape"),
        (([1], [0]), "not all 0"),
        (([1], [1], [1]), "no means"),
        (([1], [np.eye(3)], [[1, 2]]), r"give \(1, 3\)"),
    ],
)
def test_bad_mixtures_are_refused_with_the_reason(arguments, reason):
    with pytest.raises(InputError, match=reason):
        mixture(*arguments)


def test_a_decoders_name_means_one_thing():
    with pytest.raises(InputError, match="use decoder='ep'"):
        signloop.decode(np.eye(2), [1, -1], decoder="gamp")
    result = signloop.simulate(SPARSE[0], decoder="ep", **{**SMALL, "block": 48})
    again = signloop.decode(result.rows[0], result.bits[0], result.thresholds[0], decoder="ep")
    assert result.reconstruction == pytest.approx(again)
