"""What the encoder believes of a frame, and how bits change that. docs/protocol.md has every step.

A coefficient's prior is its band's mixture of Gaussians about its `centre`, or one Gaussian if the
decoder has *pinned* it. The few coefficients that hold most of the error, the *core*, share a
covariance, and the others have only variances. Bits act in three stages:

1. `absorb` moves the means at once, by an assumed-density step (Opper 1998).
2. The bit stays in a *window* as a Gaussian *site*. Every few bits, `review` makes one iteration
   over the window, of GAMP (Rangan 2011) and, in the core, of expectation propagation (Minka 2001).
   Then it applies the prior.
3. Bits that leave the window stay as a fixed `precision` and `pull`, as in online AMP (Rossi,
   Kabashima and Inoue 2016).

Only + − × ÷ √ are used, in a fixed order, so that two hosts get the same thresholds. Each kernel
adds its multiplications, divisions and roots to `multiplies`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import exact_kernel
from signloop.base.lanes import (
    LANES,
    add_scaled,
    add_up,
    dot,
    load,
    no_lanes,
    pick,
    store,
    total_of,
)
from signloop.sensing.bases import OFFSET
from signloop.sensing.likelihood import CURVATURE, SLOPE, place_of
from signloop.sensing.limits import MAX_CORE, MAX_WINDOW, MOST_PENDING
from signloop.sensing.probing import LONGEST_SEARCH

MAX_BANDS, COMPONENTS = 13, 4
MAX_SITES = MAX_WINDOW + MOST_PENDING + LONGEST_SEARCH
"""The most bits that can have gathered by the next review."""
TINY = 1e-200
"""The least variance, so that nothing divides by zero."""

# A coefficient joins the core if it holds this share of the error, and the window has that much of
# a say in it. One that the prior holds near zero would only feed the core's errors back.
_CORE_SHARE, _CORE_SAY = 0.02, 0.55
# A few rows make a noisy iteration, which grows sure of a wrong answer. Each of these holds it back
# as far as the mean and the worst fifth of sparse frames gain, for 3 to 10 nonzeros.
_FIRST_STEP, _SCORE_STEP = 0.85, 0.6  # of a new bit's update, and of a review's
_TRUST, _WARINESS = 0.9, 1.15  # factors on the window's precision, and on the variance outside
_ONSAGER, _LEAST_STIFFNESS = 0.7, 0.05  # damped scores have had only part of their effect
_GUARD_WIDTH = 1000.0  # of the component that catches a missed coefficient, in present variances
_SETTLED, _KEPT = 10.0, 45.0  # squared margins past which a bit is passed over, and is forgotten
# A miss under this share of a sparse prior's energy is put down to a few more nonzeros of about its
# size. These are how many are expected in a frame, and their variances over the squared distance.
_SMALL_MISS, _MISSED, _MISSED_VARIANCES = 1 / 30, (1.0, 0.7, 0.1), (1 / 16, 1.0, 16.0)
# A miss of so many times the prior's energy is often a step, on which a dense prior never narrows.
_SUDDEN = 25.0
# Fitted to the sites of expectation propagation: the precision of a bit at its threshold, over that
# of a·x; the margin at which it has none; and a core's variance without its last bits, over with.
_WALL, _WALL_REACH, _UNWALLED = 8.0, 2.5, 4.0

BELIEF = np.dtype(
    [
        # From the decoder.
        ("noise", "f8"),
        ("usual", "f8"),  # the norm of the stream's frames
        ("smooth", "i8"),  # whether the basis is a transform
        ("bands", "i8"),
        ("edges", "i4", MAX_BANDS + 1),
        ("weights", "f8", (MAX_BANDS, COMPONENTS)),
        ("variances", "f8", (MAX_BANDS, COMPONENTS)),  # ascending
        # The core.
        ("size", "i8"),
        ("members", "i8", MAX_CORE),
        ("covariance", "f8", (MAX_CORE, MAX_CORE)),
        ("gain", "f8", MAX_CORE),  # the covariance times the row in hand
        ("shift", "f8", MAX_CORE),
        # The window. exp(linear g − quadratic g² / 2) stands for a bit, in g = a·x − τ.
        ("window", "i8"),  # how many sites a review keeps
        ("sites", "i8"),
        ("row", "i4", MAX_SITES),
        ("linear", "f8", MAX_SITES),
        ("quadratic", "f8", MAX_SITES),
        ("score", "f8", MAX_SITES),
        ("curvature", "f8", MAX_SITES),
        ("gap", "f8", MAX_SITES),
        ("precision", "f8"),  # of the bits that have left it
        ("pending", "i8"),  # bits since the last review
        ("multiplies", "i8"),
        ("owed", "i8"),  # reviews that are due before the next bit
        ("row_cost", "i8"),  # multiplications to transform a row
        ("cached", "i8"),  # transformed rows that a sensor has room for
    ],
    align=True,
)
Belief = Any
"""A record of type `BELIEF`."""


class Coefficients(NamedTuple):
    """Each is (N + 2,)."""

    mean: Floats
    loose: Floats  # the variance that is not in the core's covariance
    variance: Floats  # all of it, at the last review
    centre: Floats
    pinned: Floats  # if it is, the precision of all but the window; else 0
    pull: Floats  # of bits past the window: exp(pull d − precision d² / 2) at centre + d
    location: Floats  # the Gaussian that stands for all but the window
    stiffness: Floats
    push: Floats  # Σ a s over the window


@exact_kernel
def named(t: Floats) -> Coefficients:
    """The rows of an (9, N + 2) table by name. Python hands a kernel one array faster than many."""
    return Coefficients(t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7], t[8])


@exact_kernel
def core_spread(belief: Belief, row: Floats) -> float:
    """aᵀ C a. Leaves C a in `gain`."""
    size, spread = belief.size, no_lanes()
    for a in range(0, size, LANES):
        gain = no_lanes()
        for b in range(size):
            gain = gain + load(belief.covariance[b], a) * row[belief.members[b]]
        store(belief.gain, a, gain)
        spread = spread + gain * pick(row, belief.members, a)
    belief.multiplies += size * (size + 1)
    return max(add_up(spread), 0.0)


@exact_kernel
def _update_core(belief: Belief, move: float, shrink: float) -> None:
    """shift += move C a, and C −= shrink C a aᵀ C."""
    size = belief.size
    for a in range(0, size, LANES):
        gain = load(belief.gain, a)
        store(belief.shift, a, load(belief.shift, a) + move * gain)
        factor = shrink * gain
        for b in range(size):
            store(belief.covariance[b], a, load(belief.covariance[b], a) - factor * belief.gain[b])
    belief.multiplies += size * (size + 2)


@exact_kernel
def _renew_site(
    belief: Belief, k: int, gap: float, spread: float, bit: float, likelihood: Floats
) -> tuple[float, float]:
    """Site k, where all else puts a·x − τ at `gap`, variance `spread`. Returns t h / s, c / s²."""
    variance = spread + (belief.noise + TINY)
    precision, deviation = 1.0 / variance, math.sqrt(variance)  # neither waits for the other
    place = place_of(bit * gap * precision * deviation)
    score = likelihood[place, SLOPE] * (bit * precision * deviation)
    curvature = likelihood[place, CURVATURE] * precision
    factor = 1.0 / (1.0 - spread * curvature)
    belief.quadratic[k], belief.linear[k] = factor * curvature, factor * (score + curvature * gap)
    belief.multiplies += 12
    return score, curvature


@exact_kernel
def remember(belief: Belief, index: int) -> int:
    """Put bit `index` in the window, with a site that says nothing yet."""
    k = belief.sites
    belief.row[k], belief.sites, belief.pending = index, k + 1, belief.pending + 1
    belief.linear[k] = belief.quadratic[k] = belief.score[k] = belief.curvature[k] = 0.0
    return int(k)


@exact_kernel
def absorb(
    belief: Belief,
    table: Floats,
    index: int,
    row: Floats,
    gap: float,
    spread: float,
    bit: float,
    likelihood: Floats,
) -> None:
    """Take in a bit, just after `core_spread` of its row, whose whole variance is `spread`."""
    mean, loose = named(table)[:2]
    k = remember(belief, index)
    score, curvature = _renew_site(belief, k, gap, spread, bit, likelihood)
    step = _FIRST_STEP if belief.pending > 0 else 1.0  # a core fresh from the decoder is sound
    score, curvature = step * score, step * curvature
    belief.score[k], belief.curvature[k] = score, curvature
    for j in range(len(row)):
        gain = loose[j] * row[j]
        mean[j] += score * gain
        loose[j] -= curvature * gain * gain
    _update_core(belief, 0.0, curvature)
    for a in range(belief.size):
        mean[belief.members[a]] += score * belief.gain[a]
    belief.multiplies += 4 * len(row) + belief.size + 2


@exact_kernel
def _mixture(belief: Belief, band: int, precision: float) -> Any:
    """The part of `_posterior` that is the same for every pull."""
    weights, variances = belief.weights[band], belief.variances[band]
    g0, g1, g2, g3 = variances[0], variances[1], variances[2], variances[3]
    if g0 == 0.0 and g1 * precision > _GUARD_WIDTH:
        g1 = _GUARD_WIDTH / precision
    k0, k1 = 1.0 / (1.0 + g0 * precision), 1.0 / (1.0 + g1 * precision)
    k2, k3 = 1.0 / (1.0 + g2 * precision), 1.0 / (1.0 + g3 * precision)
    z0, z1 = weights[0] * math.sqrt(k0), weights[1] * math.sqrt(k1)
    z2, z3 = weights[2] * math.sqrt(k2), weights[3] * math.sqrt(k3)
    rates = ((g3 - g0) * k0 * k3 / 64, (g3 - g1) * k1 * k3 / 64, (g3 - g2) * k2 * k3 / 64)
    return (z0, z1, z2, z3), rates, (g0 * k0, g1 * k1, g2 * k2, g3 * k3)


@exact_kernel
def _decay(x: float) -> float:
    """(1 − x)³², which is near exp(−32 x)."""
    y = max(1.0 - x, 0.0)
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y


@exact_kernel
def _posterior(mixture: Any, pull: float) -> tuple[float, float]:
    """The mean and variance of Σ_l π_l N(d; 0, γ_l) exp(pull d − precision d² / 2).

    The shares are relative to the widest component, so that their sum never underflows.
    """
    (z0, z1, z2, z3), (r0, r1, r2), (v0, v1, v2, v3) = mixture
    square = pull * pull
    z0, z1, z2 = z0 * _decay(square * r0), z1 * _decay(square * r1), z2 * _decay(square * r2)
    inverse = 1.0 / (z0 + z1 + z2 + z3)
    v = (z0 * v0 + z1 * v1 + z2 * v2 + z3 * v3) * inverse
    d0, d1, d2, d3 = pull * (v0 - v), pull * (v1 - v), pull * (v2 - v), pull * (v3 - v)
    return pull * v, v + (z0 * d0 * d0 + z1 * d1 * d1 + z2 * d2 * d2 + z3 * d3 * d3) * inverse


_MIXTURE_MULTIPLIES, _POSTERIOR_MULTIPLIES = 29, 42


@exact_kernel
def _apply_mixture(pulls: Floats, variance: Floats, mixture: Any) -> None:
    """Turns `pulls` into means about the centres."""
    for j in range(len(pulls)):
        pulls[j], variance[j] = _posterior(mixture, pulls[j])


@exact_kernel
def _band_of(belief: Belief, j: int) -> int:
    band = 0
    while belief.edges[band + 1] <= j:
        band += 1
    return band


@exact_kernel
def apply_prior(belief: Belief, table: Floats, precision: float) -> None:
    """New means and variances from the prior and all bits.

    The window gives each coefficient `precision`, and `push` at its present mean. A core member's
    precision is its `gain` instead.
    """
    mean, loose, variance, centre, pinned, pull, location, stiffness, push = named(table)
    shift, count = location, len(mean)  # until the last loop
    for j in range(count):
        stiffness[j] = precision
    for a in range(belief.size):
        stiffness[belief.members[a]] = belief.gain[a]
    for j in range(count):
        shift[j] = loose[j] = pull[j] + push[j] + stiffness[j] * (mean[j] - centre[j])
    for band in range(belief.bands):
        start, stop = belief.edges[band], belief.edges[band + 1]
        total = belief.precision + precision
        mixture = _mixture(belief, band, total)
        _apply_mixture(shift[start:stop], variance[start:stop], mixture)
    for a in range(belief.size):
        j = belief.members[a]
        if not pinned[j]:
            band, total = _band_of(belief, j), belief.precision + stiffness[j]
            mixture = _mixture(belief, band, total)
            shift[j], variance[j] = _posterior(mixture, loose[j])
    for j in range(count):
        own = 1.0 / (pinned[j] + stiffness[j])
        new = centre[j] + (own * loose[j] if pinned[j] else shift[j])
        spread = own if pinned[j] else variance[j] + TINY
        rest = max(1.0 / spread - stiffness[j], _LEAST_STIFFNESS * stiffness[j])
        location[j] = new - (push[j] - stiffness[j] * (new - mean[j])) / rest
        loose[j] = variance[j] = spread
        mean[j], push[j], stiffness[j] = new, stiffness[j], rest
    for a in range(belief.size):
        j = belief.members[a]
        loose[j] = max(variance[j] - 1.0 / (stiffness[j] + push[j]), 0.0)
    belief.multiplies += (_POSTERIOR_MULTIPLIES + 8) * count
    belief.multiplies += _MIXTURE_MULTIPLIES * belief.bands + 72 * belief.size


@exact_kernel
def choose_core(belief: Belief, table: Floats) -> None:
    """Start the core from all but the window."""
    mean, loose, variance, _, _, _, location, stiffness, precision = named(table)
    bar, size = _CORE_SHARE * total_of(variance), 0
    for j in range(len(mean)):
        loose[j] = variance[j]
        if variance[j] > bar and size < MAX_CORE and not 0 < variance[j] * precision[j] < _CORE_SAY:
            inside = 1.0 / (stiffness[j] + precision[j])
            loose[j] = max(variance[j] - inside, 0.0)
            belief.members[size], belief.shift[size] = j, location[j] - mean[j]
            size += 1
    belief.size = size
    for a in range(size, MAX_CORE):  # the lanes past the core's end then stay 0
        belief.shift[a] = 0.0
    for a in range(size):
        for b in range(0, size, LANES):
            store(belief.covariance[a], b, no_lanes())
        belief.covariance[a, a] = 1.0 / stiffness[belief.members[a]]
    belief.multiplies += 3 * size + 1


@exact_kernel
def _core_gap(belief: Belief, k: int, row: Floats) -> float:
    """Site k's gap with the core's `shift`."""
    sums = no_lanes()
    for a in range(0, belief.size, LANES):
        sums = sums + pick(row, belief.members, a) * load(belief.shift, a)
    belief.multiplies += belief.size
    return float(belief.gap[k] + add_up(sums))


@exact_kernel
def _blurred(belief: Belief, k: int, gap: float, outside: float) -> tuple[float, float]:
    """Site k's precision, and its slope at `gap`, seen through the variance outside the core."""
    blur = 1.0 / (1.0 + belief.quadratic[k] * outside)
    weight = blur * belief.quadratic[k]
    belief.multiplies += 5
    return weight, blur * belief.linear[k] - weight * gap


