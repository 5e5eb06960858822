"""The self-test, against a front end with each fault planted."""

import numpy as np
import pytest

import signloop
from signloop import selftest

SIZES = {"frame": 16, "bits": 96, "block": 12, "dac_bits": 12, "full_scale": 8}
STEP = 8 / 2048
GAINS = 1 + 0.01 * np.random.default_rng(5).standard_normal(16)
GAINS /= GAINS.mean()
PLANTED = {
    "mixer_gain": 0.8, "comparator_offset": -0.3, "comparator_noise": 0.004, "hysteresis": 0.02,
    "settling": 0.01, "droop": 0.02, "dac_nonlinearity": 3.0,
}  # fmt: skip


class Parts:
    """A front end written apart from the product's model, and never at rest between frames."""

    def __init__(self, chips=np.array, dac=np.array, output=np.array, gains=1.0, **figures):
        self.chips, self.dac, self.output, self.gains = chips, dac, output, gains
        self.figures = dict.fromkeys(PLANTED, 0.0) | {"mixer_gain": 1.0} | figures
        self.rng = np.random.default_rng(1)
        self.level, self.bit = 0.0, 1

    def load(self, samples):
        self.input = samples

    def hold(self):
        self.held = self.input * self.gains

    def compare(self, rows, thresholds):
        gain, offset, noise, band, settling, droop, bow = self.figures.values()
        bits = []
        for row, asked in zip(self.chips(rows), self.dac(thresholds), strict=True):
            asked += bow * STEP * (1 - (asked / 8) ** 2)
            self.level += (1 - settling) * (asked - self.level)
            seen = gain * row @ self.held + offset + noise * self.rng.standard_normal()
            self.bit = 1 if seen + self.bit * band / 2 > self.level else -1
            self.held = self.held * (1 - droop) ** (1 / 95)
            bits.append(self.bit)
        return self.output(bits)


def columns(order):
    return lambda rows: rows[:, order]


class Late:
    def __init__(self):
        self.last = 0.0

    def __call__(self, thresholds):
        *late, self.last = self.last, *thresholds
        return late


PLACES = np.arange(16)
MISWIRED = {
    "comparator looks inverted": {"output": np.negative},
    "looks stuck, since it answers 'above'": {"output": np.abs},
    "do not follow the threshold": {"dac": lambda asked: 8 * np.sin(1000 * asked)},
    "answers the threshold before its own": {"dac": Late()},
    "DAC runs backwards": {"dac": np.negative},
    "DAC's sign bit looks wrong": {"dac": lambda asked: asked + np.where(asked < 0, 8, -8)},
    "every chip has the wrong sign": {"chips": np.negative},
    "sign is wrong in cell 3;": {"gains": np.where(PLACES == 3, -1, 1)},
    "nothing comes from cells 0, 9;": {"gains": np.where(PLACES % 9, 1, 0)},
    "gain of cell 4 is far from the rest": {"gains": np.where(PLACES == 4, 0.3, 1)},
    "no cell's input shows": {"gains": 0},
    "in reverse order": {"chips": columns(PLACES[::-1])},
    "reversed within each 8": {"chips": columns(PLACES ^ 7)},
    "bytes are reversed within each 16": {"chips": columns(PLACES ^ 8)},
    "shifted by -1": {"chips": columns(PLACES - 1)},
    "cell 0 has chip 1, cell 1 has chip 0;": {"chips": columns([1, 0, *PLACES[2:]])},
    "beyond the DAC's range": {"gains": 8},
}


@pytest.mark.parametrize("words", MISWIRED)
def test_each_wiring_fault_is_named_alone_despite_real_parts(words, tmp_path):
    found = selftest(Parts(**MISWIRED[words], **PLANTED), **SIZES)
    (fault,) = found.faults
    assert words in fault
    assert words in str(found)
    with pytest.raises(signloop.InputError, match="no figures"):
        found.save(tmp_path / "bench.toml")


def test_one_fault_does_not_hide_another():
    found = selftest(Parts(output=np.negative, chips=columns(PLACES[::-1])), **SIZES)
    assert (found.polarity, found.chip_order) == (-1, tuple(PLACES[::-1]))
    assert len(found.faults) == 2


