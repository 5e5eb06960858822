import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from signloop.channel.setup import Setup
from signloop.files.recording import Channel

# Test workers and the processes that they start share few cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis draws on the constants of the modules loaded so far, which depend on the tests before.
providers.is_local_module_file = lambda _: False

# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """One worker starts on tests that need few kernels, while the other fills their cache."""
    first = {"test_install.py", "files", "theory", "classic", "base", "test_baselines.py"}

    def is_light(item):
        near = not first.isdisjoint(item.path.parts[-2:]) and item.path.name != "test_choices.py"
        return near and "simulate" not in item.function.__code__.co_names

    items.sort(key=is_light, reverse=True)


@pytest.fixture(scope="session")
def recordings():
    """The folder of public recordings, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public recordings are not in ../shared/data")
    return folder


@pytest.fixture
def endpoint():
    """A loopback endpoint at which nothing listens, and which no other test can be given.

    Its port stays bound, so the system hands it to nobody, and only one who names it can listen.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def spawn(tmp_path):
    """Starts `signloop ARGUMENTS` in `tmp_path`, with text pipes. None outlives the test."""
    processes = []

    def start(*arguments, **keywords):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-P", "-m", "signloop", *map(str, arguments)]
        processes.append(subprocess.Popen(command, **{"cwd": tmp_path, **pipes, **keywords}))
        return processes[-1]

    yield start
    for process in processes:
        with suppress(BrokenPipeError), process:  # which closes its pipes, and waits
            process.kill()


@pytest.fixture
def cli(spawn):
    """Runs `signloop ARGUMENTS` to its end, and checks its exit status."""

    def run(*arguments, status=0):
        process = spawn(*arguments)
        stdout, stderr = process.communicate()
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    return run


@pytest.fixture
def frames():
    """Makes sparse frames, as rows."""

    def make(count, size=100, sparsity=5, seed=0):
        rng = np.random.default_rng(seed)
        made = np.zeros((count, size))
        for frame in made:
            frame[rng.choice(size, sparsity, replace=False)] = rng.standard_normal(sparsity)
        return made

    return make


@pytest.fixture
def heartbeat():
    import pywt.data

    return pywt.data.ecg().astype(float)


def _started(setup=None, channel=None, row_seed=7, first_frame=0):
    hello = SimpleNamespace(row_seed=row_seed, first_frame=first_frame)
    setup = setup or Setup(frame=8, bits=20, block=5)
    return SimpleNamespace(hello=hello, setup=setup, channel=channel or Channel(), prior="")


@pytest.fixture
def started():
    """Makes what a sink is told when its stream starts."""
    return _started
