"""Corrections and thresholds as the `estimate` field of a Feedback message, and back.

A correction is a list of whole numbers in a code that makes small ones short, so that each quantity
is sent only as finely as the present error warrants. docs/protocol.md has the layout. The decoder
reads back what it writes, so that it replays from exactly what the encoder has.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from operator import length_hint

import numpy as np

from signloop.base.arrays import Bytes, Floats, Integers
from signloop.base.errors import ProtocolError
from signloop.base.jit import exact_kernel
from signloop.channel.setup import BASES, Setup, is_own_basis
from signloop.sensing.bases import EXTRA, get_basis
from signloop.sensing.belief import COMPONENTS
from signloop.sensing.dac import Dac
from signloop.sensing.estimate import Conditions, Correction, Mixtures
from signloop.sensing.likelihood import RAREST_FLIPS
from signloop.sensing.limits import MAX_WINDOW

Payload = tuple[bytes, ...]
"""Empty; or one item, a correction or a block's thresholds; or a correction and its doubles."""

_LARGEST = 1e220
_MOST_EXPONENT = 660  # variances lie within 2 to the ± this
_SHORT = 6  # a number of up to this many bits has its length in unary
_RESTART, _MIXTURES, _SEARCH, _CHECKS = 1, 2, 4, 8
_MOST_PROBES = 64
_MALFORMED = "an estimate is malformed"


def read_floats(data: bytes, count: int) -> Floats:
    """`count` little-endian doubles from a peer."""
    if len(data) != 8 * count:
        raise ProtocolError(f"a message holds {len(data)} bytes where {count} numbers belong")
    values = np.frombuffer(data, "<f8").astype(np.float64)
    if not np.abs(values).max(initial=0.0) <= _LARGEST:
        raise ProtocolError("a message holds a number that is out of range")
    return values


def write_floats(values: Floats) -> bytes:
    return values.astype("<f8", copy=False).tobytes()


