"""Expectation propagation (Minka 2001) with a full covariance, for the few large coefficients.

GAMP takes the coefficients' errors as independent. A few coefficients seen through a few rows are
far from that, and GAMP then grows certain of a wrong answer. Here the k coefficients of the core
share a covariance Σ (k, k), and all others act on row i as noise of variance v_i:

    ρ_i = λ_i / (1 + λ_i v_i)        Σ⁻¹ = diag(γ) + Σ_i ρ_i a_i a_iᵀ

λ is a site's `quadratic`, and γ is the precision that the prior adds. Everything is
relative to the present mean, so that no digits are lost at high SNR.
"""

import math

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import fast_kernel
from signloop.base.lanes import LANES, load, no_lanes, store
from signloop.decoder.gamp.constants import CORE_STIFFNESS, DAMPING
from signloop.decoder.gamp.sparse.state import (
    SPIKE,
    Columns,
    Sites,
    Totals,
)
from signloop.decoder.likelihood import bit_site

_SMALL = 1e-3  # keeps a precision or a cavity positive


@fast_kernel
def update_site(
    sites: Sites, i: int, gap: float, spread: float, bit: float, noise: float, flips: float
) -> tuple[float, float]:
    """Row i, where the other rows put a·x − τ at `gap` with variance `spread`. Returns s and c."""
    total = spread + noise
    inverse = 1 / math.sqrt(total)
    margin = bit * gap * inverse
    slope, curvature = bit_site(margin, flips)
    score, curvature = bit * slope * inverse, curvature * inverse * inverse
    kept = max(curvature, 0.0)
    factor = 1 / max(1 - spread * kept, 0.02)
    sites[i].quadratic, sites[i].linear = factor * kept, factor * (score + kept * gap)
    sites[i].lead, sites[i].spread = bit * gap, spread
    return score, curvature


@fast_kernel
def damp_site(sites: Sites, i: int, score: float, curvature: float) -> None:
    step = DAMPING if sites[i].curvature != 0 else 1.0
    sites[i].score += step * (score - sites[i].score)
    sites[i].curvature += step * (curvature - sites[i].curvature)


@fast_kernel
def choose_core(columns: Columns, core: Integers) -> int:
    """Fill `core` with the coefficients that the rows decide more than the prior does.

    Returns their number, which is zero if they are too many; GAMP is accurate then. Writes `loose`.
    """
    for j in range(len(columns.mean)):
        columns.loose[j] = columns.variance[j]
    size = 0
    for j in range(len(columns.mean)):
        free = columns.shares[SPIKE, j] < 0.5 and columns.stiffness[j] < CORE_STIFFNESS
        if free and columns.pseudo_noise[j] > 0:
            if size == len(core):
                return 0
            core[size] = j
            size += 1
    for j in core[:size]:
        # Doubt between the spike and a slab is no Gaussian's, and stays outside.
        excess = max(columns.variance[j] - columns.pseudo_noise[j], 0.0)
        columns.loose[j] = excess if columns.stiffness[j] < -0.01 else 0.0
    return size


@fast_kernel
def _prior_precision(columns: Columns, j: int) -> float:
    return float(max(columns.stiffness[j], _SMALL) / columns.pseudo_noise[j])


@fast_kernel
def _blurred(sites: Sites, i: int, gap: float, spread: float) -> tuple[float, float]:
    """Row i's precision ρ and its slope at `gap`, seen through noise of variance `spread`."""
    blur = 1 / (1 + sites[i].quadratic * spread)
    weight = blur * sites[i].quadratic
    return weight, blur * sites[i].linear - weight * gap


@fast_kernel
def _add(row: Floats, factor: float, vector: Floats) -> None:
    """In lanes, since a compiler leaves most of so short a loop to single steps."""
    for b in range(0, len(vector), LANES):
        store(row, b, load(row, b) + load(vector, b) * factor)


