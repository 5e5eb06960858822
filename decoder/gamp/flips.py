"""The share of bits that the comparator gets wrong, from those that a finished frame contradicts.

Flips strike at every scale, and noise only below its own. So flips are counted at the coarsest
thresholds, each predicted from all the other bits.
"""

import math

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.likelihood import SCORING_FLIPS
from signloop.sensing.likelihood import RAREST_FLIPS


@fast_kernel
def _tally(leads: Floats, spreads: Floats, noise: float) -> tuple[int, int, int]:
    """The wrong ones among the coarsest third of the clear bits, and how many those are; and the
    bits that would be clearly wrong without the noise."""
    sizes, contradicted = np.zeros(len(leads)), 0
    for i, lead in enumerate(leads):
        contradicted += lead < -tuned.CLEAR_MARGIN * math.sqrt(spreads[i])
        sizes[i] = abs(lead) * (abs(lead) > tuned.CLEAR_MARGIN * math.sqrt(spreads[i] + noise))
    count, wrong = int(np.count_nonzero(sizes)) // 3, 0
    for i, lead in enumerate(leads):
        if lead < 0 < sizes[i]:
            wrong += int(np.count_nonzero(sizes > sizes[i]) < count)
    return wrong, count, contradicted


class Flips:
    """The share of bits that are wrong."""

    def __init__(self) -> None:
        self._wrong, self._clear = tuned.FIRST_FLIPS

    @property
    def rate(self) -> float:
        return min(
            max(tuned.HIDDEN_FLIPS * self._wrong / self._clear, tuned.LEAST_FLIPS), tuned.MOST_FLIPS
        )

    @property
    def most(self) -> float:
        """A rate that the true one hardly exceeds. Twice the odds stay below a coin's."""
        return max(2 * self.rate / (1 + self.rate), SCORING_FLIPS)

    @property
    def octave(self) -> int:
        """f, for the rate 2⁻ᶠ that the encoder is told."""
        return (
            max(round(-math.log2(self.rate)), 2)
            if self.rate > 2 * tuned.LEAST_FLIPS
            else RAREST_FLIPS
        )

    def learn(self, leads: Floats, spreads: Floats, noise: float) -> int:
        """From a hypothesis's cavities and `noise`. Returns how many bits need noise or a flip."""
        wrong, count, contradicted = _tally(leads, spreads, noise)
        self._count(wrong, count)
        return contradicted

    def explain(self, leads: Floats, evidence: float) -> bool:
        """Whether silence and many flips explain a frame better than a fit of this log `evidence`.

        `leads` are silence's. Flips far beyond those expected lure a search away from any signal.
        """
        ties, leads = int(np.count_nonzero(leads == 0)), leads[leads != 0]
        wrong, count = int(np.count_nonzero(leads < 0)), len(leads)
        if not 0 < wrong < tuned.LURING_FLIPS[1] * count:
            return False
        fit = wrong * math.log(wrong / count) + (count - wrong) * math.log1p(-wrong / count)
        # A faint signal contradicts silence too, but only at thresholds as small as itself.
        coarse = leads[np.argsort(np.abs(leads))[count // 2 :]]
        lured = (
            fit - ties * math.log(2) > evidence + tuned.LURED
            and np.mean(coarse < 0) > 2 * self.rate + tuned.LURING_FLIPS[0]
        )
        if lured:
            self._count(wrong, count)
        return bool(lured)

    def _count(self, wrong: int, count: int) -> None:
        expected, seen = self.rate * count, self._wrong / self._clear * count
        risen = wrong > expected + 2 * math.sqrt(expected) + 1
        fallen = wrong < seen - 2 * math.sqrt(seen)
        fade = tuned.MOVED_FADE if risen or fallen else 1 - min(count / tuned.FLIP_MEMORY, 0.5)
        self._wrong, self._clear = fade * self._wrong + wrong, fade * self._clear + count
