"""Noise before the comparator: the chance of each level of it, carried from frame to frame.

It is a hidden Markov model. Its states are no noise, and levels 1.5 dB apart that either stay fixed
or follow the frame's energy. A finished frame gives each level odds from two sources:

- *Hindsight*: how well each bit is predicted from all the others. That is sound up to about the
  level under which the frame was decoded. Above it, thresholds at the estimate never contradict
  each other, so some point explains nearly all their bits with no noise. Its best fit is then only
  a lower bound.
- *Probes*, as they were foretold. One that passed counts against every level that would have
  reached it, and one that failed counts for them.

A faint floor in the signal, *hiss*, acts on the bits as noise does, but is part of the error. Only
rows that overlap can tell the two apart, so their odds are carried too.
"""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.likelihood import SCORING_FLIPS, SETTLED_MARGIN, bit_probability, bit_sites
from signloop.sensing.probing import SURPRISE

_STEP = math.log(2.0) / 2
_LEVELS = np.exp(_STEP * np.arange(-210, 14))  # over the frame's energy: from float64's rounding up
_MOST_TRIED = 48  # levels, in hindsight
_FIXED = 0  # the row of the chances whose levels do not follow the energy


@fast_kernel
def log_likelihoods(leads: Floats, spreads: Floats, noises: Floats, flips: float) -> Floats:
    """Σ_i log Z(lead_i / √(spread_i + noise)) for each of `noises`."""
    totals = np.zeros_like(noises)
    for k, noise in enumerate(noises):
        for i in range(len(leads)):
            margin = leads[i] / math.sqrt(spreads[i] + noise)
            totals[k] += math.log(bit_probability(min(margin, SETTLED_MARGIN), flips))
    return totals


class NoiseFit(NamedTuple):
    """Hindsight's log `odds` against no noise at each of the log variances `logs`.

    The frame was decoded under the variance `assumed`.
    """

    logs: Floats
    odds: Floats
    assumed: float

    @classmethod
    def of(cls, leads: Floats, spreads: Floats, flips: float, assumed: float = 0.0) -> NoiseFit:
        """From cavities (m,). Levels run from under the usual spread to past the worst miss."""
        least = max(float(np.median(spreads)) / 8, 1e-200)
        worst = min(max(-float(leads.min()), 0.0), 1e90)
        span = math.log(least), math.log(16 * max(worst**2, assumed, 64 * least))
        logs = np.linspace(*span, min(int((span[1] - span[0]) / _STEP / 2), _MOST_TRIED))
        fits = log_likelihoods(leads, spreads, np.append(np.exp(logs), 0.0), flips)
        return cls(logs, fits[:-1] - fits[-1], assumed)

    @property
    def variance(self) -> float:
        """The likeliest."""
        return math.exp(self.logs[self.odds.argmax()])

    def joined(self, noises: Floats, probes: Floats, clean: bool, cost: float) -> Floats:
        """The odds at `noises` (L,), given those of the `probes` (2, L) that passed and failed.

        Failures count only in a `clean` frame, which has neither flips nor heavy tails to explain
        them. A level loses `cost` for each nat that it lies beyond what is known.
        """
        logs, unsound = np.log(noises), noises > tuned.RISE * self.assumed
        seen, (passed, failed) = np.interp(logs, self.logs, self.odds, 0.0, -np.inf), probes
        probed = passed + clean * failed / max(failed.max() / tuned.MOST_FAILED, 1.0)
        if self.assumed:
            known = math.log(self.assumed)
            probed += np.interp(known, logs, seen) - cost * (logs - known)
        peak = int(seen.argmax())
        if seen[peak] > 0 and unsound[peak]:
            beyond = passed - passed[peak] - cost * (logs - logs[peak])
            bounded = seen[peak] + tuned.HIDDEN_EVIDENCE[clean] + beyond
            probed[peak:] = np.maximum(probed, bounded)[peak:]
        return np.where(unsound, np.maximum(probed, seen), seen)


