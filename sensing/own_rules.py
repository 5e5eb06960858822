"""A user's function as a threshold rule.

It has one of two signatures. `rule(rows, estimate)` sets a whole block from the decoder's newest
estimate, and nothing else touches its thresholds. `rule(turn)` is asked again after each bit, and
is shown a `Turn`. Where the decoder gives variances, such a rule rides on `tracking`: the belief is
moved after every bit, and the probes that find the frame's scale take their turns as usual.
"""

import dis
import hashlib
import inspect
import math
from annotationlib import Format
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from numbers import Number
from types import ModuleType
from typing import Any

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.setup import Setup
from signloop.sensing.comparator import Comparator
from signloop.sensing.plugins import LARGEST, as_numbers, as_vector, call
from signloop.sensing.rows import Measurements
from signloop.sensing.rules import Rule, Tracking

_PART = "your threshold rule"
_CONSTANTS = (Number, str, bytes, tuple, type(None), ModuleType, type, np.ndarray, np.ufunc)


class OwnRule:
    """A user's function, and what can be told of it without calling it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.takes_turns = False
        with suppress(ValueError, TypeError):  # it has no signature, or needs more than a turn
            signature = inspect.signature(function, annotation_format=Format.STRING)
            signature.bind(None)
            first, *_ = parameters = signature.parameters.values()
            any_number = any(p.kind == p.VAR_POSITIONAL for p in parameters)
            self.takes_turns = not any_number and first.name != "rows"  # as in (rows, x=None)

    @property
    def digest(self) -> str:
        """Of its source, or else of its name. Each block's digest then checks what it does."""
        code = self.function.func if isinstance(self.function, partial) else self.function
        code = code if inspect.isroutine(code) else type(code)
        text = code.__qualname__
        with suppress(OSError, TypeError):
            text = inspect.getsource(code)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def may_be_replayed(self) -> bool:
        """A rule of blocks has no `Turn` to keep state in, and two callers would upset its own."""
        return self.takes_turns or _is_constant(self.function)


def _is_constant(value: object, depth: int = 3) -> bool:
    """Whether it is plain data, or a function that reaches only such and rebinds none."""
    if isinstance(value, _CONSTANTS) or inspect.isbuiltin(value):
        return not isinstance(getattr(value, "__self__", None), np.random.Generator | list | dict)
    if isinstance(value, partial):
        reached = [value.func, *value.args, *value.keywords.values()]
    elif inspect.isfunction(value) and depth:
        for step in dis.get_instructions(value):
            outer = step.opname == "STORE_DEREF" and step.argval in value.__code__.co_freevars
            if outer or step.opname == "STORE_GLOBAL":
                return False
        names = inspect.getclosurevars(value)
        reached = [*names.nonlocals.values(), *names.globals.values(), *(value.__defaults__ or ())]
    else:
        return False
    return all(_is_constant(item, depth - 1) for item in reached)


class Turn:
    """What a rule of one argument is shown. It returns the next threshold, or several.

    Attributes:
        frame, position: The frame's number, and how many of its bits have been taken.
        row, rows: The next row (N,), and all that are left of its block (n, N).
        bits, thresholds: Those taken so far in this frame. A bit is ±1.
        predicted, deviation: The mean and the deviation of the next measurement.
        estimate: The frame (N,), as the encoder now has it.
        variances: Those of its coefficients (N,), in the basis that `basis` names.
        rng: A NumPy generator, seeded alike at both ends and anew for each frame.
        state: A dictionary for the rule's own use, which is empty when a frame starts.

    >>> def dithered(turn):
    ...     return turn.predicted + 0.3 * turn.deviation * turn.rng.standard_normal()
    """

    def __init__(self, rule: Own) -> None:
        self.frame, self.position = rule.taken.frame, 0
        self.state: dict[Any, Any] = {}
        self._rule, self._taken = rule, rule.taken

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self._taken.seed, self.frame])

    @property
    def rows(self) -> Floats:
        block = self._rule.setup.block
        return self._taken.dense.matrix[self.position : (self.position // block + 1) * block].copy()

    @property
    def row(self) -> Floats:
        row: Floats = self._taken.dense.matrix[self.position].copy()
        return row

    @property
    def bits(self) -> Floats:
        return self._taken.bits[: self.position].copy()

    @property
    def thresholds(self) -> Floats:
        return self._taken.thresholds[: self.position].copy()

    @property
    def basis(self) -> str:
        return self._rule.basis

    @property
    def estimate(self) -> Floats:
        return self._rule.samples()

    @property
    def variances(self) -> Floats:
        return self._rule.variances()[: self._rule.setup.frame]

    @property
    def predicted(self) -> float:
        return float(self._rule._predict(self.position, self.position + 1)[0])

    @property
    def deviation(self) -> float:
        row = self._taken.dense.features(self.basis, self.position + 1)[self.position]
        return math.sqrt(abs(np.sum(row * row * self._rule.variances())))


class Own(Rule):
    """Thresholds come from the `own` function, or at a decoder from the message that was `told`."""

    def __init__(self, setup: Setup, taken: Measurements, own: OwnRule | None) -> None:
        super().__init__(setup, taken)
        self.replays = own is not None
        self.bit_by_bit = self.bit_by_bit or bool(own and own.takes_turns)
        self._own = own
        self._turn = Turn(self)
        self._queue: deque[float] = deque()
        self._told: dict[int, float] = {}

    def told(self, start: int, thresholds: Floats) -> None:
        self._told = dict(enumerate(thresholds.clip(-LARGEST, LARGEST), start))

    def variances(self) -> Floats:
        """(N + 2,). Without a belief of its own, the encoder knows only their sum."""
        variances = np.zeros(len(self.mean))
        variances[: self.setup.frame] = self.deviation * self.deviation / self.setup.frame
        return variances

    def propose(self, start: int, stop: int) -> None:
        if self._told:
            self.taken.thresholds[start:stop] = [self._told[i] for i in range(start, stop)]
            return
        assert self._own is not None
        turn = self._turn
        turn.position = start
        if not self._own.takes_turns:
            answer = call(_PART, self._own.function, turn.rows, turn.estimate)
            self._set(start, as_vector(answer, _PART, stop - start))
            return
        if not self._queue:
            wanted = np.atleast_1d(as_numbers(call(_PART, self._own.function, turn), _PART))
            if wanted.ndim > 1 or not 0 < len(wanted) <= len(turn.rows):
                raise InputError(
                    f"{_PART} returned shape {wanted.shape}; give one number, "
                    f"or one for each of up to {len(turn.rows)} rows"
                )
            self._queue.extend(wanted)
        self._set(start, np.array([self._queue.popleft()]))


class OwnTracking(Own, Tracking):
    """`tracking`, with the user's threshold wherever that would set one at its estimate."""

    def variances(self) -> Floats:
        return self.tracker.variances()

    def propose(self, start: int, stop: int) -> None:
        probe = self.tracker.probes_at(start)
        Tracking.propose(self, start, stop)
        if self._told or not probe:
            Own.propose(self, start, stop)
        elif self._queue:
            self._queue.popleft()

    def measure(self, start: int, stop: int, comparator: Comparator) -> None:
        Rule.measure(self, start, stop, comparator)

    def replay(self, start: int, stop: int) -> None:
        Rule.replay(self, start, stop)
