"""The decoder's process that `signloop run` starts.

The parent's side imports nothing heavy, so that the child can start first and the two load their
libraries at the same time. The child admits only the holder of a password, which reaches it through
a pipe and is in no file, argument or variable.
"""

import math
import secrets
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from signloop.base.errors import PeerError
from signloop.base.processes import Pipe, share_core, start_child
from signloop.channel.keys import Password
from signloop.decoder.serving.options import MAX_CHANNELS, HostOptions, Limits


class ChildDecoder:
    """A decoder on a local socket. Connect to `endpoint()` with `key`, and `check` now and then."""

    def __init__(self, options: HostOptions) -> None:
        self.key = Password(secrets.token_hex(16))
        self._process, self._pipe = start_child(_serve, options, self.key)
        self._sharing = ExitStack()

    def endpoint(self, records: Mapping[str, Path | None], lock_step: bool = False) -> str:
        """Wait until it listens. Call it once.

        `records` says where each channel's bits are kept, by its name. In `lock_step` the two
        processes never work at once, and so may share a core.
        """
        try:
            self._pipe.send(dict(records))
            endpoint: str = self._pipe.recv()
        except EOFError, OSError:
            raise PeerError(
                "the decoder process did not start; try --in-process to see why"
            ) from None
        if lock_step and self._process.pid:
            self._sharing.enter_context(share_core(self._process.pid))
        return endpoint

    def check(self) -> None:
        """Raises PeerError if the process has ended."""
        if not self._process.is_alive():
            raise PeerError("the decoder has stopped; the frames finished so far are kept")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._sharing.close()
        self._process.kill()  # it holds nothing: every finished frame has been handed over
        self._process.join()
        self._pipe.close()


def _serve(pipe: Pipe, options: HostOptions, key: Password) -> None:
    import zmq
    from threadpoolctl import threadpool_limits

    from signloop.channel.gate import Gate
    from signloop.decoder.serving.delivery import open_record
    from signloop.decoder.serving.server import Server

    # A round trip is shorter on a local socket, and Linux has ones that leave no file.
    local = f"ipc://@signloop-{secrets.token_hex(8)}"
    with Gate(key) as gate, threadpool_limits(1, "blas"):
        socket = gate.bind(local if sys.platform == "linux" else "tcp://127.0.0.1:*")
        pipe.send(socket.getsockopt_string(zmq.LAST_ENDPOINT))
        records = pipe.recv()
        server = Server(
            socket,
            lambda started: open_record(records.get(started.channel.name), started),
            options,
            Limits(MAX_CHANNELS, patience=math.inf),
            one_encoder=True,
        )
        server.on_trouble = lambda _: None  # the parent is told, and reports it
        server.serve(lambda: False)
