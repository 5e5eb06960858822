"""A Gaussian posterior with a full covariance, and one site for each bit.

For row a, let g = a·m − τ and v = aᵀ C a. Dividing out the bit's site exp(η g − λ g² / 2) leaves

    v′ = v / (1 − λ v)        g′ = g + v′ (λ g − η)

and putting the bit back gives g′ + t h v′ / σ and v′ (1 − c v′ / σ²), where σ² = v′ + noise. The
first pass over a bit is a Kalman step, and later ones are expectation propagation (Minka 2001).
"""

import math

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.likelihood import bit_site, pass_lifts

QUADRATIC, LINEAR, LEAD, SPREAD = range(4)
"""Columns of `sites` (M, 4): λ, η, t g′ and v′."""

_MOST_SHRINK = 0.95
_ROWS = 4  # at a time, which quarters the traffic in the covariance


@fast_kernel
def _times_four(
    covariance: Floats, a: Floats, b: Floats, c: Floats, d: Floats, out: Floats
) -> None:
    for i in range(len(a)):
        p = q = r = s = 0.0
        for j in range(len(a)):
            entry = covariance[i, j]
            p, q, r, s = p + entry * a[j], q + entry * b[j], r + entry * c[j], s + entry * d[j]
        out[0, i], out[1, i], out[2, i], out[3, i] = p, q, r, s


@fast_kernel
def _subtract_four(covariance: Floats, gains: Floats, shrinks: Floats) -> None:
    a, b, c, d = gains[0], gains[1], gains[2], gains[3]
    for i in range(len(a)):
        p, q, r, s = shrinks[0] * a[i], shrinks[1] * b[i], shrinks[2] * c[i], shrinks[3] * d[i]
        for j in range(len(a)):
            covariance[i, j] -= p * a[j] + q * b[j] + r * c[j] + s * d[j]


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
    """Take in rows `start` to `stop` of `features` (M, n), or revisit them, in place."""
    size = len(mean)
    gains, shrinks = np.empty((_ROWS, size)), np.empty(_ROWS)
    for first in range(start, stop, _ROWS):
        last = min(first + _ROWS, stop) - 1
        _times_four(
            covariance, features[first], features[min(first + 1, last)],
            features[min(first + 2, last)], features[last], gains,
        )  # fmt: skip
        shrinks[:] = 0.0
        for i in range(first, last + 1):
            row, gain, site = features[i], gains[i - first], sites[i]
            for earlier in range(i - first):
                overlap = 0.0
                for j in range(size):
                    overlap += gains[earlier, j] * row[j]
                for j in range(size):
                    gain[j] -= shrinks[earlier] * overlap * gains[earlier, j]
            gap, spread = -thresholds[i], 0.0
            for j in range(size):
                gap += row[j] * mean[j]
                spread += row[j] * gain[j]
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
            shrinks[i - first] = (1 - cavity * kept / spread) / spread
            move = (new_gap - gap) / spread
            for j in range(size):
                mean[j] += move * gain[j]
        _subtract_four(covariance, gains, shrinks)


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
        for j in range(len(mean)):
            pull[j] += bits[i] * slope * inverse * features[i, j]
    lifts = pass_lifts(curvatures * sites[:count, SPREAD], order)
    precision = (lifts * curvatures).sum() + 1e-200
    return mean + pull / precision, 1 / precision
