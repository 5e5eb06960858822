"""What the decoder has learned of a stream that every model shares."""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.channel.setup import Setup
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.flips import Flips
from signloop.decoder.gamp.hypothesis import variation
from signloop.decoder.gamp.memory.past import Past
from signloop.decoder.gamp.sparse.offsets import Offset
from signloop.decoder.gamp.teacher import Teacher
from signloop.sensing.bases import BIAS, EXTRA, OFFSET
from signloop.sensing.estimate import Conditions, Estimate
from signloop.sensing.tracker import first_conditions

_LEAST_USUAL = 1e-70
_BASES, _SHORTEST_FOR_TRANSFORMS = ("identity", "sym4", "dct"), 8


@fast_kernel
def _usual_change(levels: Floats, step: int) -> float:
    """The squared change over `step` places that three quarters do not exceed, if any."""
    changes = (levels[step:] - levels[:-step]) ** 2
    usual = np.inf
    for change in changes:
        if change < usual and np.count_nonzero(changes <= change) > 3 * (len(changes) - 1) // 4:
            usual = change
    return usual


class Outlook(NamedTuple):
    """What is expected of a frame: the `power` by which it varies, about a `level`."""

    power: float
    level: float
    level_error: float
    fresh: bool = False
    """Whether it follows a surprise, so that what the priors have learned does not apply."""


