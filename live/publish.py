"""Decoded frames on a ZeroMQ PUB socket, for `signloop view` and other programs.

A message is a topic, frame/NAME or end/NAME, and a msgpack map. Each is whole in itself, since a
subscriber may join late or fall behind. docs/recording.md lists the keys.
"""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgpack

from signloop.channel.results import DecodedFrame
from signloop.channel.transport import Socket
from signloop.decoder.receiver import Started
from signloop.sensing.dac import Dac

Stats = Callable[[], Mapping[str, float | None]]

STATS = ("uplink_bytes", "downlink_bytes", "round_trip_s")

# What a stalled subscriber may hold. ZeroMQ counts messages, so the count follows their size.
_QUEUED_BYTES = 2**25
_FEWEST_QUEUED, _MOST_QUEUED = 4, 1000
_LABEL_BYTES = 2**13  # at most, with the topic and the keys


class Publisher:
    """`socket` is a bound PUB socket. It drops what a slow subscriber misses, and never blocks.

    Its sinks may be used from different threads.
    """

    def __init__(self, socket: Socket) -> None:
        self._socket = socket
        self._turn = threading.Lock()  # a socket is not safe between threads
        self._message_bytes: dict[str, int] = {}  # of each open stream

    def sink(self, started: Started, stats: Stats = dict) -> _PublishedStream:
        """A `Sink` for one stream. `stats()` gives any of `STATS`, the bytes as running totals."""
        stream = secrets.token_hex(4)  # not the encoder's own number, which a peer could choose
        with self._turn:
            self._message_bytes[stream] = 8 * started.setup.frame + _LABEL_BYTES
            self._fit_queues()
        return _PublishedStream(self, stream, started, stats)

    def send(self, kind: str, stream: str, name: str, **fields: Any) -> None:
        """Publish a `frame` or the `end` of one of its streams."""
        body = {"stream": stream, "name": name, "time": time.time(), **fields}
        parts = [f"{kind}/{name}".encode(), msgpack.packb(body, default=float)]
        with self._turn:
            self._socket.send_multipart(parts)
            if kind == "end":
                self._message_bytes.pop(stream, None)
                self._fit_queues()

    def _fit_queues(self) -> None:
        room = _QUEUED_BYTES // max(self._message_bytes.values(), default=1)
        self._socket.sndhwm = max(_FEWEST_QUEUED, min(room, _MOST_QUEUED))


class _PublishedStream:
    def __init__(self, publisher: Publisher, stream: str, started: Started, stats: Stats) -> None:
        self._publisher = publisher
        self._stream = stream
        self._stats = stats
        self._channel = started.channel
        self._frame_size = started.setup.frame
        self._dac = Dac.of(started.setup)
        self._frames_lost = self._frames_unresolved = self._bits = self._high = self._clipped = 0

    def write(self, frame: DecodedFrame) -> None:
        self._frames_lost += frame.lost
        self._bits += frame.bits_used
        self._frames_unresolved += not (frame.resolved or frame.lost)
        if frame.bits is not None and frame.thresholds is not None:
            self._high += int((frame.bits > 0).sum())
            self._clipped += self._dac.count_clipped(frame.thresholds)
        stats = self._stats()
        self._publisher.send(
            "frame",
            self._stream,
            self._channel.name,
            unit=self._channel.unit,
            sample_rate=self._channel.sample_rate,
            frame=frame.number,
            first_sample=frame.number * self._frame_size,
            samples=frame.samples.astype("<f8").tobytes(),
            lost=frame.lost,
            resolved=bool(frame.resolved and not frame.lost),
            predicted_error=frame.predicted_error,
            predicted_snr_db=frame.predicted_snr_db,
            frames_lost=self._frames_lost,
            frames_unresolved=self._frames_unresolved,
            measurement_bits=self._bits,
            bits_high=self._high,
            thresholds_clipped=self._clipped if self._dac.step else None,
            **{name: stats.get(name) for name in STATS},
        )

    def close(self, complete: bool) -> None:
        self._publisher.send("end", self._stream, self._channel.name, complete=complete)