@exact_kernel
def review(
    belief: Belief,
    table: Floats,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    likelihood: Floats,
) -> None:
    """One iteration over the window, with a² taken as 1 outside the core."""
    choose_core(belief, table)
    c = named(table)
    mean, push, count = c.mean, c.push, len(c.mean)
    outside = _WARINESS * total_of(c.loose)
    echo = _ONSAGER * outside
    for k in range(belief.sites):
        row = features[belief.row[k]]
        # Onsager's term takes the bit's own effect out of the means outside the core.
        belief.gap[k] = dot(row, mean) - thresholds[belief.row[k]] - echo * belief.score[k]
        if belief.linear[k] == 0.0 and belief.quadratic[k] == 0.0:
            continue
        inside = core_spread(belief, row)
        weight, slope = _blurred(belief, k, _core_gap(belief, k, row), outside)
        scale = 1.0 / (1.0 + weight * inside)
        _update_core(belief, scale * slope, scale * weight)
    total = total_of(c.variance) + belief.noise
    for k in range(belief.sites):
        lead = bits[belief.row[k]] * belief.gap[k]
        if belief.linear[k] == 0.0 and lead > 0 and lead * lead > _SETTLED * total:
            continue
        row = features[belief.row[k]]
        inside, gap = core_spread(belief, row), _core_gap(belief, k, row)
        weight, slope = _blurred(belief, k, gap, outside)
        growth = 1.0 / max(1.0 - weight * inside, 0.05)  # of the variance, without this bit
        cavity = growth * inside
        bit, step = bits[belief.row[k]], _SCORE_STEP if belief.curvature[k] else 1.0
        score, curvature = _renew_site(
            belief, k, gap - cavity * slope, cavity + outside, bit, likelihood
        )
        belief.curvature[k] += (
            step * (curvature - belief.curvature[k]) if score else -belief.curvature[k]
        )
        _update_core(belief, growth * (score - slope), growth * (growth * curvature - weight))
    for j in range(count):
        push[j] = 0.0
    precision, retired, kept, surplus = 0.0, 0.0, 0, belief.sites - belief.window
    for k in range(belief.sites):
        row = features[belief.row[k]]
        gap = _core_gap(belief, k, row)
        if belief.linear[k] == 0.0 and belief.quadratic[k] == 0.0:
            belief.score[k] = 0.0
            if bits[belief.row[k]] * gap > 0 and gap * gap > _KEPT * total:
                continue
        score = belief.score[k] + _SCORE_STEP * (
            _blurred(belief, k, gap, outside)[1] - belief.score[k]
        )
        curvature = belief.curvature[k]
        if k < surplus:
            retired += curvature
            for j in range(count):
                c.pull[j] += row[j] * score + curvature * (mean[j] - c.centre[j])
            belief.multiplies += 2 * count
            continue
        if score:
            add_scaled(push, score, row)
            belief.multiplies += count
        precision += curvature
        belief.row[kept], belief.score[kept], belief.curvature[kept] = (
            belief.row[k],
            score,
            curvature,
        )
        belief.linear[kept], belief.quadratic[kept] = belief.linear[k], belief.quadratic[k]
        kept += 1
    belief.multiplies += belief.sites * count + 16 * belief.sites
    belief.multiplies += 2 * belief.row_cost * max(belief.sites - belief.cached, 0)
    belief.sites, belief.pending = kept, 0
    for j in range(count):
        c.pinned[j] += retired if c.pinned[j] else 0.0
    belief.precision += retired
    for a in range(belief.size):
        j = belief.members[a]
        # What the window says of a member is its marginal, less what the core started from.
        inverse = 1.0 / max(belief.covariance[a, a], TINY)
        mean[j] += belief.shift[a]
        push[j] = c.stiffness[j] * (mean[j] - c.location[j])
        belief.gain[a] = max(inverse - c.stiffness[j], 0.0)
    apply_prior(belief, table, _TRUST * precision)


