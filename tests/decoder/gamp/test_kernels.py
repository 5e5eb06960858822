"""The compiled kernels against integrals, and against slow and obvious NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.signal import lfilter
from scipy.stats import norm

from signloop.channel.setup import Setup
from signloop.decoder.gamp.memory import kalman
from signloop.decoder.gamp.memory.lattice import Lattice
from signloop.decoder.gamp.memory.priors import bursty, nearest
from signloop.decoder.gamp.sparse import state
from signloop.decoder.gamp.sparse.core import sweep_core
from signloop.decoder.gamp.sparse.iteration import iterate
from signloop.decoder.gamp.sparse.products import SPARE, backward, forward
from signloop.decoder.likelihood import bit_site, pass_lifts
from signloop.decoder.mixture import GaussianMixture, decay
from signloop.sensing.rows import DenseRows


def moments(density, *edges):
    mass, first, second = (
        sum(
            quad(lambda x, p=power: x**p * density(x), low, high, epsabs=0, epsrel=1e-10)[0]
            for low, high in pairwise(edges)
        )
        for power in range(3)
    )
    return mass, first, second


@pytest.mark.parametrize("flips", [0.0, 0.02])
@pytest.mark.parametrize("margin", [-4.0, -1.0, 0.0, 0.7, 3.0])
def test_a_bits_site_gives_the_posterior_moments(margin, flips):
    mass, first, second = moments(
        lambda z: norm.pdf(z, margin) * (1 - flips if z > 0 else flips), -15, 0, 15
    )
    slope, curvature = bit_site(margin, flips)
    assert margin + slope == pytest.approx(first / mass)
    assert 1 - curvature == pytest.approx(second / mass - (first / mass) ** 2)


@pytest.mark.parametrize("pseudo", [0.02, 0.4, -1.1, 6.0])
def test_the_mixture_gives_the_posterior_moments(pseudo):
    prior, noise = GaussianMixture(np.array([0.8, 0.15, 0.05]), np.array([0.0, 0.5, 9.0])), 0.04

    def slabs(x):
        prior_density = norm.pdf(x, 0, np.sqrt(prior.variances[1:])) @ prior.weights[1:]
        return prior_density * norm.pdf(pseudo, x, np.sqrt(noise))

    mass, first, second = moments(slabs, pseudo - 3, pseudo + 3)
    mass += prior.weights[0] * norm.pdf(pseudo, 0, np.sqrt(noise))
    mean, variance, _ = prior.denoise(np.array([pseudo]), noise)
    assert mean[0] == pytest.approx(first / mass)
    assert variance[0] == pytest.approx(second / mass - (first / mass) ** 2)


def test_the_mixture_keeps_its_digits_at_300_db():
    _, variance, _ = GaussianMixture.sparse(0.05).denoise(np.array([1.0]), 1e-30)
    assert variance[0] == pytest.approx(1e-30, rel=0.1, abs=0)


def test_decay_is_the_exponential():
    points = np.linspace(0, 20, 50)
    np.testing.assert_allclose([decay(x) for x in points], np.exp(-points), rtol=1e-7)


@pytest.mark.parametrize("count", [0, 1, 4, 7])
def test_products_of_chosen_rows(count):
    rng = np.random.default_rng(count)
    matrix, chosen = rng.standard_normal((9, 21), np.float32), rng.permutation(9)[:count]
    rows = matrix[chosen]
    by_column, by_row = rng.random((2, 21), np.float32), np.empty((2, count + SPARE), np.float32)
    forward(matrix, chosen, *by_column, *by_row)
    levels, spreads = by_row[:, :count].copy()
    np.testing.assert_allclose(
        [levels, spreads], [rows @ by_column[0], rows**2 @ by_column[1]], 1e-4
    )
    backward(matrix, chosen, *by_row, *by_column)
    np.testing.assert_allclose(by_column, [levels @ rows, spreads @ rows**2], 1e-4, 1e-5)


def blank(size, count, noise):
    columns = state.named.py_func(np.zeros((state.COLUMN_ROWS, size)))
    totals = np.zeros(1, state.TOTALS)[0]
    totals["noise"] = noise
    return columns, np.zeros(count, state.SITE), totals


@pytest.fixture
def correlated():
    """Two Gaussian coefficients, seen through nearly parallel rows, and their exact posterior."""
    rng = np.random.default_rng(1)
    rows = np.column_stack((np.ones(8), rng.normal(0.8, 0.4, 8)))
    thresholds = rng.normal(0.3, 0.8, 8)
    bits = np.sign(rows @ [0.5, -0.2] - thresholds)
    grid = np.stack(np.meshgrid(*[np.linspace(-5, 5, 301)] * 2), axis=-1).reshape(-1, 2)
    chances = norm.cdf(bits * (grid @ rows.T - thresholds) / np.sqrt(0.1)).prod(axis=1)
    weights = chances * norm.pdf(grid).prod(axis=1)
    covariance = np.cov(grid.T, aweights=weights)
    assert covariance[0, 1] < -0.7 * np.sqrt(covariance[0, 0] * covariance[1, 1])
    return rows, thresholds, bits, np.average(grid, 0, weights), covariance


def test_the_core_finds_the_posterior_of_correlated_coefficients(correlated):
    rows, thresholds, bits, exact_mean, exact = correlated
    columns, sites, totals = blank(2, 8, 0.1)
    columns.stiffness[:] = columns.pseudo_noise[:] = 1.0
    for _ in range(20):
        mean, _, noise = sweep_core(
            rows, bits, np.arange(2), np.arange(8), -thresholds, np.zeros(8), columns, sites, totals
        )
    np.testing.assert_allclose(mean, exact_mean, atol=0.02)
    np.testing.assert_allclose(noise / (1 + noise), np.diag(exact), rtol=0.1)


def test_the_kalman_filter_finds_it_too(correlated):
    rows, thresholds, bits, exact_mean, exact = correlated
    mean, covariance, sites = np.zeros(2), np.eye(2), np.zeros((8, 4))
    for start, stop in [(0, 3), (3, 8), (0, 8), (0, 8), (0, 8)]:
        kalman.absorb(mean, covariance, sites, rows, thresholds, bits, start, stop, 0.1, 0.0)
    np.testing.assert_allclose(mean, exact_mean, atol=0.02)
    np.testing.assert_allclose(covariance, exact, rtol=0.1)


def test_lifts_give_the_cavities_of_orthogonal_passes():
    """Under Gaussian sites of uneven precision, against the exact posterior."""
    rng, size = np.random.default_rng(0), 128
    rows = DenseRows(Setup(frame=size, bits=2 * size, rows="orthogonal"), 1, 2)
    precisions = rng.exponential(np.repeat([0.5, 3.0], size)) / size
    covariance = np.linalg.inv(np.eye(size) + rows.matrix.T * precisions @ rows.matrix)
    marginals = np.sum(rows.matrix @ covariance * rows.matrix, axis=1)
    lifts = pass_lifts(precisions * marginals, rows.order)
    cavities = marginals / (1 - precisions * marginals)
    assert lifts[-1] > 1.5
    np.testing.assert_allclose(cavities, lifts * np.trace(covariance), rtol=0.25)
    assert np.mean(cavities / lifts) == pytest.approx(np.trace(covariance), rel=0.02)


def obvious_gamp(rows, thresholds, bits, prior, noise):
    """Rangan's iteration as printed, with no core, screening or float32, and small steps."""
    mean, variance = np.zeros(rows.shape[1]), np.full(rows.shape[1], 0.5)
    score = np.zeros(len(bits))
    for _ in range(300):
        spread = rows**2 @ variance
        deviation = np.sqrt(spread + noise)
        margin = bits * (rows @ mean - spread * score - thresholds) / deviation
        slope = np.exp(norm.logpdf(margin) - norm.logcdf(margin))
        score += 0.3 * (bits * slope / deviation - score)
        pseudo_noise = 1 / (rows.T**2 @ (slope * (slope + margin) / deviation**2))
        pseudo = mean + pseudo_noise * (rows.T @ score)
        totals = prior.variances[:, None] + pseudo_noise
        shares = prior.weights[:, None] * norm.pdf(pseudo, 0, np.sqrt(totals))
        shares /= shares.sum(axis=0)
        gains = prior.variances[:, None] / totals
        first = (shares * gains).sum(axis=0) * pseudo
        second = (shares * (gains * pseudo_noise + (gains * pseudo) ** 2)).sum(axis=0)
        mean, variance = mean + 0.3 * (first - mean), 0.7 * variance + 0.3 * (second - first**2)
    return mean, variance


