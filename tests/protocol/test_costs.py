"""What the loop costs the link and the encoder, and how it does on less."""

import numpy as np
import pytest
import pywt.data
from scipy.signal import resample

import signloop

ECG = np.concatenate([resample(pywt.data.ecg(), length) for length in (1024, 1280, 768)])
SHAPE = {"frame": 256, "bits": 512, "sample_rate": 360}


def run(signal=ECG, **options):
    return signloop.simulate(signal, **{**SHAPE, "block": 32, **options}).summary


@pytest.mark.parametrize("delay", ["0ms", "50ms"])
@pytest.mark.parametrize("signal", ["ecg", "sparse"])
def test_the_encoder_stays_a_sensor(signal, delay):
    source = {"signal": ECG} if signal == "ecg" else {"signal": None, "frames": 12, "sparsity": 10}
    summary = run(**source, block=16, delay=delay)
    assert 8 * 256 * 9 < summary["encoder_state_bytes"] <= 64 * 1024
    assert 8 * 256 < summary["encoder_multiplies_per_bit"] <= 10_000


def test_arithmetic_buys_snr():
    runs = {
        allowed: signloop.simulate(frames=40, block=200, multiplies=allowed).summary
        for allowed in (3000, 4000, 9200)
    }
    assert all(run["encoder_multiplies_per_bit"] < 1.1 * most for most, run in runs.items())
    assert np.diff([run["snr_db_median"] for run in runs.values()]).min() > 10
    with pytest.raises(signloop.InputError, match="--multiplies paces an encoder that tracks"):
        signloop.simulate(thresholds="estimate", multiplies=2000)


def test_simpler_rules_count_less_and_a_users_rule_is_not_guessed_at():
    def effort(**options):
        summary = signloop.simulate(frames=2, basis="identity", **options).summary
        return summary["encoder_multiplies_per_bit"], summary["encoder_state_bytes"]

    assert effort(thresholds="estimate")[0] == 102  # one product with a row's features
    assert effort(feedback="thresholds") == (0, 8 * 10 + 200 // 8)
    assert effort(thresholds=lambda rows, estimate: rows @ estimate) == (None, None)


@pytest.mark.accuracy
def test_a_cap_holds_and_costs_snr_by_degrees():
    free, alone = run()["snr_db"], run(feedback="none")["snr_db"]
    before = free
    for cap in 4000, 1000, 250:
        summary = run(feedback_rate=cap)
        # The decoder starts with 64 bytes in hand, and the Goodbye is outside the cap.
        assert summary["downlink_bytes"] <= cap / 8 * summary["duration_s"] + 64 + 7
        assert max(alone + 2, free - 6.5) < summary["snr_db"] < before + 0.5
        assert summary["frames_lost"] == 0
        before = summary["snr_db"]


def test_a_cap_holds_late_in_a_stream_whose_frame_numbers_are_longer():
    summary = signloop.simulate(
        frames=700, frame=10, sparsity=1, bits=20, block=10, feedback_rate=10_000
    ).summary
    assert summary["downlink_bytes"] <= 10_000 / 8 * summary["duration_s"] + 64 + 7


def test_an_estimate_that_costs_many_frames_bytes_is_saved_up_for():
    options = {"feedback": "exact", "thresholds": "estimate", "feedback_rate": 20_000}
    signal, errors = 1000 + np.sin(np.arange(2560) / 9), []
    for seed in range(3):
        result = signloop.simulate(signal, frame=64, bits=128, seed=seed, **options)
        errors.extend(result.error[-8:])
    assert np.median(errors) < 700  # with no estimate, it would stay at 1,000
    assert result.summary["downlink_bytes"] <= 20_000 / 8 * result.summary["duration_s"] + 64 + 7


@pytest.mark.parametrize(
    ("options", "cap", "cure"),
    [
        ({}, 100, "124bit, or use --feedback none"),
        ({"late": "wait"}, 1000, "1981bit, or use --late stale"),
        ({"feedback": "thresholds"}, 20_000, "or use --feedback compact"),
    ],
)
def test_a_cap_too_low_for_the_replies_is_refused(options, cap, cure):
    with pytest.raises(signloop.InputError, match=cure):
        run(feedback_rate=cap, **options)


@pytest.mark.parametrize(("delay", "gain"), [("20ms", 1), ("50ms", -0.6)])
@pytest.mark.accuracy
def test_late_corrections_reach_an_encoder_that_spends_all_its_arithmetic(delay, gain):
    """Without them, a late link is 1 dB worse than one block a frame."""

    def snr_db(**options):  # the frames' mean, since one poor frame can decide a short stream's
        runs = (signloop.simulate(ECG, seed=seed, **SHAPE, **options) for seed in range(2))
        return np.mean([result.snr_db for result in runs])

    assert snr_db(block=16, delay=delay) > snr_db(block=512) + gain


def test_corrections_do_not_pile_up_behind_a_narrow_link():
    narrow = run(rate="20kbit")
    assert narrow["snr_db"] > run()["snr_db"] - 3
    assert narrow["latency_s_p99"] < 256 / 360
    assert narrow["bottleneck"] is None


def test_with_no_feedback_a_loss_spoils_only_the_rest_of_its_frame():
    options = {"frames": 30, "feedback": "none", "tables": True}
    whole, lossy = (signloop.simulate(loss=loss, **options) for loss in (0, "3%"))
    assert whole.summary["downlink_packets"] == lossy.summary["downlink_packets"] == 0
    assert whole.summary["uplink_packets"] == lossy.summary["uplink_packets"]
    bits = lossy.packets[lossy.packets.kind == "bits"]
    first_lost = bits[bits.fate == "lost"].groupby("frame").block.min()
    wanted = np.full(30, 200)
    wanted[first_lost.index.astype(int)] = 10 * first_lost
    assert 5 < len(first_lost) < 25
    assert lossy.frames.bits.tolist() == wanted.tolist()
    assert np.median(lossy.snr_db[wanted == 200]) > np.median(whole.snr_db) - 20
    assert np.mean(lossy.predicted_snr_db > lossy.snr_db + 10) <= 0.1


def test_an_encoder_that_can_never_keep_to_its_allowance_is_still_corrected():
    sizes = {"frame": 256, "sparsity": 19, "bits": 768, "block": 19}
    assert signloop.simulate(frames=8, delay="20ms", **sizes).summary["snr_db_median"] > 110