@exact_kernel
def correlate(
    belief: Belief, table: Floats, features: Floats, thresholds: Floats, bits: Floats, stop: int
) -> None:
    """Give a core that has only variances the correlations that the bits before `stop` imply.

    The thresholds near the mean are the walls that hold the frame in. One at u deviations gets the
    precision λ ∝ (1 − u / 2.5)², and C becomes (D + Σ λ a aᵀ)⁻¹, scaled back to its variances.
    """
    c, size, first = named(table), belief.size, max(stop - min(belief.cached, MAX_WINDOW), 0)
    whole, outside = total_of(c.variance) + belief.noise, total_of(c.loose) + belief.noise
    reach = _WALL_REACH * math.sqrt(whole)
    for a in range(size):
        belief.covariance[a, a] *= _UNWALLED
    for i in range(first, stop):
        near = 1.0 - abs(dot(features[i], c.mean) - thresholds[i]) / reach
        if near > 0:
            spread = core_spread(belief, features[i]) + outside + whole / (_WALL * near * near)
            _update_core(belief, 0.0, 1.0 / spread)
    for a in range(size):
        variance = 1.0 / c.stiffness[belief.members[a]]
        belief.gain[a] = math.sqrt(variance / max(belief.covariance[a, a], TINY))
    for a in range(size):
        for b in range(size):
            belief.covariance[a, b] *= belief.gain[a] * belief.gain[b]
    belief.multiplies += (stop - first) * (len(c.mean) + 5) + size * (2 * size + 4)


