"""How far the encoder's own belief keeps up under the tracking rule.

The yardstick is the *ideal* loop, which decodes all bits after each one. The encoder's state is its
`worth`: the bits after which that loop has the encoder's error. A bit adds about 1 to it at best,
and less for three reasons.

1. A bit that has left the window is no longer reread as the error falls. Such bits hold the share
   √(P_old / P) of the ideal loop's precision P.
2. The prior acts only at reviews, which come as often as the budget of multiplications allows.
   While nonzeros are still to be found, the bits between two reviews are partly wasted.
3. A review is one damped iteration, so it can lower the error by only so much.

A correction raises `worth` to the decoder's, and empties the window. The forms follow the rule;
their sizes, in `Fitted`, do not follow from it.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from signloop.channel.setup import MULTIPLIES
from signloop.sensing.limits import (
    FEW_NONZEROS,
    MAX_CORE,
    MAX_WINDOW,
    QUICK_BITS,
    QUICK_BITS_A_NONZERO,
    review_interval,
    undone,
)

DB = 10 / math.log(10)

_STEP_DB, _STEP_SHARE = 2.0, 1 / 8  # the most that one step gains, and adds to the bits so far
_CORNER = 4  # the exponent of a smooth maximum


class Fitted(NamedTuple):
    """Least squares on simulated medians: `python benchmarks/prediction.py --fit`."""

    idle_bits: float = 8.32  # of a frame, lost to probes and to not knowing its norm
    alarm_bits: float = 2.67  # more for each 1% of flips, which raise false alarms at the probes
    pace: float = 1.04  # a short frame's best rate, over that of the long frames of the theory
    reread: float = 0.4  # the share of its worth that a bit loses when it leaves the window
    reread_uncored: float = 0.02  # and the further share, where the nonzeros outnumber the core
    restart: float = 0.393  # the share that it loses to a correction
    pause_bits: float = 77.1  # after which the window begins to fill again
    retaken_bits: float = 36.0  # or, with few nonzeros, those that are still in it
    waste: float = 0.0099  # while nonzeros are sought, by bits between reviews and nats of N / K
    found_db: float = 66.6  # the precision at which that waste has halved
    found_width_db: float = 4.76  # and how gradually it ends
    review_db: float = 9.87  # the most that one review gains
    forgotten_db: float = 64.3  # the gain after which a bit is too settled to stay in the window
    tolerated_db: float = 1.54  # how far behind an encoder with few nonzeros is left
    proof_db: float = 6.28  # and any encoder, where feedback is late or seldom
    late_bits: float = 2.44  # more idle bits there, for the probes that it must make by itself
    catch_up: float = 0.84  # the power of the errors' ratio that discounts bits taken since
    search_bits: float = 7.29  # without feedback, more idle bits to find the scale
    crowded_waste: float = 0.017  # times (K² / N)², since the generic prior expects few nonzeros
    generic_pace: float = 0.935  # `pace` under it, which never stops doubting the zeros
    flip_bits: float = 7.48  # lost to each flip, which it expects to be rare
    generic_review_db: float = 56.8  # under it a review gains this / (1 + `generic_doubt` N / K)
    generic_doubt: float = 0.404  # since its doubt about the zeros is then most of the error


FITTED = Fitted()


class Curve(NamedTuple):
    """A loop's SNR and effective precision 1/s² after each number of `bits`. All ascend."""

    bits: list[float]
    snr_db: list[float]
    precision: list[float]


def interpolate(x: float, xs: Sequence[float], ys: Sequence[float]) -> float:
    """`numpy.interp` for one point, without its cost of converting lists."""
    right = bisect_right(xs, x)
    if right in (0, len(xs)):
        return ys[max(right - 1, 0)]
    share = (x - xs[right - 1]) / (xs[right] - xs[right - 1])
    return ys[right - 1] + share * (ys[right] - ys[right - 1])


def _switch(x: float, middle: float) -> float:
    """From 0 well below `middle` to 1 well above it."""
    return x**_CORNER / (x**_CORNER + middle**_CORNER) if middle else 1.0


