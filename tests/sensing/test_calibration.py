"""Correcting for a front end's figures, and what the decoder claims when it is not told them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import signloop
from signloop.channel.calibration import Calibration
from signloop.channel.setup import Setup
from signloop.encoder.frontend import FrontEnd
from signloop.sensing.analogue import Analogue
from signloop.sensing.calibration import Correction
from signloop.sensing.rows import DenseRows

DAC = {"dac_bits": 12, "full_scale": 8}
FAULTS = [
    {"droop": 0.01},
    {"settling": 0.01},
    {"hysteresis": 0.02},
    {"cell_mismatch": 0.01},
    {"dac_nonlinearity": 20},
]
FIGURES = st.fixed_dictionaries({
    "comparator_offset": st.floats(-1, 1), "hysteresis": st.floats(0, 0.5),
    "settling": st.floats(0, 0.2), "droop": st.floats(0, 0.5),
    "dac_nonlinearity": st.floats(-1e5, 1e5),
})  # fmt: skip
FINE = Setup(frame=4, bits=24, block=1, dac_bits=24, full_scale=8)


@given(FIGURES)
def test_effective_thresholds_land_where_they_are_aimed_and_explain_every_bit(figures):
    rng, rows = np.random.default_rng(0), DenseRows(FINE, 0, 0)
    samples = rng.uniform(-0.7, 0.7, 4)
    sums = rows.matrix @ samples
    wanted = sums + rng.choice([-1e-4, 1e-4], 24)
    held = FrontEnd(FINE, Analogue(**figures), np.random.SeedSequence(0)).hold(0, samples)
    correction, (nominal, bits) = Correction(FINE, Calibration(**figures)), np.zeros((2, 24))
    for index in range(24):
        one = slice(index, index + 1)
        nominal[one] = correction.aim(wanted[one], index, bits)
        bits[one] = held.compare(rows, index, nominal[one])
        correction.settle(index, index + 1, nominal, bits)
    np.testing.assert_allclose(correction.effective, wanted, atol=2e-5)
    np.testing.assert_array_equal(bits > 0, sums > wanted)


def median_db(**options):
    return signloop.simulate(frames=20, seed=3, **DAC | options).summary["snr_db_median"]


@pytest.mark.parametrize("feedback", ["compact", "thresholds"])
@pytest.mark.accuracy
def test_told_the_figures_it_comes_within_6_db_of_faultless_parts(feedback):
    faultless = median_db(feedback=feedback)
    together = {name: value for fault in FAULTS for name, value in fault.items()}
    for fault in (*FAULTS, together | {"comparator_offset": 0.3}):
        assert median_db(feedback=feedback, **fault, calibrated=True) > faultless - 6, fault
    assert median_db(feedback=feedback, **together) < faultless - 20


@pytest.mark.accuracy
def test_untold_it_overclaims_at_most_one_frame_in_ten():
    for feedback in "compact", "thresholds":
        for fault in FAULTS[:3]:
            result = signloop.simulate(frames=40, seed=3, feedback=feedback, **DAC | fault)
            assert np.mean(result.predicted_snr_db > result.snr_db + 10) <= 0.1, (feedback, fault)


def test_a_passive_sum_in_volts_is_the_same_design_at_another_scale():
    volts = {"mixer_gain": 1 / 128, "full_scale": 8 / 128}
    scaled, plain = (signloop.simulate(frames=10, **DAC | change) for change in (volts, {}))
    assert scaled.summary["snr_db_median"] == pytest.approx(plain.summary["snr_db_median"], abs=3)
    assert np.median(scaled.predicted_error / plain.predicted_error) == pytest.approx(1, rel=0.4)


def test_a_recording_keeps_the_calibration(tmp_path):
    figures = {"mixer_gain": 0.5, "cell_mismatch": 0.02, "settling": 0.02, "calibrated": True}
    path = tmp_path / "bits.rec"
    result = signloop.simulate(frames=3, frame=64, record=path, **DAC, **figures)
    np.testing.assert_allclose(signloop.replay(path).reconstruction, result.reconstruction)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cell_gains": "1, 1.01"}, "has 2 gains; give one for each of 100"),
        ({"frame": 2, "cell_gains": [1, 1], "cell_mismatch": "1%"}, "give one"),
        ({"dac_nonlinearity": 1}, "give --dac-bits"),
        ({"dac_nonlinearity": 300, **DAC}, "256 steps at most"),
        ({"frame": 2000, "cell_mismatch": "1%", "calibrated": True}, "1024 cells at most"),
        ({"mixer_gain": 0}, "--mixer-gain"),
    ],
)
def test_figures_that_do_not_fit_are_refused(options, words):
    with pytest.raises(signloop.InputError, match=words):
        signloop.Settings.of(options)
