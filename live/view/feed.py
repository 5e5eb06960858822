"""The live view's end of a `Publisher`'s socket."""

import logging
import math
import time
from collections.abc import Iterator
from typing import Annotated, Self

import msgpack
import numpy as np
import zmq
from pydantic import BaseModel, Field, StrictBytes, field_validator
from zmq.utils.monitor import recv_monitor_message

from signloop.base.arrays import Floats
from signloop.channel.keys import ClientKey
from signloop.channel.transport import connect

logger = logging.getLogger(__name__)

_MOST_A_TURN = 2000  # so that a flood cannot freeze the window
_REDIAL_S = 1.0
_WRONG_KEY = "{} hung up; check that it is the decoder's --publish endpoint, and check --key"
_STATES = {
    zmq.EVENT_HANDSHAKE_SUCCEEDED: "Connected to {}",
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "{} does not allow this key; make one with `signloop keys`",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: _WRONG_KEY,
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: _WRONG_KEY,
    zmq.EVENT_DISCONNECTED: "Waiting for `signloop decoder --publish {}`",
}

_Total = Annotated[float, Field(ge=0, le=1e18)]


class Ending(BaseModel):
    stream: str
    complete: bool


class PublishedFrame(BaseModel):
    """Keys that a later release adds are passed over, and those that an older one lacks default."""

    stream: str
    name: str
    unit: str
    sample_rate: Annotated[float, Field(ge=1e-12, le=1e18)] | None
    frame: Annotated[int, Field(ge=0)]
    first_sample: _Total
    samples: Annotated[StrictBytes, Field(min_length=8)]
    predicted_snr_db: float
    frames_lost: Annotated[int, Field(ge=0)]
    measurement_bits: _Total
    uplink_bytes: _Total | None
    downlink_bytes: _Total | None
    round_trip_s: _Total | None
    predicted_error: float = math.nan
    resolved: bool = True
    frames_unresolved: Annotated[int, Field(ge=0)] = 0
    bits_high: _Total | None = None
    thresholds_clipped: _Total | None = None

    @field_validator("samples")
    @classmethod
    def _whole(cls, samples: bytes) -> bytes:
        np.frombuffer(samples, "<f8")
        return samples

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.samples, "<f8")


_KINDS: dict[bytes, type[PublishedFrame | Ending]] = {b"frame": PublishedFrame, b"end": Ending}


class Feed:
    """It reconnects by itself. `state` says how the connection stands, and is logged."""

    def __init__(self, endpoint: str, key: ClientKey | None = None) -> None:
        self._endpoint, self._key = endpoint, key
        self.up = False
        self._dial()
        self.state = _STATES[zmq.EVENT_DISCONNECTED].format(endpoint)
        logger.info("%s", self.state)

    def take(self) -> Iterator[PublishedFrame | Ending]:
        """What has arrived. It never waits."""
        self._watch()
        for _ in range(_MOST_A_TURN):
            if not self._socket.poll(0):
                return
            parts = self._socket.recv_multipart()
            try:
                kind = _KINDS[parts[0].partition(b"/")[0]]
                message = kind.model_validate(msgpack.unpackb(parts[1], max_array_len=64))
            except ValueError, LookupError, msgpack.UnpackException:
                logger.debug("Passed over a message that is not a frame or an end")
            else:
                yield message

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hang_up()

    def _dial(self) -> None:
        self._socket = connect(self._endpoint, self._key, events=sum(_STATES), kind=zmq.SUB)
        self._socket.subscribe(b"")
        self._monitor = self._socket.get_monitor_socket()
        self._redial_at = math.inf

    def _hang_up(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close()
        self._socket.close(linger=0)

    def _watch(self) -> None:
        if time.monotonic() > self._redial_at:
            self._hang_up()
            self._dial()
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)["event"]
            if event == zmq.EVENT_DISCONNECTED and not self.up:
                continue  # it follows a failed handshake, which says more
            self.up = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            if self.up:
                self._redial_at = math.inf
            elif event != zmq.EVENT_DISCONNECTED:  # ZeroMQ never dials again after a refusal
                self._redial_at = min(self._redial_at, time.monotonic() + _REDIAL_S)
            state = _STATES[zmq.Event(event)].format(self._endpoint)
            if state != self.state:
                self.state = state
                logger.info("%s", state)
