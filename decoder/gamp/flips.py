"""The share of bits that the comparator gets wrong, from those that a finished frame contradicts.

Flips strike at every scale, and noise only below its own. So flips are counted at the coarsest
thresholds, each predicted from all the other bits. The chance of each rate is carried from frame to
frame, so that two or three wrong bits are enough to show one. A short frame has few to count.
"""

import math

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.likelihood import SCORING_FLIPS
from signloop.sensing.likelihood import RAREST_FLIPS

_RATES = np.geomspace(tuned.LEAST_FLIPS, tuned.MOST_FLIPS, 24)
# The log chances (24, 2) of a wrong bit and a right one: among all bits, and as a fit shows them.
_ALL, _SEEN = (np.log([rates, 1 - rates]).T for rates in (_RATES, _RATES / tuned.HIDDEN_FLIPS))


@fast_kernel
def _tally(leads: Floats, spreads: Floats, noise: float) -> tuple[int, int, int]:
    """The wrong ones among the coarsest third of the clear bits, and how many those are; and the
    bits that would be clearly wrong without the noise."""
    sizes, contradicted = np.zeros(len(leads)), 0
    for i, lead in enumerate(leads):
        contradicted += lead < -tuned.CLEAR_MARGIN * math.sqrt(spreads[i])
        sizes[i] = abs(lead) * (abs(lead) > tuned.CLEAR_MARGIN * math.sqrt(spreads[i] + noise))
    count, wrong = (int(np.count_nonzero(sizes)) + 2) // 3, 0
    for i, lead in enumerate(leads):
        if lead < 0 < sizes[i]:
            wrong += int(np.count_nonzero(sizes > sizes[i]) < count)
    return wrong, count, contradicted


@fast_kernel
def _weigh(chances: Floats, fits: Floats) -> float:
    """Bayes's rule for the `chances` of `_RATES` under log `fits`, and then their changes.

    Returns (E √ε)², between the mean and the median, since too low a rate costs more than too high.
    """
    chances *= np.exp(fits - fits.max()) + math.exp(-tuned.FLIP_EVIDENCE)
    chances *= (1 - tuned.FLIP_CHANGES) / chances.sum()
    chances += tuned.FLIP_CHANGES / len(chances)
    return float((chances * np.sqrt(_RATES)).sum() ** 2)


class Flips:
    """The share of bits that are wrong is `rate`."""

    def __init__(self) -> None:
        self._chances = np.full(len(_RATES), tuned.FLIPS_AT_FIRST / len(_RATES))
        self._chances[0] += 1 - tuned.FLIPS_AT_FIRST
        self.rate = _weigh(self._chances, np.zeros(len(_RATES)))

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
        self.rate = _weigh(self._chances, _SEEN.dot((wrong, count - wrong)))
        return contradicted

    def explain(self, leads: Floats, evidence: float) -> bool:
        """Whether silence and many flips explain a frame better than a fit of this log `evidence`.

        `leads` are silence's. A few flips in a row lure a search away from any signal.
        """
        ties, leads = int(np.count_nonzero(leads == 0)), leads[leads != 0]
        wrong, count = int(np.count_nonzero(leads < 0)), len(leads)
        if not 0 < wrong < tuned.LURING_FLIPS[1] * count:
            return False
        fits = _ALL.dot((wrong, count - wrong))
        fit = float(np.logaddexp.reduce(fits + np.log(self._chances)))
        # A faint signal contradicts silence too, but only at thresholds as small as itself.
        coarse = leads[np.argsort(np.abs(leads))[count // 2 :]]
        lured = fit - ties * math.log(2) > evidence and np.mean(coarse < 0) > tuned.LURING_FLIPS[0]
        if lured:
            self.rate = _weigh(self._chances, fits)
        return bool(lured)
