"""The flip rate is learned from a few bits, and flips seldom lure a stream away."""

import numpy as np
import pytest

import signloop
from signloop.decoder.gamp.flips import Flips


def after(flips, wrong, frames):
    """Frames with nine clear bits, of which the coarsest may be `wrong`."""
    leads = np.array([3.0, 4, 5, 6, 7, 8, 9, 10, -11 if wrong else 11])
    for _ in range(frames):
        flips.learn(leads, np.ones(9), 0.0)
    return flips.rate


def test_three_wrong_bits_show_a_rate_and_clean_frames_end_it():
    flips = Flips()
    assert after(flips, False, 2) < 0.003
    assert after(flips, True, 3) > 0.1
    assert after(flips, False, 200) < 0.003


def test_a_right_fit_is_not_disowned_because_silence_was_lucky():
    """Its bits are coins, so it scores about as one, less what the noise costs it."""
    leads = np.random.default_rng(0).normal(size=(5000, 200))
    assert not any(Flips().explain(frame, -150.0) for frame in leads)
    assert Flips().explain(leads[0] + 0.7, -150.0)


@pytest.mark.accuracy
def test_flips_seldom_lure_short_frames_beyond_the_signal(frames):
    wild = []
    for seed in range(24):
        signal = frames(50, size=32, sparsity=2, seed=seed).ravel()
        result = signloop.simulate(signal, frame=32, bits=64, block=8, flips="15%", seed=seed)
        wild.append(np.mean(result.error > np.ptp(signal)))
    assert np.count_nonzero(wild) <= 8  # about 3 is usual


def test_equal_pulses_in_a_first_frame_are_not_put_down_to_flips(frames):
    """They cancel on half the rows, which silence then explains."""
    for seed in range(8):
        signal = np.sign(frames(1, sparsity=2, seed=seed)[0])
        assert signloop.simulate(signal, seed=seed).snr_db[0] > 40