@exact_kernel
def pack_numbers(numbers: Integers) -> Bytes:
    """Elias's gamma code of each number plus 1, with long lengths in binary. Lowest bit first."""
    packed, at = np.zeros(10 * len(numbers), np.uint8), 0
    for number in numbers:
        length = 0
        while (number + 1) >> (length + 1):
            length += 1
        head, width = (1 << length, length + 1) if length < _SHORT else (length << 7 | 64, 13)
        for bits, count in ((head, width), (number + 1, length)):
            for bit in range(count):
                packed[at >> 3] |= (bits >> bit & 1) << (at & 7)
                at += 1
    return packed[: (at + 7) // 8]


@exact_kernel
def _take(packed: bytes, at: int, count: int) -> int:
    value = 0
    for bit in range(count):
        value |= (packed[(at + bit) >> 3] >> ((at + bit) & 7) & 1) << bit
    return value


@exact_kernel
def unpack_numbers(packed: bytes, most: int) -> Integers:
    """Up to `most` numbers. It stops at the padding, or where a number is cut short or too long."""
    end = 8 * len(packed)
    numbers, count, at = np.empty(min(most, end), np.int64), 0, 0
    while count < len(numbers):
        length = 0
        while at + length < end and length <= _SHORT and not _take(packed, at + length, 1):
            length += 1
        at += length + 1
        if length == _SHORT and at + 6 <= end:
            length, at = _take(packed, at, 6), at + 6
        elif length >= _SHORT:
            break
        if at + length > end or length > 61:
            break
        numbers[count] = (1 << length | _take(packed, at, length)) - 1
        count, at = count + 1, at + length
    return numbers[:count]


@exact_kernel
def _largest(values: Floats) -> float:
    return float(np.abs(values).max()) if len(values) else 0.0


@exact_kernel
def _write_entries(
    places: Integers, shifts: Floats, variances: Floats, exponent: int, head: Integers
) -> Bytes:
    """`head`, then each entry's gap, its shift in steps of 2^`exponent`, and its variance."""
    numbers, last, before = np.empty(len(head) + 3 * len(places), np.int64), -1, 4 * exponent
    for at in range(len(head)):
        numbers[at] = head[at]
    for entry, place in enumerate(places):
        at = len(head) + 3 * entry
        steps = math.floor(math.ldexp(shifts[entry], -exponent) + 0.5)
        numbers[at], numbers[at + 1] = place - last - 1, 2 * abs(steps) - (steps > 0)
        numbers[at + 2], last = 0, place
        if variances[entry]:
            level = round(2 * math.log2(variances[entry]))
            numbers[at + 2], before = 1 + 2 * abs(level - before) - (level > before), level
    return pack_numbers(numbers)


@exact_kernel
def _read_entries(numbers: Integers, exponent: int, size: int) -> tuple[Integers, Floats, Floats]:
    """Stops before a place that is out of range."""
    count, place, level = len(numbers) // 3, -1, 4 * exponent
    places, shifts, variances = np.empty(count, np.int64), np.empty(count), np.zeros(count)
    for entry in range(count):
        gap, steps, code = numbers[3 * entry], numbers[3 * entry + 1], numbers[3 * entry + 2]
        places[entry] = place = place + gap + 1
        if place >= size:
            return places[:entry], shifts[:entry], variances[:entry]
        shifts[entry] = math.ldexp(float((steps + 1) // 2 if steps & 1 else -steps // 2), exponent)
        if code:
            level += -(code // 2) if code & 1 else code // 2
            level = min(max(level, -2 * _MOST_EXPONENT), 2 * _MOST_EXPONENT)
            variances[entry] = math.ldexp(math.sqrt(2.0) if level & 1 else 1.0, level >> 1)
    return places, shifts, variances


def _fold(signed: int) -> int:
    """0, 1, −1, 2, −2 and so on, as 0, 1, 2, 3, 4."""
    return 2 * abs(signed) - (signed > 0)


def _unfold(number: int) -> int:
    return (number + 1) // 2 if number & 1 else -(number // 2)


def _octave(value: float) -> int:
    """The nearest power of two."""
    return min(max(math.frexp(value * 0.7)[1], -_MOST_EXPONENT), _MOST_EXPONENT)


def _power(octave: int) -> float:
    return math.ldexp(1.0, min(max(octave, -_MOST_EXPONENT), _MOST_EXPONENT))


def _write_size(value: float, reference: int) -> int:
    return 1 + _fold(_octave(value) - reference) if value else 0


def _read_size(number: int, reference: int) -> float:
    return _power(reference + _unfold(number - 1)) if number else 0.0


def _write_mixtures(mixtures: Mixtures, reference: int) -> Iterator[int]:
    for weights, variances in zip(*(part.tolist() for part in mixtures), strict=True):
        for weight in weights:
            yield min(round(-2 * math.log2(weight / max(weights))), 62)
        yield _fold(_octave(variances[-1]) - reference)
        reference = above = _octave(variances[-1])
        for variance in variances[-2::-1]:
            yield 1 + above - _octave(variance) if variance else 0
            above = _octave(variance)


def _read_mixtures(numbers: Iterator[int], bands: int, reference: int) -> Mixtures:
    weights, variances = np.zeros((2, bands, COMPONENTS))
    for band in range(bands):
        codes = [min(next(numbers), 62) for _ in range(COMPONENTS)]
        shares = [math.ldexp(math.sqrt(0.5) if code & 1 else 1.0, -(code >> 1)) for code in codes]
        weights[band] = shares
        weights[band] /= shares[0] + shares[1] + shares[2] + shares[3]
        reference += _unfold(next(numbers))
        variances[band, -1] = variance = _power(reference)
        for part in range(COMPONENTS - 2, -1, -1):
            drop = min(next(numbers), _MOST_EXPONENT)
            variances[band, part] = variance = math.ldexp(variance, 1 - drop) if drop else 0.0
    return Mixtures(weights, variances)


def write_correction(correction: Correction, step: float | None) -> Payload:
    """Shifts are rounded to about `step`. Without one, they and the variances go as doubles."""
    basis, conditions, mixtures, precision, spread, search, checks, retaken = correction[:8]
    entries = correction[8:]
    flags = _RESTART * (basis is not None) | _MIXTURES * (mixtures is not None)
    scale = _octave(spread) if spread else -_MOST_EXPONENT
    largest = _largest(correction.shifts)
    exponent = max(_octave(max(step or 0.0, largest * 2.0**-54, 1e-99)), scale // 2 - 60)
    head = [flags | _SEARCH * (search is not None) | _CHECKS * (checks > 0), _fold(scale)]
    head.append(_fold(scale // 2 - exponent))
    if basis is not None:
        noise, flips, usual, probes = conditions
        head.append((*BASES, basis).index(basis))  # a user's comes last
        head += _write_size(precision, -scale), _write_size(noise, scale)
        head += RAREST_FLIPS - flips, _fold(_octave(usual)), probes, retaken
        if mixtures is not None:
            head += _write_mixtures(mixtures, scale)
    if search is not None:
        head += (_fold(_octave(distance) - scale // 2) for distance in search)
    if checks:
        head.append(checks)
    if step is None:
        return pack_numbers(np.array(head)).tobytes(), write_floats(np.concatenate(entries[1:]))
    return (_write_entries(*entries, exponent, np.array(head)).tobytes(),)


def read_correction(payload: Payload, setup: Setup) -> Correction:
    """Raises ProtocolError unless it is safe to take up. Its arrays must not be changed."""
    return _read(payload, setup.frame, setup.basis, setup.feedback == "exact", setup.rows == "fast")


@lru_cache(maxsize=8)  # one initial estimate starts many frames
def _read(payload: Payload, frame: int, named: str, exact: bool, fast: bool) -> Correction:
    size, longest_head = frame + EXTRA, 128
    if len(payload) != 1 + exact:
        raise ProtocolError(_MALFORMED)
    unpacked = unpack_numbers(payload[0], longest_head + 3 * size)
    head = unpacked[:longest_head].tolist()
    numbers = iter(head)
    basis, conditions, mixtures, precision, search = None, Conditions(), None, 0.0, None
    retaken = 0
    try:
        flags, scale = next(numbers), _unfold(next(numbers))
        exponent = scale // 2 - _unfold(next(numbers))
        if flags & _RESTART:
            bases = (*BASES, named) if is_own_basis(named) else BASES
            basis, precision = bases[next(numbers)], _read_size(next(numbers), -scale)
            conditions = Conditions(
                _read_size(next(numbers), scale), max(RAREST_FLIPS - next(numbers), 2),
                _power(_unfold(next(numbers))), min(next(numbers), _MOST_PROBES),
            )  # fmt: skip
            retaken = min(next(numbers), MAX_WINDOW)
            if flags & _MIXTURES:
                bands = len(get_basis(basis, frame).band_edges) - 1
                mixtures = _read_mixtures(numbers, bands, scale)
        if flags & _SEARCH:
            near, far = (_power(scale // 2 + _unfold(next(numbers))) for _ in range(2))
            search = near, far
        checks = min(next(numbers), _MOST_PROBES) if flags & _CHECKS else 0
    except (StopIteration, IndexError, RuntimeError) as error:
        raise ProtocolError(_MALFORMED) from error
    if abs(exponent) > _MOST_EXPONENT // 2 or (fast and basis not in (None, BASES[0])):
        raise ProtocolError(_MALFORMED)
    rest = unpacked[len(head) - length_hint(numbers) :]
    places, shifts, variances = _read_entries(rest, exponent, size)
    if 3 * len(places) != len(rest):
        raise ProtocolError(_MALFORMED)
    if len(payload) == 2:
        places, (shifts, variances) = (
            np.arange(size),
            read_floats(payload[1], 2 * size).reshape(2, -1),
        )
        variances = np.abs(variances)
    return Correction(
        basis, conditions, mixtures, precision, _power(scale), search, checks, retaken,
        places, shifts, variances,
    )  # fmt: skip


class ThresholdCodec:
    """`thresholds` feedback: the DAC's codes, or doubles where there is no DAC."""

    def __init__(self, setup: Setup) -> None:
        self._dac = Dac.of(setup)
        self._code_type = np.dtype("<i2" if (setup.dac_bits or 0) <= 16 else "<i4")

    def write(self, thresholds: Floats) -> Payload:
        if not self._dac.step:
            return (write_floats(thresholds),)
        return (np.rint(thresholds / self._dac.step).astype(self._code_type).tobytes(),)

    def read(self, payload: Payload, count: int) -> Floats:
        if len(payload) != 1:
            raise ProtocolError("a block's thresholds are malformed")
        if not self._dac.step:
            return read_floats(payload[0], count)
        if len(payload[0]) != count * self._code_type.itemsize:
            raise ProtocolError("a block has the wrong number of threshold codes")
        codes = np.frombuffer(payload[0], self._code_type)
        return self._dac.apply(codes * self._dac.step)