class StreamModel:
    """A frame is its *level*, the offset coefficient, and a *varying* part.

    `power` is the energy of the last varying part, and `energy` that of the whole frame.
    `conditions` is what the encoder is told. `past` is None where frames cannot be remembered.
    """

    def __init__(self, setup: Setup, library: Floats | None) -> None:
        self.setup = setup
        self.bases: tuple[str, ...] = (setup.basis,)  # in which frames may be sparse
        if setup.basis == "auto":
            self.bases = _BASES if setup.frame >= _SHORTEST_FOR_TRANSFORMS else _BASES[:1]
        self.flips = Flips()
        self.teacher = Teacher(setup.frame)
        self.known = 0  # frames, up to LEVEL_FRAMES, whose level is known
        self._levels, self._change = np.zeros(tuned.LEVEL_FRAMES), math.inf
        self.level = self.level_error = self.power = self.energy = self.snr_db = 0.0
        self.frames = 0
        self.past: Past | None = None
        if not setup.direction_only and setup.frame <= tuned.LONGEST_REMEMBERED:
            self.past = Past(setup.frame, library)
        self._most_probes = min(tuned.MOST_PROBES, round(setup.bits / tuned.BITS_A_PROBE))
        # Only probes can show a noise, and nothing is known of that yet.
        self.conditions = first_conditions(setup)._replace(probes=self._most_probes)
        self._bias: Offset | None = None
        self._initial: Estimate | None = None

    @property
    def coarse(self) -> bool:
        return self.snr_db < tuned.COARSE_DB

    @property
    def fine(self) -> bool:
        return self.snr_db > tuned.FINE_DB

    @property
    def rest(self) -> float:
        """Each sample of a frame that stays at the last level."""
        return self.level / math.sqrt(self.setup.frame)

    def outlook(self, distance: float | None = None) -> Outlook:
        """For the next frame, or for one that lies a `distance` from all that was expected."""
        power = self.power if distance is None else distance**2
        return Outlook(power, self.level, self.level_error, distance is not None)

    def is_fall(self, snr_db: float) -> bool:
        """Whether a frame that is not silent is far worse than usual."""
        usual = self.snr_db
        return tuned.SILENT_DB < snr_db < min(tuned.FALL_SHARE * usual, usual - tuned.FALL_DB)

    def is_empty(self, samples: Floats, error: float) -> bool:
        """Whether a frame (N,) stays at the last level, for all that its bits show."""
        return (
            error < tuned.FLAT * self.conditions.usual**2
            and variation(samples) < tuned.MOVED * error
            and (float(samples.sum()) / math.sqrt(len(samples)) - self.level) ** 2
            < tuned.MOVED * (error + self.level_error)
        )

    def bias(self, power: float) -> Offset:
        """The comparator's offset. Until it is seen, it may be a third of a frame of `power`."""
        if self._bias is None or not self._bias.frames:
            # Without thresholds to move, it cannot be told from the signal.
            self._bias = Offset(BIAS, tuned.FIRST_BIAS * power * (not self.setup.direction_only))
        return self._bias

    def take_level(self, level: float, variance: float) -> None:
        if (level - self.level) ** 2 < tuned.MOVED * self.level_error > tuned.SHARPER * variance:
            self._levels += level - self.level  # it has not moved, and is only known better
        self._levels[:-1], self._levels[-1] = self._levels[1:], level
        self.level, self.level_error = level, variance
        self.known = min(self.known + 1, tuned.LEVEL_FRAMES)
        self._change = _usual_change(self._levels[-self.known :], 1)
        frames, stiller = tuned.STILL
        if self.known > frames:
            lately = _usual_change(self._levels[-frames:], 1)
            if stiller * lately < self._change:
                self.known, self._change = frames, lately

    def take_size(
        self, level: float, power: float, error: float, resolved: bool = True, wary: bool = False
    ) -> None:
        """A frame has shown how large the signal is, before its level is taken in.

        If `wary`, the next frame gets all the probes that it can spare. Only they show a new noise.
        """
        conditions, bits = self.conditions, self.setup.bits
        remembered = tuned.USUAL_FADE * conditions.usual if self.known or not resolved else 0.0
        usual = max(math.sqrt(power + (level - self.level) ** 2), remembered, _LEAST_USUAL)
        rate = tuned.SNR_RATE if self.known else 1.0
        if power > tuned.CLEAR * error or not resolved:  # silence has no SNR
            self.snr_db += rate * (10 * math.log10(1 + power / error) - self.snr_db)
        # A probe costs what any bit would have gained.
        probes = max(tuned.PROBE_COST_DB * bits / max(self.snr_db, 1.0), tuned.FEWEST_PROBES)
        probes = self._most_probes if wary else min(probes, self._most_probes)
        self.conditions = Conditions(conditions.noise, conditions.flips, usual, int(probes))

    def initial(self, lag: int) -> Estimate | None:
        """The teacher's prior about the last level, for a frame `lag` frames after the next.

        It is the same object as the last time, unless a new one is worth its bytes.
        """
        setup, teacher, bias = self.setup, self.teacher, self.bias(self.power)
        if teacher.mixtures is None:
            return None
        conditions = self.conditions
        if lag:  # the decoder's doubts would come too late, so the encoder must find any change
            conditions = conditions._replace(probes=self._most_probes)
        mixtures, spread = teacher.mixtures if setup.rule.tracks else None, math.nan
        if not setup.rule.tracks:
            # A dither is never corrected, and one that is too narrow loses the frame's size.
            wide = 0.0 if setup.rule.follows_estimates else 2 * conditions.usual**2
            spread = max(self.power, wide) / setup.frame
        offsets = (self.level, self.level_variance(lag)), (bias.mean, bias.variance)
        old = self._initial
        if not (old and old.mixtures is mixtures and _serves(old, conditions, spread, offsets)):
            mean, variance = np.zeros(setup.frame + EXTRA), np.full(setup.frame + EXTRA, spread)
            mean[OFFSET:], variance[OFFSET:] = zip(*offsets, strict=True)
            basis = "identity" if setup.rows == "fast" else teacher.basis
            self._initial = Estimate(basis, mean, variance, conditions, mixtures)
        return self._initial

    def level_variance(self, lag: int) -> float:
        """Of the level's change over `lag` + 1 frames, but for the largest quarter of changes."""
        change = _usual_change(self._levels[-self.known :], lag + 1) if lag else self._change
        if change == math.inf:
            change = self.power * (self.level**2 > tuned.MOVED * self.level_error)
        return self.level_error + change


def _serves(
    old: Estimate, new: Conditions, spread: float, offsets: tuple[tuple[float, float], ...]
) -> bool:
    """Whether an initial estimate that the encoder already has costs it under a bit or two."""
    had = old.conditions
    if not (
        had.flips == new.flips
        and abs(had.probes - new.probes) <= tuned.FEWEST_PROBES
        and had.noise / tuned.STALE <= new.noise <= tuned.STALE * had.noise
        and had.usual / tuned.STALE_USUAL < new.usual < tuned.STALE_USUAL * had.usual
        and (old.mixtures is not None or 1 / tuned.STALE < spread / old.variance[0] < tuned.STALE)
    ):
        return False
    narrow, wide = tuned.STALE_OFFSET
    for j, (mean, variance) in enumerate(offsets, OFFSET):
        sent = old.variance.item(j)
        if variance + (mean - old.mean.item(j)) ** 2 > narrow * sent or sent > wide * variance:
            return False
    return True
