"""The hypothesis that all the others are wrong: the frame lies some distance from the leader.

The odds of each distance are those of `sensing/probing.py`, weighed by the leader's cavities.
A search begins at a bit that the leader ruled out, or when the bits follow the error. That shows in
one column if one coefficient is at fault, and otherwise in the length of Σ t a. A leader whose
error has leapt, or far exceeds the last leader's, needs no search.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp.constants import (
    COLUMN_ALARM,
    DEFIES,
    DOUBTFUL,
    DRIFT_ALARM,
    FOLLOWS,
    LEAST_SCATTER,
    OVERTHROWN,
    PASSED,
    WARY_ODDS,
)
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.sensing import probing
from signloop.sensing.bases import EXTRA
from signloop.sensing.likelihood import CHANCE, likelihood_table, place_of
from signloop.sensing.rows import DenseRows, Measurements

_NO_ROWS = np.empty((0, 0))
_NEVER = 2**40
_FARTHEST = 1e70  # past any signal that is admitted
_ROUNDING = 2.0**-48  # a bit this near its threshold is decided by rounding


@fast_kernel
def _follows(row: Floats, bit: float, followed: Floats, suspects: Floats) -> bool:
    """Whether the bits have followed one column for too long to be chance.

    `followed` (2, n) holds CUSUM statistics (Page 1954), in bits of evidence, for each coefficient
    being far above, and far below, its estimate. At an alarm, `suspects` (n,) gets ±1 for those.
    """
    above, below = followed[0], followed[1]
    alarm, alarms = math.frexp(len(row))[1] + COLUMN_ALARM, 0
    for j in range(len(row)):
        along = row[j] * bit  # a row that sums to zero says nothing of the level
        up = max(above[j] + FOLLOWS * (along > 0) + DEFIES * (along < 0), 0.0)
        down = max(below[j] + FOLLOWS * (along < 0) + DEFIES * (along > 0), 0.0)
        above[j], below[j] = up, down
        alarms += (up > alarm) | (down > alarm)
    for j in range(len(row) if alarms else 0):
        suspects[j] = (above[j] > alarm) - (below[j] > alarm)
    return alarms > 0


@fast_kernel
def _drifts(
    drift: Floats, chance: Floats, row: Floats, index: int, order: int, surprise: float
) -> bool:
    """Add row `index` to Σ r a, where r is its bit less the expected one, and test the length.

    `chance` holds Σ r² ‖a‖² for each pass of `order` rows, the squared length that chance gives.
    """
    length = norm = 0.0
    for j in range(len(row)):
        drift[j] += surprise * row[j]
        length += drift[j] * drift[j]
        norm += row[j] * row[j]
    chance[index // order if order else 0] += surprise * surprise * norm
    return _too_long(length, chance, len(row) - EXTRA, order)


@fast_kernel
def _too_long(length: float, chance: Floats, size: int, order: int) -> bool:
    """By chance the ratio is χ²_k / k, whose cube root is nearly normal (Wilson–Hilferty 1931).

    On independent rows k = N. Two rows of one orthogonal pass add nothing to the scatter.
    """
    expected = within = 0.0
    for part in chance:
        expected, within = expected + part, within + part * part
    scatter = 1 - size / order * within / (expected * expected) if order else 1.0
    freedom = (size + EXTRA) / max(scatter, LEAST_SCATTER)
    return bool(length > expected * (1 + DRIFT_ALARM / math.sqrt(4.5 * freedom)) ** 3)


@fast_kernel
def _scan(
    followed: Floats,
    suspects: Floats,
    drift: Floats,
    chance: Floats,
    order: int,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    leads: Floats,
    deviations: Floats,
    start: int,
    stop: int,
    table: Floats,
) -> tuple[int, bool]:
    """The first bit that calls for a search, or −1; and whether bits have followed the error."""
    first, alarmed = -1, False
    for i in range(start, stop):
        if max(abs(leads[i]), deviations[i]) < _ROUNDING * abs(thresholds[i]):
            continue
        margin, alarm = leads[i] / deviations[i], False
        if len(features):
            surprise = 2 * bits[i] * (1 - table[place_of(margin), CHANCE])
            alarm = _drifts(drift, chance, features[i], i, order, surprise)
            alarm |= margin < 1 and _follows(features[i], bits[i], followed, suspects)
        if alarm:
            followed[:], drift[:], chance[:] = 0.0, 0.0, 0.0
        if first < 0 and (alarm or margin < probing.SURPRISE):
            first = i
        alarmed |= alarm
    return first, alarmed


@fast_kernel
def _odds(
    searches: Any,
    table: Floats,
    leads: Floats,
    spreads: Floats,
    claimed: float,
    usual: float,
    odds: float,
    near: float,
) -> int:
    """The odds of each distance given these bits. Returns `verdict`'s answer."""
    search = searches[0]
    probing.begin(search, claimed, usual, odds, near)
    for i in range(len(leads)):
        if leads[i] * leads[i] > spreads[i]:
            probing.weigh(search, table, leads[i], math.sqrt(spreads[i]))
    return probing.verdict(search)