@pytest.mark.parametrize("nonzeros", [12, 150], ids=["with a core", "without"])
def test_the_fast_iteration_agrees_with_the_obvious_one(nonzeros):
    rng, size, count, noise = np.random.default_rng(nonzeros), 300, 900, 0.01
    signal = np.zeros(size)
    signal[:nonzeros] = rng.standard_normal(nonzeros)
    rows = rng.choice([-1.0, 1.0], (count, size))
    thresholds = rows @ signal + rng.normal(0, 0.5 * np.sqrt(nonzeros), count)
    bits = np.sign(rows @ signal + rng.normal(0, np.sqrt(noise), count) - thresholds)
    density = nonzeros / size
    prior = GaussianMixture(np.array([1 - density, density]), np.array([0.0, 1.0]))
    mean, variance = obvious_gamp(rows, thresholds, bits, prior, noise)

    columns, sites, totals = blank(size, count, noise)
    columns.weights[[state.SPIKE, -1]] = prior.weights[:, None]
    columns.variances[state.FIRST_SLAB :] = 1.0
    columns.variance[:] = columns.loose[:] = density
    columns.stiffness[:], totals["error"], totals["core"] = 1e3, nonzeros, 32
    for _ in range(30):
        iterate(rows, rows.astype("f4"), thresholds, bits, count, columns, sites, totals)
    assert np.sum((mean - signal) ** 2) < 0.25 * signal @ signal
    assert np.sum((columns.mean - mean) ** 2) < 0.05 * variance.sum()
    assert totals["error"] == pytest.approx(variance.sum(), rel=0.2)


