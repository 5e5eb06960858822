"""The bank of Gaussians that a stream's past suggests for its next frame."""

import math
from functools import cache
from itertools import accumulate

import numpy as np

from signloop.base.arrays import Floats
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.memory import filters, priors
from signloop.decoder.gamp.memory.bank import Bank, Scales
from signloop.decoder.gamp.memory.filters import Family
from signloop.decoder.gamp.memory.past import Past, autoregression
from signloop.sensing.bases import OFFSET
from signloop.sensing.rows import Measurements

# The families that every frame starts with, in the order in which they join.
_SCALES = [Scales.of(start, *steps) for *_, start, steps in tuned.FITTED + tuned.FIXED + tuned.NEAR]
_FIRST_MEMBERS = list(accumulate((len(scales.ratios) for scales in _SCALES), initial=0))
_SHAPES = [np.array(shape) for shape, *_ in tuned.FIXED]
_LATE_BURST, _LATE_NEIGHBOURS = (Scales.of(start, *steps) for start, steps in tuned.LATE)
_SPARE_FILTERS = 6


@cache
def _head_starts(size: int) -> Floats:
    """Of every first Gaussian. Those that a frame of `size` samples cannot afford have −∞."""
    weights = np.concatenate([scales.log_weights for scales in _SCALES])
    most = max(tuned.FIRST_ENTRIES // size**2, tuned.FEWEST_FIRST)
    weights[weights.argsort(kind="stable")[:-most]] = -math.inf
    return weights


class Recall(Bank):
    def __init__(
        self, taken: Measurements, past: Past, bias: tuple[float, float], flips: float, noise: float
    ) -> None:
        super().__init__(taken, bias, flips, noise, _FIRST_MEMBERS[-1] + _SPARE_FILTERS)
        self._autoregressions: list[tuple[Floats, Floats, Floats]] = []
        self._past, self._searches = np.empty(0), 0
        samples, errors = past.samples, past.errors
        if not len(samples):
            return
        self._knows_level = True
        # A geometric mean, so that one bad frame does not spoil those after it.
        self._usual_error = usual = math.exp(np.log(errors[-tuned.USUAL_SPAN :]).mean())
        self._context = samples[-tuned.RECENT :].copy()
        self._doubts = np.diag(errors[-tuned.RECENT :])
        self._shared = tuned.SHARED_ERROR * float(errors[-tuned.CONTEXT :].mean())
        if past.next_frame != taken.frame:  # the samples just before this frame are missing
            self._doubts += samples[-tuned.GAP_SPAN :].var() * np.eye(len(self._doubts))
        for order, span, unseen, *_ in tuned.FITTED:
            coefficients, level = autoregression(samples[-span:], order, unseen * usual)
            self._go_on(coefficients, level, unseen)
        for coefficients, (_, unseen, *_) in zip(_SHAPES, tuned.FIXED, strict=True):
            level = samples[-1] if coefficients[0] else self._context.mean()
            self._go_on(coefficients, level, unseen)
        if len(samples) >= tuned.CONTEXT + self._size + 4:
            self._past = samples.copy()
            for which, (count, *_) in enumerate(tuned.NEAR, len(self._autoregressions)):
                self._join_first(which, *self._neighbours(self._forecast[0], math.inf, count), 1.0)
        self.begin()

    def advance(self, count: int) -> None:
        super().advance(count)
        span = min(len(self.leads), tuned.SEARCHES * tuned.SEARCH_EVERY)
        due = min(count, tuned.LAST_SEARCH) * tuned.SEARCHES // span
        if due > self._searches:
            self._searches = due
            self.search()

    def search(self) -> None:
        """Bursts where the estimate has them, and the stretches of the past that are like it."""
        if not self._autoregressions:
            return
        estimate = self._filters.means[self._filters.order[0], :OFFSET].copy()
        for which in tuned.BURSTY:
            coefficients, mean, inherited = self._autoregressions[which]
            shape = priors.bursty(coefficients, estimate - mean, *tuned.BURST)
            self.join(_LATE_BURST.family(mean, shape, inherited, 1.0))
        if len(self._past):
            found = self._neighbours(*self.pseudo(), tuned.SOUGHT)
            self.join(_LATE_NEIGHBOURS.family(*found, 1.0))
        filters.rank(self._filters, tuned.PRUNED)

    def _go_on(self, coefficients: Floats, level: float, unseen: float) -> None:
        """Join an autoregression, whose innovations are as large as its recent misses."""
        mean, driven, inherited, power = priors.autoregressive(
            coefficients, level, self._context, self._doubts, unseen * self._usual_error, self._size
        )
        inherited += self._shared
        self._join_first(len(self._autoregressions), mean, driven, inherited, power)
        self._autoregressions.append((coefficients, mean, inherited))

    def _join_first(
        self, which: int, mean: Floats, shape: Floats, fixed: Floats, scale: float
    ) -> None:
        first, end = _FIRST_MEMBERS[which : which + 2]
        scales, log_weights = scale * _SCALES[which].ratios, _head_starts(self._size)[first:end]
        self.join(Family(mean, shape, fixed, scale, scales, log_weights))

    def _neighbours(
        self, pseudo: Floats, noise: float, count: int
    ) -> tuple[Floats, Floats, Floats]:
        near = slice(-tuned.CONTEXT, None)
        mean, covariance = priors.neighbours(
            self._past, self._context[near], self._doubts.diagonal()[near].copy(),
            np.ascontiguousarray(pseudo), noise, self._usual_error, count,
        )  # fmt: skip
        return mean, covariance, np.full(covariance.shape, self._shared)
