"""After the warm-up, no block of a live stream waits for a kernel or an import.

Each case runs in a process of its own, which is this file as a script, since kernels stay loaded.
"""

import gc
import subprocess
import sys

import numpy as np
import pytest

DAC = {"dac_bits": 12, "full_scale": 300.0}
STREAMS = {
    "default": [
        {},
        {"frame": 256, "bits": 512, "block": 64, "noise": 20, "flips": 0.02, "delay": "100ms"},
        {"frame": 32, "bits": 64, "block": 8, "target_snr": 20, "loss": 0.1},
        {"block": 100, "feedback_rate": "2kbit"},
    ],
    "board": [{"feedback": "thresholds", "droop": 0.01, "calibrated": True, "noise": 20, **DAC}],
    "long": [{"frame": 1000, "bits": 100, "block": 50}],
    "fast": [{"rows": "fast", "frame": 256, "bits": 512, "block": 32, "noise": 20}],
}


@pytest.mark.parametrize(
    "case", [*(("check", name) for name in STREAMS), ("check_encoder", "default")]
)
@pytest.mark.accuracy
def test_awkward_streams_load_nothing_more(case):
    done = subprocess.run([sys.executable, "-P", __file__, *case], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def awkward():
    """Silence, a tone, a step with spikes, a repeat, bursts and whole numbers."""
    rng = np.random.default_rng(0)
    spikes = 5 + rng.standard_normal(800) * (rng.random(800) < 0.04)
    bursts = np.cumsum(rng.standard_normal(1500) * (np.arange(1500) % 300 < 30))
    repeat, whole = np.tile(rng.standard_normal(100), 8), rng.standard_normal(800).round()
    return np.r_[np.zeros(300), np.sin(np.arange(1500) / 7), spikes, repeat, bursts, whole]


def loaded():
    from numba.core.dispatcher import Dispatcher

    kernels = (item for item in gc.get_objects() if isinstance(item, Dispatcher))
    builds = {f"{kernel.__name__}{types}" for kernel in kernels for types in kernel.overloads}
    return builds | set(sys.modules)


def check(streams):
    from signloop import Settings, simulate
    from signloop.decoder.serving.delivery import LocalDecoder
    from signloop.decoder.warm_up import warm_up
    from signloop.sensing.warm_up import load_bases

    signal, _ = awkward(), LocalDecoder()
    warm_up(Settings.of(streams[0]).setup())
    for options in streams:
        load_bases(Settings.of(options).setup())  # each stream's warm-up does, for its own size
    before = loaded()
    for options in streams:
        simulate(signal, **options)
    assert not (late := loaded() - before), late


def check_encoder(streams):
    """With the decoder in another process, this one holds only what the encoder has loaded."""
    from signloop import Settings
    from signloop.decoder.serving.child import ChildDecoder
    from signloop.decoder.serving.options import HostOptions
    from signloop.encoder.sensor import Sensor, open_signal
    from signloop.sensing.warm_up import warm_up
    from signloop.sim.remote import connected
    from signloop.sim.run import Run

    settings = Settings.of(streams[0])
    recording = open_signal(awkward(), settings)
    with (
        ChildDecoder(HostOptions()) as child,
        connected(child.endpoint({}), 120, key=child.key) as decoder,
    ):
        run = Run(Sensor(settings, recording.channel), recording)
        warm_up(settings.setup())
        before = loaded()
        run.execute(decoder)
    assert not (late := loaded() - before), late


if __name__ == "__main__":
    globals()[sys.argv[1]](STREAMS[sys.argv[2]])
