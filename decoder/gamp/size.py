"""A frame that lay beyond its thresholds, whose bits hold its direction but not its size.

Nothing then stops a hypothesis from drifting to any size. So its move d from the last level is
scaled to g d, and each gain g, an octave apart, gets the weight

    Π_i Z((t_i (l_i − τ_i) + g t_i a_i·d) / σ_i(g))  ×  Cauchy(log₂(g ‖d‖ / usual))

where l_i is the last level's share of row i, and Z is the chance of a bit.
"""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.likelihood import log_chance
from signloop.sensing.belief import TINY

_GAINS = [2.0**octave for octave in range(-48, 17)]
_SHARES = tuned.SAFE_SIZE, tuned.PREDICTED, tuned.AT_MOST


class Size(NamedTuple):
    """The `gain` to deliver, and the distances from that frame that the bits leave open."""

    gain: float
    expected: float
    span: tuple[float, float]


def open_size(
    resting: Floats,
    cavities: tuple[Floats, Floats],
    noise: float,
    flips: float,
    size: float,
    usual: float,
) -> Size | None:
    """None if the bits have pinned down `size`, the root mean square of ‖d‖.

    `resting` (m,) is t (l − τ), and `cavities` are the hypothesis's.
    """
    leads, spreads = cavities

    def fit(gain: float) -> float:
        deviations = np.sqrt(gain * gain * spreads + noise + TINY)
        return log_chance((resting + gain * (leads - resting)) / deviations, flips)

    if max(fit(2.0), fit(0.25)) < fit(1.0) - tuned.PINNED:
        return None
    seen = math.sqrt(np.mean((leads - resting) ** 2 + spreads)) + TINY  # that size, in the cavities
    octaves = (np.log2(_GAINS) + math.log2(seen / usual)) / tuned.SIZE_OCTAVES
    # The cavities were fitted at a gain of 1, which must not count for it.
    fits = np.minimum([fit(gain) for gain in _GAINS], fit(1.0) - tuned.PINNED / 2)
    weights = np.cumsum(np.exp(fits - fits.max()) / (1 + octaves**2))
    low, likely, high = (_GAINS[weights.searchsorted(s * weights[-1])] for s in _SHARES)
    return Size(min(low * seen / size, 1.0), likely * seen, (low * seen, high * seen))
