"""Threshold rules. The encoder measures with one, and the decoder replays it from the bits.

To add one, write a `Rule` here or in a file of its own, and give it a line of `RULES` in
`channel/methods.py`. Two hosts must get the same doubles, so use only + − × ÷ √, in a fixed order.
"""

import math
from pkgutil import resolve_name

import numpy as np

from signloop.base.arrays import Floats
from signloop.channel.methods import RULES
from signloop.channel.setup import Setup
from signloop.sensing import probing, tracking
from signloop.sensing.bases import BIAS, EXTRA, OFFSET, get_basis
from signloop.sensing.comparator import Comparator, HeldSignal
from signloop.sensing.dac import Dac
from signloop.sensing.estimate import Correction, Hint
from signloop.sensing.generator import DITHER_ROW, row_words
from signloop.sensing.rows import DenseRows, Measurements
from signloop.sensing.tracker import Tracker, first_conditions

_NO_WIRING = (np.empty((2, 0)), np.empty(0))
_NO_CALIBRATION = (np.empty(0), np.empty((3, 0)))
_LADDER, _BITS_A_RUNG = 16, 16  # the probes of a search that is set ahead; long blocks spare more


class Rule:
    """Zero thresholds, and what all rules share. One object serves one frame.

    Positions count bits from the frame's start. Thresholds and bits live in `taken`. `mean`
    (N + 2,) is the newest estimate, in `basis`.
    """

    bit_by_bit = False
    upset = False
    """Whether the rule has found its own estimate of this frame to be far off."""

    def __init__(self, setup: Setup, taken: Measurements) -> None:
        self.setup = setup
        self.taken = taken
        self.converter = Dac.of(setup)
        self.basis = "identity"
        self.mean: Floats = np.zeros(setup.frame + EXTRA)
        self._multiplies = 0

    def begin(self, initial: Correction | None) -> None:
        """Start the frame from the decoder's initial estimate, if one has come."""
        conditions = first_conditions(self.setup)._replace(probes=0)
        self.adopt(
            initial
            or Correction("identity", conditions, spread=conditions.usual * conditions.usual),
            0,
            0,
        )

    def adopt(self, correction: Correction, seen: int, position: int) -> None:
        """Go on at `position` from an estimate made of the first `seen` bits."""
        if correction.basis is not None:
            self.basis, self.conditions = correction.basis, correction.conditions
            self.mean = np.zeros(len(self.mean))
        self.mean[correction.places] += correction.shifts
        self.deviation = math.sqrt(correction.spread + self.conditions.noise)

    def propose(self, start: int, stop: int) -> None:
        """Set the thresholds of these rows."""

    def absorb(self, start: int, stop: int) -> None:
        """Take in the bits of these rows."""

    def measure(self, start: int, stop: int, comparator: Comparator) -> None:
        taken = self.taken
        for first, last in self._strides(start, stop):
            self.propose(first, last)
            thresholds = taken.thresholds[first:last]
            taken.bits[first:last] = comparator.compare(taken.rows, first, thresholds)
            taken.settle(first, last)
            self.absorb(first, last)

    def replay(self, start: int, stop: int) -> None:
        """Set the thresholds of rows whose bits are known."""
        for first, last in self._strides(start, stop):
            self.propose(first, last)
            self.taken.settle(first, last)
            self.absorb(first, last)

    def samples(self) -> Floats:
        """The frame (N,) that `mean` stands for."""
        return get_basis(self.basis, self.setup.frame).frame(self.mean)

    @property
    def multiplies(self) -> int:
        """The multiplications, divisions and roots that a sensor would have made so far."""
        return self._multiplies

    @property
    def state_bytes(self) -> int:
        """What a sensor must hold for the rule, beside the frame's bits."""
        return 2 * self.mean.nbytes if self.setup.rule.follows_initial_estimates else 16

    def _set(self, start: int, wanted: Floats) -> None:
        taken = self.taken
        taken.thresholds[start : start + len(wanted)] = (
            taken.correction.aim(wanted, start, taken.bits)
            if taken.correction
            else self.converter.apply(wanted)
        )

    def _strides(self, start: int, stop: int) -> list[tuple[int, int]]:
        return [(i, i + 1) for i in range(start, stop)] if self.bit_by_bit else [(start, stop)]

    def _predict(self, start: int, stop: int) -> Floats:
        rows = self.taken.rows
        if isinstance(rows, DenseRows):
            row_cost = get_basis(self.basis, self.setup.frame).row_cost
            self._multiplies += (stop - start) * (len(self.mean) + row_cost)
            predicted = np.empty(stop - start)
            tracking.predict(rows.features(self.basis, stop)[start:stop], self.mean, predicted)
            return predicted
        self._multiplies += len(self.mean)  # the signs; the butterflies only add
        samples = self.mean[:OFFSET] + self.mean[OFFSET] / math.sqrt(self.setup.frame)
        return rows.apply(samples, start, stop) + float(self.mean[BIAS])


