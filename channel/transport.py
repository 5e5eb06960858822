"""ZeroMQ sockets: a ROUTER for the decoder, and a DEALER for each stream.

A message of one part is a packet, and so is its reply. A message of two parts is a mode and a
packet, and its reply is an `Answer`. In lock-step each gets exactly one, so that a simulation's
clock can wait for it. A live peer may have many on their way, and may lose some. An empty message
from the decoder means nothing.
"""

import errno
import re
import secrets
import socket as sockets
import stat
import struct
import sys
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
import zmq

from signloop.base.errors import InputError, PeerError
from signloop.channel.keys import Credential, Password
from signloop.channel.results import DecodedFrame
from signloop.channel.setup import DEFAULT_ENDPOINT
from signloop.channel.wire import MAX_PACKET_BYTES, MAX_UPLINK_BYTES

Socket = zmq.Socket[bytes]

STEP, TRACED_STEP = LOCK_STEP = b"s", b"t"
LIVE, SCORED_LIVE, TRACED_LIVE = b"r", b"f", b"g"  # only the last two are sent a frame's samples
PING, LEAVE = b"p", b"l"  # a ping may hold the peer's round trip in seconds, as a double
TRACED = TRACED_STEP, TRACED_LIVE
MODES = frozenset((*LOCK_STEP, LIVE, SCORED_LIVE, TRACED_LIVE, PING, LEAVE))

_TIME_BYTES = 8
_LINGER_MS = 200  # for the last message to leave
_QUEUED_MESSAGES = 256  # for each connection, each way
_MAX_ANSWER_BYTES = 2**32  # two of the largest frames, each with its estimate after every block
_MAX_SUBSCRIPTION_BYTES = 2**12  # a topic holds a label; ZeroMQ keeps some 50 bytes for each byte
_ENDPOINT = re.compile(r"ipc://.+|tcp://[^;]+:(?:\*|(?P<port>[0-9]{1,5}))")


class Answer(NamedTuple):
    """The decoder's reply to a packet, the time that it took, and the frames that it finished."""

    reply: bytes | None
    compute_ns: int = 0
    frames: tuple[DecodedFrame, ...] = ()

    def pack(self) -> bytes:
        """A zero, the time and the reply where that is all, as for most blocks; else msgpack."""
        reply, spent, frames = self
        if reply and not frames:
            return b"\0" + spent.to_bytes(_TIME_BYTES) + reply
        bare = [frame._replace(bits=None, thresholds=None, hints=()) for frame in frames]
        packed: bytes = msgpack.packb((reply, spent, bare), default=_pack_array)
        return packed

    @classmethod
    def unpack(cls, data: bytes) -> Answer:
        if data[0] == 0:
            return cls(data[1 + _TIME_BYTES :], int.from_bytes(data[1 : 1 + _TIME_BYTES]))
        try:
            reply, spent, frames = msgpack.unpackb(data, use_list=False, ext_hook=_unpack_array)
            return cls(reply, spent, tuple(DecodedFrame(*frame) for frame in frames))
        except (ValueError, TypeError, msgpack.UnpackException) as error:
            raise PeerError(
                "the answer is not a decoder's; check the address, and use one release at both ends"
            ) from error


def _pack_array(array: Any) -> Any:
    return msgpack.ExtType(0, array.astype("<f8").tobytes())


def _unpack_array(_code: int, data: bytes) -> Any:
    return np.frombuffer(data, "<f8").astype(np.float64)


def write_round_trip(seconds: float | None) -> bytes:
    return b"" if seconds is None else struct.pack("<d", seconds)


def read_round_trip(data: bytes) -> float | None:
    seconds: float = struct.unpack("<d", data)[0] if len(data) == 8 else -1.0
    return seconds if 0 <= seconds < 1e9 else None


def within_limit(packet: bytes) -> bytes:
    """A decoder would hang up on a larger packet without a word."""
    if len(packet) > MAX_UPLINK_BYTES:
        raise InputError(f"a message may hold {MAX_UPLINK_BYTES:,} bytes; lower --bits")
    return packet


def check_endpoint(endpoint: str) -> None:
    # ZeroMQ itself would read port 99999 as 34463, and port 80x as 80.
    match = _ENDPOINT.fullmatch(endpoint)
    if not match or int(match["port"] or 0) >= 2**16:
        raise InputError(f"cannot use {endpoint!r}; write it like {DEFAULT_ENDPOINT}")


