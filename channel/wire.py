"""Messages as packets: a msgpack array, then its CRC-32.

The usual Bits message, of one block, has a short form in which the kind also holds the digest.
"""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgpack

from signloop.base.errors import ProtocolError
from signloop.channel.checker import checker
from signloop.channel.messages import KINDS, VERSION, Bits, Hello, Message

MAX_PACKET_BYTES = 2**26
MAX_UPLINK_BYTES = 2**23
MAX_HELLO_BYTES = 2**14
_HEAD_BYTES = 32
_MAX_ITEMS = 2**19
_CHECKSUM_BYTES = 4
_CHECKSUM_RESIDUE = 0x2144DF1C  # the CRC-32 of anything that ends with its own CRC-32

_SHORT_BITS, _DIGESTS = 64, 64  # the short form's kind is the first plus the digest

_HELLO = KINDS.index(Hello)
_LAYOUTS = {
    kind: (number, len(kind._fields) - len(kind._field_defaults))
    for number, kind in enumerate(KINDS)
}
"""Each kind's number, and how many of its fields are required."""
_CHECKERS: dict[int, Callable[[tuple[Any, ...]], Message]] = dict(enumerate(map(checker, KINDS)))
_check_bits = _CHECKERS[KINDS.index(Bits)]
# Threads may share it: with no `default` to call, it never gives up the interpreter lock.
_pack_items: Callable[[Any], bytes] = msgpack.Packer().pack


class VersionError(ProtocolError):
    """A Hello of a protocol version that this release does not speak."""


class Head(NamedTuple):
    """What a packet starts with. `frame` is the frame of Bits, or the count of End."""

    kind: type[Message] | None = None
    session: int = 0
    frame: int = 0


def peek(packet: bytes) -> Head:
    """Enough to sort a packet by, in a time that does not depend on it. Nothing is checked."""
    reader = msgpack.Unpacker(max_buffer_size=_HEAD_BYTES)
    reader.feed(packet[:_HEAD_BYTES])
    try:
        count = reader.read_array_header()
        number, session = reader.unpack(), reader.unpack()
        kind = Bits if number > _SHORT_BITS else KINDS[number]
        frame = reader.unpack() if count > 2 else 0
    except ValueError, LookupError, TypeError, msgpack.UnpackException:
        return Head()
    if kind is Hello:  # its session follows its version, and another version may differ from there
        return Head(kind, frame if type(frame) is int and 0 <= frame < 2**16 else 0)
    sound = type(session) is int and type(frame) is int and 0 <= session < 2**16
    return Head(kind, session, frame) if sound else Head()


def _short_form(message: Bits) -> tuple[Any, ...] | None:
    session, frame, block, adopted, bits, digest, length, gaps, thresholds = message
    if 0 < digest < _DIGESTS and adopted in ((0,), (block,)) and not (length or gaps or thresholds):
        return _SHORT_BITS + digest, session, frame, 2 * block + (adopted[0] > 0), bits
    return None


def pack(message: Message) -> bytes:
    """Optional fields at the end are left out while they are empty."""
    items = _short_form(message) if type(message) is Bits else None
    if items is None:
        (number, required), stop = _LAYOUTS[type(message)], len(message)
        while stop > required and not message[stop - 1]:
            stop -= 1
        items = (number, *message[:stop])
    body = _pack_items(items)
    return body + zlib.crc32(body).to_bytes(_CHECKSUM_BYTES, "little")


def unpack(packet: bytes, largest: int = MAX_PACKET_BYTES) -> Message:
    if len(packet) > largest:
        raise ProtocolError("a packet is larger than its stream allows")
    if zlib.crc32(packet) != _CHECKSUM_RESIDUE:
        raise ProtocolError("a packet failed its checksum")
    try:
        items = msgpack.unpackb(
            packet[:-_CHECKSUM_BYTES],
            use_list=False,
            max_array_len=min(len(packet), _MAX_ITEMS),
            max_map_len=32,
            max_str_len=2048,
            max_ext_len=0,
        )
        if type(items) is not tuple or type(number := items[0]) is not int:
            raise ValueError("not an array that starts with a kind")
        if _SHORT_BITS < number < _SHORT_BITS + _DIGESTS:
            _, session, frame, place, bits = items
            block = place >> 1
            adopted = (block * (place & 1),)
            return _check_bits((session, frame, block, adopted, bits, number - _SHORT_BITS))
        if number == _HELLO and type(items[1]) is int and items[1] != VERSION:
            raise VersionError(
                f"the encoder speaks protocol version {items[1]} and the decoder version "
                f"{VERSION}; upgrade the older end, and rebuild a board's firmware"
            )
        return _CHECKERS[number](items[1:])
    except (ValueError, LookupError, TypeError, msgpack.UnpackException) as error:
        raise ProtocolError("a packet is not a well-formed message") from error