class Given(Rule):
    """`thresholds` feedback: they are written into `taken` as they arrive."""

    @property
    def state_bytes(self) -> int:
        return 8 * self.setup.block


class Dither(Rule):
    """Fixed random thresholds, uniform about the initial estimate and as wide as it is."""

    def propose(self, start: int, stop: int) -> None:
        if start == 0:
            taken, count = self.taken, self.setup.bits
            uniform = row_words(taken.seed, taken.frame, DITHER_ROW, count) / 2**31 - 1.0
            self._set(0, self._predict(0, count) + uniform * self.deviation)
            self._multiplies += 2 * count


class Delta(Rule):
    """Delta modulation of the measurements, with a step that grows while the bits repeat."""

    bit_by_bit = True

    def begin(self, initial: Correction | None) -> None:
        self._level, self._step = 0.0, first_conditions(self.setup).usual

    def propose(self, start: int, stop: int) -> None:
        self.taken.thresholds[start] = self.converter.apply(np.array([self._level]))[0]

    def absorb(self, start: int, stop: int) -> None:
        bits = self.taken.bits
        if start:
            factor = 1.5 if bits[start] == bits[start - 1] else 0.75
            self._step = min(max(self._step * factor, 1e-100), 1e100)
            self._multiplies += 1
        self._level = float(self.taken.thresholds[start] + bits[start] * self._step)


