"""The commands as real processes: started in any order, interrupted, killed and restarted."""

import json
import os
import queue
import resource
import signal
import socket
import subprocess

import numpy as np
import psutil
import pytest

import signloop
from signloop.channel import wire
from signloop.channel.keys import make_keys
from signloop.channel.messages import VERSION, End, Goodbye, Hello

SMALL = ["--frame", 20, "--bits", 80, "--sample-rate", 1000]
ENDLESS = [*SMALL, "--sparsity", 2, "--frames", 10**6]


def frames_in(path):
    try:
        return len(np.load(path)) // 20
    except OSError, ValueError, EOFError:
        return 0


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def last_line(process, status):
    errors = process.communicate()[1]
    assert process.returncode == status, errors
    assert "Traceback" not in errors
    return errors.splitlines()[-1]


def test_two_terminals_with_keys_give_the_simulation(spawn, cli, endpoint, tmp_path):
    make_keys(tmp_path, ["pi"])
    options = "--frames", 4, "--delay", "6ms", "--loss", "5%"
    encoder = spawn("encoder", "--connect", endpoint, "--key", "pi.key", "--timeout", 200, *options)
    summary = cli(
        "decoder",
        "--bind",
        endpoint,
        "--key",
        "decoder.key",
        "--once",
        "--output",
        "o.npy",
        "--json",
    )
    assert encoder.wait() == 0
    assert json.loads(summary.stdout)["complete"]
    expected = signloop.simulate(frames=4, delay="6ms", loss="5%").reconstruction
    assert np.array_equal(np.load(tmp_path / "o.npy"), expected, equal_nan=True)


def test_standard_input_is_sent_as_it_arrives(spawn, tmp_path, until, sparse, matches):
    table = np.column_stack([sparse(20), sparse(20, 1)])
    lines = [f"{a},{b}\n" for a, b in table]
    options = "--channels", "all", "--output", "o.npy", "--json", "--basis", "identity"
    run = spawn("run", "-", *SMALL, *options, stdin=subprocess.PIPE)
    run.stdin.write("a,b\n" + "".join(lines[:100]))
    run.stdin.flush()
    until(lambda: frames_in(tmp_path / "o-1.npy") == 5)
    summary = json.loads(run.communicate("".join(lines[100:]))[0])
    assert (run.returncode, summary["frames"], summary["frames_lost"]) == (0, 40, 0)
    assert matches(np.load(tmp_path / "o.npy"), table[:, 0])
    assert matches(np.load(tmp_path / "o-1.npy"), table[:, 1])


def test_a_killed_decoder_is_replaced(spawn, endpoint, tmp_path, until, small, sparse, matches):
    truth, command = sparse(60), ["decoder", "--bind", endpoint, "--output", "o.npy", "--json"]
    decoders = [spawn(*command)]

    def sensor():
        yield truth[:600]
        until(lambda: frames_in(tmp_path / "o.npy") >= 20)
        decoders[0].kill()
        decoders[0].wait()
        decoders.append(spawn(*command, "--once"))
        yield truth[600:]

    signloop.send(sensor(), endpoint, timeout=200, **small)
    summary = json.loads(decoders[1].communicate()[0])
    before, after = np.load(tmp_path / "o.npy"), np.load(tmp_path / "o-1.npy")
    start = summary["first_sample"]
    assert (summary["complete"], summary["frames_lost"]) == (True, 0)
    assert 0 < start <= len(before)
    assert matches(np.concatenate((before[:start], after)), truth)


@pytest.mark.parametrize("clock", [[], ["--realtime"]], ids=["lock-step", "realtime"])
def test_once_notices_a_killed_encoder(spawn, endpoint, tmp_path, until, clock):
    decoder = spawn("decoder", "--bind", endpoint, "--once", "--output", "o.npy")
    encoder = spawn("encoder", "--connect", endpoint, "--timeout", 200, *ENDLESS, *clock)
    until(lambda: frames_in(tmp_path / "o.npy") >= 3)
    encoder.kill()
    assert "encoder stopped" in last_line(decoder, 1)
    assert np.isfinite(np.load(tmp_path / "o.npy")[:60]).all()