# A frame of which only the norm is known. In time samples it may well be sparse. In the other bases
# each band has the same energy. Both have unit variance.
_SPARSE_WEIGHTS, _SPARSE_VARIANCES = (0.929, 0.001, 0.04, 0.03), (0.0, 0.1, 4.0, 28.0)
_SMOOTH_WEIGHTS, _SMOOTH_VARIANCES = (0.5, 0.3, 0.17, 0.03), (0.04, 0.4, 2.5, 14.5)


@exact_kernel
def assume_norm(belief: Belief, norm: float, smooth: bool) -> None:
    """Set the bands' mixtures to those of a `smooth` or sparse frame of only this known norm."""
    for band in range(belief.bands):
        share = norm * norm / belief.bands / (belief.edges[band + 1] - belief.edges[band])
        for part in range(COMPONENTS):
            belief.weights[band, part] = (_SMOOTH_WEIGHTS if smooth else _SPARSE_WEIGHTS)[part]
            variance = (_SMOOTH_VARIANCES if smooth else _SPARSE_VARIANCES)[part]
            belief.variances[band, part] = share * variance


@exact_kernel
def start_over(belief: Belief, table: Floats) -> None:
    """Means and variances from the prior and the bits that have left the window."""
    push = named(table).push
    for j in range(len(push)):
        push[j] = 0.0
    belief.size = 0
    apply_prior(belief, table, 0.0)


