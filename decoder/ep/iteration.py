"""One run of expectation propagation: its sites, their updates, and when to stop."""

import copy
from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

from signloop.base.arrays import Floats
from signloop.decoder.ep.learning import (
    ROUNDING,
    STARTING_FAULTS,
    refit_faults,
    refit_prior,
    search_faults,
)
from signloop.decoder.ep.linear import Coupling, Sites
from signloop.decoder.likelihood import bit_sites
from signloop.decoder.mixture import GaussianMixture

Reading = Callable[[], tuple[Floats, Floats]]
"""Gives the slope, toward the bit's side, and the curvature of each row's log evidence (m,)."""

_PRIOR_STEP, _BIT_STEP = 0.5, 0.7
_MOST_ITERATIONS = 500
_SETTLED = 0.01
"""A stage ends when the mean moves by this share of its deviation, and the variance as little."""
_STRONGEST_SITE = 1e3
"""In units of its cavity's precision. A stronger site would leave the cavity no digits."""
_WEAKEST_SITE = 1e-2


class Propagation:
    """Gaussian sites on x (the prior's) and on z = A x (the bits'), refined in parallel.

    A cavity N(r, s) is a marginal with its own site divided out. Multiplied by the true factor it
    has mean μ and variance v, and the new site has precision 1/v − 1/s and slope (μ − r)/s at μ.
    Precisions are kept positive, and the slope still matches the mean. Rasmussen and Williams 2006,
    section 3.6. `mean` and `variance` (n,) are in units of `scale`.
    """

    def __init__(
        self,
        coupling: Coupling,
        bits: Floats,
        thresholds: Floats,
        scale: float,
        prior: GaussianMixture,
    ) -> None:
        m, n = len(bits), len(coupling.column_sizes)
        self.scale = scale
        self.mean: Floats = np.zeros(n)
        self.variance: Floats = np.full(n, prior.power)
        self._coupling, self._bits, self._thresholds = coupling, bits, thresholds / scale
        self._prior, self._faults = prior, STARTING_FAULTS
        self._centre: Floats = np.zeros(n)
        self._prior_sites = Sites(1 / coupling.pool(coupling.column_sizes**2), np.zeros(n))
        self._bit_sites = Sites(np.zeros(m), np.zeros(m))
        self._iterations = 0
        self._join()

    @property
    def noise(self) -> float:
        return self._faults.noise

    def log_prediction(self) -> float:
        """Σ log P(t_i | the other bits)."""
        return float(np.log(self._faults.chances(self._leads, self._row_cavity)).sum())

    def log_evidence(self) -> float:
        """log P(bits) = log ∫ Π sites + Σ (log ∫ cavity · factor − log ∫ cavity · site)."""
        marginals, sizes = self._marginals, self._coupling.column_sizes
        offsets, cavity = self._prior_sites.cavity(marginals.variance)
        totals = self._prior.variances[:, None] * sizes**2 + cavity
        # The 2π of these densities cancels that of the integral over the sites.
        densities = -((self._centre + offsets) ** 2 / totals + np.log(totals)) / 2
        return float(
            logsumexp(densities, axis=0, b=self._prior.weights[:, None]).sum()
            + self.log_prediction()
            - self._prior_sites.log_overlap(marginals.variance)
            - self._bit_sites.log_overlap(marginals.row_variance)
            - marginals.log_determinant / 2
        )

    def settle(self, read: Reading, patience: int, warm_up: int = 0) -> None:
        """Iterate until nothing moves, or the variance has not fallen for `patience` iterations."""
        lowest, stalled = np.inf, 0
        for iteration in range(_MOST_ITERATIONS):
            # Ever shorter steps calm a run that swings between two supports.
            pace = 1 / (1 + max(stalled - 5, 0) / 10)
            mean_before, error_before = self.mean, self.variance.sum()
            self._update_bit_sites(*read(), _BIT_STEP * pace)
            if self._iterations:  # at first the coefficients' cavities are flat
                self._update_prior_sites(_PRIOR_STEP * pace)
            self._iterations += 1
            self._join()
            error = self.variance.sum()
            stalled += 1
            if error < 0.8 * lowest or iteration < warm_up:
                lowest, stalled = error, 0
            change = max(
                np.linalg.norm(self.mean - mean_before) * np.sqrt(error), abs(error - error_before)
            )
            if stalled >= patience or (stalled >= 4 and change < _SETTLED * pace * error):
                return

    def read_bits(self) -> tuple[Floats, Floats]:
        spread = self._row_cavity + self._faults.noise
        slopes, curvatures = bit_sites(self._leads / np.sqrt(spread), self._faults.flips)
        return slopes / np.sqrt(spread), curvatures / spread

    def read_bits_and_learn(self) -> tuple[Floats, Floats]:
        if self._iterations:
            self._faults = refit_faults(
                self._faults, self._leads, self._row_cavity, self._prior.power
            )
        return self.read_bits()

    def read_thresholds(self) -> tuple[Floats, Floats]:
        """Take each τ_i as a measurement of a_i·x: half are close, the rest off by any amount."""
        squares = self._leads**2 + ROUNDING
        errors = GaussianMixture(
            np.array([0.5, *[0.1] * 5]), np.geomspace(np.median(squares), squares.max(), 6)
        )
        shares = errors.denoise(self._leads, self._row_cavity)[2]
        precisions = 1 / (errors.variances[:, None] + self._row_cavity)
        average = (shares * precisions).sum(axis=0)
        scatter = (shares * (precisions - average) ** 2).sum(axis=0)
        return -self._leads * average, average - squares * scatter

    def guess_faults(self) -> None:
        self._faults = search_faults(self._leads, self._row_cavity, self._prior.power)

    def loosened(self) -> Propagation:
        """A copy that assumes 20 dB more noise, to shake off a fit to the noise itself."""
        other = copy.copy(self)  # arrays are replaced, never written to
        other._faults = STARTING_FAULTS._replace(noise=min(100 * self.noise, self._prior.power))
        return other

    def _join(self) -> None:
        """Move to the mean of the sites' product, and find the cavities there."""
        coupling, prior, bits = self._coupling, self._prior_sites, self._bit_sites
        marginals = coupling.solve(prior, bits, self._pin())
        self._centre = self._centre + marginals.move
        self._prior_sites = prior.moved(marginals.move)
        self._bit_sites = bits.moved(coupling.apply(marginals.move))
        self._marginals = marginals
        self._row_offsets, cavity = self._bit_sites.cavity(marginals.row_variance)
        self._row_cavity: Floats = cavity + ROUNDING
        predicted = coupling.apply(self._centre) - self._thresholds + self._row_offsets
        self._leads: Floats = self._bits * predicted

    def _pin(self) -> Floats:
        """At zero thresholds the posterior is a cone; held at one length it is nearly Gaussian."""
        square = self._centre @ self._centre
        if self._iterations <= 3 or square == 0 or self._thresholds.any():
            return np.zeros(len(self._centre))
        pin: Floats = self._centre * (len(self._bits) / square)
        return pin

    def _update_bit_sites(self, slopes: Floats, curvatures: Floats, step: float) -> None:
        cavity, scores = self._row_cavity, self._bits * slopes
        curvatures = np.maximum(self._coupling.pool(curvatures), 0.0)
        precision = curvatures / np.maximum(1 - cavity * curvatures, 1 / _STRONGEST_SITE)
        slope = scores + precision * (self._row_offsets + cavity * scores)
        old = self._bit_sites
        self._bit_sites = Sites(
            old.precision + step * (precision - old.precision),
            old.slope + step * (slope - old.slope),
        )

    def _update_prior_sites(self, step: float) -> None:
        sizes, pool = self._coupling.column_sizes, self._coupling.pool
        marginal = self._marginals.variance
        offsets, cavity = self._prior_sites.cavity(marginal)
        pseudo, noise = (self._centre + offsets) / sizes, cavity / sizes**2
        self._prior = refit_prior(self._prior, pseudo, noise)
        self.mean, self.variance, _ = self._prior.denoise(pseudo, noise)
        # Damped in moments: in precisions, one step toward the spike could not be taken back.
        shift = step * (self.mean * sizes - self._centre)
        variance = marginal + step * (pool(self.variance * sizes**2) - marginal)
        slab = pool(self._prior.variances[-1] * sizes**2)
        weakest = _WEAKEST_SITE / np.maximum(cavity, slab)
        strongest = _STRONGEST_SITE / np.minimum(cavity, slab)
        precision = np.clip(1 / variance - 1 / cavity, weakest, strongest)
        self._prior_sites = Sites(precision, (shift - offsets) / cavity + precision * shift)
