"""The `tracking` rule's kernels: set each threshold at the belief's mean, and take in its bit.

A few bits of each frame are probes, and more come when the bits follow the signs of the columns.
A bit that the belief rules out starts a search. Every bit is then a probe, until the odds agree on
the distance, and the belief is widened to that.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import borrowed, exact_kernel
from signloop.base.lanes import LANES, add_up, dot, load, no_lanes, total_of
from signloop.sensing import probing
from signloop.sensing.bases import BIAS, OFFSET
from signloop.sensing.belief import (
    COMPONENTS,
    MAX_SITES,
    TINY,
    Belief,
    absorb,
    assume_norm,
    choose_core,
    core_spread,
    correlate,
    named,
    pin,
    remember,
    review,
    start_over,
    total_variances,
    widen,
)
from signloop.sensing.calibration import aim, settle
from signloop.sensing.comparator import decide
from signloop.sensing.dac import convert
from signloop.sensing.limits import FEWEST_PENDING, MOST_PENDING

PROPOSE, ABSORB, REPLAY, SIMULATE = range(4)
"""What `track` does with a row: set its threshold; take in its bit, whoever set that; both,
the bit being known; or both, with a simulated comparator."""

Leanings = NDArray[np.int16]
"""(2, N + 2): how far the recent bits, and all bits, have followed each column's sign."""

PLAN = np.dtype(
    [
        ("probes", "i8"),  # routine ones in a frame
        ("checks", "i8"),  # probes that the decoder has asked for now
        ("corrected", "i8"),  # whether the core has just had its variances from the decoder
        ("alarmed", "i8"),  # far probes that the leanings have called for
        ("leaned", "i8"),  # the bits in the lasting ones
        ("earned", "f8"),  # multiplications that the bits so far allow
        ("newest", "i8"),  # how many those bits are
        ("allowance", "i8"),  # multiplications a bit, which reviews fill up
        ("step", "f8"),  # of the DAC
        ("codes", "f8"),
    ]
)

_FARTHEST = 2.0**300  # past any signal that is admitted
_ROUNDING = 2.0**-100  # a double resolves no less, and a belief that did would feed on its ties
_REVIEWS_AFTER_WIDENING, _REVIEWS_AFTER_RESTART = 3, 2
# A review starts the core's covariance afresh. After a correction of a large core that would lose
# more than it gains, so it waits this many bits longer.
_PAUSE, _SMALL_CORE = 12, 9
# A column's leaning has a deviation of 736 by chance, and is at most 4,096. The alarm rises with
# the binary digits of the number of columns, so that chance seldom costs more than a bit a frame.
_SUSPECT, _ALARM, _ALARM_A_DIGIT = 1600, 1800, 135
# The lasting ones call for probes at 3.5 deviations. Each probe finds a change half the time.
_DRIFT, _DRIFT_EVERY, _DRIFT_PROBES, _MOST_LEANED = 5.0, 8, 5, 2**14
_FAR_PROBE = 12.0  # deviations. A smaller miss mends itself for less than a search would cost
_BITS_A_WARY_PROBE, _WARY_PROBES = 24, 8  # a frame that was wrong once is checked more often


@exact_kernel
def _loose_spread(row: Floats, loose: Floats) -> float:
    """Σ w a², in `dot`'s order."""
    sums = no_lanes()
    for j in range(0, len(row), LANES):
        sums = sums + load(loose, j) * load(row, j) * load(row, j)
    return float(add_up(sums))


@exact_kernel
def _lean(row: Floats, bit: float, leanings: Leanings) -> int:
    """Count the bit for each column whose sign it follows, and against the others.

    If a coefficient was missed, the bits follow its column, though only three in four do once the
    core has bent to it. Earlier bits fade by 15/16. Returns the largest such leaning.
    """
    recent, lasting, most = leanings[0], leanings[1], np.int16(0)
    for j in range(len(row)):
        follows = (row[j] * bit > 0) - (row[j] * bit < 0)
        lasting[j] += follows
        recent[j] += 256 * follows - (recent[j] >> 4)
        most = max(most, abs(recent[j]))
    return int(most)


@exact_kernel
def _drifted(plan: Any, lasting: Leanings) -> bool:
    """Whether the bits have followed all columns a little, as they do far from a dense frame.

    By chance, Σ lasting² is the bits counted times χ² with a degree for each column.
    """
    squares, count = 0, len(lasting)
    for j in range(count):
        squares += lasting[j] * lasting[j]
    drifted = squares > plan.leaned * (count + _DRIFT * math.sqrt(count))
    if drifted or plan.leaned >= _MOST_LEANED:
        plan.leaned = lasting[:] = 0
    return bool(drifted)


