"""Generalised approximate message passing (Rangan 2011) on dense rows, one block at a time.

With means x and variances w of the n coefficients, an iteration is

    v_i = Σ_j a_ij² w_j          p_i = a_i·x − v_i s_i          σ_i² = v_i + noise
    s_i = t_i h(u_i) / σ_i       c_i = c(u_i) / σ_i²            u_i = t_i (p_i − τ_i) / σ_i
    1 / q_j = Σ_i a_ij² c_i      r_j = x_j + q_j Σ_i a_ij s_i   x, w = posterior given r, q

where h and c are `bit_site`'s, and s, c, w and the x in r are damped. While few coefficients are
large, `core` gives them a full covariance. On orthogonal rows, the rest of each v_i, and each
c_i in q, is raised by the λ_i of `pass_lifts`.
"""

import math
from typing import Any

import numpy as np

from signloop.base.arrays import Floats, Integers, Singles
from signloop.base.jit import borrowed, fast_kernel
from signloop.decoder.gamp.constants import (
    DAMPING,
    FADED,
    GATHERING,
    GUARD_WIDTH,
    ITERATIONS,
    LIVE,
    MOST_MOVEMENT,
    OUTLYING,
    RESOLUTION,
    SCREENED,
    SETTLED,
)
from signloop.decoder.gamp.sparse.core import (
    adopt_core,
    choose_core,
    damp_site,
    sweep_core,
    update_site,
)
from signloop.decoder.gamp.sparse.products import SPARE, backward, forward
from signloop.decoder.gamp.sparse.state import (
    COMPONENTS,
    GUARD,
    Columns,
    Sites,
    Totals,
    named,
)
from signloop.decoder.likelihood import pass_lifts
from signloop.decoder.mixture import mixture_moments


@fast_kernel
def lift_sites(sites: Sites, count: int, order: int) -> None:
    """Set λ from the first `count` rows, for all rows of their orthogonal passes of `order`."""
    shares = np.empty(min(count + order, len(sites)))
    for i in range(len(shares)):
        shares[i] = sites[i].curvature * sites[i].loose
    for i, lift in enumerate(pass_lifts(shares, order)):
        sites[i].lift = lift - 1


@fast_kernel
def update_sites(
    sites: Sites, active: Integers, gaps: Floats, spreads: Floats, bits: Floats, totals: Totals
) -> None:
    """The `active` rows (R,), each with its entry of `gaps` and `spreads`, and no core."""
    noise, flips = totals.noise, totals.flips
    for k, i in enumerate(active):
        score, curvature = update_site(sites, i, gaps[k], spreads[k], bits[i], noise, flips)
        damp_site(sites, i, score, curvature)


@fast_kernel
def gather_columns(columns: Columns, totals: Totals, positive: float, signed: float) -> None:
    """From `pull` and `precision` to r and q.

    `precision` sums only the positive curvatures, whose sum is `positive`; that of all is `signed`.
    """
    count = len(columns.mean)
    # Rows that contradict the estimate take precision away, but never all of it.
    trust = max(signed / positive, 0.3) if positive > 0 else 1.0
    least = 1e-3 / (totals.error + totals.noise) / count
    for j in range(count):
        columns.pseudo_noise[j] = 1 / max(trust * columns.precision[j], least)
    for j in range(count):
        columns.damped[j] += DAMPING * (columns.mean[j] - columns.damped[j])
    for j in range(count):
        step = columns.pseudo_noise[j] * columns.pull[j]
        columns.pseudo[j] = columns.damped[j] - columns.centre[j] + step


@fast_kernel
def update_columns(columns: Columns, totals: Totals) -> bool:
    """From r and q to new means and variances. True once they have settled."""
    count, widest = len(columns.mean), COMPONENTS - 1
    pseudo, noise = columns.pseudo, columns.pseudo_noise
    for j in range(count):
        columns.variances[GUARD, j] = min(GUARD_WIDTH * noise[j], columns.variances[widest, j])
    mean, variance = columns.pull, columns.precision  # free until the next pass over the rows
    mixture_moments(
        pseudo, noise, columns.weights, columns.variances, mean, variance, columns.shares
    )
    floor = (RESOLUTION * totals.energy + 1e-200) / count
    moved = wanted = error = energy = 0.0
    # One store a loop, so that each vectorises.
    for j in range(count):
        columns.slope[j] = (mean[j] - pseudo[j]) / noise[j]
    for j in range(count):
        columns.stiffness[j] = noise[j] / (variance[j] + floor) - 1
    for j in range(count):
        mean[j] += columns.centre[j] - columns.mean[j]
        moved += mean[j] * mean[j]
        wanted += variance[j]
    # One wild step would put rows so far on the wrong side that they pass for flips and let go.
    stride = min(math.sqrt(MOST_MOVEMENT * totals.error / moved), 1.0) if moved else 1.0
    growth = min(MOST_MOVEMENT * totals.error / wanted, 1.0) if wanted else 1.0
    moved *= stride * stride
    for j in range(count):
        columns.mean[j] += stride * mean[j]
        energy += columns.mean[j] ** 2
    for j in range(count):
        columns.variance[j] += DAMPING * (growth * variance[j] + floor - columns.variance[j])
        error += columns.variance[j]
    shrunk = (error - totals.error) ** 2 / error
    totals.error, totals.energy = error, energy
    totals.travel += math.sqrt(moved)
    return bool(moved + 0.3 * shrunk < SETTLED * error + 100 * floor * count)


