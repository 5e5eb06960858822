"""Default settings on short streams. benchmarks/targets.py has the full-length figures."""

import numpy as np
import pytest

import signloop
from signloop.sensing.bases import get_basis

pytestmark = pytest.mark.accuracy


def overclaimed(result):
    return np.mean(result.predicted_snr_db - result.snr_db > 10)


def test_the_headline_case_is_accurate_and_knows_it():
    result = signloop.simulate(frames=500, seed=11)
    assert result.summary["snr_db_median"] > 172
    assert result.summary["snr_db_p10"] > 155
    assert np.mean(result.snr_db < 60) <= 0.002
    assert overclaimed(result) <= 0.01
    assert abs(np.median(result.predicted_snr_db - result.snr_db)) < 3


@pytest.mark.parametrize(
    ("options", "median"),
    [
        ({"frame": 50, "bits": 100}, 62),
        ({"sparsity": 3, "bits": 100}, 110),
        ({"block": 50}, 165),
        ({"block": 200}, 165),
        ({"feedback": "none"}, 125),
        ({"sparsity": 20, "bits": 400, "frames": 20}, 83),
        ({"frame": 1000, "sparsity": 50, "bits": 2000, "block": 50, "frames": 5}, 165),
        ({"flips": "2%", "frames": 240}, 130),
        ({"thresholds": "zero"}, 26),
        ({"thresholds": "estimate"}, 108),
        ({"rows": "gaussian"}, 150),
        ({"rows": "fast", "frames": 20}, 105),
        ({"delay": "12ms"}, 165),
        ({"delay": "12ms", "late": "interleave"}, 150),
        ({"loss": "10%"}, 165),
        ({"loss": "10%", "late": "wait"}, 150),
        ({"downlink": "loss 100%"}, 120),
        ({"feedback": "thresholds", "dac_bits": 12, "full_scale": 10}, 65),
    ],
    ids=str,
)
def test_medians(options, median):
    result = signloop.simulate(**{"frames": 60, "seed": 12, **options})
    assert result.summary["frames_lost"] == 0
    assert result.summary["snr_db_median"] > median
    assert overclaimed(result) < 0.1


@pytest.mark.parametrize("noise_db", [10, 30, 60])
def test_noise_is_learned_and_averaged_away(noise_db):
    result = signloop.simulate(frames=150, noise=noise_db, seed=13)
    assert result.summary["snr_db_median"] > noise_db + 9
    assert overclaimed(result) < 0.07


def test_compact_feedback_is_small_and_as_good_as_exact():
    compact, exact = (
        signloop.simulate(frames=200, feedback=kind).summary for kind in ("compact", "exact")
    )
    assert compact["snr_db_median"] > exact["snr_db_median"] - 3
    assert compact["downlink_bytes"] / compact["downlink_packets"] < 20
    assert compact["uplink_bytes"] / compact["uplink_packets"] < 15


def test_a_target_ends_frames_early_and_is_met():
    result = signloop.simulate(frames=300, target_snr=60)
    assert result.summary["measurement_bits"] < 0.7 * 300 * 200
    assert 60 < result.summary["snr_db_median"] < 76
    assert result.summary["snr_db_p10"] > 60


def test_a_long_frame_on_fast_rows():
    result = signloop.simulate(frame=16384, sparsity=500, bits=8192, block=256, frames=3)
    assert result.summary["snr_db_median"] > 40


@pytest.mark.parametrize("rows", ["sign", "fast"])
def test_the_basis_suits_the_signal(rows, heartbeat):
    options = {"frame": 256, "bits": 512, "block": 16, "rows": rows}
    ecg = signloop.simulate(heartbeat, **options).summary
    assert (ecg["basis"], ecg["snr_db"] > 22) == ("sym4", True)
    time = np.arange(1024)
    tones = signloop.simulate(np.sin(0.9 * time) + np.cos(2.1 * time), **options).summary
    assert (tones["basis"], tones["snr_db"] > 12) == ("dct", True)


@pytest.mark.parametrize(("record", "least"), [(100, 27.5), (208, 31)])
def test_public_ecg_at_two_bits_a_sample(recordings, record, least):
    path = recordings / f"mitdb_{record}_60s.csv"
    result = signloop.simulate(path, channel="MLII_mV", frame=256, bits=512, block=16)
    assert result.summary["snr_db"] > least


@pytest.mark.parametrize(("basis", "least"), [("dct", 160), ("sym4", 165)])
@pytest.mark.parametrize("moving", [True, False])
def test_a_few_atoms_come_back_to_the_transforms_rounding(basis, least, moving):
    rng, coefficients = np.random.default_rng(5), np.zeros((6, 256))
    places = rng.choice(np.arange(1, 256), (6 if moving else 1, 3), replace=False)
    np.put_along_axis(coefficients, places, rng.standard_normal((6, 3)), axis=1)
    signal = np.concatenate([get_basis(basis, 256).synthesise(row) for row in coefficients])
    result = signloop.simulate(signal, frame=256, bits=512, block=32)
    assert result.snr_db.min() > least
    assert not overclaimed(result)


@pytest.mark.parametrize("block", [25, 50])
def test_no_stream_settles_on_a_floor_that_is_not_there(block):
    for seed in range(6):
        assert signloop.simulate(frames=16, block=block, seed=seed).summary["snr_db_median"] > 155


def test_many_nonzeros_lose_little_within_a_block():
    sizes = {"sparsity": 20, "bits": 400, "frames": 60, "seed": 14}
    short, usual = (signloop.simulate(block=block, **sizes) for block in (2, 10))
    assert np.mean(usual.snr_db[10:]) > np.mean(short.snr_db[10:]) - 4
    assert usual.summary["encoder_multiplies_per_bit"] < 10_000


@pytest.mark.parametrize(("frame", "offset"), [(16, 20), (32, 20), (32, 1000)])
def test_an_offset_does_not_swamp_the_first_short_frame(frame, offset):
    errors = []
    for seed in range(20):
        wave = np.sin(np.arange(frame) / 3 + seed) * 2**0.5
        signal = 10.0 ** (seed % 5 - 2) * (wave + (-1) ** seed * offset)
        result = signloop.simulate(signal, frame=frame, bits=2 * frame, block=frame // 4, seed=seed)
        errors.append(result.error[0] / 10.0 ** (seed % 5 - 2))
    assert np.median(errors) < 1


def test_long_blocks_do_not_end_the_first_contest_too_soon():
    sizes = {"frame": 65536, "sparsity": 2000, "bits": 32768, "block": 2048, "frames": 1}
    for seed in range(3):
        assert signloop.simulate(seed=seed, **sizes).snr_db[0] > 30
