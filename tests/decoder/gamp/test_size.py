"""A leader that has the direction of its move from the bits, and no more."""

from types import SimpleNamespace

import numpy as np
import pytest

import signloop
from signloop.channel.setup import Setup
from signloop.decoder.gamp.size import open_size
from signloop.decoder.gamp.stream import StreamModel
from signloop.sensing.rows import Measurements


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_leader_is_drawn_back_to_the_rival_that_the_thresholds_stayed_near(seed):
    rng, setup = np.random.default_rng(seed), Setup()
    taken, pulse, hiss = Measurements(setup, seed, 0), 3 * np.eye(100)[7], rng.normal(0, 0.01, 100)
    rows = taken.matrix()
    taken.thresholds[:] = rows @ pulse + rng.normal(0, 0.03, setup.bits)
    taken.thresholds[::25] += rng.choice([-0.5, 0.5], 8)  # probes
    taken.bits[:] = np.sign(rows @ (pulse + hiss) - taken.thresholds)
    wide = pulse + 100 * hiss
    leader = SimpleNamespace(count=setup.bits, taken=taken, error=40.0, samples=lambda: wide)
    rival = SimpleNamespace(error=1e-3, samples=lambda: pulse, advantage=lambda _: 5.0)
    cavities = taken.bits * (rows @ wide - taken.thresholds), np.full(setup.bits, leader.error)
    size = open_size([leader, rival], cavities, 0.0, StreamModel(setup, None), False)
    delivered = size.rest + size.gain * (wide - size.rest)
    assert np.linalg.norm(delivered - pulse - hiss) < 0.3


@pytest.mark.accuracy
def test_a_level_beyond_the_converters_range_is_not_vouched_for():
    signal = 1 + 0.01 * np.sin(np.arange(960) / 7)
    result = signloop.simulate(signal, frame=16, bits=32, block=4, dac_bits=12, full_scale=0.7)
    assert np.mean(result.error > 10**0.5 * result.predicted_error) < 0.1
