"""The decoder of one stream as a state machine, with no I/O and no clock.

Each frame is in one of four states. A reply is a Feedback that says how many blocks have come.

    state     event                                    next       the reply holds
    --------  ---------------------------------------  ---------  ---------------------------------
    unseen    Bits with its first block                open       a correction, if one is worth it
    unseen    Bits with no block: it is all gap        finished   the initial estimate
    open      Bits with new blocks                     open       a correction, if one is worth it
    open      Bits with no new block                   open       what was sent before
    open      its last block, or `target_snr` is met   finished   the initial estimate
    open      a new session                            unseen     (the encoder measures it afresh)
    either    it leaves the window, or the End         finished   (from the bits at hand, or lost)
    finished  all frames before it are finished        emitted
    finished  any Bits                                 unchanged  the initial estimate

An open frame may be *left* to the encoder: inference then waits until the encoder is upset or
stalls, or the frame ends. The estimate meanwhile is the encoder's belief. corrections.py says when.

Invariants:

- Frames are emitted in order, each once.
- Every estimate that the encoder may still name is kept, as it was sent.
- The initial estimate is repeated until a frame names it, and no longer.
- What a peer can make it write out as lost is bounded by what that peer has sent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import ProtocolError
from signloop.channel.messages import Bits, Feedback, Hello
from signloop.channel.results import DecodedFrame
from signloop.channel.setup import Setup
from signloop.decoder.algorithm import Algorithm, FrameSolver, decoded_frame
from signloop.decoder.corrections import Corrector
from signloop.decoder.lateness import Lateness
from signloop.files.recording import DEFAULT_SAMPLE_RATE
from signloop.sensing.estimate import Correction, Estimate, Hint
from signloop.sensing.feedback import Payload, ThresholdCodec
from signloop.sensing.frame_state import FrameState, OutOfStep
from signloop.sensing.parts import NO_PARTS, Parts
from signloop.sensing.rows import Measurements
from signloop.sensing.rules import FromEstimate, Tracking

MAX_SKIPPED_SAMPLES = 2**24
"""The furthest that any stream may jump ahead. What it skips is written out as lost."""
# An encoder that has had this many bits, and whose error does not halve in so many more, is chasing
# false nonzeros. It seldom sees that for itself.
_SETTLING_BITS, _STALLED_BITS = 40, 20
_FREE_SAMPLES = 2**17  # that a stream may skip before it has sent anything
_SKIPS_A_FRAME = 256  # frames that it may skip for each one that it has sent


@dataclass(slots=True)
class _OpenFrame:
    state: FrameState
    solver: FrameSolver
    first: Bits
    leaving: bool  # whether the encoder's belief still stands for the decoder's
    left: int = 0  # the bits through which it did
    next_look: int = _SETTLING_BITS  # when its progress is judged
    spread: float = math.inf  # its claimed error at the last look
    sent: dict[int, Payload] = field(default_factory=dict)
    newest: int = 0  # of `sent`
    answered: int = 0  # the blocks in the last reply
    acknowledged: int = 0  # those in the last that the encoder has heard
    trail: list[tuple[int, Floats]] = field(default_factory=list)
    hints: list[Hint] = field(default_factory=list)  # those given, which a recording keeps

    def needs_help(self, count: int) -> bool:
        """Whether an encoder that was left alone is upset or has stalled, after `count` bits."""
        rule = self.state.rule
        assert isinstance(rule, Tracking)
        if rule.upset or count < self.next_look:
            return rule.upset
        before, self.spread = self.spread, rule.tracker.spread() or math.inf
        self.next_look = count + _STALLED_BITS
        return before / 2 < self.spread < math.inf

    def catch_up(self, count: int) -> None:
        self.leaving = False
        self.solver.update(count, self.hinter if self.state.setup.rule.tracks else None)

    def samples(self) -> Floats:
        """The estimate so far."""
        return self.state.rule.samples() if self.leaving else self.solver.solution().samples

    def hinter(self, basis: str | None, most: float) -> Hint | None:
        state = self.state
        assert isinstance(state.rule, Tracking)
        if hint := state.rule.hint(state.position(len(state.adopted)), basis, most):
            self.hints.append(hint)
        return hint


class Decoder:
    """Answers each Bits message, and hands finished frames to `emit` in order, each once."""

    def __init__(
        self,
        hello: Hello,
        setup: Setup,
        algorithm: Algorithm,
        emit: Callable[[DecodedFrame], None],
        trace: bool = False,
        parts: Parts = NO_PARTS,
    ) -> None:
        self.setup = setup
        self.next_frame = hello.first_frame
        self._seed, self._parts = hello.row_seed, parts
        self._algorithm = algorithm
        self._emit = emit
        self._trace = trace
        self._blocks, self._rule = setup.blocks, setup.rule
        self._silent = setup.feedback == "none"
        self._last_error = math.inf
        # With no feedback nothing is sent again, so a frame is over once the next but one begins.
        self._window = 2 if self._silent else setup.window
        self._corrector = Corrector(setup, hello.channel.get("sample_rate") or DEFAULT_SAMPLE_RATE)
        self._skippable = max(_FREE_SAMPLES // max(setup.frame, 64), 2 * setup.window)
        self._finished: dict[int, DecodedFrame] = {}
        self._open: dict[int, _OpenFrame] = {}
        self.resume(hello)

    def resume(self, hello: Hello) -> None:
        """Begin a session. The encoder measures again whatever it still holds."""
        self._close_before(hello.first_frame)
        self.session = hello.session
        self._open = {}
        self._prepared: FrameState | None = None
        self._initials: dict[int, Payload] = {}
        self._initial: Estimate | None = None
        self._newest_initial = self._adopted_initial = self._offered_to = 0
        self._late = Lateness(self._blocks)

    def receive(self, message: Bits) -> Feedback | None:
        number, blocks = message.frame, message.first_block + len(message.adopted)
        frame = self._open.get(number)
        if frame is None or message.length or message.gaps:
            self._check(message, blocks)
        elif blocks > self._blocks:
            raise ProtocolError("a message runs past the end of its frame")
        if frame is None:
            if number < self.next_frame or number in self._finished:
                return self._acknowledge_finished(number)
            self._close_before(number - self._window + 1)
        if not message.adopted:
            self._open.pop(number, None)
            self._finish(DecodedFrame(number, np.full(message.length or self.setup.frame, np.nan)))
            return self._acknowledge_finished(number)
        frame = frame or self._start(message)
        state, known = frame.state, len(frame.state.adopted)
        if message.first_block > known and not self._silent:
            raise OutOfStep("the encoder has an acknowledgement that this decoder never sent")
        if not message.first_block <= known < blocks:
            return self._reply(number, known, frame.sent.get(known, ()))
        state.replay(message, self._initials, frame.sent)
        count = state.position(blocks)
        self._corrector.earn(blocks - known)
        if known and known == frame.answered:
            self._late.hear(message, known, frame.acknowledged)
        frame.acknowledged = max(frame.acknowledged, message.first_block)
        if frame.leaving and blocks < self._blocks and not frame.needs_help(count):
            frame.left = count
        else:
            frame.catch_up(count)
        if self._trace:
            frame.trail.append((count, frame.samples()[: frame.first.length or None]))
        checks = frame.solver.checks_wanted() if self.setup.target_snr is not None else None
        if blocks == self._blocks or checks == 0:
            self._finish(self._conclude(number))
            return self._acknowledge_finished(number)
        # One late correction at a time, so that stale ones never queue behind a narrow link.
        waiting = self._rule.tracks and self._late.blocks and message.first_block < frame.newest
        needless = waiting or frame.leaving or self._silent
        payload = () if needless else self._correct(frame, blocks, checks or 0)
        if payload and (self._corrector.affords(payload) or self.setup.feedback == "thresholds"):
            frame.sent[blocks], frame.newest = payload, blocks
        elif self._corrector.affords(()):
            payload = ()
        else:
            return None
        frame.answered = blocks
        return self._reply(number, blocks, payload)

    def close(self, frames: int | None = None) -> None:
        """Finish every frame before `frames`, with the bits at hand.

        Without `frames` the encoder has gone, and what it left half measured is lost.
        """
        if frames is None:
            frames = max([*self._open, *self._finished], default=-1) + 1
            self._open.clear()
        self._close_before(min(frames, self.next_frame + self._skippable))

    @property
    def open_frames(self) -> int:
        return len(self._open)

    def is_open(self, number: int) -> bool:
        return number in self._open

    def can_reach(self, number: int) -> bool:
        return number - self.next_frame <= self._skippable

    def _check(self, message: Bits, blocks: int) -> None:
        setup, size = self.setup, message.length or self.setup.frame
        if blocks > self._blocks or size > setup.frame:
            raise ProtocolError("a message runs past the end of its frame")
        if not all(start < stop <= size for start, stop in message.gaps):
            raise ProtocolError("a gap lies outside its frame")
        count = min(blocks * setup.block, setup.bits) - message.first_block * setup.block
        if message.adopted and len(message.bits) != (count + 7) // 8:
            raise ProtocolError("a message holds the wrong number of bits")

    def _state(self, number: int) -> FrameState:
        if self._prepared is None or self._prepared.taken.frame != number:
            self._prepared = FrameState(self.setup, self._seed, number, self._parts)
        return self._prepared

    def _start(self, message: Bits) -> _OpenFrame:
        number = message.frame
        state, self._prepared = self._state(number), None
        solver = self._algorithm.start(state.taken)
        leaving = bool(
            self._initial and self._corrector.can_leave(self._initial, solver, self._last_error)
        )
        frame = self._open[number] = _OpenFrame(state, solver, message, leaving)
        if message.first_block == 0:
            self._late.begin(message, self._initials)
            self._adopted_initial = max(self._adopted_initial, message.adopted[0])
        return frame

    def _correct(self, frame: _OpenFrame, blocks: int, checks: int) -> Payload:
        if not self._rule.follows_estimates:
            return ()
        estimate = frame.solver.estimate()
        if checks:
            estimate = estimate._replace(checks=checks)
        if self.setup.feedback == "thresholds":
            return self._thresholds(frame.state.taken, estimate, blocks)
        late = self._late.blocks * self.setup.block
        return self._corrector.correct(estimate, frame.state.rule, late)

    def _thresholds(self, taken: Measurements, estimate: Estimate, block: int) -> Payload:
        start = block * self.setup.block
        stop = min(start + self.setup.block, self.setup.bits)
        basis, mean, variance, conditions, _, search, checks, *_ = estimate
        spread, places = float(variance.sum()), np.arange(len(mean))
        rule = FromEstimate(self.setup, taken)
        whole = Correction(basis, conditions, None, 0.0, spread, search, checks, 0, places, mean)
        rule.adopt(whole, start, start)
        rule.propose(start, stop)
        return ThresholdCodec(self.setup).write(taken.thresholds[start:stop])

    def _reply(self, number: int, blocks: int, payload: Payload, name: int = 0) -> Feedback | None:
        if self._silent:
            return None
        self._corrector.spend(payload)
        return Feedback(self.session, number, blocks, (name or blocks) if payload else 0, payload)

    def _acknowledge_finished(self, number: int) -> Feedback | None:
        """An initial estimate is named after the first frame that could use it."""
        name = number + 1
        # They pile up only while feedback is being lost, and then newer ones are no use.
        room = len(self._initials) < 2 * self._window
        if (
            name > self._offered_to
            and room
            and self._rule.follows_initial_estimates
            and not self._silent
        ):
            self._offered_to = name
            self._offer_initial(name)
        name = self._newest_initial
        payload = self._initials[name] if name > self._adopted_initial else ()
        if self.setup.feedback != "thresholds" and not self._corrector.affords(
            payload, essential=True
        ):
            payload = ()
        return self._reply(number, self._blocks, payload, name)

    def _offer_initial(self, name: int) -> None:
        taken = self._state(name).taken
        estimate = self._algorithm.initial(taken, self._late.frames)
        if estimate is None:
            return
        if self.setup.feedback == "thresholds":
            payload = self._thresholds(taken, estimate, 0)
        elif estimate is self._initial:
            return
        else:
            payload = self._corrector.initial(estimate)
            self._corrector.save_for(payload)
        self._initial, self._newest_initial, self._initials[name] = estimate, name, payload

    def _conclude(self, number: int) -> DecodedFrame:
        frame = self._open.pop(number, None)
        size = (frame and frame.first.length) or self.setup.frame
        if frame is None or not frame.state.adopted:
            self._skippable = max(self._skippable - 1, 2 * self.setup.window)
            return DecodedFrame(number, np.full(size, np.nan), lost=True)
        state, most = frame.state, MAX_SKIPPED_SAMPLES // max(self.setup.frame, 64)
        self._skippable = min(self._skippable + _SKIPS_A_FRAME, max(most, self._skippable))
        if number == self.next_frame:  # later frames never name an older one
            for name in [name for name in self._initials if name < state.adopted[0]]:
                del self._initials[name]
        missing = np.zeros(size, np.bool_)
        for start, stop in frame.first.gaps:
            missing[start:stop] = True
        count = state.position(len(state.adopted))
        if frame.leaving:
            frame.catch_up(count)
        if self._rule.tracks and not (frame.hints and frame.hints[-1].count == count):
            # A replay that has lost its way finds the frame from this.
            frame.hinter(None, math.inf)
        trail, hints = tuple(frame.trail), {hint.count: hint for hint in frame.hints}
        decoded = decoded_frame(self.setup, frame.solver, state.taken, count, missing, trail)
        self._last_error = decoded.predicted_error * math.sqrt(self.setup.frame)
        return decoded._replace(hints=tuple(hints.values()), left=frame.left)

    def _finish(self, frame: DecodedFrame) -> None:
        self._finished[frame.number] = frame
        while self.next_frame in self._finished:
            self._emit(self._finished.pop(self.next_frame))
            self.next_frame += 1

    def _close_before(self, number: int) -> None:
        if not self.can_reach(number):
            raise OutOfStep("a message lies too far ahead of the stream")
        while self.next_frame < number:
            self._finish(self._conclude(self.next_frame))