class FromEstimate(Rule):
    """τ = A x̂ for a whole block, after `initial_bits` at zero (Wang and Lu), and the probes."""

    def adopt(self, correction: Correction, seen: int, position: int) -> None:
        super().adopt(correction, seen, position)
        self._reaches = [probing.PROBE * self.deviation] * correction.checks
        if correction.search:
            # A ladder in equal ratios, whose rungs are powers of two so that every host agrees.
            near, far = (math.frexp(distance)[1] - 1 for distance in correction.search)
            rungs = min(self.setup.block, max(self.setup.block // _BITS_A_RUNG, _LADDER))
            octaves = (near + (far - near) * (2 * rung + 1) // (2 * rungs) for rung in range(rungs))
            self._reaches = [math.ldexp(1.0, octave) for octave in octaves]

    def propose(self, start: int, stop: int) -> None:
        start = max(start, self.setup.initial_bits)
        if start >= stop:
            return
        wanted, probes = self._predict(start, stop), self.conditions.probes
        for index in range(start, stop) if probes or self._reaches else ():
            turn = probing.routine_turn(index, self.setup.bits, probes)
            reach = probing.PROBE * self.deviation
            if self._reaches:
                turn, reach = index, self._reaches.pop(0)
            if turn >= 0:
                reach = max(reach, probing.LEAST_STEPS * self.converter.step)
                wanted[index - start] += self._side(turn, index) * reach
        self._set(start, wanted)

    def _strides(self, start: int, stop: int) -> list[tuple[int, int]]:
        first = self.setup.initial_bits  # aiming the bits from here needs the bit before
        return [(start, first), (first, stop)] if start < first < stop else [(start, stop)]

    def _side(self, turn: int, index: int) -> float:
        rows = self.taken.rows
        return probing.side(turn, rows.matrix[index].sum() if isinstance(rows, DenseRows) else 1.0)


class Tracking(Rule):
    """τ = a·e, where the encoder applies the prior and moves e after each of its own bits."""

    bit_by_bit = True

    def __init__(self, setup: Setup, taken: Measurements) -> None:
        super().__init__(setup, taken)
        self.tracker = Tracker(setup, self.converter)
        self.mean = self.tracker.mean
        fix = taken.correction
        figures, path = (fix.figures, fix.path) if fix else _NO_CALIBRATION
        self._ready = self._own_row_cost = 0
        self._measured = taken.thresholds, taken.effective, taken.bits, figures, path

    def begin(self, initial: Correction | None) -> None:
        if initial is None:
            self.tracker.start_unaided()
            self._follow_tracker()
        else:
            self.adopt(initial, 0, 0)

    def adopt(self, correction: Correction, seen: int, position: int) -> None:
        self.tracker.take_up(correction, seen)
        self._follow_tracker()
        if seen < position:
            self._track(tracking.ABSORB, seen, position)

    def propose(self, start: int, stop: int) -> None:
        self._track(tracking.PROPOSE, start, stop)

    def absorb(self, start: int, stop: int) -> None:
        self._track(tracking.ABSORB, start, stop)

    def measure(self, start: int, stop: int, comparator: Comparator) -> None:
        if isinstance(comparator, HeldSignal):
            self._track(tracking.SIMULATE, start, stop, comparator.wiring(self.taken.rows))
        else:
            super().measure(start, stop, comparator)

    def replay(self, start: int, stop: int) -> None:
        self._track(tracking.REPLAY, start, stop)

    def hint(self, count: int, basis: str | None, most: float) -> Hint | None:
        """The belief after `count` bits, if it is in `basis` and claims less error than `most`."""
        spread = self.tracker.spread()
        if not 0 < spread < most or basis not in (None, self.basis):
            return None
        (places,) = (np.abs(self.mean) > math.sqrt(spread / len(self.mean) / 4)).nonzero()
        return Hint(count, self.basis, spread, places, self.mean[places])

    @property
    def multiplies(self) -> int:
        return self.tracker.multiplies + self._multiplies

    @property
    def state_bytes(self) -> int:
        return self.tracker.state_bytes + self.taken.thresholds.nbytes

    def _track(
        self, mode: int, start: int, stop: int, wiring: tuple[Floats, Floats] = _NO_WIRING
    ) -> None:
        if stop > self._ready:
            rows = self.taken.dense
            self._features, self._ready = rows.features(self.basis, stop), rows.ready[self.basis]
        if self._own_row_cost and mode != tracking.PROPOSE:
            self._multiplies += (stop - start) * self._own_row_cost
        self.upset |= tracking.track(mode, start, stop, self._features, *self._arrays, *wiring)

    def _follow_tracker(self) -> None:
        """A restart may have changed its basis and its arrays."""
        self.conditions = self.tracker.conditions
        self.basis, self._arrays = self.tracker.basis, (*self.tracker.arrays, *self._measured)
        basis, self._ready = get_basis(self.basis, self.setup.frame), 0
        self._own_row_cost = 0 if basis.smooth else basis.row_cost  # the kernel counts the others


class _RuleTypes(dict[str, type[Rule]]):
    """Each rule's class, imported on first use, since a rule's own file imports this one."""

    def __missing__(self, name: str) -> type[Rule]:
        self[name] = resolve_name(f"signloop.sensing.{RULES[name].code}")
        return self[name]


RULE_TYPES = _RuleTypes()
