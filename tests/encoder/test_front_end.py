"""The simulated front end's faults, and the limit that the report names."""

import numpy as np
import pytest

import signloop
from signloop.channel.setup import Setup
from signloop.encoder.frontend import FrontEnd
from signloop.sensing.analogue import Analogue
from signloop.sensing.dac import Dac
from signloop.sensing.rows import DenseRows

DAC = {"dac_bits": 12, "full_scale": 8}


def held(level, count, **faults):
    """Compares thresholds with one sample through the rows of ±1; also returns the products."""
    setup = Setup(frame=1, bits=count, block=count)
    rows = DenseRows(setup, 0, 0)
    front_end = FrontEnd(setup, Analogue(**faults), np.random.SeedSequence(0))
    signal = front_end.hold(0, np.array([level]))
    return lambda taus, start=0: signal.compare(rows, start, np.array(taus)), level * rows.matrix[
        :, 0
    ]


def summary(**options):
    return signloop.simulate(frames=15, **options).summary


def test_the_converter_rounds_and_clips():
    converter = Dac.of(Setup(dac_bits=3, full_scale=2))
    applied = converter.apply(np.array([-9, -0.26, -0.25, 0.24, 0.25, 1.2, 9]))
    assert applied.tolist() == [-2, -0.5, 0, 0, 0.5, 1, 1.5]
    assert converter.count_clipped(applied) == 2


def test_an_offset_moves_the_decision():
    compare, _ = held(0.0, 2, comparator_offset=0.3)
    assert compare([0.29, 0.31]).tolist() == [1, -1]


def test_hysteresis_repeats_the_last_decision_inside_its_band_and_across_blocks():
    compare, _ = held(0.0, 5, hysteresis=0.2)
    assert [*compare([-1, 0.09, 0.11]), *compare([-0.09, -0.11], 3)] == [1, 1, -1, -1, 1]


def test_a_slow_converter_lags_its_thresholds():
    compare, _ = held(0.0, 3, settling="50%")
    assert compare([8.0, -1, -1]).tolist() == [-1, -1, -1]  # it reaches 4, 1.5 and 0.25
    assert held(0.0, 3, settling="50%")[0]([8.0, -1, -2]).tolist() == [-1, -1, 1]


def test_droop_shrinks_the_frame_up_to_its_last_bit():
    compare, products = held(1.0, 3, droop="19%")
    drooped = products * [1, 0.9, 0.81]
    assert compare(drooped - 1e-9).tolist() == [1, 1, 1]
    assert compare(drooped + 1e-9).tolist() == [-1, -1, -1]


def test_the_mixers_and_the_cells_gains_scale_the_sum():
    compare, products = held(1.0, 3, mixer_gain=0.25, cell_gains=[1.5])
    assert compare(0.375 * products - 1e-9).tolist() == [1, 1, 1]
    assert compare(0.375 * products + 1e-9).tolist() == [-1, -1, -1]


def test_mismatch_has_its_spread():
    gains = Analogue(cell_mismatch="2%").parts(Setup(frame=2000)).cell_gains
    assert (np.mean(gains), np.std(gains)) == pytest.approx((1, 0.02), abs=0.001)


@pytest.mark.parametrize(("threshold", "bow"), [(0, 1.0), (-4, 0.75), (-8, 0.0)])
def test_the_dacs_bow_is_highest_at_mid_scale(threshold, bow):
    setup = Setup(frame=1, bits=1, block=1, dac_bits=8, full_scale=8)
    for above in True, False:
        offset = threshold + bow + (1e-9 if above else -1e-9)
        faults = Analogue(dac_nonlinearity=16, comparator_offset=offset)
        signal = FrontEnd(setup, faults, np.random.SeedSequence(0)).hold(0, np.zeros(1))
        assert (signal.compare(DenseRows(setup, 0, 0), 0, np.full(1, 1.0 * threshold)) > 0) == above


def test_comparator_noise_has_its_rms():
    compare, _ = held(0.0, 20000, comparator_noise=0.5)
    assert np.mean(compare(np.full(20000, 0.5)) > 0) == pytest.approx(0.1587, abs=0.01)


@pytest.mark.parametrize("feedback", ["compact", "thresholds"])
def test_each_dac_bit_gives_about_6_db(feedback):
    low, high = (summary(dac_bits=bits, full_scale=8, feedback=feedback) for bits in (8, 14))
    assert (high["snr_db_median"] - low["snr_db_median"]) / 6 == pytest.approx(6, abs=0.7)
    assert low["limited_by"] == high["limited_by"] == "DAC step"


@pytest.mark.parametrize("feedback", ["compact", "thresholds"])
def test_the_decoder_learns_the_offset(feedback):
    assert summary(**DAC, feedback=feedback, comparator_offset=0.5)["snr_db_median"] > 65


@pytest.mark.parametrize(
    ("limit", "fault", "cure"),
    [
        ("DAC step", {"dac_bits": 7}, {"dac_bits": 12}),
        ("DAC range", {"full_scale": 1}, {"full_scale": 8}),
        ("DAC range", {"full_scale": 2}, {"full_scale": 8}),
        ("comparator noise", {"comparator_noise": 0.02}, {"comparator_noise": 0}),
        ("noise", {"noise": 35}, {"noise": None}),
        ("hysteresis", {"hysteresis": 0.04}, {"hysteresis": 0}),
        ("settling", {"settling": 0.01}, {"settling": 0}),
        ("droop", {"droop": 0.01}, {"droop": 0}),
        ("cell mismatch", {"cell_mismatch": 0.01}, {"cell_mismatch": 0}),
        ("DAC nonlinearity", {"dac_nonlinearity": 40}, {"dac_nonlinearity": 0}),
        ("flips", {"flips": 0.2}, {"flips": 0}),
        ("bits a frame", {"bits": 50}, {"bits": 200}),
    ],
)
@pytest.mark.accuracy
def test_curing_the_named_limit_helps(limit, fault, cure):
    slight = {"comparator_noise": 2e-4, "hysteresis": 2e-4, "settling": 1e-5, "droop": 1e-5}
    before, after = (summary(**DAC | slight | change) for change in (fault, cure))
    assert before["limited_by"] == limit
    assert after["snr_db_p10"] > before["snr_db_p10"] + 10


def test_clipped_thresholds_are_counted():
    assert summary(dac_bits=12, full_scale=2)["thresholds_clipped"] > 15 * 200 / 10
    assert summary(dac_bits=12, full_scale=8)["thresholds_clipped"] < 15 * 200 / 20


def test_an_ideal_front_end_has_no_limit_to_name():
    assert summary().get("limited_by") is None