class Doubt:
    """`searching` says whether the leader's claim is in question."""

    def __init__(self, taken: Measurements, size: int, flips: int, usual: float) -> None:
        self.searching = False
        self.claimed = math.inf  # the error as the frame began, or after its last surprise
        self._followed, self._drift = np.zeros((2, size + EXTRA)), np.zeros(size + EXTRA)
        self._suspects = np.zeros(size + EXTRA)
        self._order = order = taken.rows.order
        self._chance = np.zeros(-(-len(taken.bits) // order) if order else 1)
        self._table, self._usual = likelihood_table(flips), usual
        self.latest = -_NEVER  # the last bit that was a surprise
        self._since, self._odds, self._near = _NEVER, probing.CHANGE_ODDS, probing.NEAR_SHARE

    @cached_property
    def _searches(self) -> Any:
        return np.zeros(1, probing.SEARCH)  # which most frames never need

    def begin(self, odds: float) -> None:
        """Search for a frame of which nothing is known."""
        self.searching, self._since, self._odds, self._near = True, 0, odds, 0.0

    def examine(self, leader: Hypothesis, start: int, deposed: float | None) -> float:
        """Judge the bits from `start` on. A leader that they have `deposed` had that error.

        Returns the distance once it is proved, or 0.
        """
        leap, wider = OVERTHROWN
        if leader.error > (leap * self.claimed if deposed is None else wider * deposed):
            return math.sqrt(leader.error)  # it has shown a jump, but may not suit it
        taken, stop = leader.taken, leader.count
        dense = isinstance(taken.rows, DenseRows)
        features = taken.dense.features(leader.basis, stop) if dense else _NO_ROWS
        first, alarmed = _scan(
            self._followed, self._suspects, self._drift, self._chance, self._order, features,
            taken.effective, taken.bits, leader.leads, leader.deviations, start, stop, self._table,
        )  # fmt: skip
        if not dense and self._drifts_on_fast_rows(leader, start):
            first, alarmed = start, True
        if not self.searching:
            if first < 0:
                return 0.0
            # Surprises that were each put down to chance count together.
            self.searching, self._since = True, min(self._since, first)
        self.latest = max(self.latest, first)
        if alarmed:
            self._odds = max(self._odds, probing.ALARM_ODDS)
        return self._weigh(leader, start)

    def _weigh(self, leader: Hypothesis, start: int) -> float:
        """The odds of each distance, afresh. Rounding is that of the bits from `start` on."""
        taken, stop = leader.taken, leader.count
        # The distance is from where the leader stands now: it may have mended the miss itself.
        leads, spreads = (part[self._since :] for part in leader.cavities())
        # An estimate that has the right direction and is far too short passes every threshold that
        # it has left behind. So only those count for it that lay well off when they were set.
        probed = leader.leads[self._since : stop] > PASSED * leader.deviations[self._since : stop]
        if isinstance(taken.rows, DenseRows):  # and none that a far-off suspect would pass as well
            pushes = taken.rows.features(leader.basis, stop)[self._since : stop] @ self._suspects
            probed &= taken.bits[self._since : stop] * pushes <= 0
        leads = np.where(probed | (leads < 0), leads, 0.0)
        levels = taken.effective[start:stop] + taken.bits[start:stop] * leader.leads[start:stop]
        largest = min(float(np.abs(levels).max()), _FARTHEST)
        floor = leader.noise + (_ROUNDING * largest / 2) ** 2
        claimed = math.sqrt(leader.error + floor)
        octave = _odds(
            self._searches,
            self._table,
            leads,
            spreads + floor,
            claimed,
            self._usual,
            self._odds,
            self._near,
        )
        if octave == 0 and not self.serious:  # a long ladder can end before the odds agree
            self.searching, self._odds = False, min(self._odds, WARY_ODDS)
            self._suspects[:] = 0.0
        return min(math.ldexp(claimed, octave), _FARTHEST) if octave > 0 else 0.0

    def _drifts_on_fast_rows(self, leader: Hypothesis, start: int) -> bool:
        """`_drifts` for a whole block, by one transform. Each row has ‖a‖² = N."""
        taken, drift, new = leader.taken, self._drift, slice(start, leader.count)
        surprises = np.zeros(leader.count)
        surprises[new] = 2 * taken.bits[new] * ndtr(-leader.leads[new] / leader.deviations[new])
        size, passes = len(drift) - EXTRA, np.arange(start, leader.count) // self._order
        drift[:size] += taken.rows.adjoint(surprises)
        self._chance += size * np.bincount(passes, surprises[new] ** 2, len(self._chance))
        alarm = _too_long(float(drift @ drift), self._chance, size, self._order)
        if alarm:
            drift[:] = self._chance[:] = 0.0
        return alarm

    def distance(self, share: float) -> float:
        """The distance that is not exceeded with the chance `share`, if the claim is wrong."""
        stands = float(self._searches["odds"][0, 0])
        return self.expected(stands + share * (1 - stands))

    def expected(self, share: float) -> float:
        """The same, counting the chance that the claim stands."""
        search = self._searches[0]
        octave = probing.quantile(search["odds"], share)
        return min(math.ldexp(search["claimed"], octave), _FARTHEST)

    def span(self, low: float, high: float) -> tuple[float, float]:
        return self.distance(low), self.distance(high)

    @property
    def serious(self) -> bool:
        """Whether the claim is too doubtful to be passed on."""
        return self.searching and self._searches["odds"][0, :2].sum() < DOUBTFUL

    def settle(self) -> None:
        """The hypotheses have allowed for the distance."""
        self._followed[:] = self._suspects[:] = self._drift[:] = self._chance[:] = 0.0
        self.searching, self._since, self._odds, self._near = (
            False,
            _NEVER,
            WARY_ODDS,
            probing.NEAR_SHARE,
        )
