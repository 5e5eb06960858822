"""The tables, the comparison with PCM, and the pictures of one run."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import signloop
from signloop.cli.report import print_summary
from signloop.decoder.serving.delivery import LocalDecoder
from signloop.encoder.sensor import Sensor, open_signal
from signloop.report.measures.pcm import HEADER_BYTES, Amplitudes
from signloop.report.observer import Observer
from signloop.report.tables import Tables
from signloop.sim.run import Run

ROUGH = {"link": "ble-fast", "loss": "10%", "uplink": "duplicate 5% corrupt 5%", "block": 50}


@pytest.mark.parametrize("late", ["stale", "wait", "interleave"])
def test_the_tables_add_up_to_the_summary(late):
    result = signloop.simulate(frames=80, late=late, tables=True, **ROUGH)
    frames, blocks, packets = result.frames, result.blocks, result.packets
    assert np.array_equal(frames.snr_db, result.snr_db)
    assert list(blocks.groupby("frame").snr_db.last()) == pytest.approx(result.snr_db)
    assert len(blocks) == result.summary["blocks"] == 320
    assert (blocks.stall_s > 0).sum() == result.summary["blocks_stalled"]
    assert frames.latency_s.median() == pytest.approx(result.summary["latency_s_median"])
    for way, sent in packets.groupby("way"):
        failed = sent.fate.isin(["lost", "dropped", "corrupted"])
        assert failed.sum() == result.summary[f"{way}_packets_lost"] > 0
        for cost in ("bytes", "wire_bytes", "airtime_s", "energy_j"):
            assert sent[cost].sum() == pytest.approx(result.summary[f"{way}_{cost}"])
            of_frames = sent[sent.frame.notna()][cost].sum()
            assert frames[f"{way}_{cost}"].sum() == pytest.approx(of_frames)
            assert blocks[f"{way}_{cost}"].sum() == pytest.approx(of_frames)
    assert list(packets.energy_j) == pytest.approx(list((packets.bytes + 21) * 8 * 14e-9))


def test_watching_a_run_does_not_change_it(tmp_path):
    pictures = {"plot": tmp_path / "a.svg", "timeline": tmp_path / "b.pdf"}
    plain = signloop.simulate(frames=5, **ROUGH)
    watched = signloop.simulate(frames=5, tables=True, **pictures, **ROUGH)
    assert np.array_equal(plain.reconstruction, watched.reconstruction)
    assert "reconstruction" in pictures["plot"].read_text()
    assert pictures["timeline"].read_bytes().startswith(b"%PDF")
    with pytest.raises(signloop.InputError, match="tables=True"):
        _ = plain.frames


def test_lost_silent_and_missing_frames_are_reported(tmp_path, capsys):
    signal = np.concatenate([np.zeros(100), np.full(100, np.nan), np.ones(100), np.ones(30)])
    options = {"nan_gaps": True, "uplink": "outage 200ms 1000s", "plot": tmp_path / "a.png"}
    result = signloop.simulate(signal, tables=True, **options)
    assert list(result.frames.lost) == [False, False, True, True]
    assert list(result.frames.snr_db) == pytest.approx(
        [result.snr_db[0], np.nan, 0, 0], nan_ok=True
    )
    assert result.snr_db[0] > 20
    print_summary(result.summary, as_json=False)
    assert "2 lost, 2 silent" in capsys.readouterr().out
    json.dumps(result.summary, allow_nan=False)


def bits_for(samples, mean_square_error):
    amplitudes = Amplitudes()
    for piece in np.array_split(samples, 50):
        amplitudes.add(piece, 1.0)
    return amplitudes.bits_for(mean_square_error)


@pytest.mark.parametrize("bits", [1, 3, 12, 30])
def test_pcm_depth_follows_the_quantisers_closed_form(bits):
    samples = np.random.default_rng(0).uniform(3, 5, 200_000)
    error = (2 / 2**bits) ** 2 / 12
    assert (bits_for(samples, 1.05 * error), bits_for(samples, 0.95 * error)) == (bits, bits + 1)


def test_pcm_is_not_charged_for_zeros_that_it_can_hit():
    rng = np.random.default_rng(0)
    samples = rng.uniform(-1, 1, 200_000) * (rng.random(200_000) < 1 / 16)
    assert bits_for(samples, 1.2 * (2 / 2**10) ** 2 / 12 / 16) == 10


def test_pcm_goes_over_the_same_link_and_pays_for_its_loss():
    summary = signloop.simulate(frames=8, link="ble-legacy", delay="7ms").summary
    size = HEADER_BYTES + -(-100 * summary["pcm_bits_per_sample"] // 8)
    on_air = size + 21 * -(-size // 20)
    assert summary["pcm_wire_bytes"] == 8 * on_air
    assert summary["pcm_energy_j"] == pytest.approx(8 * on_air * 8 * 14e-9)
    assert summary["pcm_latency_s_median"] == pytest.approx(0.010 + 0.007 + on_air * 8e-6)
    assert summary["bytes_over_pcm"] == pytest.approx(summary["total_wire_bytes"] / (8 * on_air))
    lossy = signloop.simulate(frames=8, loss="30%").summary
    size = HEADER_BYTES + -(-100 * lossy["pcm_bits_per_sample"] // 8)
    delivered = 1 - lossy["uplink_packets_lost"] / lossy["uplink_packets"]
    assert lossy["pcm_wire_bytes"] == round(8 * size / delivered)


def test_the_front_ends_limit_is_in_the_summary(capsys):
    summary = signloop.simulate(frames=3, dac_bits=8, full_scale=0.5).summary
    print_summary(summary, as_json=False)
    text = capsys.readouterr().out
    assert summary["thresholds_clipped"] > 0
    assert f"{summary['limited_by']}; {summary['thresholds_clipped']} thresholds" in text


def test_memory_grows_by_a_few_numbers_a_frame():
    class Held(Observer):
        def on_frame(self, truth, frame):
            if frame.number in (99, 299):  # the peak would follow the luck of the largest contest
                held.append(tracemalloc.get_traced_memory()[0])

    options, held = {"frame": 500, "bits": 8, "block": 4}, []
    signloop.simulate(frames=2, **options)  # whatever is loaded on first use
    settings = signloop.Settings(frames=300, **options)
    recording = open_signal(None, settings)
    stream = Sensor(settings, recording.channel)
    tracemalloc.start()
    Run(stream, recording, [Tables(stream, lambda *_: None), Held()]).execute(LocalDecoder())
    tracemalloc.stop()
    assert held[1] - held[0] < 200 * 1000  # a frame's samples alone are 4,000 bytes


def test_run_writes_tables_and_a_timeline_from_two_processes(cli, tmp_path):
    words = "run --frames 4 --delay 12ms --loss 5% --tables out --timeline t.png --json"
    summary = json.loads(cli(*words.split()).stdout)
    expected = signloop.simulate(frames=4, delay="12ms", loss="5%", tables=True)
    for name in ("frames", "blocks", "packets"):
        written = pd.read_csv(tmp_path / "out" / f"{name}.csv")
        pd.testing.assert_frame_equal(written, getattr(expected, name))
    assert summary["feedback_age_s_p95"] == expected.summary["feedback_age_s_p95"]
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_tables_never_replace_the_input(cli, tmp_path):
    (tmp_path / "frames.csv").write_text("1\n2\n3\n")
    refusal = cli("run", "frames.csv", "--in-process", "--tables", ".", status=1).stderr
    assert "would overwrite the input" in refusal
    assert (tmp_path / "frames.csv").read_text() == "1\n2\n3\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timeline": "t.png", "timeline_from": "soon"}, "not a time"),
        ({"timeline": "t.png", "timeline_from": "9s"}, "over before 9 s"),
        ({"timeline": "t.png", "plot": "t.png"}, "a file of its own"),
        ({"timeline_from": 1}, "add --timeline"),
    ],
)
def test_impossible_timelines_are_refused(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(signloop.InputError, match=cause):
        signloop.simulate(frames=1, **options)
