"""A Gaussian posterior with a full covariance, and one site for each bit.

For row a, let g = a·m − τ and v = aᵀ C a. Dividing out the bit's site exp(η g − λ g² / 2) leaves

    v′ = v / (1 − λ v)        g′ = g + v′ (λ g − η)

and putting the bit back gives g′ + t h v′ / σ and v′ (1 − c v′ / σ²), where σ² = v′ + noise. The
first pass over a bit is a Kalman step, and later ones are expectation propagation (Minka 2001).
"""

import math

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import borrowed, fast_kernel
from signloop.base.lanes import LANES, add_scaled, dot, load, no_lanes, store
from signloop.decoder.likelihood import bit_site, pass_lifts

QUADRATIC, LINEAR, LEAD, SPREAD = range(4)
"""Columns of `sites` (M, 4): λ, η, t g′ and v′."""

_MOST_SHRINK = 0.95
ROWS = 4
"""Vectors that pass over a covariance together, which quarters the traffic in it."""


@fast_kernel
def _times_four(
    covariance: Floats, a: Floats, b: Floats, c: Floats, d: Floats, out: Floats
) -> None:
    for j in range(0, covariance.shape[1], LANES):
        p = q = r = s = no_lanes()
        for i in range(len(covariance)):
            entries = load(covariance[i], j)
            p, q = p + entries * a[i], q + entries * b[i]
            r, s = r + entries * c[i], s + entries * d[i]
        store(out[0], j, p)
        store(out[1], j, q)
        store(out[2], j, r)
        store(out[3], j, s)


@fast_kernel
def add_outers(covariance: Floats, vectors: Floats, weights: Floats) -> None:
    """C += Σ w v vᵀ over `vectors` (k, n), where k is a multiple of `ROWS`."""
    for k in range(0, len(vectors), ROWS):
        a, b, c, d = vectors[k], vectors[k + 1], vectors[k + 2], vectors[k + 3]
        for j in range(0, covariance.shape[1], LANES):
            p, q = weights[k] * load(a, j), weights[k + 1] * load(b, j)
            r, s = weights[k + 2] * load(c, j), weights[k + 3] * load(d, j)
            for i in range(len(covariance)):
                row = covariance[i]
                store(row, j, load(row, j) + p * a[i] + q * b[i] + r * c[i] + s * d[i])


@fast_kernel
def absorb(
    mean: Floats,
    covariance: Floats,
    sites: Floats,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    start: int,
    stop: int,
    noise: float,
    flips: float,
) -> None:
    """Take in rows `start` to `stop` of `features` (M, n), or revisit them, in place.

    The rows of `mean` and `covariance` may be padded with zeros.
    """
    mean, covariance, sites = borrowed(mean), borrowed(covariance), borrowed(sites)
    features, thresholds, bits = borrowed(features), borrowed(thresholds), borrowed(bits)
    work = np.zeros((ROWS + 1, max(len(mean), ROWS)))
    gains, changes = work[:ROWS], work[ROWS]
    for first in range(start, stop, ROWS):
        last = min(first + ROWS, stop) - 1
        _times_four(
            covariance, features[first], features[min(first + 1, last)],
            features[min(first + 2, last)], features[last], gains,
        )  # fmt: skip
        changes[:ROWS] = 0.0
        for i in range(first, last + 1):
            row, gain, site = features[i], gains[i - first], sites[i]
            for k in range(i - first):
                add_scaled(gain, changes[k] * dot(row, gains[k]), gains[k])
            gap, spread = dot(row, mean) - thresholds[i], dot(row, gain)
            left = 1 - site[QUADRATIC] * spread
            # Rounding can leave a direction with no variance, and then the bit is only scored.
            if not (spread > 1e-250 and left > 1e-3):
                site[LEAD], site[SPREAD] = bits[i] * gap, abs(spread) + 1e-250
                continue
            cavity = spread / left
            centre = gap + cavity * (site[QUADRATIC] * gap - site[LINEAR])
            inverse = 1 / math.sqrt(cavity + noise)
            slope, curvature = bit_site(bits[i] * centre * inverse, flips)
            score = bits[i] * slope * inverse
            curvature = min(max(curvature, 0.0), _MOST_SHRINK) * inverse * inverse
            new_gap, kept = centre + cavity * score, 1 - cavity * curvature
            site[LEAD], site[SPREAD], site[QUADRATIC] = bits[i] * centre, cavity, curvature / kept
            site[LINEAR] = site[QUADRATIC] * new_gap + score
            changes[i - first] = (cavity * kept / spread - 1) / spread
            add_scaled(mean, (new_gap - gap) / spread, gain)
        add_outers(covariance, gains, changes)


@fast_kernel
def pseudo_observation(
    mean: Floats,
    sites: Floats,
    features: Floats,
    bits: Floats,
    count: int,
    order: int,
    noise: float,
    flips: float,
) -> tuple[Floats, float]:
    """r (n,) and q: the bits' evidence as r = x + N(0, q), as in GAMP, with the prior taken out."""
    pull, curvatures = np.zeros(len(mean)), np.empty(count)
    for i in range(count):
        inverse = 1 / math.sqrt(sites[i, SPREAD] + noise)
        slope, curvature = bit_site(sites[i, LEAD] * inverse, flips)
        curvatures[i] = max(curvature, 0.0) * inverse * inverse
        add_scaled(pull, bits[i] * slope * inverse, features[i])
    lifts = pass_lifts(curvatures * sites[:count, SPREAD], order)
    precision = (lifts * curvatures).sum() + 1e-200
    return mean + pull / precision, 1 / precision
