"""One frame's measurement rows, as a dense matrix or as a fast transform."""

import math
from collections.abc import Callable

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.base.jit import exact_kernel, fast_kernel
from signloop.channel.methods import OWN
from signloop.channel.setup import Setup
from signloop.sensing.bases import BIAS, EXTRA, OFFSET, get_basis
from signloop.sensing.calibration import Correction
from signloop.sensing.generator import (
    fill_from_table,
    fill_orthogonal,
    fill_signs,
    gaussian_table,
    legendre_table,
    row_words,
)

_ROWS_AT_ONCE = 128  # more would leave the cache, and hold up one block for long

RowMaker = Callable[[int], Floats]
"""From a frame's number, its rows (M, N)."""


@fast_kernel
def _sum_rows(features: Floats) -> None:
    """The entries lie on a binary grid, so they sum exactly in any order."""
    for i in range(len(features)):
        total = 0.0
        for j in range(features.shape[1] - EXTRA):
            total += features[i, j]
        features[i, OFFSET], features[i, BIAS] = total, 1.0


class DenseRows:
    """Rows of ±1, orthogonal or independent, Gaussian ones, or a user's `own`: (M, N)."""

    order = 0
    """The rows in each pass through a Hadamard matrix, or 0 if rows are independent."""

    def __init__(self, setup: Setup, seed: int, frame: int, own: RowMaker | None = None) -> None:
        size = setup.frame
        features = np.empty((setup.bits, size + EXTRA))
        if setup.rows == OWN:
            if own is None:
                raise InputError(
                    "these bits were taken with rows of your own; give the same --rows"
                )
            features[:, :size] = own(frame)
        elif setup.rows == "orthogonal":
            legendre = legendre_table(size)
            self.order = len(legendre) // 2 + 1
            fill_orthogonal(seed, frame, features, size, legendre)
        elif setup.rows == "sign":
            fill_signs(seed, frame, features, size)
        else:
            fill_from_table(seed, frame, features, size, gaussian_table())
        self.matrix = features[:, :size]
        _sum_rows(features)
        features[:, OFFSET] /= math.sqrt(size)
        self._features = {"identity": features}
        self.ready = {"identity": setup.bits}  # how many rows of each basis are filled in

    def features(self, basis: str, count: int | None = None) -> Floats:
        """The rows (M, N + 2) as they act on a frame's coefficients in `basis`.

        Only the first `count` are sure to be filled in, since a basis may soon be dropped.
        """
        ready = self.ready.get(basis, 0)
        if ready < (count or len(self.matrix)):
            plain = self._features["identity"]
            if not ready:
                self._features[basis] = np.empty_like(plain)
            features = self._features[basis]
            stop = max(count or len(plain), ready + _ROWS_AT_ONCE)
            size = self.matrix.shape[1]
            features[ready:stop, :size] = get_basis(basis, size).project(self.matrix[ready:stop])
            features[ready:stop, size:] = plain[ready:stop, size:]
            self.ready[basis] = stop
        return self._features[basis]

    def apply(self, samples: Floats, start: int, stop: int) -> Floats:
        return self.matrix[start:stop] @ samples

    def adjoint(self, values: Floats) -> Floats:
        """The transpose of the first `len(values)` rows, times `values`."""
        return values @ self.matrix[: len(values)]


@exact_kernel
def _hadamard(values: Floats) -> None:
    """The unnormalised Walsh-Hadamard transform in place, shortest butterflies first."""
    half = 1
    while half < len(values):
        if half < 8:
            for pair in range(len(values) // 2):
                low = pair + (pair & -half)
                first, second = values[low], values[low + half]
                values[low], values[low + half] = first + second, first - second
        else:
            for start in range(0, len(values), 2 * half):
                lows, highs = values[start : start + half], values[start + half : start + 2 * half]
                for j in range(half):
                    lows[j], highs[j] = lows[j] + highs[j], lows[j] - highs[j]
        half *= 2


class FastRows:
    """Rows of ±1 in O(N log N): shuffled rows of a Hadamard matrix, times random signs.

    The order P is the power of two from N up. Each pass of P rows has its own signs and shuffle.
    """

    def __init__(self, setup: Setup, seed: int, frame: int) -> None:
        self._size = setup.frame
        self.order = order = 1 << (setup.frame - 1).bit_length()
        passes = -(-setup.bits // order)
        self._signs = np.empty((passes, setup.frame))
        fill_signs(seed, frame, self._signs, setup.frame)
        self._picks = [
            np.argsort(row_words(seed, frame, passes + index, order), kind="stable")
            for index in range(passes)
        ]

    def apply(self, samples: Floats, start: int, stop: int) -> Floats:
        """Rows `start` to `stop` times `samples` (N,)."""
        parts = []
        for index in range(start // self.order, -(-stop // self.order)):
            spectrum = np.zeros(self.order)
            np.multiply(samples, self._signs[index], out=spectrum[: self._size])
            _hadamard(spectrum)
            first = index * self.order
            parts.append(spectrum[self._picks[index][max(start - first, 0) : stop - first]])
        return np.concatenate(parts)

    def adjoint(self, values: Floats) -> Floats:
        """The transpose of the first `len(values)` rows, times `values`."""
        total = np.zeros(self._size)
        for index, first in enumerate(range(0, len(values), self.order)):
            part = values[first : first + self.order]
            spectrum = np.zeros(self.order)
            spectrum[self._picks[index][: len(part)]] = part
            _hadamard(spectrum)
            total += spectrum[: self._size] * self._signs[index]
        return total


Rows = DenseRows | FastRows


class Measurements:
    """What both ends know of one frame: rows, and the thresholds and bits (±1) taken so far."""

    def __init__(self, setup: Setup, seed: int, frame: int, own: RowMaker | None = None) -> None:
        self.seed, self.frame = seed, frame
        fast = setup.rows == "fast"
        self.rows: Rows = (
            FastRows(setup, seed, frame) if fast else DenseRows(setup, seed, frame, own)
        )
        self.thresholds, self.bits = np.zeros((2, setup.bits))
        self.correction = setup.calibration and Correction(setup, setup.calibration)
        self.effective = self.correction.effective if self.correction else self.thresholds

    def settle(self, start: int, stop: int) -> None:
        """These thresholds and their bits are known: fill in `effective`, which inference reads."""
        if self.correction:
            self.correction.settle(start, stop, self.thresholds, self.bits)

    def matrix(self) -> Floats:
        """The rows (M, N), whatever their kind."""
        rows = self.rows
        if isinstance(rows, DenseRows):
            return rows.matrix
        return np.array([rows.adjoint(np.eye(1, i + 1, i)[0]) for i in range(len(self.bits))])

    @property
    def dense(self) -> DenseRows:
        """The rows, where the setup's checks have ruled fast ones out."""
        assert isinstance(self.rows, DenseRows)
        return self.rows