def _foretold(winner: Hypothesis, unforeseen: bool) -> tuple[Floats, Floats]:
    """Each bit's lead and deviation (m,).

    Where noise is `unforeseen`, bits that the finished frame narrowly contradicts stand as failed
    probes, unless chance explains so few. They may have been left to the encoder, and not foretold.
    """
    leads, deviations = winner.leads[: winner.count], winner.deviations[: winner.count]
    if not unforeseen:
        return leads, deviations
    final, spreads = winner.cavities()
    bars = -SURPRISE * np.sqrt(spreads)
    failed = (final < -bars) & (final**2 < tuned.NARROW * winner.error)
    failed &= np.count_nonzero(failed) * tuned.CLOSE_CALLS > np.count_nonzero(np.abs(final) < bars)
    return np.where(failed, final, leads), np.where(failed, np.sqrt(spreads), deviations)


@fast_kernel
def _probe_odds(
    leads: Floats, deviations: Floats, noises: Floats, error: float, flips: float, odds: Floats
) -> None:
    """Add to `odds` (2, L) those of the probes that passed, and of those that failed.

    Bits that were left to the encoder have no lead. The last probe among them has passed, shortly
    before the frame reached its `error`, or it would have been looked at.
    """
    for lead, deviation in zip(leads, deviations):  # noqa: B905
        if SURPRISE * deviation <= lead <= tuned.PASSED * deviation:
            continue
        chance, gain = bit_probability(lead / deviation, flips), 0.0
        for k, noise in enumerate(noises):
            if deviation**2 / 64 < noise < 4096 * lead**2:  # outside which it hardly changes
                margin = lead / math.sqrt(deviation**2 + noise)
                gain = math.log(bit_probability(margin, flips) / chance)
            odds[int(lead < 0), k] += gain
    for k in range(len(noises) if leads[3 * len(leads) // 4] == 0 else 0):
        odds[0, k] -= math.log(2) * (noises[k] > tuned.LAST_PROBE * error)


@fast_kernel
def _carry(chances: Floats, odds: Floats) -> None:
    """Bayes's rule for `chances` (2, L) under a frame's log `odds` (L,), and then their changes.

    What they lack of 1 is the chance of no noise.
    """
    top, before, total = 0.0, 0.0, 0.0
    for value in odds:
        top = max(top, value)
    misled, count = math.exp(-tuned.NOISE_EVIDENCE), len(odds)
    last = factor = math.nan  # most levels have the odds of their neighbour
    for k in range(count):
        if odds[k] != last:
            last, factor = odds[k], math.exp(odds[k] - tuned.QUIET_EVIDENCE - top) + misled
        for kind in range(2):
            before += chances[kind, k]
            chances[kind, k] *= factor
            total += chances[kind, k]
    scale = 1 / (total + (1 - before) * (math.exp(-top) + misled))
    onset, drift, upset = tuned.NOISE_CHANGES
    anywhere = (onset * (1 - scale * total) + upset * scale * total) / (2 * count)
    for k in range(count):
        for kind in range(2 if k + 1 < count else 0):
            flow = drift * (chances[kind, k + 1] - chances[kind, k])
            chances[kind, k] += flow
            chances[kind, k + 1] -= flow
        flow = upset * (chances[1, k] - chances[0, k])
        chances[0, k] = (chances[0, k] + flow) * scale * (1 - 2 * upset) + anywhere
        chances[1, k] = (chances[1, k] - flow) * scale * (1 - 2 * upset) + anywhere


@fast_kernel
def _exceeded(chances: Floats, share: float) -> float:
    """The level, over the frame's energy, above which lies this `share` of the chances; or 0."""
    for k in range(len(_LEVELS) - 1, -1, -1):
        chance = chances[0, k] + chances[1, k]
        if chance > share:
            return float(_LEVELS[k] * math.exp(_STEP * (0.5 - share / chance)))
        share -= chance
    return 0.0


class Noise:
    """One model's belief. The noise is `present`, and frames allow for it, once it is likely."""

    def __init__(self) -> None:
        self.present = False
        self.rising = False  # whether the last frame spoke for much more than was assumed
        self.hiss_odds = 0.0  # the recent frames' evidence that it is hiss, in nats
        self._chances = np.full((2, len(_LEVELS)), tuned.NOISY_AT_FIRST / 2 / len(_LEVELS))
        self._anchor = 0  # the last frame's log energy, in steps
        self._level = self._slope = 0.0

    def expect(self, energy: float) -> float:
        """The noise's variance in a frame of this energy."""
        if not self.present:
            return 0.0
        known = math.exp(self._anchor * _STEP)
        ratio = self._level * (known / energy) ** (1 - self._slope)
        return float(min(ratio, tuned.LOUDEST_NOISE) * energy)

    def assume(self, energy: float, variance: float) -> None:
        """Take it to be present, with about this variance in a frame of this energy."""
        noises = self._move(energy)
        near = np.exp(-0.25 * np.log(noises / min(max(variance, noises[0]), noises[-1])) ** 2)
        self._chances[:] = near * (tuned.ASSUMED_CHANCE / 2 / near.sum())
        self._sum_up()

    def absent(self, energy: float) -> None:
        """A frame of this energy needed none."""
        self._move(energy)
        _carry(self._chances, np.full(len(_LEVELS), -tuned.TELLING))
        self.rising = False
        self._sum_up()

    def learn(
        self, winner: Hypothesis, fit: NoiseFit | None, energy: float, flips: float, sparse: bool
    ) -> float:
        """Take in a frame, which has a `fit` unless it was decoded well with no noise.

        Returns the variance of any greater noise that it may have hidden.
        """
        noises, probes = self._move(energy), np.zeros((2, len(_LEVELS)))
        foretold = _foretold(winner, bool(fit and sparse and not fit.assumed))
        _probe_odds(*foretold, noises, winner.error, flips, probes)
        odds = probes[0]  # any failure that needs no noise in hindsight was a missed coefficient
        if fit:
            cost = tuned.HIDDEN_COST if self._level else 0.0  # before any frame, nothing is known
            odds = fit.joined(noises, probes, sparse and flips <= SCORING_FLIPS, cost)
        _carry(self._chances, odds)
        self._sum_up()
        sound = tuned.RISE * fit.assumed if fit else 0.0
        split = noises.searchsorted(sound)
        below = float(odds[:split].max(initial=0.0)) if split else 0.0
        self.rising = odds.item(odds.argmax()) > below + tuned.TELLING
        if sparse and sound:
            self.hiss_odds = tuned.HISS_FADE * self.hiss_odds + _hiss_odds(winner, flips)
        feared = _exceeded(self._chances, tuned.FEARED) * math.exp(self._anchor * _STEP)
        return feared if feared > sound else 0.0

    def _move(self, energy: float) -> Floats:
        """Centre the levels on a frame of this energy. Returns their variances (L,)."""
        anchor, count = round(math.log(energy) / _STEP), len(_LEVELS)
        if self._level and anchor != self._anchor:
            places = (np.arange(count) + (self._anchor - anchor)).clip(0, count - 1)
            self._chances[_FIXED] = np.bincount(places, self._chances[_FIXED], count)
        self._anchor = anchor
        return _LEVELS * math.exp(anchor * _STEP)

    def _sum_up(self) -> None:
        fixed, following = np.add.reduce(self._chances, axis=1).tolist()
        self.present, self._slope = (
            fixed + following > tuned.PRESENT,
            following / (fixed + following),
        )
        self._level = _exceeded(self._chances, tuned.ASSUMED_ABOVE * (fixed + following))


def _hiss_odds(winner: Hypothesis, flips: float) -> float:
    """The log odds that its noise is hiss, to second order, for rows of N entries of about ±1.

    With scores s in units of the noise, T = (‖Aᵀs‖² / N − Σ s²) / 2 sums s_i s_j a_i·a_j / 2N over
    pairs of rows. Under noise it has mean 0 and a variance V, and under hiss the mean V. Pairs in
    one orthogonal pass add to neither. The odds are T − V / 2.
    """
    leads, spreads = winner.cavities()
    rows, deviations = winner.taken.rows, np.sqrt(spreads + winner.noise)
    slopes = bit_sites(leads / deviations, flips)[0]
    scores = winner.taken.bits[: len(leads)] * slopes * math.sqrt(winner.noise) / deviations
    pull, order = rows.adjoint(scores), rows.order or 1
    size, passes = len(pull), np.bincount(np.arange(len(scores)) // order, scores**2)
    variance = (passes.sum() ** 2 - min(size / order, 1) * passes @ passes) / size / 2
    odds = float(pull @ pull / size - passes.sum() - variance) / 2
    return min(max(odds, -tuned.HISS_EVIDENCE), tuned.HISS_EVIDENCE)
