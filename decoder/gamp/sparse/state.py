"""The arrays in which the kernels keep one frame's posterior: n coefficients and M rows.

The letters are those of `iteration`.
"""

from typing import Any, NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel

COMPONENTS = 5
SPIKE, GUARD, FIRST_SLAB = 0, 1, 2
"""The mixture's components. The guard stays just wide enough to catch a missed coefficient."""


class Columns(NamedTuple):
    """Each is (n,), or (COMPONENTS, n) for the mixture."""

    mean: Floats  # x
    variance: Floats  # w
    damped: Floats  # the x in r
    centre: Floats  # the prior's mean
    pseudo: Floats  # r − centre
    pseudo_noise: Floats  # q
    pull: Floats  # Σ a s
    precision: Floats  # Σ a² c
    loose: Floats  # the part of w that is outside the core
    stiffness: Floats  # the prior's precision in units of 1 / q, which is q / w − 1
    slope: Floats  # of the log prior, (x − r) / q
    seen: Floats  # the x at which the sites' gaps were taken
    weights: Floats
    variances: Floats
    shares: Floats  # the posterior's weights


COLUMN_ROWS = 12 + 3 * COMPONENTS


@fast_kernel
def named(t: Floats) -> Columns:
    """A table (COLUMN_ROWS, n) by name. Python hands a kernel one array faster than many."""
    return Columns(
        t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7], t[8], t[9], t[10], t[11],
        t[12:17], t[17:22], t[22:],
    )  # fmt: skip


SITE = np.dtype(
    [
        ("score", "f8"),  # s
        ("curvature", "f8"),  # c
        ("quadratic", "f8"),  # exp(linear g − quadratic g² / 2) stands in for the bit
        ("linear", "f8"),
        ("lead", "f8"),  # t (p − τ), from all the other bits
        ("spread", "f8"),  # its variance, without the noise
        ("loose", "f8"),  # the part of that which is outside the core
        ("lift", "f8"),  # λ − 1
        ("gap", "f8"),  # g = a·x − τ
        ("active", "f8"),  # whether the gap is up to date
        ("wake", "f8"),  # how far x must travel before the row matters again
    ]
)
TOTALS = np.dtype(
    [
        ("noise", "f8"),
        ("flips", "f8"),
        ("error", "f8"),  # Σ w
        ("energy", "f8"),  # ‖x‖²
        ("travel", "f8"),  # the length of x's path
        ("gain", "f8"),  # of this frame over the prior's level
        ("core", "f8"),  # the most coefficients that may share a covariance
    ]
)
type Sites = Any  # an array of `SITE`
type Totals = Any  # a record of `TOTALS`
