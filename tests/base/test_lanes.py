"""Lanes give the very doubles of plain arithmetic in their stated order, on any processor."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from signloop.base.lanes import LANES, add_up, dot, load, no_lanes, pick, store

RNG = np.random.default_rng(0)


@numba.njit
def blend(first, second, out):
    sums = no_lanes()
    for start in range(0, len(first), LANES):
        lanes = 0.3 * load(first, start) - load(second, start) * load(first, start)
        store(out, start, lanes)
        sums = sums + lanes
    return add_up(sums)


@pytest.mark.parametrize("length", [0, 1, 7, 8, 9, 102])
def test_lanes_are_plain_arithmetic_and_stay_inside_their_vectors(length):
    first, second, out = RNG.standard_normal((3, length + LANES)) * 10.0 ** RNG.integers(9)
    beyond = out[length:].copy()
    total = blend(first[:length], second[:length], out[:length])
    wanted = (0.3 * first - second * first)[:length]
    assert out.tolist() == [*wanted, *beyond]
    sums = np.zeros(LANES)
    for j, value in enumerate(wanted):
        sums[j % LANES] += value
    for half in 4, 2, 1:
        sums = sums[:half] + sums[half:]
    assert total == sums[0]


def test_pick_gathers_from_the_places_named():
    gather = numba.njit(lambda values, places, out: store(out, 0, pick(values, places, 8)))
    values, places, out = RNG.standard_normal(30), RNG.integers(30, size=16), np.empty(8)
    gather(values, places, out)
    assert out.tolist() == values[places[8:]].tolist()


def test_a_strided_vector_is_refused():
    with pytest.raises(numba.TypingError):
        blend(np.ones(16)[::2], np.ones(8), np.ones(8))


def test_a_processor_without_wide_registers_sums_alike(tmp_path):
    code = (
        "import numpy as np; from signloop.base.lanes import dot;"
        "print(dot(*np.random.default_rng(1).standard_normal((2, 1003))).hex())"
    )
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    theirs = subprocess.check_output([sys.executable, "-c", code], env=generic, text=True)
    ours = dot(*np.random.default_rng(1).standard_normal((2, 1003)))
    assert theirs.strip() == ours.hex()
