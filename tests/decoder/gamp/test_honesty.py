"""Steps, spikes, silence and bursts come back right, or the decoder says that they did not."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import signloop
from signloop.decoder.gamp.noise import Noise
from signloop.decoder.gamp.sparse.fit import Fit

pytestmark = pytest.mark.accuracy

LINKS = [{}, {"delay": "100ms"}, {"loss": "10%"}, {"link": "geo"}, {"feedback": "none"}]


def piecewise(rng, length):
    """Zeros, levels, tones, noise, spikes and ramps, whose sizes span a factor of 1,000."""
    pieces = []
    while sum(map(len, pieces)) < length:
        time = np.arange(rng.integers(1, length // 2))
        shapes = [
            0.0 * time,
            np.full(len(time), rng.normal()),
            np.sin(rng.uniform(0, 3) * time),
            rng.normal(size=len(time)),
            1.0 * (time == rng.integers(len(time))),
            time / len(time),
        ]
        pieces.append(10 ** rng.uniform(-1.5, 1.5) * shapes[rng.integers(len(shapes))])
    return np.concatenate(pieces)[:length]


def grossly_wrong(result, span):
    return (result.error > 10 * result.predicted_error) & (result.error > span / 10)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("link", range(len(LINKS)), ids=list(map(str, LINKS)))
def test_piecewise_signals_of_any_scale(link):
    rng, overclaimed, gross = np.random.default_rng(link), [], []
    for seed in range(10):
        frame, scale = int(rng.choice([32, 64, 100])), 10.0 ** rng.choice([-12, 0, 0, 9])
        signal = scale * piecewise(rng, 15 * frame)
        sizes = {"frame": frame, "bits": 2 * frame, "block": int(rng.choice([4, 8]))}
        result = signloop.simulate(signal, seed=seed, **sizes, **LINKS[link])
        span = np.ptp(signal)
        assert np.abs(result.reconstruction).max() < 30 * np.abs(signal).max()
        claimed = np.maximum(10**0.5 * result.predicted_error, 1e-6 * span)
        overclaimed += list(result.resolved & (result.error > claimed))
        gross += list(result.resolved & grossly_wrong(result, span))
    assert len(gross) > 100
    assert np.mean(overclaimed) < 0.04
    assert sum(gross) <= 1


@pytest.mark.parametrize("seed", range(8))
def test_a_step_down_is_followed(seed):
    signal = np.repeat([5.0, 1.0], 500)
    decoded = signloop.simulate(signal, seed=seed).reconstruction
    assert np.abs(decoded - signal).max() < 0.2


@pytest.mark.parametrize("seed", range(8))
def test_a_spike_on_a_tone_survives(seed):
    signal = np.sin(0.1 * np.arange(1200))
    signal[950] += 10
    assert signloop.simulate(signal, seed=seed).reconstruction[950] > 7


@pytest.mark.parametrize("link", LINKS, ids=str)
def test_a_tone_after_silence_is_heard_at_once(link):
    signal = np.concatenate((np.zeros(1000), np.sin(0.1 * np.arange(600))))
    result = signloop.simulate(signal, seed=1, **link)
    assert result.error[10:].max() < 0.5
    assert result.error[:10].max() < 1e-9


def test_zeros_with_bits_to_spare():
    assert not signloop.simulate(np.zeros(1500), bits=1000, seed=4).reconstruction.any()


def test_one_sample_a_frame_stays_in_the_dacs_range(heartbeat):
    sizes = {"frame": 1, "bits": 2, "block": 1, "dac_bits": 12, "full_scale": 4}
    assert np.abs(signloop.simulate(heartbeat[:400] / 100, **sizes).reconstruction).max() < 4


@pytest.mark.parametrize(("frame", "bits"), [(2, 4), (3, 4), (16, 8)])
def test_a_few_bits_a_frame_never_run_away(heartbeat, frame, bits):
    signal, sizes = heartbeat[: 200 * frame] / 100, {"frame": frame, "bits": bits, "block": 1}
    for seed in range(3):
        decoded = signloop.simulate(signal, dac_bits=12, full_scale=4, seed=seed, **sizes)
        assert np.abs(decoded.reconstruction).max() < 30 * np.abs(signal).max()


def test_a_loud_frame_is_not_put_down_to_flips():
    """Two equal pulses cancel on half the rows, so that silence explains those bits."""
    for seed in range(12):
        signal = 0.01 * np.random.default_rng(seed).standard_normal(800)
        signal[[420 + seed, 470]] = 3.0
        result = signloop.simulate(signal, link="geo", seed=seed)
        assert result.reconstruction[470] > 2
        assert result.error.max() < 0.1


@pytest.mark.parametrize("options", [{}, {"thresholds": "estimate"}, {"feedback": "thresholds"}])
def test_a_step_is_seen_from_the_floor_of_a_double(options):
    signal = np.repeat([0.3, 8.0], [1500, 200])
    for seed in (0, 1, 2, 6):
        result = signloop.simulate(signal, bits=400, seed=seed, **options)
        assert result.error[14] < 1e-12
        assert not grossly_wrong(result, 7.7).any()


def test_a_ladder_of_probes_reaches_a_faint_signal():
    signal = 1e-18 * np.sin(np.arange(256) / 5)
    result = signloop.simulate(signal, frame=64, bits=640, block=32, thresholds="estimate")
    assert result.summary["snr_db"] > 20


def test_a_staircase_keeps_the_prior_that_its_busy_frames_need():
    """Most frames are sparse about their level. The sparse prior alone would get 21 dB."""
    rng, time = np.random.default_rng(0), np.arange(4000)
    signal = np.rint(time / 700 + 0.9 * gaussian_filter1d(rng.normal(size=len(time)), 4))
    streams = [signloop.simulate(signal, seed=seed).summary["snr_db"] for seed in range(3)]
    assert min(streams) > 23


@pytest.mark.parametrize(("decay", "target"), [(1, 25), (2, 35), (2.5, 45), (3, 35), (4, 60)])
def test_nine_in_ten_power_law_frames_stop_near_their_target(decay, target):
    options = {"synthetic": "power-law", "decay": decay, "bits": 1000, "target_snr": target}
    result = signloop.simulate(frames=100, seed=21, **options)
    assert result.summary["frames_capped"] <= 2
    assert np.mean(result.snr_db > target - 1) >= 0.9


def overclaimed(result):
    return result.error > 10**0.5 * result.predicted_error


def test_a_noisy_comparator_is_found_in_the_first_frames():
    """Thresholds at the estimate close in on some point, however far below the noise."""
    results = [signloop.simulate(frames=2, noise=45, seed=seed) for seed in range(30)]
    first, second = np.mean([overclaimed(result) for result in results], axis=0)
    assert first <= 0.25
    assert second <= 0.1


def test_a_wrong_level_is_not_inherited_as_a_sure_one():
    signal = np.repeat([5.0, 1.0], [1000, 600])
    results = [signloop.simulate(signal, link="geo", seed=seed) for seed in range(10)]
    assert sum(np.sum(overclaimed(result) & (result.error > 1e-6)) for result in results) <= 3


def test_hiss_under_rare_pulses_is_not_passed_off_as_the_comparators_noise():
    rng = np.random.default_rng(0)
    signals = 3.0 * (rng.random((8, 2000)) < 0.004) + rng.normal(0, 0.01, (8, 2000))
    results = [signloop.simulate(x, delay="100ms", seed=seed) for seed, x in enumerate(signals)]
    assert np.mean([overclaimed(result) for result in results]) < 0.04


@pytest.mark.parametrize(("frame", "most"), [(16, 40.0), (32, 1.5)])
def test_an_offset_does_not_hide_behind_rows_that_sum_to_zero(frame, most):
    signal, sizes = 300 + np.sin(np.arange(2 * frame) / 3), {"bits": 2 * frame, "block": 4}
    errors = [signloop.simulate(signal, frame=frame, seed=s, **sizes).error[0] for s in range(60)]
    assert max(errors) < most


@pytest.mark.parametrize("rows", ["orthogonal", "sign", "fast"])
def test_dense_frames_are_predicted_on_any_rows(rows):
    signal = np.random.default_rng(0).standard_normal(12 * 256)
    result = signloop.simulate(signal, frame=256, bits=1024, block=32, rows=rows)
    assert abs(20 * np.log10(np.median(result.error / result.predicted_error))) < 1.5


def test_fast_rows_do_not_put_a_frames_first_sample_down_to_the_comparator():
    signal = np.sin(np.arange(6 * 256) / 9)
    signal[4 * 256] += 1.0
    for seed in range(4):
        result = signloop.simulate(signal, frame=256, bits=512, block=16, rows="fast", seed=seed)
        assert abs(result.reconstruction[4 * 256] - signal[4 * 256]) < 0.5


def test_a_first_frame_recovers_from_a_search_that_went_too_far(heartbeat):
    sizes = {"frame": 256, "bits": 512, "block": 256}
    snrs = [signloop.simulate(heartbeat[:256], seed=seed, **sizes).snr_db[0] for seed in range(8)]
    assert min(snrs) > 20


@pytest.mark.parametrize(("column", "length", "seed"), [(7, 4352, 502), (4, 3840, 5102)])
def test_a_jump_is_not_left_to_the_one_rival_that_was_wide_enough(recordings, column, length, seed):
    """With these seeds that is the prior of hiss, which would get under 20 dB."""
    axes = np.loadtxt(recordings / "imu_xio_first6000.csv", delimiter=",", skiprows=1)
    result = signloop.simulate(axes[:length, column], frame=256, bits=512, block=16, seed=seed)
    assert result.summary["snr_db"] > 33


def test_a_hypothesis_that_runs_wild_after_the_last_bit_does_not_win():
    """With this seed one does so as it is widened, and would leave the stream at −6 dB."""
    result = signloop.simulate(30000.0 + np.arange(3000) % 730, delay="100ms", seed=9)
    assert result.summary["snr_db"] > 20


@pytest.mark.parametrize("frame", [16, 100])
@pytest.mark.parametrize("options", [{}, {"thresholds": "estimate"}, {"feedback": "thresholds"}])
def test_a_dac_does_not_round_away_the_probes_of_a_silence(frame, options):
    signal, sizes = np.repeat([0.0, 0.7], [8 * frame, 8 * frame]), {"bits": 2 * frame, "block": 8}
    for seed in range(4):
        result = signloop.simulate(
            signal, frame=frame, dac_bits=12, full_scale=16, seed=seed, **sizes, **options
        )
        assert result.error[-4:].max() < 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"rows": "fast", "link": "geo"},
        {"rows": "fast", "delay": "50ms", "late": "catch-up"},
        {"thresholds": "estimate", "link": "geo"},
    ],
    ids=str,
)
def test_thresholds_that_never_reached_a_level_do_not_vouch_for_it(options):
    for seed in range(3):
        result = signloop.simulate(160 + np.sin(np.arange(1000) / 9), seed=seed, **options)
        assert not np.any(result.resolved & grossly_wrong(result, 2.0))


def test_a_frame_beyond_its_thresholds_does_not_grow_without_end(monkeypatch):
    """Under a noise that follows the signal, nothing in such bits sets a size."""
    monkeypatch.setattr(Noise, "expect", lambda _, energy: 0.3 * energy)
    monkeypatch.setattr(Noise, "present", property(lambda _: True, lambda *_: None), raising=False)
    signal = np.sin(np.arange(1500) / 9) * np.repeat([1e-3, 1], [1000, 500])
    options = {"frame": 250, "bits": 500, "block": 25, "thresholds": "estimate", "link": "geo"}
    for seed in range(3):
        assert np.abs(signloop.simulate(signal, seed=seed, **options).reconstruction).max() < 5


@pytest.mark.parametrize("synthetic", ["sparse", "power-law", "tones", "drifting"])
@pytest.mark.parametrize(
    "options",
    [
        {"thresholds": "estimate"},
        {"thresholds": "dither"},
        {"feedback": "thresholds"},
        {"feedback": "exact"},
        {"rows": "fast"},
    ],
    ids=str,
)
def test_whichever_model_wins_can_steer_any_rule(synthetic, options):
    sizes = {"frame": 50, "sparsity": 3, "bits": 150, "frames": 16}
    result = signloop.simulate(synthetic=synthetic, **sizes, **options)
    assert np.median(result.snr_db[8:]) > 8


def test_a_frame_whose_only_hypothesis_runs_wild_starts_again(frames, monkeypatch):
    advance, upset = Fit.advance, []

    def once_wild(fit, count):
        advance(fit, count)
        if fit.taken.frame == 12 and not upset:
            fit.totals["error"] = 1e12
            upset.append(count)

    monkeypatch.setattr(Fit, "advance", once_wild)
    result = signloop.simulate(frames(13).ravel(), feedback="exact")
    assert upset == [10]
    assert result.snr_db[12] > 100