@fast_kernel
def _invert(matrix: Floats) -> None:
    """Gauss-Jordan in place. The matrix is positive definite, and needs no pivoting."""
    size = len(matrix)
    for k in range(size):
        pivot = 1 / matrix[k, k]
        matrix[k, k] = 1.0
        for j in range(size):
            matrix[k, j] *= pivot
        for i in range(size):
            if i != k:
                factor = matrix[i, k]
                matrix[i, k] = 0.0
                _add(matrix[i], -factor, matrix[k])


@fast_kernel
def _add_outer(matrix: Floats, weight: float, vector: Floats) -> None:
    for b in range(0, len(vector), LANES):
        part = load(vector, b) * weight
        for a in range(len(matrix)):
            store(matrix[a], b, load(matrix[a], b) + part * vector[a])


@fast_kernel
def _times(matrix: Floats, vector: Floats, out: Floats) -> None:
    """The matrix is symmetric."""
    for b in range(0, len(vector), LANES):
        total = no_lanes()
        for a in range(len(matrix)):
            total = total + load(matrix[a], b) * vector[a]
        store(out, b, total)


@fast_kernel
def sweep_core(
    rows: Floats,
    bits: Floats,
    core: Integers,
    active: Integers,
    gaps: Floats,
    spreads: Floats,
    columns: Columns,
    sites: Sites,
    totals: Totals,
) -> Floats:
    """Update the `active` rows (R,) in turn, where `gaps` and `spreads` (R,) leave the core fixed.

    `rows` (R, k) holds their entries in the core. Returns (3, k): its new means, r − centre, and q.
    """
    size, count = len(core), len(active)
    work = np.zeros((size + 5, size))
    covariance, shift, gain, result = work[:size], work[-5], work[-4], work[-3:]
    curvatures = np.empty(count)
    for a, j in enumerate(core):
        covariance[a, a], gain[a] = _prior_precision(columns, j), columns.slope[j]
    for k, i in enumerate(active):
        weight, pull = _blurred(sites, i, gaps[k], spreads[k])
        for a in range(size):
            gain[a] += pull * rows[k, a]
        if weight > 0:
            _add_outer(covariance, weight, rows[k])
    _invert(covariance)
    _times(covariance, gain, shift)

    for k, i in enumerate(active):
        _times(covariance, rows[k], gain)
        marginal, gap = 0.0, gaps[k]
        for a in range(size):
            marginal += gain[a] * rows[k, a]
            gap += shift[a] * rows[k, a]
        weight, pull = _blurred(sites, i, gap, spreads[k])
        cavity = marginal / max(1 - weight * marginal, _SMALL)
        _, curvatures[k] = update_site(
            sites, i, gap - cavity * pull, cavity + spreads[k], bits[i],
            totals.noise, totals.flips,
        )  # fmt: skip
        new_weight, new_pull = _blurred(sites, i, gap, spreads[k])
        scale = 1 / max(1 + (new_weight - weight) * marginal, _SMALL)
        for a in range(size):
            shift[a] += scale * (new_pull - pull) * gain[a]
        _add_outer(covariance, scale * (weight - new_weight), gain)

    for k, i in enumerate(active):
        gap = gaps[k]
        for a in range(size):
            gap += shift[a] * rows[k, a]
        damp_site(sites, i, _blurred(sites, i, gap, spreads[k])[1], curvatures[k])
    for a, j in enumerate(core):
        precision = _prior_precision(columns, j)
        noise = covariance[a, a] / max(1 - covariance[a, a] * precision, _SMALL)
        mean = columns.mean[j] + shift[a]
        pseudo = mean - columns.centre[j] - noise * (columns.slope[j] - precision * shift[a])
        result[0, a], result[1, a], result[2, a] = mean, pseudo, noise
    return result


@fast_kernel
def adopt_core(core: Integers, result: Floats, columns: Columns) -> None:
    """Put `sweep_core`'s result in the place of GAMP's."""
    for a, j in enumerate(core):
        if result[2, a] > 0:
            columns.damped[j], columns.pseudo[j] = result[0, a], result[1, a]
            columns.pseudo_noise[j] = result[2, a]
