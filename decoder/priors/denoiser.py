"""A prior that is known only by how it removes Gaussian noise from a frame's coefficients.

The posterior is Gaussian with a full covariance, by expectation propagation (Minka 2001): one site
for each bit, and one for each coefficient in the prior's place. Dividing a coefficient's site out
leaves r_j = x_j + N(0, s_j), which is denoised to the mean x̂_j and the variance v_j. Its new site
has the precision 1/v_j − 1/s_j, and puts the mean at x̂_j. Unlike GAMP, this holds on any rows.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from signloop.base.arrays import Floats
from signloop.channel.setup import Setup
from signloop.decoder.gamp.constants import MOST_MOVEMENT
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.memory import kalman
from signloop.decoder.gamp.memory.kalman import LEAD, LINEAR, QUADRATIC, SPREAD
from signloop.decoder.likelihood import SCORING_FLIPS, log_chance
from signloop.decoder.mixture import GaussianMixture
from signloop.decoder.priors.stream import Prior, mixer_gain, shortfall
from signloop.sensing.bases import EXTRA, get_basis
from signloop.sensing.plugins import as_moments, call, digest
from signloop.sensing.rows import Measurements

Denoise = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From r and s, each (N,), the means and the variances."""

_STEP = 0.6  # the share of each update that is taken
_ROUNDS, _LAST_ROUNDS = 4, 12  # after a block, and after the last one or a surprise
_SETTLED = 0.01  # a squared step below this share of the error ends the rounds
_STRONGEST_SITE = 1e4  # times its cavity's precision. A stronger one would leave that no digits
_NUDGE = 1.0  # deviations over which a slope is taken, so that a jump counts too
_LEAST_SLOPE, _MOST_SLOPE = 0.02, 0.95  # a threshold's zero is no certainty