class TrackerModel:
    """The encoder through one frame. Without `feedback` it knows neither prior nor scale."""

    def __init__(
        self,
        ideal: Curve,
        frame: int,
        sparsity: int,
        block: int,
        flips: float,
        feedback: str,
        late: bool,
    ) -> None:
        taught, self._always = feedback != "none", feedback == "exact"
        self._ideal, self._frame, self._sparsity = ideal, frame, sparsity
        self._few = sparsity <= FEW_NONZEROS and not self._always
        dense = 3 * sparsity > frame
        self._quick = dense or block <= QUICK_BITS or block < QUICK_BITS_A_NONZERO * sparsity
        self._reread = FITTED.reread + FITTED.reread_uncored * _switch(sparsity, MAX_CORE)
        generic_db = FITTED.generic_review_db / (1 + FITTED.generic_doubt * frame / sparsity)
        self._review_db = FITTED.review_db if taught else generic_db
        self._generic = 0.0 if taught else FITTED.crowded_waste * (sparsity**2 / frame) ** 2
        self._pace = FITTED.pace if taught else FITTED.generic_pace / (1 + FITTED.flip_bits * flips)
        self._idle = FITTED.idle_bits + (
            100 * flips * FITTED.alarm_bits if taught else FITTED.search_bits
        )
        self._idle += FITTED.late_bits * late
        self._worth = self._slope = self._offered = 0.0
        self._window = 0.0  # bits that it still rereads, if it has room
        self._taken, self._history = [0.0], [0.0]  # its SNR after each step

    def measure(self, count: int) -> list[tuple[float, float]]:
        """Take `count` bits. Returns groups: how many, and the SNR behind their thresholds."""
        groups, end = [], self._taken[-1] + count
        position = min(max(self._taken[-1], self._idle), end)
        while position < end:
            step = min(self._step(position, self._worth), end - position)
            rate = self._rate(self._worth + step / 4, self._window + step / 2)
            before = self._snr_db(self._worth)
            groups.append((step, self._snr_db(self._worth + rate * (step - 1) / 2)))
            self._worth, self._window = self._worth + rate * step, self._window + step
            self._slope = (self._snr_db(self._worth) - before) / step
            position += step
        self._taken.append(end)
        self._history.append(self._snr_db(self._worth))
        return groups

    def correct(self, snr_db: float, age: int) -> None:
        """Offer the decoder's estimate of `age` bits ago, which had this SNR.

        Frames differ, so it is sent in a share of them, which grows with the decoder's lead.
        """
        if self._taken[-1] < self._offered + age:  # one at a time
            return
        self._offered = self._taken[-1]
        then = interpolate(self._taken[-1] - age, self._taken, self._history)
        lead = max(snr_db - then, 0.0)
        tolerated = FITTED.tolerated_db * self._few if self._quick and not age else FITTED.proof_db
        tolerated = max(tolerated, DB * undone(self._frame, self._sparsity, age))
        share = 1.0 if self._always else _switch(lead, tolerated)
        worth = interpolate(snr_db, self._ideal.snr_db, self._ideal.bits)
        window, left = FITTED.retaken_bits if self._few else -FITTED.pause_bits, float(age)
        stale = math.exp(-FITTED.catch_up * lead / DB)
        while left > 0:
            step = min(3 * self._step(self._taken[-1], worth), left)
            worth += stale * step * self._rate(worth + step / 4, window + step / 2)
            window, left = window + step, left - step
        if age and worth < self._worth:  # the bits would not prove the decoder better
            return
        self._worth += share * (worth - self._worth)
        self._window += share * (window - self._window)
        self._history[-1] = self._snr_db(self._worth)

    def _snr_db(self, worth: float) -> float:
        return interpolate(worth, self._ideal.bits, self._ideal.snr_db)

    def _ideal_slope(self, worth: float) -> float:
        return self._snr_db(worth + 1) - self._snr_db(worth)

    def _step(self, position: float, worth: float) -> float:
        steep = _STEP_DB / max(self._ideal_slope(worth), 1e-12)
        return max(min(steep, _STEP_SHARE * position), 1.0)

    def _rate(self, worth: float, window: float) -> float:
        """What a bit adds to `worth`, with `window` bits to reread."""
        ideal, window = self._ideal, max(window, 0.0)
        precision = interpolate(worth, ideal.bits, ideal.precision)
        retired, corrected = (
            math.sqrt(interpolate(worth - bits, ideal.bits, ideal.precision) / precision)
            for bits in (MAX_WINDOW, window)
        )
        kept = 1 - max(self._reread * retired, FITTED.restart * corrected)
        sites = min(window, MAX_WINDOW, FITTED.forgotten_db / max(self._slope, 1e-12))
        interval = review_interval(self._frame, self._sparsity, sites, MULTIPLIES)
        past = (DB * math.log(precision) - FITTED.found_db) / FITTED.found_width_db
        searching = (1 - math.tanh(past / 2)) / 2
        waste = FITTED.waste * interval * math.log(self._frame / self._sparsity) + self._generic
        informed = (1 + searching * waste) / kept
        reviewed = self._ideal_slope(worth) * interval / self._review_db
        return self._pace * float((informed**_CORNER + reviewed**_CORNER) ** (-1 / _CORNER))
