"""The comparator's faults, learned from the bits that a finished frame contradicts.

Flips strike at every scale, and noise only below its own. So flips are counted at the coarsest
thresholds, and noise is fitted to all bits, each predicted from all the others.
"""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.likelihood import SETTLED_MARGIN, bit_probability
from signloop.sensing.likelihood import RAREST_FLIPS

_GRID_STEP = math.log(2.0)  # between the noise variances that are tried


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
        return 2 * self.rate / (1 + self.rate)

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


@fast_kernel
def log_likelihoods(leads: Floats, spreads: Floats, noises: Floats, flips: float) -> Floats:
    totals = np.zeros_like(noises)
    for k, noise in enumerate(noises):
        for i in range(len(leads)):
            margin = leads[i] / math.sqrt(spreads[i] + noise)
            totals[k] += math.log(bit_probability(min(margin, SETTLED_MARGIN), flips))
    return totals


class NoiseFit(NamedTuple):
    """The log odds that there is noise, the log of its variance, and the variance of that log."""

    odds: float
    log_variance: float
    doubt: float

    def unhidden(
        self, foretold: tuple[Floats, Floats], energy: float, flips: float, surprised: bool
    ) -> NoiseFit:
        """Allow for what a frame hides when it is decoded under far too little noise.

        Thresholds at the estimate never contradict each other, so some point explains nearly all
        their bits with no noise, and the fit is a lower bound. Levels above it are weighed by the
        leads and spreads (m,) with which the bits were `foretold`, where only probes tell.
        """
        span, quantile, share = tuned.HIDDEN_LEVELS
        top = max(math.log(share * energy), self.log_variance + _GRID_STEP / 2)
        logs = np.arange(self.log_variance, top, _GRID_STEP)
        fits = log_likelihoods(*foretold, np.exp(logs), flips) - logs / span
        weights = np.exp(fits - fits.max()).cumsum()
        bonus, least, explaining = tuned.RISE_EVIDENCE
        odds = max(self.odds + bonus, least if surprised and flips <= explaining else -math.inf)
        return NoiseFit(odds, float(logs[weights.searchsorted(quantile * weights[-1])]), self.doubt)


def fit_noise(leads: Floats, spreads: Floats, flips: float) -> NoiseFit:
    """From a hypothesis's cavities, each (m,).

    Noise is sought from a quarter of the usual spread up to the largest lead that is wrong.
    """
    least = max(float(np.median(spreads)) / 4, 1e-100)
    steps = max(
        math.log(max(min(abs(float(leads.min())), 1e70) ** 2 / least, 1.0)) / _GRID_STEP + 4, 8.0
    )
    logs = math.log(least) + np.linspace(0, steps * _GRID_STEP, min(int(steps), 64))
    fits = log_likelihoods(leads, spreads, np.append(np.exp(logs), 0.0), flips)
    weights = np.exp(fits[:-1] - fits[:-1].max())
    odds = float(fits[:-1].max() - fits[-1]) + math.log(weights.mean())
    weights /= weights.sum()
    centre = float(weights @ logs)
    return NoiseFit(odds, centre, float(weights @ (logs - centre) ** 2) + tuned.LEAST_DOUBT)


class Noise:
    """log noise = a + b (log energy − reference), by a Kalman filter over the frames.

    A comparator's own noise has b = 0, and noise that follows the signal has b = 1. It is
    `present` while the recent frames' evidence, summed, is for it.
    """

    def __init__(self) -> None:
        self._odds = -tuned.NOISE_EVIDENCE / 2  # the first frame alone may show it
        self.rising = False  # whether the last frame showed much more than was expected
        self._reference = 0.0
        self._line = np.zeros(2)
        self._covariance: Floats | None = None

    @property
    def present(self) -> bool:
        return self._odds > 0

    def expect(self, energy: float) -> float:
        """The noise's variance in a frame of this energy. Far above it, no bit could dispute it."""
        return math.exp(min(self._log_at(energy), math.log(tuned.LOUDEST_NOISE * energy)))

    def assume(self, energy: float, variance: float) -> None:
        """Take it to be present, with this variance in a frame of this energy."""
        self._odds = max(self._odds, tuned.NOISE_EVIDENCE / 2)
        self._start(energy, variance)

    def _start(self, energy: float, variance: float) -> None:
        self._reference, self._line = math.log(energy), np.array([math.log(variance), 0.5])
        self._covariance = np.diag(tuned.NOISE_LINE)

    def absent(self) -> None:
        """A frame contradicted no bit."""
        self.rising = False
        self._odds = max(self._odds - tuned.QUIET_EVIDENCE, -1.5 * tuned.NOISE_EVIDENCE)

    def remember(self, energy: float, odds: float, log_noise: float, doubt: float) -> None:
        """A frame of this energy gave these results of `fit_noise`."""
        known = self.present
        self._odds += min(max(odds, -2 * tuned.NOISE_EVIDENCE), tuned.NOISE_EVIDENCE)
        self._odds = min(max(self._odds, -1.5 * tuned.NOISE_EVIDENCE), 2 * tuned.NOISE_EVIDENCE)
        surprise = log_noise - self._log_at(energy)
        self.rising = odds > 0 and (not known or surprise > math.log(tuned.RISE))
        if self._covariance is None or not known:
            self._start(energy, math.exp(log_noise))
            return
        terms = np.array([1.0, math.log(energy) - self._reference])
        # A level that is far from the line has moved, and is open to doubt again.
        moved = surprise**2 > tuned.MOVED * (terms @ self._covariance @ terms + doubt)
        level, slope = tuned.NOISE_DRIFT
        self._covariance += np.diag([surprise**2 / 4 if moved else level, slope])
        shared = self._covariance @ terms
        gain = shared / (terms @ shared + doubt)
        self._line += gain * surprise
        self._line[1] = min(max(self._line[1], 0.0), 1.0)
        self._covariance -= np.outer(gain, shared)

    def _log_at(self, energy: float) -> float:
        return float(self._line[0] + self._line[1] * (math.log(energy) - self._reference))