def test_once_ends_after_the_end_of_a_plain_peer(spawn, endpoint, dial, ask):
    decoder, peer = spawn("decoder", "--bind", endpoint, "--once", "--json"), dial(endpoint)
    ask(peer, Hello(VERSION, 3, 0, 0, 0, {}, {}))
    assert wire.pack(ask(peer, End(3, 2))) == wire.pack(Goodbye(3))
    assert json.loads(decoder.communicate()[0])["frames_lost"] == 2
    assert decoder.returncode == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_stopped_decoder_leaves_no_worker(spawn, endpoint, tmp_path, until, decoders_of, how):
    (tmp_path / "mine.py").write_text("solve = lambda rows, bits, _: print('hi') or bits @ rows\n")
    decoder = spawn("decoder", "--bind", endpoint, "--output", "o.npy", "--decoder", "mine:solve")
    encoder = spawn("encoder", "--connect", endpoint, *ENDLESS, "--thresholds", "zero")
    until(lambda: frames_in(tmp_path / "o.npy") >= 3)
    (worker,) = decoders_of(decoder.pid)
    decoder.send_signal(how)
    if how == signal.SIGTERM:
        assert "Interrupted" in last_line(decoder, 130)
    assert last_line(encoder, 1).startswith("Error: the decoder")
    until(lambda: gone(worker))


@pytest.mark.parametrize(
    ("fate", "clock"),
    [("ctrl-c", []), ("ctrl-c", ["--realtime"]), ("parent", []), ("child", []),
     ("child", ["--realtime"])],
)  # fmt: skip
def test_run_leaves_no_orphan_and_keeps_its_frames(
    spawn, tmp_path, until, decoders_of, fate, clock
):
    run = spawn("run", *ENDLESS, "--output", "o.npy", *clock, process_group=0)
    finished = until(lambda: frames_in(tmp_path / "o.npy"))
    (child,) = decoders_of(run.pid)
    family = psutil.Process(run.pid).children()
    if fate == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
        assert "Interrupted" in last_line(run, 130)
    elif fate == "child":
        child.kill()
        assert "decoder has stopped" in last_line(run, 1)
    else:
        run.kill()
    until(lambda: all(map(gone, family)))
    assert frames_in(tmp_path / "o.npy") >= finished


def test_a_full_disk_is_named_at_both_ends(spawn, endpoint, tmp_path, small, sparse, serve):
    signloop.send(sparse(1), serve().endpoint, **small)  # kernels are cached before the limit
    decoder = spawn("decoder", "--bind", endpoint, "--once", "--output", "o.npy")
    assert "Listening" in decoder.stderr.readline()
    resource.prlimit(decoder.pid, resource.RLIMIT_FSIZE, (1000, 1000))
    with pytest.raises(signloop.PeerError, match=r"cannot write o\.npy"):
        signloop.send(sparse(50), endpoint, **small)
    assert "cannot write o.npy" in last_line(decoder, 1)
    assert frames_in(tmp_path / "o.npy") == 5


def test_memory_is_flat(spawn, endpoint):
    """Sizes are read with no frame open, since each holds 6 MB and their number follows timing."""
    returning = {**os.environ, "MALLOC_MMAP_THRESHOLD_": "65536"}  # what is freed leaves at once
    decoder = spawn("decoder", "--bind", endpoint, "--output", "o.npy", env=returning)
    ends, finished, sizes = (psutil.Process(decoder.pid), psutil.Process()), queue.Queue(), []

    def sensor():
        for number in range(260):
            yield np.sin(np.arange(128) + number)
            finished.get()
            sizes.append([end.memory_info().rss for end in ends])

    options = {"frame": 128, "bits": 64, "block": 16, "basis": "dct", "sample_rate": 1e6}
    signloop.send(sensor(), endpoint, on_frame=lambda *_: finished.put(1), timeout=200, **options)
    # Keeping each frame's rows would take 25 MB.
    assert (np.subtract(sizes[259], sizes[59]) < 4e6).all()


def test_a_port_in_use_and_a_peer_that_never_answers(cli):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        endpoint = f"tcp://127.0.0.1:{holder.getsockname()[1]}"
        in_use = cli("decoder", "--bind", endpoint, status=1).stderr
        silent = cli("encoder", "--connect", endpoint, "--timeout", "200ms", status=1).stderr
    assert in_use == f"Error: {endpoint} is in use; stop what holds it, or choose another port\n"
    assert silent.startswith("Error: no decoder answered")
    assert silent.count("\n") == 1
