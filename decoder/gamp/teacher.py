"""The encoder's prior, fitted to the frames that the decoder has finished.

The encoder can apply only a mixture of four Gaussians to each band of one basis. Whatever prior the
decoder itself uses, that mixture is fitted by EM to the coefficients of its recent output.
"""

import math
from collections import deque

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp.constants import (
    LOST,
    LOUDER,
    MOST_NONZERO,
    PATIENCE,
    PLAIN_NONZERO,
    QUIETER,
    TAUGHT_GUARD,
    TEACH_EVERY,
    TEACHING_SAMPLES,
    TURNED,
)
from signloop.sensing.bases import get_basis
from signloop.sensing.estimate import Mixtures

_STEPS = 6
# Where EM starts, at unit variance. Each component keeps one imagined member there.
_DENSE = np.array([[0.5, 0.3, 0.17, 0.03], [0.04, 0.4, 2.5, 14.5]])
_NONZERO = np.array([[0.2, 0.8], [0.15, 1.2]])


@fast_kernel
def _fit(energies: Floats, start: Floats) -> tuple[Floats, float]:
    """Weights and variances (2, K) of zero-mean Gaussians for these squares, and their log
    likelihood."""
    scale, parts, fit = energies.mean(), start.shape[1], 0.0
    mixture, shares = start.copy(), np.empty(parts)
    for step in range(_STEPS):
        counts, sums = 2 * start[0], 2 * start[0] * start[1]
        heights, widest = mixture[0] / np.sqrt(mixture[1]), mixture[1].max()
        for energy in energies / scale:
            for k in range(parts):
                shares[k] = heights[k] * math.exp(energy * (0.5 / widest - 0.5 / mixture[1, k]))
            total = shares.sum()
            for k in range(parts):
                counts[k] += shares[k] / total
                sums[k] += shares[k] / total * energy
            if step == _STEPS - 1:
                fit += math.log(total) - 0.5 * energy / widest
        for k in range(parts):
            mixture[0, k], mixture[1, k] = counts[k] / counts.sum(), sums[k] / counts[k]
    for k in range(parts):
        mixture[1, k] *= scale
    return mixture, fit - 0.5 * len(energies) * math.log(scale)


class Teacher:
    """`basis` and `mixtures` are the present prior. They change seldom, so they are seldom sent."""

    def __init__(self, size: int) -> None:
        self.basis = "identity"
        self.mixtures: Mixtures | None = None
        self._size = size
        self._frames: deque[tuple[Floats, float, float]] = deque(
            maxlen=max(TEACHING_SAMPLES // size, 8)
        )
        self._bases: tuple[str, ...] = ()
        self.energy = 0.0  # the mean of those frames'
        self._seen = self._due = 0
        self._quiet = self._sparse = 0  # such frames in a row

    def learn(
        self, varying: Floats, power: float, error: float, bases: tuple[str, ...], sparse: bool
    ) -> None:
        """Take in a frame (N,) less its level, its energy and its error, for one of `bases`.

        With `sparse`, coefficients that are lost in the error count as zeros.
        """
        energy = power + error
        louder, quieter = energy > self.energy * LOUDER, energy < self.energy / QUIETER
        self._quiet = self._quiet + 1 if quieter else 0
        self._sparse = self._sparse + 1 if sparse else 0
        turned = self._sparse == TURNED <= len(self._frames)
        # Dense frames that come and go are what heavy tails are for. A sparse prior has no room.
        if not self._frames or self._quiet > PATIENCE or (sparse and (louder or quieter or turned)):
            self._frames.clear()
            self.energy, self._seen, self._quiet = energy, 0, 0
        self._frames.append((varying, error / self._size, energy))
        self.energy += (energy - self.energy) / len(self._frames)
        self._seen += 1
        if self._seen in (1, self._due) or louder or self.basis not in bases:
            self._due = self._seen + min(self._seen, TEACH_EVERY * max(100 // self._size, 1))
            self._choose(bases, sparse)

    def study(self, frames: Floats, error: float, bases: tuple[str, ...]) -> None:
        """Start from a library's frames (count, N), less their levels."""
        picked = frames[:: max(len(frames) // (self._frames.maxlen or 1), 1)]
        self._frames.extend((frame, error / self._size, 0.0) for frame in picked)
        self.energy = float(np.mean(picked**2)) * self._size + error
        self._seen, self._due = TEACH_EVERY, 2 * TEACH_EVERY
        self._choose(bases, False)

    def _choose(self, bases: tuple[str, ...], sparse: bool) -> None:
        fits = [(*self._fit(basis, sparse), basis) for basis in bases]
        _, self.mixtures, self.basis = max(fits, key=lambda fit: fit[0])

    def _fit(self, name: str, sparse: bool) -> tuple[float, Mixtures]:
        basis = get_basis(name, self._size)
        squares = basis.analyse(np.array([frame[0] for frame in self._frames])) ** 2
        errors = np.array([[frame[1]] for frame in self._frames])
        edges, total = basis.band_edges, 0.0
        mixtures = Mixtures(*np.empty((2, len(edges) - 1, 4)))
        # Where most coefficients are zero, the few others hold all the error.
        nonzero = squares > np.minimum(
            errors * self._size, squares.max(axis=1, keepdims=True) / PLAIN_NONZERO
        )
        sparse = (
            sparse and 0 < nonzero.mean() < MOST_NONZERO and np.mean(squares < LOST * errors) > 0.5
        )
        for band in range(len(edges) - 1):
            members = slice(edges[band], edges[band + 1])
            if sparse:
                found = nonzero[:, members]
                density = (found.sum() + 2 * nonzero.mean()) / (found.size + 2.2)
                (weights, variances), fit = _fit(squares[nonzero], _NONZERO)
                mixtures.weights[band] = (
                    1 - density,
                    TAUGHT_GUARD[0] / self._size,
                    *(density * weights),
                )
                mixtures.variances[band] = 0.0, variances[0] * TAUGHT_GUARD[1], *variances
            else:
                mixture, fit = _fit((squares[:, members] + errors / 2).ravel(), _DENSE)
                mixtures.weights[band], mixtures.variances[band] = mixture[:, mixture[1].argsort()]
            total += fit
        return total, mixtures
