"""Finding out that a frame is not where it was thought to be, and how far away it is.

A threshold at the estimate gives a fair coin whether the estimate is right or not. A *probe* is a
threshold set away from the estimate. A frame beyond it is far away, or the bit was flipped. Both
ends use `weigh`, which keeps the odds of each distance, an octave apart, and `next_probe`, which
sets the probe that narrows them most.

Only + − × ÷ √ are used, in a fixed order, since the encoder's thresholds depend on the results.
"""

import math
from typing import Any

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import exact_kernel
from signloop.sensing.likelihood import CHANCE, place_of

OCTAVES = 256
"""odds[k] is for the distance 2ᵏ s, where s is the claimed deviation. So 0 is "as claimed"."""

PROBE = 3.0
"""Deviations from the estimate to a routine probe. An honest claim fails one in 740."""
LEAST_STEPS = 0.625
"""A probe reaches so many of a DAC's steps at least, or it would round back to the estimate."""
SURPRISE = -2.5
"""A bit with less margin than this starts a search."""
CHANGE_ODDS = 0.02
"""Of a claim being wrong, before any sign of it."""

ALARM_ODDS = 4.0
"""The same, once the bits have been seen to follow the error."""
NEAR_SHARE = 0.7
"""Of wrong claims, those that miss by a few octaves and not by a change of signal."""
LONGEST_SEARCH = 32

SEARCH = np.dtype(
    [
        ("claimed", "f8"),  # the deviation when the search began; 0 while there is none
        ("probes", "i8"),  # since then
        ("odds", "f8", OCTAVES),
    ]
)
Search = Any
"""A record of type `SEARCH`."""

_USUAL_OCTAVES = 3.0  # how far a new level commonly lies from the stream's usual one
_NEGLIGIBLE = 1e-30


@exact_kernel
def begin(search: Search, claimed: float, usual: float, change: float, near: float) -> None:
    """Start a search, with odds of `change` to 1 against the `claimed` deviation.

    The share `near` of that is for a small miss, with a tail of k^−1.5. The rest lies about the
    stream's `usual` size, with Cauchy's tails.
    """
    search.claimed, search.probes = claimed, 0
    centre, odds = max(math.frexp(usual / claimed)[1] - 1, 1), search.odds
    odds[0] = total = 1.0
    for k in range(1, OCTAVES):
        away = (k - centre) / _USUAL_OCTAVES
        odds[k] = change * (near * 0.4 / (k * math.sqrt(k)) + (1 - near) * 0.11 / (1 + away * away))
        total += odds[k]
    for k in range(OCTAVES):
        odds[k] /= total


@exact_kernel
def weigh(search: Search, table: Floats, lead: float, deviation: float) -> None:
    """Take in a bit with `lead` t (p − τ), for a prediction p of this `deviation`."""
    odds, margin = search.odds, lead / search.claimed
    search.probes += abs(margin) > 1.0
    odds[0] *= table[place_of(lead / deviation), CHANCE]
    total = odds[0]
    for k in range(1, OCTAVES):
        margin *= 0.5
        odds[k] *= table[place_of(margin), CHANCE]
        total += odds[k]
    for k in range(OCTAVES):
        odds[k] = odds[k] / total + _NEGLIGIBLE


@exact_kernel
def quantile(odds: Floats, share: float) -> int:
    """The first octave at which the odds so far pass `share`."""
    total = 0.0
    for k in range(OCTAVES):
        total += odds[k]
        if total > share:
            return k
    return OCTAVES - 1


@exact_kernel
def next_probe(odds: Floats) -> float:
    """In units of the first claim. At this quantile searches end soonest, and no less rightly."""
    return max(math.ldexp(0.8, quantile(odds, 0.62)), PROBE)


@exact_kernel
def verdict(search: Search) -> int:
    """The distance's octave once the odds agree on it, which is 0 if the claim stands; or −1."""
    odds = search.odds
    if odds[0] + odds[1] > 0.75:  # a miss by one octave would take too many probes to prove
        return 0
    if quantile(odds, 0.88) - quantile(odds, 0.2) <= 3:
        return quantile(odds, 0.5)
    return quantile(odds, 0.2) if search.probes >= LONGEST_SEARCH else -1


@exact_kernel
def side(turn: int, row_sum: float) -> float:
    """Which side of the estimate a probe lies on. They test a higher and lower level in turn."""
    return 1.0 if (row_sum > 0) == (turn % 2 == 0) else -1.0


@exact_kernel
def routine_turn(index: int, bits: int, probes: int) -> int:
    """Which of a frame's routine probes bit `index` is, or −1.

    The first comes early, to leave bits for what it finds, and the last late, to vouch for the
    result. The others lie evenly between.
    """
    first, span, gaps = bits // 16, max(bits - bits // 16 - bits // 12 - 1, 1), max(probes - 1, 1)
    turn = ((index - first) * gaps + span - 1) // span
    return turn if 0 <= turn < probes and first + turn * span // gaps == index else -1
