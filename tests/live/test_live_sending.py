"""`signloop.send` against a server on a real socket."""

import threading
import time
from itertools import repeat
from types import SimpleNamespace

import numpy as np
import pytest

import signloop
from signloop.live import transmission


def test_an_array_is_played_at_its_rate(serve, small, sparse, matches):
    served, signal, seen = serve(), sparse(25), []
    summary = signloop.send(signal, served.endpoint, on_frame=lambda _, f: seen.append(f), **small)
    stream = served.streams["signal"]
    assert stream.complete
    assert matches(stream.samples, signal)
    assert np.array_equal(np.concatenate([frame.samples for frame in seen]), stream.samples)
    assert (summary["frames"], summary["frames_lost"], summary["blocks"]) == (25, 0, 200)
    assert summary["wall_s"] >= 24 * 0.02
    assert 0 < summary["round_trip_s_median"] <= summary["round_trip_s_p99"]


def test_an_iterator_may_yield_samples_and_arrays_with_gaps(serve, small, sparse, matches):
    served, signal = serve(), sparse(21)[:-7]
    signal[400:403] = np.nan
    pieces = iter([*signal[:33], signal[33:34], [], signal[34:]])
    summary = signloop.send(pieces, served.endpoint, nan_gaps=True, score=False, **small)
    decoded = served.streams["signal"].samples
    assert np.array_equal(np.isnan(decoded), np.isnan(signal))
    assert matches(decoded[:400], signal[:400])
    assert summary["snr_db"] is None
    assert (summary["samples"], summary["frames_lost"]) == (413, 0)


@pytest.mark.parametrize("wrap", [np.asarray, iter])
def test_channels_are_streams_of_their_own(serve, small, sparse, matches, wrap):
    served, table = serve(), np.column_stack([sparse(20, seed) for seed in range(3)])
    summary = signloop.send(wrap(table), served.endpoint, channels=["x", "y", "z"], **small)
    assert [one["channel"] for one in summary["channels"]] == ["x", "y", "z"]
    assert summary["frames"] == 60
    if wrap is np.asarray:  # seven slots of 2.5 ms, after a stagger of two
        assert summary["channels"][2]["latency_s_median"] >= 0.0225
    for name, column in zip("xyz", table.T, strict=True):
        assert matches(served.streams[name].samples, column)


def test_the_link_model_lies_on_top(serve, small, sparse):
    served = serve()
    summary = signloop.send(sparse(15), served.endpoint, delay="10ms", loss="10%", **small)
    assert summary["round_trip_s_median"] >= 0.02
    assert summary["deadline_misses"] > summary["blocks"] // 2
    assert (summary["frames"], summary["frames_lost"]) == (15, 0)


def test_a_fault_in_the_source_keeps_what_came_before(serve, small, sparse):
    served = serve()
    with pytest.raises(signloop.InputError, match="sample 50 of the live signal is NaN"):
        signloop.send(iter([*sparse(3)[:50], np.nan]), served.endpoint, **small)
    assert len(served.streams["signal"].samples) == 50


@pytest.mark.parametrize("fault", ["stall", "sever"])
def test_a_cut_loses_nothing(serve, relay, small, sparse, matches, until, caplog, fault):
    served, signal = serve(), sparse(60)
    network = relay(served.endpoint)

    def mend():
        until(lambda: fault == "stall" or "is away" in caplog.text)
        network.mend()

    def on_frame(_, frame):
        if frame.number == 10:
            getattr(network, fault)()
            threading.Timer(0.7, mend).start()

    summary = signloop.send(signal, network.endpoint, on_frame=on_frame, **small)
    assert matches(served.streams["signal"].samples, signal)
    assert summary["reconnections"] == (fault == "sever")
    assert summary["deadline_misses"] > 0


def test_a_full_buffer_leaves_a_marked_gap_and_never_blocks(serve, relay, small, sparse, matches):
    served, signal, seen = serve(), sparse(2400).reshape(-1, 20), []
    network, started = relay(served.endpoint), threading.Event()

    def sensor():
        yield from signal[:3]
        started.wait()
        network.stall()
        yield from signal[3:]  # over twice what the queues on the way hold
        network.mend()

    def on_frame(_, frame):
        seen.append(frame)
        if frame.number == 2:
            started.set()

    small["sample_rate"] = 50_000
    summary = signloop.send(sensor(), network.endpoint, buffer="8ms", on_frame=on_frame, **small)
    frames = served.streams["signal"].frames
    lost = np.array([frame.lost for frame in frames])
    decoded = np.array([frame.samples for frame in frames])
    assert [frame.number for frame in seen] == list(range(2400))
    assert [frame.lost for frame in seen] == lost.tolist()
    assert summary["frames_dropped"] == summary["frames_lost"] == lost.sum() > 1200
    assert summary["snr_db_median"] == 0
    assert np.isnan(decoded[lost]).all()
    assert not lost[-15:].any()
    assert matches(decoded[~lost], signal[~lost])


def test_a_source_ahead_of_its_stated_rate_waits_for_room(serve, small, sparse):
    small |= {"sample_rate": 0.02, "bits": 10}  # so that no host is too slow for that rate
    summary = signloop.send(iter(sparse(12)), serve().endpoint, buffer=2000, **small)
    assert (summary["frames"], summary["frames_dropped"]) == (12, 0)


def test_no_decoder_is_named(endpoint, small):
    with pytest.raises(signloop.PeerError, match="no decoder answered"):
        signloop.send(np.ones(20), endpoint, timeout=0.2, **small)


def test_a_decoder_that_never_comes_back_is_named(serve, relay, small, sparse, monkeypatch):
    network = relay(serve().endpoint)

    def cut(*_):
        """From here on, 200 s pass in a fifth of one."""
        network.stall()
        start = time.monotonic_ns()
        racing = SimpleNamespace(
            monotonic_ns=lambda: start + 1000 * (time.monotonic_ns() - start), sleep=time.sleep
        )
        if transmission.time is time:
            monkeypatch.setattr(transmission, "time", racing)

    with pytest.raises(signloop.PeerError, match="has been away for 200 s"):
        signloop.send(sparse(30), network.endpoint, timeout=200, on_frame=cut, **small)


@pytest.mark.parametrize(
    ("signal", "keywords", "words"),
    [
        (np.ones((40, 2)), {"channels": ["a"]}, "a column for each"),
        (iter([[[1, 2]]]), {}, "does not fit 1 channel"),
        (iter(["1.5"]), {}, "real numbers"),
        (np.ones(40), {"buffer": "long"}, "not a time"),
    ],
)
def test_bad_input_is_named(serve, small, signal, keywords, words):
    with pytest.raises(signloop.InputError, match=words):
        signloop.send(signal, serve().endpoint, **keywords, **small)


def test_a_one_way_stream_ends_with_every_frame_back(serve, small, sparse):
    served = serve()
    summary = signloop.send(sparse(8), served.endpoint, feedback="none", delay="30ms", **small)
    assert (summary["frames"], summary["frames_lost"], summary["downlink_packets"]) == (8, 0, 0)
    assert summary["measurement_bits"] == 8 * small["bits"]
    assert served.streams["signal"].complete


def test_frames_ends_a_live_source(serve, small):
    summary = signloop.send(repeat(np.ones(20)), serve().endpoint, frames=3, **small)
    assert summary["frames"] == 3
