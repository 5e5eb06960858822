"""The baselines against their theory, with imperfect parts, and over a link."""

import numpy as np
import pytest

import signloop
from signloop.channel.results import DecodedFrame
from signloop.encoder.sensor import Sensor
from signloop.files.recording import Channel, Chunk
from signloop.report.baselines import CONVERTERS, Baselines, reconstruct
from signloop.report.measures.pcm import HEADER_BYTES
from signloop.report.summary import summarise

TONE = np.sin(np.arange(2000) / 9.1)


def snr_db(name, signal, bits_a_sample, **options):
    output = reconstruct(name, signal, bits_a_sample, signloop.Settings.of(options))
    return 10 * np.log10(signal.var() / np.mean((output - signal) ** 2))


def beside(signal, bits_used=200, **options):
    """The baselines of a run in which the loop used `bits_used` bits of every frame."""
    baselines = Baselines(Sensor(signloop.Settings.of(options), Channel()))
    for number, start in enumerate(range(0, len(signal), 100)):
        frame = DecodedFrame(number, np.empty(0), bits_used=bits_used)
        baselines.on_frame(Chunk(signal[start : start + 100]), frame)
    return baselines


@pytest.mark.parametrize("bits", [3, 8, 30])
def test_the_sar_converter_gives_6_db_a_bit_on_uniform_noise(bits):
    noise = np.random.default_rng(0).uniform(-1, 1, 500)
    assert snr_db("sar", noise, bits) == pytest.approx(6.02 * bits, abs=0.8)


def test_the_sar_converter_trades_rate_for_depth_on_a_slow_signal():
    assert snr_db("sar", TONE, 1) > 45  # one bit at every sample gives 6


def test_sigma_delta_gains_as_a_second_order_modulator_does():
    """15 dB for each doubling of the rate, where a first-order one gains 9."""
    noise = np.random.default_rng(0).uniform(-1, 1, 1000)
    band = np.convolve(noise, np.hanning(5), "same")
    slow, fast = (snr_db("sigma_delta", band, rate) for rate in (16, 64))
    assert 25 < fast - slow < 33


def test_delta_modulation_is_no_worse_than_the_plain_rule_at_its_best(heartbeat):
    def jayant(growth, least):
        level, step, last = heartbeat[0], least, 0
        for sample in heartbeat:
            bit = 1 if sample > level else -1
            step = max(step * growth if bit == last else step / growth, least)
            level, last = level + bit * step, bit
            yield level - sample

    errors = [np.var([*jayant(growth, least)]) for growth in (1.2, 1.5, 2) for least in (0.3, 1, 3)]
    assert snr_db("delta", heartbeat, 1) > 10 * np.log10(heartbeat.var() / min(errors))


@pytest.mark.parametrize("name", CONVERTERS)
def test_tuning_cannot_beat_the_rate_distortion_bound(name):
    noise = np.random.default_rng(1).standard_normal(600)
    for bits_a_sample in (0.3, 1, 2.5):
        assert 0 < snr_db(name, noise, bits_a_sample) < 6.02 * bits_a_sample


@pytest.mark.parametrize("name", CONVERTERS)
def test_units_and_an_offset_change_nothing_but_the_luck(name):
    assert snr_db(name, 1e-9 * TONE + 1e-4, 2) == pytest.approx(snr_db(name, TONE, 2), abs=2)


@pytest.mark.parametrize("name", CONVERTERS)
@pytest.mark.accuracy
def test_each_imperfect_part_costs(name):
    faults = [{"flips": 0.2}, {"noise": 0}, {"comparator_noise": 10}, {"hysteresis": 500}]
    if name != "sigma_delta":
        faults += [{"dac_bits": 2, "full_scale": 5}, {"settling": 0.95}]
    ideal = snr_db(name, TONE, 2)
    for fault in faults:
        assert snr_db(name, TONE, 2, **fault) < ideal - 3, fault


@pytest.mark.parametrize("name", CONVERTERS)
@pytest.mark.parametrize("signal", [[2.0], [1.0, 2.0], [3.0] * 50, [np.nan, 1.0, 1e60, np.nan]])
def test_the_shortest_and_flattest_signals_stay_finite(name, signal):
    for bits_a_sample in (0.01, 2, 200):
        output = reconstruct(name, np.array(signal), bits_a_sample)
        assert output.shape == (len(signal),)
        assert np.isfinite(output).all()


def test_a_long_signal_is_tuned_on_excerpts_that_hold_its_peaks():
    signal = np.zeros(70_000)
    signal[3000:3400] = np.sin(np.arange(400) * np.pi / 40)
    assert snr_db("sar", signal, 2) > 40


def test_a_frame_is_one_packet_of_its_comparisons():
    summary = summarise(beside(TONE[:450], delay="7ms").measures())
    for name in CONVERTERS:
        assert summary[f"{name}_wire_bytes"] == 5 * HEADER_BYTES + 4 * 25 + 13
        assert summary[f"{name}_latency_s_median"] == pytest.approx(0.007)
        assert summary[f"{name}_snr_db"] == pytest.approx(snr_db(name, TONE[:450], 2))


def test_a_target_snr_gives_the_baselines_only_the_comparisons_that_the_loop_used():
    summary = beside(TONE[:400], bits_used=80, target_snr=30).measures()
    assert summary["delta_wire_bytes"] == 4 * (HEADER_BYTES + 10)
    assert summary["delta_snr_db"] == pytest.approx(snr_db("delta", TONE[:400], 0.8))


def test_loss_costs_bytes_and_a_dead_link_costs_everything():
    clear, lossy, dead = (summarise(beside(TONE, loss=loss).measures()) for loss in (0, 0.4, 1))
    assert lossy["sar_snr_db"] == clear["sar_snr_db"]
    assert 1.2 < lossy["sar_wire_bytes"] / clear["sar_wire_bytes"] < 2.4
    assert dead["sar_snr_db"] == pytest.approx(0)
    assert dead["sar_latency_s_median"] is None


def test_without_a_downlink_a_lost_frame_stays_lost():
    baselines = beside(TONE, loss=0.4, feedback="none")
    lost = np.isnan(baselines.outcomes["sar"].samples).mean()
    assert 0.15 < lost < 0.65
    assert baselines.measures()["sar_snr_db"] == pytest.approx(-10 * np.log10(lost), abs=0.3)
    assert baselines.measures()["sar_wire_bytes"] == 20 * (HEADER_BYTES + 25)


def test_gaps_stay_gaps_and_are_not_scored():
    signal = TONE[:600].copy()
    signal[150:320] = np.nan
    baselines = beside(signal)
    assert np.array_equal(np.isnan(baselines.outcomes["delta"].samples), np.isnan(signal))
    assert baselines.measures()["delta_snr_db"] > 25


def test_too_long_a_signal_is_refused_before_the_run():
    with pytest.raises(signloop.InputError, match="shorter stretch"):
        Baselines(Sensor(signloop.Settings.of({}), Channel()), 10**8)
