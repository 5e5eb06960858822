"""A mixture of Gaussians over the whole frame, with a Kalman filter for each."""

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.setup import Setup
from signloop.decoder.gamp.memory.bank import WIDENING, Bank
from signloop.decoder.gamp.memory.filters import Family
from signloop.decoder.priors.stream import MAX_FRAME, Prior, mixer_gain, shortfall
from signloop.sensing.plugins import digest
from signloop.sensing.rows import Measurements

_MOST_ENTRIES = 2**24  # in all the covariances
_STRETCHED = 0.01  # the weight of a copy that is stretched to the frames' size
_TOLERANCE = 1e-6  # of the largest variance: what float32 leaves of symmetry and of zero


class Gaussians(Prior):
    """x ~ Σ_k w_k N(m_k, C_k). `weights` are (K,), `means` (K, N) and `covariances` (K, N, N)."""

    any_rows = True

    def __init__(self, weights: Floats, means: Floats, covariances: Floats) -> None:
        self.size = size = covariances.shape[-1]
        if covariances.shape[1] != size:
            raise InputError(f"your covariance has shape {covariances.shape[1:]}; give N × N")
        if size > MAX_FRAME or covariances.size > _MOST_ENTRIES:
            raise InputError(
                f"your covariances may be up to {MAX_FRAME} × {MAX_FRAME}, with "
                f"{_MOST_ENTRIES:,} entries in all; use fewer or a shorter frame"
            )
        self.label = f"gaussians {digest(weights, means, covariances)}"
        self._weights, self._means = weights, means
        self._covariances = np.array([_positive(covariance) for covariance in covariances])
        self._energy = float(np.max(np.trace(covariances, 0, 1, 2) + np.sum(means**2, axis=1)))

    def hypothesis(
        self, setup: Setup, taken: Measurements, flips: float, noise: float, norm: float
    ) -> Bank:
        gain = mixer_gain(setup)
        bank = Bank(taken, (0.0, 0.0), flips, noise, 2 * len(self._weights) + WIDENING)
        # Frames that have been far larger than the prior allows get a copy of it at their size.
        excess = shortfall(setup, norm, self._energy)
        ratios = np.array([1.0, excess] if excess > 1 else [1.0])
        nothing = np.zeros_like(self._covariances[0])
        for weight, mean, shape in zip(self._weights, self._means, self._covariances, strict=True):
            log_weights = np.log(weight * _STRETCHED ** np.arange(len(ratios)))
            bank.join(Family(gain * mean, shape, nothing, gain * gain, ratios, log_weights))
        bank.begin()
        return bank


def _positive(covariance: Floats) -> Floats:
    """It is checked, and rid of the negative eigenvalues that rounding leaves."""
    largest = np.abs(covariance).max()
    if np.abs(covariance - covariance.T).max() > _TOLERANCE * largest:
        raise InputError("your covariance is not symmetric; numpy.cov(frames.T) gives one that is")
    values, vectors = np.linalg.eigh(covariance)
    if values[0] < -_TOLERANCE * values[-1] or not largest:
        raise InputError(
            f"your covariance has eigenvalues from {values[0]:.2g} to {values[-1]:.2g}; "
            "give one that is positive semidefinite and not zero"
        )
    mended: Floats = (vectors * np.maximum(values, 0.0)) @ vectors.T
    return mended