@pytest.mark.parametrize("names", [*([name] for name in PLANTED), list(PLANTED)], ids=str)
def test_planted_figures_are_found_and_no_others(names):
    parts = Parts(**{name: PLANTED[name] for name in [*names, "comparator_noise"]})
    found = selftest(parts, **SIZES)
    assert (found.faults, found.polarity, found.chip_order) == ((), 1, tuple(PLACES))
    for name, planted in parts.figures.items():
        share = {"mixer_gain": 0.001, "comparator_noise": 0.25, "dac_nonlinearity": 0.3}
        slack = STEP if name == "comparator_offset" else share.get(name, 0.06) * planted
        assert found.settings[name] == pytest.approx(planted, abs=slack), name
    assert found.cell_mismatch == 0


@pytest.mark.parametrize("dac_bits", [4, 12, 24])
def test_faultless_parts_show_nothing_above_half_a_step(dac_bits):
    found = selftest(Parts(), **SIZES | {"dac_bits": dac_bits}).settings
    half_step = 8 / 2**dac_bits
    for name in "comparator_offset", "comparator_noise", "hysteresis":
        assert abs(found[name]) <= half_step, name
    for share in found["mixer_gain"] - 1, found["settling"], found["droop"]:
        assert abs(4 * share) <= half_step  # the sums' RMS is 4


@pytest.mark.parametrize(("frame", "gain"), [(16, 1 / 16), (1, 0.8), (2, 0.8)])
def test_sums_that_cannot_show_the_dacs_bow_still_give_the_rest(frame, gain):
    found = selftest(Parts(**PLANTED | {"mixer_gain": gain}), **SIZES | {"frame": frame}).settings
    assert found["mixer_gain"] == pytest.approx(gain, rel=0.01)
    assert found["comparator_offset"] == pytest.approx(-0.3, abs=4 * STEP)
    assert found["comparator_noise"] == pytest.approx(0.004, rel=0.25)


def test_each_cells_gain_is_found():
    found = selftest(Parts(gains=GAINS, **PLANTED), **SIZES)
    np.testing.assert_allclose(found.settings["cell_gains"], GAINS, atol=0.002)
    assert found.cell_mismatch == pytest.approx(GAINS.std(), rel=0.1)


@pytest.mark.accuracy
def test_the_saved_file_corrects_acquire_and_makes_run_match_it(tmp_path, frames):
    signal, config = frames(80, size=16, sparsity=3), tmp_path / "bench.toml"
    selftest(Parts(gains=GAINS, **PLANTED), **SIZES).save(config)

    def snr_db(reconstruction):
        errors = reconstruction.reshape(signal.shape) - signal
        return np.median(10 * np.log10(signal.var(axis=1) / np.mean(errors**2, axis=1)))

    def acquired(**options):
        parts, inputs = Parts(gains=GAINS, **PLANTED), iter(signal)
        parts.load(next(inputs))
        result = signloop.acquire(
            parts, frames=80, on_frame=lambda _: parts.load(next(inputs, None)), **options
        )
        return snr_db(result.reconstruction)

    corrected = acquired(config=config)
    assert corrected > acquired(**SIZES, mixer_gain=0.8) + 15
    simulated = signloop.simulate(signal.ravel(), config=config)
    assert snr_db(simulated.reconstruction) == pytest.approx(corrected, abs=4)


def test_a_passive_sum_in_volts():
    sizes = SIZES | {"full_scale": 0.5}
    found = selftest(Parts(mixer_gain=0.06, comparator_offset=0.002), mixer_gain=1 / 16, **sizes)
    assert found.settings["mixer_gain"] == pytest.approx(0.06, rel=1e-3)
    assert found.settings["comparator_offset"] == pytest.approx(0.002, rel=0.05)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"dac_bits": None, "full_scale": None}, "must know the DAC"),
        ({"amplitude": 0}, "positive"),
        ({"frame": 2000}, "1024 cells"),
        ({"bits": 4, "block": 2}, "8 bits a frame"),
    ],
)
def test_what_cannot_be_tested_is_refused(change, words):
    with pytest.raises(signloop.InputError, match=words):
        selftest(Parts(), **SIZES | change)


def test_a_driver_must_load():
    with pytest.raises(signloop.InputError, match=r"load\(samples\)"):
        selftest(object(), **SIZES)
