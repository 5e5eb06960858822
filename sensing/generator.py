"""The counter-based generator behind every row, specified in docs/protocol.md."""

import math
from functools import cache, lru_cache
from itertools import count

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import exact_kernel

_MASK = 0xFFFFFFFF
DITHER_ROW = _MASK - 1
"""A row number that no frame reaches; its words give the `dither` rule's thresholds."""


@exact_kernel
def _mix(value: int) -> int:
    """MurmurHash3's 32-bit finaliser."""
    value &= _MASK
    value = ((value ^ (value >> 16)) * 0x85EBCA6B) & _MASK
    value = ((value ^ (value >> 13)) * 0xC2B2AE35) & _MASK
    return value ^ (value >> 16)


@exact_kernel
def _derive(key: int, index: int) -> int:
    return _mix(key ^ _mix((index + 1) * 0x9E3779B9))


@exact_kernel
def row_words(seed: int, frame: int, row: int, length: int) -> Integers:
    """The first `length` 32-bit words of a row."""
    key = _derive(_derive(seed, frame), row)
    words = np.empty(length, np.int64)
    for index in range(length):
        words[index] = _derive(key, index)
    return words


@exact_kernel
def fill_signs(seed: int, frame: int, out: Floats, width: int) -> None:
    """Write rows of ±1 into `out[:, :width]`: one bit of a word each, lowest first, 1 for +1."""
    frame_key = _derive(seed, frame)
    for row in range(len(out)):
        key = _derive(frame_key, row)
        for start in range(0, width, 32):
            word = _derive(key, start // 32)
            chips = out[row, start : min(start + 32, width)]
            for bit in range(len(chips)):
                chips[bit] = 1.0 if (word >> bit) & 1 else -1.0


@exact_kernel
def fill_from_table(seed: int, frame: int, out: Floats, width: int, table: Floats) -> None:
    """Write rows into `out[:, :width]`: half a word each, the low half first, through `table`."""
    frame_key = _derive(seed, frame)
    for row in range(len(out)):
        key = _derive(frame_key, row)
        for column in range(0, width, 2):
            word = _derive(key, column // 2)
            out[row, column] = table[word & 0xFFFF]
            if column + 1 < width:
                out[row, column + 1] = table[word >> 16]


@exact_kernel
def fill_orthogonal(seed: int, frame: int, out: Floats, width: int, legendre: Floats) -> None:
    """Write rows of ±1 into `out[:, :width]`: passes through a Hadamard matrix of order q + 1.

    The matrix is Paley's (1933): H[k, j] = `legendre`[k + j], in a border of ones. Each pass starts
    at a random row, and gives its rows and columns random signs. Sylvester's matrix will not do
    for sparse frames, since the product of two of its columns is a third.
    """
    prime = len(legendre) // 2
    order, inner = prime + 1, min(width, prime)
    signs = np.empty((-(-len(out) // order), width + order))
    fill_signs(seed, frame, signs, width + order)
    for number, columns in enumerate(signs):
        # Where the matrix is whole, all sums agree modulo 4, and a sum of 0 is blind to an offset.
        if columns[:width].sum() % 4 == 0:
            columns[0] = -columns[0]
        start = _derive(_derive(_derive(seed, frame), number), width + order)
        for place in range(min(order, len(out) - number * order)):
            chips, sign = out[number * order + place], columns[width + place]
            for j in range(width):
                chips[j] = sign * columns[j]
            k = (start + place) % order
            if k < prime:
                shifted = legendre[k:]
                for j in range(inner):
                    chips[j] *= shifted[j]


@lru_cache(maxsize=64)
def legendre_table(width: int) -> Floats:
    """−1 at the squares modulo q, and otherwise 1, twice over.

    q is the least prime of the form 4n + 3 from `width` − 1 up.
    """
    prime = next(
        q for q in count((width - 1) | 3, 4) if all(q % d for d in range(3, math.isqrt(q) + 1))
    )
    table = np.ones(prime)
    table[np.arange(prime) ** 2 % prime] = -1.0
    return np.tile(table, 2)


@cache
def gaussian_table() -> Floats:
    """Normal quantiles on a grid of 2⁻¹², coarse enough that every maths library agrees."""
    from scipy.special import ndtri

    quantiles: Floats = ndtri((np.arange(2**16) + 0.5) / 2**16)
    return np.round(quantiles * 2**12) / 2**12