@fast_kernel
def _wake(
    features: Floats,
    thresholds: Floats,
    columns: Columns,
    sites: Sites,
    totals: Totals,
    out: Integers,
) -> int:
    """List those of the first `len(out)` rows that x may be near, and renew their gap if stale."""
    horizon = 3 * totals.travel + SCREENED * math.sqrt(totals.error + totals.noise)
    near = 0
    for i in range(len(out)):
        if sites[i].wake > horizon:
            sites[i].active = False
            continue
        out[near] = i
        near += 1
        if not sites[i].active:
            level = 0.0
            for j in range(features.shape[1]):
                level += features[i, j] * columns.seen[j]
            sites[i].gap, sites[i].active = level - thresholds[i], True
    return near


@fast_kernel
def _screen(sites: Sites, i: int, totals: Totals) -> None:
    margin = sites[i].lead / math.sqrt(sites[i].spread + totals.noise)
    if not -OUTLYING < margin < SCREENED:
        sites[i].score = sites[i].curvature = sites[i].linear = sites[i].quadratic = 0.0
        sites[i].wake = abs(sites[i].gap) + 3 * totals.travel


@fast_kernel
def iterate(
    features: Floats,
    singles: Singles,
    thresholds: Floats,
    bits: Floats,
    count: int,
    columns: Columns,
    sites: Sites,
    totals: Totals,
) -> bool:
    """At most `ITERATIONS` on the first `count` rows of `features` (M, n). True if settled.

    A row far from its threshold has no effect, and is screened out until x may have come near it.
    While it is active, x moves by little more than the error, so `singles`, the same rows in
    float32, can follow its gap at twice the speed. Their vectors are in units of that error.
    """
    size = len(columns.mean)
    members, candidates = np.empty(int(totals.core), np.int64), np.empty(count, np.int64)
    doubles = np.empty((2, count))
    by_row, by_column = np.empty((2, count + SPARE), np.float32), np.empty((2, size), np.float32)
    gaps, spreads = doubles[0], doubles[1]
    for _ in range(ITERATIONS):
        core = members[: choose_core(columns, members)]
        active = candidates[: _wake(features, thresholds, columns, sites, totals, candidates)]
        error = totals.error + totals.noise
        unit = math.sqrt(error)
        for j in range(size):
            by_column[0, j] = (columns.mean[j] - columns.seen[j]) / unit
            by_column[1, j] = columns.loose[j] / error
        for j in range(size):
            columns.seen[j] = columns.mean[j]
        forward(singles, active, by_column[0], by_column[1], by_row[0], by_row[1])
        for k, i in enumerate(active):
            sites[i].gap += by_row[0, k] * unit
            spreads[k] = sites[i].loose = by_row[1, k] * error * (1 + sites[i].lift)
            gaps[k] = sites[i].gap - spreads[k] * sites[i].score

        result = doubles
        if len(core):
            rows = np.empty((len(active), len(core)))
            for k, i in enumerate(active):
                for a, j in enumerate(core):
                    rows[k, a] = features[i, j]
            result = sweep_core(rows, bits, core, active, gaps, spreads, columns, sites, totals)
        else:
            update_sites(sites, active, gaps, spreads, bits, totals)

        positive = signed = 0.0
        for k, i in enumerate(active):
            curvature = max(sites[i].curvature, 0.0)
            by_row[0, k] = sites[i].score * unit
            by_row[1, k] = curvature * error * (1 + sites[i].lift)
            positive += curvature
            signed += sites[i].curvature
            _screen(sites, i, totals)
        backward(singles, active, by_row[0], by_row[1], by_column[0], by_column[1])
        for j in range(size):
            columns.pull[j] = by_column[0, j] / unit
        for j in range(size):
            columns.precision[j] = by_column[1, j] / error
        gather_columns(columns, totals, positive, signed)
        adopt_core(core, result, columns)
        if update_columns(columns, totals):
            return True
    return False


@fast_kernel
def iterate_on_nonzeros(
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    count: int,
    table: Floats,
    sites: Sites,
    all_totals: Any,
    order: int,
) -> None:
    """`iterate` on just the columns that hold the error, if they are a small part of a long frame.

    Most of a block's iterations go to settling the nonzeros. The other columns act as noise
    meanwhile, are taken to fade with them, and then need only one or two iterations of their own.
    """
    table, sites = borrowed(table), borrowed(sites)
    columns, totals, size = named(table), all_totals[0], table.shape[1]
    live = np.flatnonzero(columns.variance > LIVE * totals.error / size)
    if 4 * len(live) + GATHERING > size:
        return
    lift_sites(sites, count, order)
    near = np.empty(count, np.int64)
    near = near[: _wake(features, thresholds, columns, sites, totals, near)]
    part, rows = np.empty((len(table), len(live))), np.empty((len(near), len(live)))
    awake, held = sites[: len(near)].copy(), 0.0
    levels, signs = np.empty(len(near)), np.empty(len(near))
    for a, j in enumerate(live):
        held += columns.variance[j]
        for field in range(len(table)):
            part[field, a] = table[field, j]
    for k, i in enumerate(near):
        awake[k], levels[k], signs[k] = sites[i], -sites[i].gap, bits[i]
        for a, j in enumerate(live):
            rows[k, a] = features[i, j]
            levels[k] += features[i, j] * columns.seen[j]
    rest, noise, singles = max(totals.error - held, 0.0), totals.noise, rows.astype(np.float32)
    totals.error, totals.noise = held, noise + FADED * rest
    for _ in range(2):
        if iterate(rows, singles, levels, signs, len(near), named(part), awake, totals):
            break
    fall = min(totals.error / held, 1.0)
    totals.error, totals.noise = totals.error + fall * rest, noise
    for column in range(size):
        columns.variance[column] *= fall
    for a, j in enumerate(live):
        for field in range(len(table)):
            table[field, j] = part[field, a]
    for k, i in enumerate(near):
        sites[i] = awake[k]
