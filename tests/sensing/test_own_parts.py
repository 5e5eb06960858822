"""A user's rule, rows, basis and decoder inside the loop."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg

import signloop
from signloop import InputError, Settings
from signloop.channel import wire
from signloop.channel.messages import Refusal, Welcome
from signloop.decoder.corrections import Corrector
from signloop.decoder.serving.delivery import LocalDecoder
from signloop.decoder.serving.options import HostOptions
from signloop.encoder.machine import Encoder
from signloop.encoder.sensor import Sensor, open_signal
from signloop.files.recording import Channel
from signloop.sim.run import Run

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_methods.py"
SMALL = {"frame": 32, "bits": 96, "block": 12, "sparsity": 2, "frames": 8}
LOSSY = {"delay": "10ms", "loss": 0.1}
RNG = np.random.default_rng(0)
SIGNS = RNG.choice([-1.0, 1.0], (96, 32))
ATOMS = np.linalg.qr(RNG.standard_normal((32, 32)))[0]
IDENTITY = np.tile(np.eye(32), (3, 1))


def simulate(signal=None, **options):
    return signloop.simulate(signal, **{**SMALL, **options})


def dithered(turn, width=0.3):
    return turn.predicted + width * turn.deviation * turn.rng.standard_normal()


def bits_are_true(result):
    frames = result.signal.reshape(len(result.bits), -1, 1)
    gaps = (result.rows[:] @ frames)[..., 0] - result.thresholds
    clear = np.abs(gaps) > 1e-12
    return clear.any() and np.array_equal(np.sign(gaps[clear]), result.bits[clear])


@pytest.mark.parametrize("link", [{}, LOSSY, {"dac_bits": 12, "full_scale": 8.0}])
def test_a_rule_that_sets_the_prediction_is_tracking_to_the_bit_and_the_byte(link, monkeypatch):
    monkeypatch.setattr(Corrector, "can_leave", lambda *_: False)  # as under any rule of one's own
    own, built_in = simulate(thresholds=lambda turn: turn.predicted, **link), simulate(**link)
    assert np.array_equal(own.thresholds, built_in.thresholds, equal_nan=True)
    assert own.summary["downlink_bytes"] == built_in.summary["downlink_bytes"]


def test_a_copy_of_the_estimate_rule_costs_the_uplink_of_the_original():
    copy, original = (simulate(thresholds=rule) for rule in (lambda r, x: r @ x, "estimate"))
    assert copy.summary["uplink_bytes"] == original.summary["uplink_bytes"]
    assert np.median(copy.snr_db) > np.median(original.snr_db) - 20


def test_a_turn_shows_the_frame_so_far_and_may_set_several_thresholds():
    seen = {}

    def rule(turn):
        turn.state["calls"] = turn.state.get("calls", 0) + 1
        seen[turn.frame, turn.position] = turn.bits, turn.thresholds, turn.rows, turn.state["calls"]
        assert turn.variances.shape == turn.estimate.shape == turn.row.shape == (32,)
        return turn.rng.standard_normal(4)

    result = simulate(thresholds=rule, decoder="vb", frames=2)
    assert list(seen) == [(frame, at) for frame in (0, 1) for at in range(0, 96, 4)]
    bits, thresholds, rows, calls = seen[1, 16]
    assert np.array_equal(bits, result.bits[1, :16])
    assert np.array_equal(thresholds, result.thresholds[1, :16])
    assert np.array_equal(rows, result.rows[1][16:24])
    assert calls == 5
    assert not np.array_equal(*result.thresholds)
    assert bits_are_true(result)


def test_a_rule_may_be_annotated_with_names_that_only_a_type_checker_imports():
    def of_width(width):
        def rule(turn: Unimported, width: float = width) -> float:  # noqa: F821
            return dithered(turn, width)

        return rule

    assert np.array_equal(
        simulate(thresholds=of_width(0.3)).bits, simulate(thresholds=dithered).bits
    )
    study = signloop.sweep(thresholds=[of_width(0.1), of_width(0.3)], jobs=1, **SMALL)
    assert list(study.points["thresholds"]) == ["rule(width=0.1)", "rule(width=0.3)"]


def test_a_rule_of_turns_finds_any_scale():
    signal = simulate().signal
    for scale in 1e-9, 1e9:
        assert simulate(signal * scale, thresholds=dithered).snr_db.min() > 20


@pytest.mark.parametrize("link", [{}, LOSSY])
def test_a_rule_that_cannot_be_replayed_sends_its_thresholds(link):
    draws = np.random.default_rng(0)
    unrepeatable = simulate(thresholds=lambda t: t.predicted + t.deviation * draws.normal(), **link)
    assert bits_are_true(unrepeatable)
    assert np.median(unrepeatable.snr_db) > 20
    assert unrepeatable.summary["uplink_bytes"] > 8 * 96 * 7


def test_a_rule_of_blocks_that_keeps_state_is_called_once_for_each_block():
    levels = iter(np.arange(16.0))
    result = simulate(thresholds=lambda rows, _: np.full(12, next(levels)), frames=2)
    assert np.array_equal(result.thresholds.ravel(), np.arange(16.0).repeat(12))


def test_a_decoder_that_lacks_the_rule_is_sent_the_thresholds():
    settings = Settings.of({**SMALL, "thresholds": dithered})
    recording = open_signal(None, settings)
    lacking, having = (
        Run(Sensor(settings, recording.channel), recording).execute(LocalDecoder(options))
        for options in (HostOptions(), HostOptions(thresholds=dithered))
    )
    assert lacking["snr_db"] == having["snr_db"] > 30
    assert lacking["uplink_bytes"] > having["uplink_bytes"] + 8 * 96 * 8


@pytest.mark.parametrize(
    ("encoder", "other"),
    [
        ({"rows": SIGNS}, {"rows": -SIGNS}),
        ({"basis": ATOMS}, {"basis": ATOMS.T}),
        ({"thresholds": dithered, "feedback": "none"}, {"thresholds": lambda turn: 0.0}),
    ],
)
def test_a_decoder_with_other_parts_or_none_refuses_the_stream(encoder, other):
    sensor = Sensor(Settings.of({**SMALL, **encoder}), Channel())
    hello = Encoder(sensor.setup, sensor.identity, sensor.pacing, sensor.parts).hello()
    same = {name: encoder[name] for name in other}
    assert isinstance(wire.unpack(HostOptions(**same).receiver().receive(hello)), Welcome)
    for given, reason in (other, "differs"), ({}, "is not known"):
        refusal = wire.unpack(HostOptions(**given).receiver().receive(hello))
        assert isinstance(refusal, Refusal)
        assert reason in refusal.reason


def circulant(frame):
    return linalg.circulant(np.random.default_rng(frame).choice([-1.0, 1.0], 96))[:, :32]


def banded(frame):
    return circulant(frame) * ((np.arange(32) - 5 * np.arange(96)[:, None]) % 32 < 16)


@pytest.mark.parametrize("rows", [SIGNS, circulant, banded, RNG.normal(0, 1e-3, (96, 32))])
def test_own_rows_measure_the_signal_and_are_decoded_honestly(rows):
    result = simulate(rows=rows, frames=20, **LOSSY)
    given = rows(3) if callable(rows) else rows
    lengths = partial(np.linalg.norm, axis=1, keepdims=True)
    assert result.rows[3] / lengths(result.rows[3]) == pytest.approx(
        given / lengths(given), abs=1e-5
    )
    assert np.mean(result.rows[3] ** 2) == pytest.approx(1, abs=1e-4)
    assert bits_are_true(result)
    assert np.median(result.snr_db) > 50
    assert np.mean(result.predicted_snr_db > result.snr_db + 10) <= 0.1


def test_narrow_rows_are_sound_under_a_covariance():
    covariance = linalg.toeplitz(0.97 ** np.arange(32))
    signal = np.random.default_rng(1).multivariate_normal(np.zeros(32), covariance, 30).ravel()
    summary = simulate(signal, rows=IDENTITY, prior=covariance, frames=None).summary
    assert summary["snr_db"] > 12
    assert summary["predicted_snr_db"] == pytest.approx(summary["snr_db"], abs=3)


@pytest.mark.parametrize("rule", ["tracking", "estimate"])
def test_a_frame_that_is_sparse_in_an_own_basis_needs_that_basis(rule):
    signal = (simulate().signal.reshape(-1, 32) @ ATOMS.T).ravel()
    told, untold = (simulate(signal, basis=basis, thresholds=rule) for basis in (ATOMS, "auto"))
    assert np.median(told.snr_db) > np.median(untold.snr_db) + 40
    assert told.summary["basis"].startswith("own-")


def gaussian_filter(rows, bits, thresholds):
    """Assumed-density steps under a white prior."""
    from scipy.stats import norm

    mean, covariance = np.zeros(rows.shape[1]), np.eye(rows.shape[1])
    for row, bit, threshold in zip(rows, bits, thresholds, strict=True):
        gain = covariance @ row / np.sqrt(row @ covariance @ row)
        margin = bit * (row @ mean - threshold) / (row @ gain)
        slope = np.exp(norm.logpdf(margin) - norm.logcdf(margin))
        mean += bit * slope * gain
        covariance -= slope * (slope + margin) * np.outer(gain, gain)
    return mean, covariance.diagonal()


@pytest.mark.accuracy
def test_a_decoder_that_returns_variances_predicts_its_snr_and_steers_tracking():
    signal = np.random.default_rng(2).standard_normal(1000)
    options = {"decoder": gaussian_filter, "frame": 100, "bits": 500, "block": 50}
    ahead, tracking = (simulate(signal, thresholds=r, **options) for r in ("auto", "tracking"))
    assert tracking.summary["snr_db"] > ahead.summary["snr_db"] > 5
    assert tracking.summary["predicted_snr_db"] == pytest.approx(tracking.summary["snr_db"], abs=3)


def fails(*_):
    raise ZeroDivisionError("no\ngood")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rows": SIGNS.T}, "give --bits 32 --frame 96"),
        ({"rows": SIGNS[0]}, "give a matrix"),
        ({"rows": SIGNS * np.nan}, "NaN"),
        ({"rows": SIGNS * 1j}, "real numbers"),
        ({"rows": SIGNS * (np.arange(96) != 7)[:, None]}, "row 7 is all zero"),
        ({"rows": SIGNS * (np.arange(32) != 5)}, "none of your rows sees sample 5"),
        ({"rows": IDENTITY}, "about 1 of 32 samples"),
        ({"rows": IDENTITY @ ATOMS.T, "basis": ATOMS}, "about 1 of 32 atoms"),
        ({"rows": SIGNS / 8, "dac_bits": 8, "full_scale": 4.0}, "mean square of 1"),
        ({"rows": lambda frame: RNG.normal(size=(96, 32))}, "differ from call to call"),
        ({"rows": lambda frame: SIGNS[: 96 - frame // 3]}, "changed shape"),
        ({"rows": fails}, r"your rows raised ZeroDivisionError at test_own_parts.py:\d+: no good"),
        ({"rows": "signs"}, "unknown; use auto, orthogonal"),
        ({"rows": "missing.npy"}, "cannot read"),
        ({"basis": ATOMS[:, :30]}, "N × N"),
        ({"basis": 2 * ATOMS}, "not orthonormal"),
        ({"basis": np.eye(8)}, "give --frame 8"),
        ({"basis": ATOMS, "rows": "fast"}, "no fast transform"),
        ({"basis": "own-0123456789abcdef"}, "unknown"),
        ({"thresholds": "own"}, "unknown"),
        ({"thresholds": fails}, "your threshold rule raised"),
        ({"thresholds": lambda turn: np.nan}, "NaN"),
        ({"thresholds": lambda turn: np.zeros(13)}, "one number, or one for each"),
        ({"decoder": fails}, "your decoder raised"),
        ({"decoder": lambda rows, *_: (rows[0], -np.ones(32))}, "negative"),
    ],
)
def test_bad_parts_are_refused_with_the_reason(options, reason):
    with pytest.raises(InputError, match=reason):
        simulate(**options)


def test_two_processes_give_what_one_does(cli, tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    np.save(tmp_path / "basis.npy", np.eye(100)[::-1])
    options = {
        "rows": "own_methods:circulant", "thresholds": "own_methods:dithered",
        "prior": "own_methods:garrote", "basis": str(tmp_path / "basis.npy"), "frames": 2,
    }  # fmt: skip
    summary = json.loads(cli("run", "--json", *(f"--{n}={v}" for n, v in options.items())).stdout)
    alone = signloop.simulate(**options).summary
    assert summary["snr_db"] == alone["snr_db"] > 30
    assert summary["uplink_bytes"] == alone["uplink_bytes"] < 2 * 8 * 200