class Denoiser(Prior):
    """A user's `function(noisy, variance)`, which returns the estimate, alone or with variances."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.label = f"denoiser {getattr(function, '__name__', type(function).__name__)}"[:60]
        self._function = function

    def hypothesis(
        self, setup: Setup, taken: Measurements, flips: float, noise: float, norm: float
    ) -> Hypothesis:
        return Denoised(setup, taken, self._denoise, flips, noise, norm)

    def _denoise(self, pseudo: Floats, noise: Floats) -> tuple[Floats, Floats]:
        level = float(np.median(noise))
        mean, variance = self._ask(pseudo, level)
        if variance is not None:
            return mean, variance
        # A posterior's variance is the noise's times the slope of its mean (Tweedie's formula).
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (2, len(pseudo)))
        first, second = (
            (self._ask(pseudo + nudge, level)[0] - self._ask(pseudo - nudge, level)[0]) / nudge / 2
            for nudge in signs * _NUDGE * math.sqrt(level)
        )
        # Two nudges agree where each coefficient is treated apart. Else only their mean is sound.
        slopes = (first + second) / 2
        if np.abs(first - second).sum() > 0.1 * np.abs(slopes).sum():
            slopes[:] = slopes.mean()
        return mean, level * slopes.clip(_LEAST_SLOPE, _MOST_SLOPE)

    def _ask(self, pseudo: Floats, level: float) -> tuple[Floats, Floats | None]:
        answer = call("your denoiser", self._function, pseudo.copy(), level)
        return as_moments(answer, "your denoiser", len(pseudo))


class Independent(Prior):
    """Each coefficient is drawn from one mixture of zero-mean Gaussians."""

    def __init__(self, weights: Floats, variances: Floats) -> None:
        self.label = f"mixture {digest(weights, variances)}"
        order = np.argsort(variances)
        self._mixture = GaussianMixture(weights[order], variances[order])
        self._mixture.denoise(np.zeros(1), 1.0)  # so that no block waits for its kernel

    def hypothesis(
        self, setup: Setup, taken: Measurements, flips: float, noise: float, norm: float
    ) -> Hypothesis:
        given = self._mixture
        stretch = shortfall(setup, norm, setup.frame * given.power)
        mixture = GaussianMixture(given.weights, stretch * given.variances)
        norm = mixer_gain(setup) * math.sqrt(setup.frame * mixture.power)
        return Denoised(setup, taken, lambda r, s: mixture.denoise(r, s)[:2], flips, noise, norm)


class Denoised(Hypothesis):
    """One frame, in the setup's basis. It starts as white, with the length `norm`."""

    def __init__(
        self,
        setup: Setup,
        taken: Measurements,
        denoise: Denoise,
        flips: float,
        noise: float,
        norm: float,
    ) -> None:
        super().__init__(taken)
        size = setup.frame
        self.basis, self.noise = "identity" if setup.basis == "auto" else setup.basis, noise
        self._atoms = get_basis(self.basis, size)
        self._rows = np.ascontiguousarray(taken.dense.features(self.basis)[:, :size])
        self._denoise, self._gain, self._flips = denoise, mixer_gain(setup), flips
        self._sites = np.zeros((setup.bits, 4))
        self._mean, self._nonzeros = np.zeros(size), math.inf
        self._restart(norm)

    def _restart(self, norm: float) -> None:
        """Forget every site: the frame is within `norm` of the present mean."""
        size = len(self._mean)
        self._widest = 4 * norm**2
        self._centres, self._precisions = self._mean.copy(), np.full(size, size / norm**2)
        self._covariance = np.diag(1 / self._precisions)
        self._sites[:] = 0.0

    def advance(self, count: int) -> None:
        new = slice(self.count, count)
        self._absorb(self.count, count)
        self.leads[new] = self._sites[new, LEAD]
        self.deviations[new] = np.sqrt(self._sites[new, SPREAD] + self.noise)
        margins = self.leads[new] / self.deviations[new]
        self.evidence += log_chance(margins, max(self._flips, SCORING_FLIPS))
        self.count = count
        self._iterate(_ROUNDS)

    def widen(self, distance: float) -> None:
        self._restart(math.sqrt(distance**2 + self.error))
        self._absorb(0, self.count)
        self._iterate(_LAST_ROUNDS)

    def polish(self, noise: float | None = None) -> None:
        self.noise = self.noise if noise is None else noise
        self._iterate(_LAST_ROUNDS)

    @property
    def error(self) -> float:
        return float(np.abs(self._covariance.diagonal()).sum())

    @property
    def nonzeros(self) -> float:
        return self._nonzeros

    def samples(self) -> Floats:
        return self._atoms.combine(self._mean).copy()

    def moments(self, preferred: str) -> tuple[str, Floats, Floats]:
        mean, variance = np.zeros((2, len(self._mean) + EXTRA))
        mean[:-EXTRA], variance[:-EXTRA] = self._mean, np.abs(self._covariance.diagonal())
        if self._atoms.smooth:  # the offset stands in for the first atom
            mean = self._atoms.coefficients(self.samples())
            variance[-EXTRA], variance[0] = variance[0], 0.0
        return self.basis, mean, variance

    def cavities(self) -> tuple[Floats, Floats]:
        sites = self._sites[: self.count]
        return sites[:, LEAD].copy(), sites[:, SPREAD].copy()

    def _absorb(self, start: int, stop: int) -> None:
        kalman.absorb(
            self._mean, self._covariance, self._sites, self._rows, self.taken.effective,
            self.taken.bits, start, stop, self.noise, self._flips,
        )  # fmt: skip

    def _iterate(self, rounds: int) -> None:
        for done in range(rounds):
            before = self._mean.copy()
            self._renew_prior_sites()
            self._join_sites()
            self._absorb(0, self.count)
            if done and np.sum((self._mean - before) ** 2) < _SETTLED * self.error:
                return

    def _renew_prior_sites(self) -> None:
        mean, marginal, gain = self._mean, np.abs(self._covariance.diagonal()), self._gain
        cavity = np.maximum(1 / marginal - self._precisions, 1e-3 / self._widest)
        pseudo = mean + self._precisions * (mean - self._centres) / cavity
        denoised, variance = self._denoise(pseudo / gain, 1 / (cavity * gain**2))
        # Damped in moments: in precisions, one step toward a spike could not be taken back.
        move = _STEP * (gain * denoised - mean)
        target = mean + move / max(1.0, math.sqrt(move @ move / (MOST_MOVEMENT * self.error)))
        variance = marginal + _STEP * (gain**2 * variance - marginal)
        strongest = _STRONGEST_SITE * np.maximum(cavity, 1 / self._widest)
        self._precisions = np.clip(1 / variance - cavity, 1 / self._widest, strongest)
        self._centres = target + cavity * (target - pseudo) / self._precisions
        self._nonzeros = float(np.sum(variance * cavity).clip(1, len(mean)))

    def _join_sites(self) -> None:
        rows, sites = self._rows[: self.count], self._sites[: self.count]
        precision = (rows.T * sites[:, QUADRATIC]) @ rows
        # The margin outweighs rounding, so dependent columns cannot make it singular.
        np.fill_diagonal(precision, precision.diagonal() * (1 + 1e-12) + self._precisions)
        inverse = np.linalg.inv(precision)
        self._covariance = (inverse + inverse.T) / 2
        gaps = rows @ self._mean - self.taken.effective[: self.count]
        slope = self._precisions * (self._centres - self._mean)
        self._mean += self._covariance @ (
            slope + (sites[:, LINEAR] - sites[:, QUADRATIC] * gaps) @ rows
        )
