"""The layout of a recording, which docs/recording.md specifies.

It shares no type or limit with the protocol, so that either can change alone. A released version
never changes: a new layout takes a new number and keeps the old ones readable.
"""

import struct
import zlib
from typing import Annotated, Literal, NamedTuple

import msgpack
from pydantic import Field, StrictBool, StrictBytes, StrictStr

MAGIC = b"signloop"
FORMAT_VERSION = 2
PREAMBLE = struct.Struct("<8sI")
MARK = b"\xc1rec"
ENTRY_HEAD = struct.Struct("<4sIII")
"""The mark, the body's length, the body's CRC-32, and the CRC-32 of those two words."""

Word = Annotated[int, Field(strict=True, ge=0, lt=2**32)]
Real = Annotated[float, Field(allow_inf_nan=False)]


class Header(NamedTuple):
    """The fields up to `first_frame` fix the rows. `settings` are only advice to a decoder."""

    frame: Annotated[int, Field(strict=True, ge=1, le=2**20)]
    bits: Annotated[int, Field(strict=True, ge=1, le=2**22)]
    block: Annotated[int, Field(strict=True, ge=1, le=2**22)]
    rows: Literal["sign", "orthogonal", "gaussian", "fast", "own"]
    row_seed: Word
    first_frame: Word
    name: StrictStr
    unit: StrictStr
    sample_rate: Annotated[Real, Field(gt=0)] | None
    start_time: Real
    start_date: StrictStr
    sample_format: StrictStr
    settings: dict[StrictStr, object]


class HintEntry(NamedTuple):
    """What a tracking encoder believed after `taken` bits. Its other coefficients are near zero."""

    taken: Word
    basis: StrictStr
    spread: Annotated[Real, Field(gt=0)]  # the sum of its variances
    places: StrictBytes  # uint32, ascending
    means: StrictBytes  # float64, one for each place


class FrameEntry(NamedTuple):
    """Arrays are little-endian. A frame that was lost, or all gap, has only the first three."""

    number: Word
    length: Word
    lost: StrictBool
    gaps: StrictBytes = b""  # uint32 pairs: a run's first sample, and the one after its last
    bits: StrictBytes = b""  # packed from the lowest up, 1 for +1
    thresholds: StrictBytes = b""  # float64, one for each bit
    hints: tuple[HintEntry, ...] = ()
    left: Word = 0  # the bits through which the live decoder left the frame to the encoder


class EndEntry(NamedTuple):
    """The encoder said that the stream was over."""

    next_frame: Word


Entry = Header | FrameEntry | EndEntry

ENTRY_KINDS: tuple[type[Entry], ...] = (Header, FrameEntry, EndEntry)


def entry_head(length: int, checksum: int) -> bytes:
    return ENTRY_HEAD.pack(MARK, length, checksum, zlib.crc32(struct.pack("<II", length, checksum)))


def pack_entry(entry: Entry) -> bytes:
    body: bytes = msgpack.packb([ENTRY_KINDS.index(type(entry)), *entry])
    return entry_head(len(body), zlib.crc32(body)) + body
