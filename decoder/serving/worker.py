"""A receiver in a process of its own, for a stream whose blocks may take long or much memory.

It is a process and a pipe, not a pool, because its stream's state lives in it, and because it must
be killed in the middle of a block when its peer leaves or it grows too large.
"""

import sys
from multiprocessing.process import BaseProcess

import psutil

from signloop.base.errors import InputError, PeerError, SignloopError
from signloop.base.lanes import LANES
from signloop.base.processes import Pipe, start_child
from signloop.channel.setup import Setup
from signloop.decoder.gamp.constants import LONGEST_FRAME
from signloop.decoder.receiver import Event
from signloop.decoder.serving.options import HostOptions
from signloop.sensing.bases import EXTRA

_MB = 10**6
_WATCH_S = 0.02  # a process fills some tens of megabytes in this time
_FRAME_BYTES, _ROW_COPIES, _COVARIANCES = 700_000, 6, 2  # as measured with every prior at work
_FILTERS = 48  # of the memory's bank, and the matrices that it keeps beside them


def is_costly(setup: Setup) -> bool:
    """Whether one message could take long enough to make other streams miss their slots."""
    small = setup.frame <= 512 and setup.bits <= 2048 and setup.frame * setup.bits <= 2**18
    return not (setup.traits.native and small)


def open_frame_bytes(setup: Setup) -> int:
    """About the most that an open frame holds, in a stream that is not costly."""
    size = setup.frame + EXTRA
    filters = _FILTERS * (size * (size + LANES) + 4 * setup.bits) * (setup.frame <= LONGEST_FRAME)
    return _FRAME_BYTES + 8 * (size * (_ROW_COPIES * setup.bits + _COVARIANCES * size) + filters)


def check_memory(setup: Setup, trace: bool, limit_mb: int) -> None:
    """Raise InputError if even one frame must pass the limit. A `Worker` watches for the rest."""
    rows = 0 if setup.rows == "fast" else setup.bits * setup.traits.row_copies
    least = 8 * setup.frame * (rows + setup.blocks * trace)
    if least > limit_mb * _MB:
        raise _too_large(f"at least {least // _MB:,} MB", limit_mb)


def _too_large(need: str, limit_mb: int) -> InputError:
    return InputError(
        f"this stream needs {need}, and the decoder allows {limit_mb:,} MB; "
        "use smaller frames or fewer bits, or raise its --max-memory"
    )


class Worker:
    """Stands in for a `Receiver`. Its calls block, and `kill` ends them from another thread."""

    def __init__(self, options: HostOptions, trace: bool, memory_mb: int) -> None:
        self.events: list[Event] = []
        self._arguments = options, trace
        self._memory_mb = memory_mb
        self._child: tuple[BaseProcess, Pipe, psutil.Process] | None = None
        self._opening_bytes: int | None = None  # once the Hello has loaded the kernels
        self._killed = False

    def receive(self, packet: bytes) -> bytes | None:
        return self._call(packet)

    def close(self) -> None:
        if self._child is None:
            return
        try:
            self._call(None)
        finally:
            self._reap()

    def kill(self) -> None:
        self._killed = True
        if child := self._child:
            child[0].kill()

    def _call(self, packet: bytes | None) -> bytes | None:
        result: tuple[bytes | None, list[Event]] | SignloopError
        try:
            if self._child is None:
                process, pipe = start_child(_work, *self._arguments)
                self._child = process, pipe, psutil.Process(process.pid)
            if self._killed:
                self.kill()
            result = self._ask(packet, *self._child[1:])
        except OSError, EOFError, psutil.Error:
            result = PeerError("its decoding process has stopped; try smaller frames or fewer bits")
        if isinstance(result, SignloopError):
            self._reap()
            raise result
        self.events.extend(result[1])
        return result[0]

    def _ask(
        self, packet: bytes | None, pipe: Pipe, process: psutil.Process
    ) -> tuple[bytes | None, list[Event]] | SignloopError:
        pipe.send(packet)
        while True:
            answered = pipe.poll(_WATCH_S)
            size = process.memory_info().rss
            if size - (self._opening_bytes or size) > self._memory_mb * _MB:
                return _too_large("more memory", self._memory_mb)
            if answered:
                self._opening_bytes = self._opening_bytes or size
                result: tuple[bytes | None, list[Event]] | SignloopError = pipe.recv()
                return result

    def _reap(self) -> None:
        child, self._child = self._child, None
        if child:
            process, pipe, _ = child
            process.kill()
            process.join()
            pipe.close()


def _work(pipe: Pipe, options: HostOptions, trace: bool) -> None:
    """Answer packets, and None for the peer's leaving, until the parent kills this process."""
    receiver = options.receiver(trace)
    process = psutil.Process()
    if sys.platform == "win32":
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        process.nice(process.nice() + 5)  # a third of the share of the server's own thread
    while True:
        packet, reply = pipe.recv(), None
        try:
            if packet is None:
                receiver.close()
            else:
                reply = receiver.receive(packet)
            pipe.send((reply, receiver.events))
        except SignloopError as error:
            pipe.send(error)
        receiver.events.clear()
