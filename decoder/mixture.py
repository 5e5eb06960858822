"""The prior that every Bayesian decoder here uses: a mixture of zero-mean Gaussians."""

import math
from dataclasses import dataclass

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel


@fast_kernel
def decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to 1e-7 of its value up to x = 20, in a form that vectorises."""
    y = min(x, 200.0) / 128
    square = y * y
    value = 1 - y + square * (1 / 2 - y / 6) + square * square * (1 / 24 - y / 120 + square / 720)
    for _ in range(7):
        value *= value
    return value


@fast_kernel
def mixture_moments(
    pseudo: Floats,
    noise: Floats,
    weights: Floats,
    variances: Floats,
    mean: Floats,
    variance: Floats,
    shares: Floats,
) -> None:
    """Posterior of x_j ~ Σ_l π_lj N(0, v_lj) given r_j = x_j + N(0, s_j).

        share_lj ∝ π_lj N(r_j; 0, v_lj + s_j)        g_lj = v_lj / (v_lj + s_j)
        mean_j = Σ_l share_lj g_lj r_j
        variance_j = Σ_l share_lj (g_lj s_j + (g_lj r_j − mean_j)²)

    `pseudo` and `noise` are (n,), `weights` and `variances` (L, n) with the widest component last.
    Writes `mean` and `variance` (n,) and `shares` (L, n). Vila and Schniter 2013, section II.
    """
    components, count = weights.shape
    work = np.empty((components + 2, count))
    widest, total, gains = work[-2], work[-1], work[:components]
    for j in range(count):
        widest[j] = 1 / (variances[components - 1, j] + noise[j])
        total[j] = mean[j] = variance[j] = 0.0
    # The loops are short and apart, so that each vectorises and none waits on a long chain.
    for part in range(components):
        for j in range(count):
            inverse = 1 / (variances[part, j] + noise[j])
            gains[part, j] = inverse
            shares[part, j] = weights[part, j] * math.sqrt(inverse)
    for part in range(components - 1):
        for j in range(count):
            # Relative to the widest component, so that the sum never underflows.
            excess = 0.5 * pseudo[j] * pseudo[j] * (gains[part, j] - widest[j])
            shares[part, j] *= decay(max(excess, 0.0))
    for part in range(components):
        for j in range(count):
            gains[part, j] *= variances[part, j]
            total[j] += shares[part, j]
            mean[j] += shares[part, j] * gains[part, j]
    for j in range(count):
        total[j] = 1 / total[j]
        mean[j] *= pseudo[j] * total[j]
    for part in range(components):
        for j in range(count):
            share, gain = shares[part, j] * total[j], gains[part, j]
            shares[part, j] = share
            variance[j] += share * (gain * noise[j] + (gain * pseudo[j] - mean[j]) ** 2)


@dataclass(frozen=True)
class GaussianMixture:
    """One mixture for all coefficients. `weights` and `variances` are (L,), variances ascending."""

    weights: Floats
    variances: Floats

    @classmethod
    def sparse(cls, density: float, variance: float = 1.0) -> GaussianMixture:
        """The Bernoulli-Gaussian prior."""
        return cls(np.array([1.0 - density, density]), np.array([0.0, variance]))

    @property
    def power(self) -> float:
        return float(self.weights @ self.variances)

    def denoise(self, pseudo: Floats, noise: Floats | float) -> tuple[Floats, Floats, Floats]:
        """Posterior mean (n,), variance (n,) and component shares (L, n); see `mixture_moments`."""
        count = len(pseudo)
        mean, variance = np.empty(count), np.empty(count)
        shares = np.empty((len(self.weights), count))
        mixture_moments(
            np.ascontiguousarray(pseudo, dtype=np.float64),
            np.full(count, noise, dtype=np.float64),
            np.repeat(self.weights[:, None], count, axis=1),
            np.repeat(self.variances[:, None], count, axis=1),
            mean,
            variance,
            shares,
        )
        return mean, variance, shares