def bind(endpoint: str, socket: Socket) -> Socket:
    """Bind a ROUTER or a PUB socket. Only a `Gate` calls this."""
    socket.linger = _LINGER_MS
    if socket.type == zmq.ROUTER:
        socket.maxmsgsize = MAX_UPLINK_BYTES
        socket.router_handover = 1
        socket.rcvhwm = socket.sndhwm = _QUEUED_MESSAGES
    else:
        socket.maxmsgsize = _MAX_SUBSCRIPTION_BYTES
    try:
        if endpoint.startswith("ipc://") and endpoint != "ipc://*":
            socket.use_fd = _listen_at(endpoint.removeprefix("ipc://"))
        socket.bind(_aimed(socket, endpoint))
    except (zmq.ZMQError, OSError) as error:
        if error.errno == errno.EADDRINUSE or error.errno == zmq.EADDRINUSE:
            other = "path" if endpoint.startswith("ipc") else "port"
            raise InputError(
                f"{endpoint} is in use; stop what holds it, or choose another {other}"
            ) from error
        raise _bad_endpoint(endpoint, error) from error
    return socket


def _listen_at(name: str) -> int:
    """A listening local socket's descriptor. ZeroMQ itself would first delete whatever is there.

    Only a socket at which nobody listens, as a killed decoder leaves, is replaced.
    """
    if sys.platform == "win32":
        raise InputError(f"Windows has no ipc:// addresses; give one like {DEFAULT_ENDPOINT}")
    abstract, path = name.startswith("@"), Path(name)
    if not abstract and (path.exists() or path.is_symlink()):
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise InputError(f"{name} exists and is not a socket; choose another path for ipc://")
        with sockets.socket(sockets.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(name) == errno.ECONNREFUSED:
                path.unlink()
    with sockets.socket(sockets.AF_UNIX) as listener:
        listener.bind("\0" + name[1:] if abstract else name)
        listener.listen(sockets.SOMAXCONN)
        listener.setblocking(False)
        return listener.detach()


def _aimed(socket: Socket, endpoint: str) -> str:
    """Give the socket the address family that `endpoint` needs, and return it as ZeroMQ takes it.

    With IPv6 on, ZeroMQ tries only a name's IPv6 address. So it is on only where there is no other.
    """
    endpoint = endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:")
    if endpoint.startswith("tcp://"):
        host = endpoint.removeprefix("tcp://").rpartition(":")[0]
        socket.ipv6 = host == "*" or host.startswith("[") or _only_ipv6(host)
    return endpoint


@lru_cache(maxsize=8)  # an encoder asks for each of its channels
def _only_ipv6(host: str) -> bool:
    try:
        return all(found[0] == sockets.AF_INET6 for found in sockets.getaddrinfo(host, None))
    except OSError, UnicodeError:  # an interface, or a name that ZeroMQ will try again
        return False


def connect(
    endpoint: str,
    key: Credential | None = None,
    silence: float = 10.0,
    events: int = 0,
    kind: int = zmq.DEALER,
    immediate: bool = False,
) -> Socket:
    """A socket that dials again when the decoder's host has been silent for `silence` seconds.

    Its monitor, if `events` asks for one, is there before the first attempt. An `immediate` one
    takes messages only while it is connected.
    """
    check_endpoint(endpoint)
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = _LINGER_MS
    socket.maxmsgsize = _MAX_ANSWER_BYTES if kind == zmq.DEALER else MAX_PACKET_BYTES
    socket.sndhwm = _QUEUED_MESSAGES
    socket.immediate = immediate
    # The decoder knows a stream by this name, which outlives a reconnection.
    socket.routing_id = b"s" + secrets.token_bytes(8)
    socket.heartbeat_ivl = 2000
    socket.heartbeat_timeout = socket.connect_timeout = round(1000 * silence)
    if isinstance(key, Password):
        socket.plain_username, socket.plain_password = key.user.encode(), key.secret.encode()
    elif key:
        socket.curve_secretkey, socket.curve_publickey = key.secret.encode(), key.public.encode()
        socket.curve_serverkey = key.decoder.encode()
    if events:
        socket.get_monitor_socket(events)
    try:
        socket.connect(_aimed(socket, endpoint))
    except zmq.ZMQError as error:
        socket.close()
        raise _bad_endpoint(endpoint, error) from error
    return socket


def _bad_endpoint(endpoint: str, error: zmq.ZMQError | OSError) -> InputError:
    reason = zmq.strerror(error.errno) if error.errno else str(error)
    return InputError(f"cannot use {endpoint!r} ({reason}); write it like {DEFAULT_ENDPOINT}")