@exact_kernel
def total_variances(belief: Belief, table: Floats, out: Floats) -> None:
    """Each coefficient's present variance."""
    loose = named(table).loose
    for j in range(len(out)):
        out[j] = loose[j]
    for a in range(belief.size):
        out[belief.members[a]] += max(belief.covariance[a, a], 0.0)


@exact_kernel
def pin(table: Floats, j: int, mean: float, variance: float) -> None:
    """Make N(`mean`, `variance`) all that is known of coefficient j, but for the window."""
    c = named(table)
    c.centre[j], c.pull[j], c.pinned[j] = mean, 0.0, 1.0 / max(variance, TINY)


@exact_kernel
def widen(belief: Belief, table: Floats, distance: float) -> None:
    """The frame lies `distance` from the mean: forget what says otherwise."""
    c, squared = named(table), distance * distance
    count, total, power = len(c.mean), total_of(c.variance) + TINY, 0.0
    for band in range(belief.bands):
        members = belief.edges[band + 1] - belief.edges[band]
        power += members * dot(belief.weights[band], belief.variances[band])
    if 2 * squared > power:
        assume_norm(belief, distance, belief.smooth != 0 and squared <= _SUDDEN * power)
    elif belief.variances[0, 0] == 0.0 and squared < _SMALL_MISS * power:
        # Bits that are settled have been forgotten, so the old prior would undo their work.
        for band in range(belief.bands):
            for part in range(1, COMPONENTS):
                belief.weights[band, part] = _MISSED[part - 1] / count
                belief.variances[band, part] = _MISSED_VARIANCES[part - 1] * squared
    keep = 1.0 / (1.0 + belief.precision * squared / 8)
    belief.precision *= keep
    for j in range(count):
        shift, extra = c.mean[j] - c.centre[j], 0.0
        if j == count + OFFSET:
            extra = squared / 4
        elif belief.edges[0] <= j < belief.edges[belief.bands]:
            band = _band_of(belief, j)
            extra = squared / belief.bands / (belief.edges[band + 1] - belief.edges[band])
        c.pull[j] *= keep
        # One that stands clear of the distance keeps its place, which the window cannot find again.
        if c.pinned[j] or shift * shift > squared:
            pin(table, j, c.mean[j], c.variance[j] + extra + squared * (c.variance[j] / total) / 2)
    for k in range(belief.sites):
        belief.linear[k] = belief.quadratic[k] = belief.score[k] = belief.curvature[k] = 0.0
    belief.multiplies += 8 * count
    start_over(belief, table)
