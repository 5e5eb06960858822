import json
import subprocess
import sys

import numpy as np
import pytest

from signloop import InputError, predict, simulate
from signloop.decoder.theory import loop
from signloop.sensing import limits

LONG = {"frame": 1000, "sparsity": 50, "bits": 2000, "block": 50}


@pytest.mark.accuracy
def test_estimate_thresholds_are_within_3_db_of_simulation_at_1000_samples():
    options = {**LONG, "bits": 1000, "thresholds": "estimate"}
    simulated = simulate(frames=15, **options).summary["snr_db_median"]
    assert predict(**options).snr_db == pytest.approx(simulated, abs=3)


@pytest.mark.parametrize("options", [{}, {"noise": 30}, {"flips": "2%"}, {"thresholds": "zero"}])
@pytest.mark.accuracy
def test_tracking_and_faults_are_near_simulation(options):
    options = {"frame": 500, "sparsity": 25, "bits": 500, "block": 25, **options}
    simulated = simulate(frames=24, **options).summary["snr_db_median"]
    assert predict(**options).snr_db == pytest.approx(simulated, abs=5)


@pytest.mark.parametrize(
    ("options", "stated_db"),
    [
        ({}, 5),
        ({"block": 200}, 5),
        ({"flips": "2%"}, 5),
        ({"sparsity": 20}, 5),
        ({"delay": "12ms"}, 5),
        ({"feedback": "none"}, 5),
    ],
)
@pytest.mark.accuracy
def test_short_frames_are_near_simulation_however_they_are_fed_back(options, stated_db):
    """The bound is the manual's, and 3 dB for the median of so few frames."""
    simulated = simulate(frames=600 // options.get("sparsity", 5), **options).summary
    assert predict(**options).snr_db == pytest.approx(simulated["snr_db_median"], abs=stated_db + 3)


def test_what_late_feedback_costs_with_many_nonzeros_is_predicted():
    options = {"frame": 500, "sparsity": 25, "bits": 1000, "block": 25}
    simulated = simulate(frames=9, delay="40ms", **options).summary["snr_db_median"]
    cost = predict(**options).snr_db - simulated
    assert predict(delay="40ms", **options).snr_db == pytest.approx(simulated, abs=cost / 4)


@pytest.mark.parametrize("rule", ["estimate", "tracking"])
def test_solving_several_blocks_at_once_changes_little(rule, monkeypatch):
    options = {**LONG, "bits": 1000, "block": 2, "thresholds": rule}
    strided = predict(**options).snr_db_by_block
    monkeypatch.setattr(loop, "_STRIDE_DB", 0.0)
    assert strided == pytest.approx(predict(**options).snr_db_by_block, abs=0.5)


@pytest.mark.parametrize(("frame", "sparsity"), [(160, 5), (900, 16)])
@pytest.mark.accuracy
def test_the_model_reviews_as_often_as_the_encoder(frame, sparsity):
    """As often as the budget affords, and as seldom as is allowed.

    The noise keeps the window full, since no bit is ever settled.
    """
    options = {"frame": frame, "sparsity": sparsity, "bits": 900, "block": 900, "noise": 20}
    counted = simulate(frames=4, basis="identity", **options).summary["encoder_multiplies_per_bit"]
    interval = limits.review_interval(frame, sparsity, limits.MAX_WINDOW, 9200)
    review = limits.review_multiplies(frame, sparsity, limits.MAX_WINDOW + interval)
    assert 7 * frame + review / interval == pytest.approx(counted, rel=0.25)


def test_feedback_matters_little_with_few_nonzeros_and_much_with_many():
    def cost(**size):
        return predict(**size, block=10).snr_db - predict(**size, block=size["bits"]).snr_db

    assert abs(cost(frame=80, sparsity=4, bits=160)) < 6
    assert cost(frame=600, sparsity=30, bits=1200) > 40
    assert predict(feedback="none").snr_db < predict(block=200).snr_db - 20


def test_settings_that_only_score_change_nothing():
    assert predict(warm_up=5, compare=True, frames=3, seed=9).snr_db == predict().snr_db


def test_every_handicap_costs_and_nothing_beats_the_counting_limit():
    best = predict()
    assert best.limit_db == pytest.approx(209, abs=0.5)
    assert best.snr_db < predict(block=1, thresholds="estimate").snr_db < best.limit_db
    assert (np.diff(best.snr_db_by_block) > 0).all()
    handicaps = {"noise": 60, "flips": 0.01, "late_blocks": 1, "block": 25, "initial_bits": 50}
    plain = predict(thresholds="estimate").snr_db
    for name, value in handicaps.items():
        assert predict(thresholds="estimate", **{name: value}).snr_db < plain - 3 < best.snr_db


@pytest.mark.parametrize(
    ("options", "late"),
    [
        ({"delay": "2.5ms"}, 0),
        ({"delay": "2.5ms", "compare_time": "1us"}, 1),
        ({"delay": "12ms"}, 4),
        ({"delay": "6ms", "sample_rate": "2kHz"}, 4),
        ({"decode_time": "11ms"}, 2),
        ({"delay": "12ms", "late": "wait"}, 0),
    ],
)
def test_a_delay_becomes_whole_blocks(options, late):
    found = predict(**options)
    assert (found.late_blocks, found.snr_db) == (late, predict(late_blocks=late).snr_db)


@pytest.mark.parametrize("options", [{}, {"thresholds": "estimate"}, {"delay": "12ms"}])
def test_bits_needed_reach_the_target_and_a_block_fewer_do_not(options):
    bits = predict(target_snr=80, **options).bits_needed
    assert predict(bits=bits - 10, **options).snr_db < 80 <= predict(bits=bits, **options).snr_db


@pytest.mark.parametrize("options", [{"target_snr": 100, "noise": 20}, {"target_snr": 399}])
def test_a_target_out_of_reach_has_no_bits(options):
    assert predict(**options).bits_needed is None


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"sparsity": 100},
        {"frame": 1, "sparsity": 1},
        {"block": 1, "bits": 65536},
        {"block": 200},
        {"bits": 1, "block": 1},
        {"feedback": "none", "sparsity": 100},
        {"feedback": "none", "thresholds": "estimate"},
        {"late_blocks": 2**31},
        {"late_blocks": 9000, "block": 1, "bits": 65536, "noise": 10},
        {"bits": 65536, "block": 65536, "noise": 10},
        {"block": 33, "flips": 0.3, "noise": -100},
        {"frame": 2**20, "sparsity": 1, "bits": 2**22, "block": 2**15},
    ],
)
def test_extreme_settings_stay_finite(options):
    found = predict(**options)
    assert found.bits_by_block[-1] == options.get("bits", 200)
    assert found.bits_by_block.shape == found.snr_db_by_block.shape
    assert ((found.snr_db_by_block >= 0) & (found.snr_db_by_block <= 320)).all()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"loss": "5%"}, "does not model --loss"),
        ({"decoder": "vb"}, "does not model --decoder"),
        ({"synthetic": "tones"}, "does not model --synthetic"),
        ({"feedback_rate": "2kbit"}, "does not model --feedback-rate"),
        ({"thresholds": "delta"}, "zero, estimate and tracking"),
        ({"sparsity": 0}, "1 to --frame"),
        ({"late_blocks": -1}, "whole number"),
        ({"late_blocks": 1, "delay": "1ms"}, "one or the other"),
        ({"decode_time": "measured"}, "give --decode-time a time"),
    ],
)
def test_what_the_theory_leaves_out_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        predict(**options)


def test_the_command_prints_what_python_returns(cli):
    expected = predict(flips=0.02, target_snr=60)
    arguments = "predict", "--flips", "2%", "--target-snr", "60"
    found = json.loads(cli(*arguments, "--json").stdout)
    assert (found["snr_db"], found["bits_needed"]) == (expected.snr_db, expected.bits_needed)
    assert found["snr_db_by_block"] == expected.snr_db_by_block.tolist()
    assert cli(*arguments).stdout.count(f"{expected.snr_db:.1f} dB") == 2


def test_predicting_loads_no_slow_library():
    code = "import signloop, sys; signloop.predict(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "matplotlib"} & set(loaded)