def test_a_converters_levels_are_found_and_used():
    rng = np.random.default_rng(0)
    levels = 0.3 + 0.05 * np.rint(rng.normal(0, 8, 1000))
    blur, errors = rng.normal(0, 0.008, 1000), np.full(1000, 0.008**2)
    lattice = Lattice.find(levels + blur, errors)
    assert lattice.spacing == pytest.approx(0.05, rel=0.005)
    snapped, left = lattice.snap(levels + blur, errors)
    assert np.mean((snapped - levels) ** 2) < min(0.25 * np.mean(blur**2), 2 * left.mean())
    assert Lattice.find(rng.normal(0, 0.4, 1000), errors) is None


def test_a_lattice_is_known_as_well_as_it_claims():
    rng, ratios = np.random.default_rng(1), []
    for _ in range(200):
        samples = np.rint(rng.normal(0, 8, 2000)) + rng.normal(0, 0.1, 2000)
        origin, spacing, blur, doubt = Lattice.find(samples, np.full(2000, 0.01))
        ratios.append(((origin - round(origin)) ** 2 / blur, (spacing - 1) ** 2 / doubt))
    assert np.mean(ratios, axis=0) == pytest.approx((0.8, 1), abs=0.25)  # blur has a floor


@pytest.mark.parametrize("spacing", [5, 20, 60])
def test_a_lattice_is_not_mistaken_for_its_harmonic(spacing):
    rng = np.random.default_rng(spacing)
    samples = spacing * np.rint(rng.normal(0, 4, 2000)) + rng.standard_normal(2000)
    assert Lattice.find(samples, np.ones(2000)).spacing == pytest.approx(spacing, rel=0.01)


@pytest.mark.parametrize(("size", "count"), [(3, 8), (50, 32), (4000, 96)])
def test_the_nearest_stretches_are_those_of_a_full_sort(size, count):
    distances = np.random.default_rng(size).integers(size // 2, size=size).astype(float)
    later_first = size - 1 - np.argsort(distances[::-1], kind="stable")
    assert nearest(distances, count).tolist() == later_first[:count].tolist()


def test_a_bursts_covariance_is_that_of_its_innovations():
    coefficients, departure = np.array([1.2, -0.5]), np.random.default_rng(0).normal(size=21)
    innovations = lfilter([1, *-coefficients], 1, departure) ** 2
    responses = lfilter([1], [1, *-coefficients], np.eye(21), axis=0)
    expected = responses * (innovations + 0.1 * innovations.mean()) @ responses.T
    np.testing.assert_allclose(bursty(coefficients, departure, 1.0, 0.1)[:, :21], expected)
