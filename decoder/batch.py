"""Streams decoded by a function of rows, bits and thresholds that learns nothing between frames."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.setup import Setup
from signloop.decoder.algorithm import Hinter, Solution
from signloop.sensing.bases import EXTRA, get_basis
from signloop.sensing.estimate import Estimate
from signloop.sensing.plugins import as_moments, call
from signloop.sensing.rows import Measurements

OwnDecoder = Callable[[Floats, Floats, Floats], ArrayLike | tuple[ArrayLike, ArrayLike]]
"""A user's decoder: from rows (m, N), bits (m,) of ±1 and thresholds (m,), the estimate (N,), alone
or with its variances (N,)."""

Solve = Callable[[Floats, Floats, Floats], tuple[Floats, Floats | None]]
"""The same, with None where there are no variances."""

_LEAST_VARIANCE = 1e-190  # an encoder takes a variance of 0 to mean that none was given


def checked(own: OwnDecoder, needs_variances: bool = False) -> Solve:
    """Keep a user's function from the stream's own arrays, and check what it returns."""

    def solve(rows: Floats, bits: Floats, thresholds: Floats) -> tuple[Floats, Floats | None]:
        answer = call("your decoder", own, rows.copy(), bits.copy(), thresholds.copy())
        estimate, variances = as_moments(answer, "your decoder", rows.shape[1])
        if variances is None and needs_variances:
            raise InputError(
                "this rule needs variances; return (estimate, variances) from your decoder, "
                "or give the encoder --thresholds estimate"
            )
        return estimate, None if variances is None else np.maximum(variances, _LEAST_VARIANCE)

    return solve


class Batch:
    """An `Algorithm`. `new_solve` gives the function for one frame, which may keep state.

    A user's `own` function is called only when its answer is needed, and its variances are taken
    as its prediction of the error.
    """

    def __init__(self, setup: Setup, new_solve: Callable[[], Solve], own: bool = False) -> None:
        self._setup, self._own = setup, own
        self._new_solve = new_solve

    def start(self, taken: Measurements) -> _BatchFrame:
        return _BatchFrame(self._setup, taken, self._new_solve(), self._own)

    def initial(self, taken: Measurements, lag: int) -> None:
        return None


class _BatchFrame:
    def __init__(self, setup: Setup, taken: Measurements, solve: Solve, own: bool) -> None:
        self._basis = get_basis("identity" if setup.basis == "auto" else setup.basis, setup.frame)
        self._taken = taken
        self._solve = solve
        self._own, self._every_block = own, setup.traits.has_variances and not own
        self._error = math.nan
        # Without variances, compact feedback drops no coefficient, as τ = A x̂ requires.
        self._tracking = setup.rule.tracks
        self._count = self._solved = 0
        self._mean, self._variance = np.zeros((2, setup.frame + EXTRA))

    def update(self, count: int, hinter: Hinter | None = None) -> None:
        self._count = count
        if self._every_block:  # it carries its state from block to block
            self._catch_up()

    def estimate(self) -> Estimate:
        self._catch_up()
        return Estimate(self._basis.name, self._mean, self._variance)

    def solution(self) -> Solution:
        self._catch_up()
        return Solution(self._basis.frame(self._mean), self._error, self._basis.name)

    def checks_wanted(self) -> None:
        return None

    def finish(self) -> Solution:
        return self.solution()

    def _catch_up(self) -> None:
        count, taken, size = self._count, self._taken, self._basis.size
        if self._solved == count:
            return
        rows = np.ascontiguousarray(taken.dense.features(self._basis.name)[:count, :size])
        self._mean[:size], variance = self._solve(rows, taken.bits[:count], taken.effective[:count])
        if variance is not None and self._tracking:
            self._variance[:size] = variance
        if variance is not None and self._own:
            self._error = float(variance.sum())
        self._solved = count