@exact_kernel
def _side(turn: int, row: Floats, leanings: Leanings) -> float:
    """A probe lies on the side to which a suspect coefficient would move the row's level."""
    j = np.abs(leanings[0]).argmax()
    if abs(leanings[0, j]) <= _SUSPECT:
        return probing.side(turn, row[OFFSET])
    return 1.0 if leanings[0, j] * row[j] > 0 else -1.0


@exact_kernel
def _review_as_owed(
    belief: Belief,
    table: Floats,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    likelihood: Floats,
) -> None:
    """Make the reviews that are owed."""
    for _ in range(belief.owed):
        review(belief, table, features, thresholds, bits, likelihood)
    belief.owed = 0


@exact_kernel
def track(
    mode: int,
    start: int,
    stop: int,
    features: Floats,
    beliefs: Any,
    searches: Any,
    plans: Any,
    table: Floats,
    leanings: Leanings,
    likelihood: Floats,
    thresholds: Floats,
    effective: Floats,
    bits: Floats,
    figures: Floats,
    path: Floats,
    inputs: Floats,
    memory: Floats,
) -> bool:
    """Go through rows `start` to `stop` of `features` (M, N + 2), updating all else in place.

    Returns whether a search has proved the belief wrong.
    """
    features, table, leanings = borrowed(features), borrowed(table), borrowed(leanings)
    effective, bits, likelihood = borrowed(effective), borrowed(bits), borrowed(likelihood)
    widened = False
    belief, search, plan = beliefs[0], searches[0], plans[0]
    mean, loose = named(table)[:2]
    fixed = 7 * len(mean) + belief.row_cost
    spare = max(plan.allowance - fixed, 4 * len(mean))
    alarm = _ALARM + _ALARM_A_DIGIT * math.frexp(len(mean))[1]
    if plan.corrected and not belief.owed and plan.earned > belief.multiplies:
        correlate(belief, table, features, effective, bits, start)
    plan.corrected = 0
    _review_as_owed(belief, table, features, effective, bits, likelihood)
    for i in range(start, stop):
        row = features[i]
        predicted, spread = dot(row, mean), _loose_spread(row, loose) + core_spread(belief, row)
        belief.noise = max(belief.noise, _ROUNDING * predicted * predicted)
        deviation = math.sqrt(spread + belief.noise + TINY)
        if mode != ABSORB:
            turn, reach = probing.routine_turn(i, len(bits), plan.probes), probing.PROBE * deviation
            if search.claimed:
                # It tests the level on the side for which the last bit spoke.
                turn = i > 0 and (bits[i - 1] > 0) != (features[i - 1, OFFSET] > 0)
                reach = search.claimed * probing.next_probe(search.odds)
            elif plan.alarmed:
                turn, reach = i, _FAR_PROBE * deviation
            elif plan.checks:
                turn, plan.checks = i, plan.checks - 1
            reach = max(reach, probing.LEAST_STEPS * plan.step)
            wanted = predicted + (_side(turn, row, leanings) * reach if turn >= 0 else 0.0)
            last_bit = bits[i - 1] if i else 0.0
            if not abs(wanted) < _FARTHEST:  # it has run away, as behind an inverted comparator
                wanted = _FARTHEST * last_bit
            if len(figures):
                wanted = aim(figures, path, i, wanted, last_bit)
            thresholds[i] = convert(wanted, plan.step, plan.codes)
            if len(figures):
                settle(figures, path, i, thresholds[i], last_bit)
            if mode == PROPOSE:
                belief.multiplies -= belief.size * (belief.size + 1)  # ABSORB will count it
                break
            if mode == SIMULATE:
                bits[i] = decide(inputs, memory, i, thresholds[i])
        bit, gap = bits[i], predicted - effective[i]
        if not search.claimed and bit * gap < probing.SURPRISE * deviation:
            odds = probing.ALARM_ODDS if plan.alarmed else probing.CHANGE_ODDS
            probing.begin(search, deviation, belief.usual, odds, probing.NEAR_SHARE)
        telling = not search.claimed and (plan.alarmed > 0 or bit * gap < deviation)
        plan.alarmed = max(plan.alarmed - 1, 0) if telling else 0
        if telling:
            plan.leaned += 1
            plan.alarmed = max(plan.alarmed, int(_lean(row, bit, leanings) > alarm))
            if plan.leaned % _DRIFT_EVERY == 0:
                belief.multiplies += len(row)
                plan.alarmed = _DRIFT_PROBES if _drifted(plan, leanings[1]) else plan.alarmed
        belief.multiplies += 3 * len(row) + belief.row_cost + 3
        if i >= plan.newest:  # a bit earns once, and more early on, when reviews gain the most
            plan.earned, plan.newest = plan.earned + (fixed + spare * (1.5 - i / len(bits))), i + 1
        if not search.claimed:
            absorb(belief, table, i, row, gap, spread, bit, likelihood)
            paid = belief.pending >= FEWEST_PENDING and plan.earned > belief.multiplies
            belief.owed = int(
                paid or belief.pending >= MOST_PENDING or belief.sites >= belief.cached
            )
        else:
            remember(belief, i)
            probing.weigh(search, likelihood, bit * gap, deviation)
            octave = probing.verdict(search)
            belief.multiplies += 3 * probing.OCTAVES
            if octave < 0 and belief.sites >= MAX_SITES:
                octave = probing.quantile(search.odds, 0.2)
            if octave < 0:
                continue
            if octave:
                widened = True
                widen(belief, table, math.ldexp(search.claimed, octave))
                plan.leaned = leanings[:] = 0
                plan.probes = max(plan.probes, min(len(bits) // _BITS_A_WARY_PROBE, _WARY_PROBES))
            search.claimed, belief.owed = 0.0, _REVIEWS_AFTER_WIDENING if octave else 1
        _review_as_owed(belief, table, features, effective, bits, likelihood)
    return widened


@exact_kernel
def _forget(belief: Belief, table: Floats, norm: float, precision: float) -> None:
    """Forget every bit, and take each coefficient as measured at zero with `precision`.

    With a `norm`, the bands' mixtures become those of an unknown frame.
    """
    if norm:
        assume_norm(belief, norm, belief.smooth != 0)
    table[:] = 0.0
    belief.sites = belief.pending = belief.owed = 0
    belief.precision, pinned = precision, named(table).pinned
    pinned[: belief.edges[0]] = pinned[OFFSET] = pinned[BIAS] = 1.0 / TINY
    start_over(belief, table)


@exact_kernel
def restart(
    beliefs: Any,
    searches: Any,
    plans: Any,
    table: Floats,
    leanings: Leanings,
    weights: Floats,
    variances: Floats,
    conditions: tuple[float, float, int],
    norm: float,
    precision: float,
    first: int,
    seen: int,
) -> None:
    """`_forget`, under new mixtures if there are any, and new noise, usual norm and probes.

    The bits from `first` to `seen` go back into the window.
    """
    belief = beliefs[0]
    belief.noise, belief.usual, plans[0].probes = conditions
    for band in range(len(weights)):
        for part in range(COMPONENTS):
            belief.weights[band, part] = weights[band, part]
            belief.variances[band, part] = variances[band, part]
    _forget(belief, table, norm, precision)
    for index in range(first, seen):
        remember(belief, index)
        belief.owed = _REVIEWS_AFTER_RESTART
    searches[0].claimed = plans[0].alarmed = plans[0].leaned = leanings[:] = 0


@exact_kernel
def variances_after_restart(beliefs: Any, table: Floats, norm: float, precision: float) -> Floats:
    """Changes nothing."""
    twin = np.empty_like(table)
    _forget(beliefs.copy()[0], twin, norm, precision)
    return named(twin).loose


@exact_kernel
def correct(
    beliefs: Any,
    plans: Any,
    table: Floats,
    freeze: bool,
    places: Integers,
    shifts: Floats,
    variances: Floats,
) -> None:
    """Move the means at `places`, and pin those whose entry of `variances` is not 0.

    With `freeze`, every coefficient is first pinned where it stands.
    """
    belief, c = beliefs[0], named(table)
    if freeze:
        total_variances(belief, table, c.variance)
        for j in range(len(c.mean)):
            pin(table, j, c.mean[j], c.variance[j])
        belief.sites = 0
    for entry, j in enumerate(places):
        c.centre[j] += shifts[entry]
        if variances[entry]:
            pin(table, j, c.centre[j], variances[entry])
    start_over(belief, table)
    choose_core(belief, table)
    belief.pending = -_PAUSE if belief.size > _SMALL_CORE and not belief.owed else 0
    plans[0].corrected = 1


@exact_kernel
def variances_of(beliefs: Any, table: Floats) -> Floats:
    variances = np.empty(table.shape[1])
    total_variances(beliefs[0], table, variances)
    return variances


@exact_kernel
def spread_of(beliefs: Any, searches: Any, table: Floats) -> float:
    return 0.0 if searches[0].claimed else total_of(variances_of(beliefs, table))


@exact_kernel
def begin_search(searches: Any, claimed: float, usual: float, change: float, near: float) -> None:
    probing.begin(searches[0], claimed, usual, change, near)


@exact_kernel
def predict(features: Floats, mean: Floats, out: Floats) -> None:
    """a·e for each row of `features`, in `dot`'s order."""
    for i in range(len(out)):
        out[i] = dot(features[i], mean)
