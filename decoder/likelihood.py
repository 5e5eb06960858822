"""What one comparator decision says about the value that was compared."""

import math

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel

SCORING_FLIPS = 0.01
"""The least flip rate in scoring a prediction, so that one bit costs at most 4.6 nats."""
SETTLED_MARGIN = 5.5
"""Past this many deviations on the bit's own side, a row says nothing new."""


@fast_kernel
def bit_probability(margin: float, flips: float) -> float:
    """Z(u) = ε + (1 − 2ε) Φ(u): the chance of the bit t, where u = t (p − τ) / σ."""
    return flips + (0.5 - flips) * math.erfc(-margin * math.sqrt(0.5))


@fast_kernel
def bit_site(margin: float, flips: float) -> tuple[float, float]:
    """Slope h = Z′/Z and curvature c = −(log Z)″ = h (h + u) of `bit_probability`.

    For z ~ N(p, v) compared under noise of variance n, σ² = v + n, the posterior has mean
    p + t v h / σ and variance v − v² c / σ². With flips, c is negative far on the wrong side.
    Rasmussen and Williams 2006, section 3.9.
    """
    if margin > SETTLED_MARGIN:
        return 0.0, 0.0
    margin = max(margin, -30.0)
    density = math.exp(-0.5 * margin * margin) / math.sqrt(2 * math.pi)
    slope = (1 - 2 * flips) * density / bit_probability(margin, flips)
    return slope, slope * (slope + margin)


@fast_kernel
def bit_sites(margins: Floats, flips: float) -> tuple[Floats, Floats]:
    """`bit_site` for each of `margins` (m,)."""
    slopes, curvatures = np.empty_like(margins), np.empty_like(margins)
    for i in range(len(margins)):
        slopes[i], curvatures[i] = bit_site(margins[i], flips)
    return slopes, curvatures


@fast_kernel
def log_chance(margins: Floats, flips: float) -> float:
    """Σ log Z(u) over `margins` (m,)."""
    total = 0.0
    for margin in margins:
        total += math.log(bit_probability(margin, flips)) if margin < SETTLED_MARGIN else 0.0
    return total


@fast_kernel
def pass_lifts(shares: Floats, order: int) -> Floats:
    """λ (m,): by this, message passing must raise each row's variance v and its curvature c.

    The rows come in orthogonal passes of `order`, or are independent if that is 0. The others of
    its pass say nothing along a row, so what they have taken off the variance does not count:

        λ = 1 / (1 − α)        α = Σ_pass c v / order

    `shares` (m,) are those c v. For one full pass it is VAMP (Rangan, Schniter and Fletcher 2019).
    """
    lifts = np.ones(len(shares))
    for first in range(0, len(shares) if order else 0, max(order, 1)):
        known = 0.0
        for share in shares[first : first + order]:
            known += max(share, 0.0)
        # No bit takes more than a threshold at the mean does, unless it was a surprise.
        lifts[first : first + order] = 1 / (1 - min(known / order, 2 / math.pi))
    return lifts
