"""An encoder that follows docs/protocol.md sets the very thresholds that the decoder replays."""

import runpy
from collections import Counter
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import pywt.data
from scipy.special import ndtri

from signloop.channel.setup import BASES
from signloop.decoder.serving.delivery import LocalDecoder
from signloop.sensing.bases import get_basis

plain = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain_encoder.py"))))

DAC = {"dac_bits": 14, "full_scale": 64}
FAULTS = {
    "settling": 0.02, "hysteresis": 0.01, "comparator_offset": 0.1, "droop": 0.003,
    "dac_nonlinearity": 2.0,
}  # fmt: skip
# The signal, how many blocks late feedback is, and the setup.
RUNS = {
    "sparse": ("sparse", 0, {}),
    "sparse, late": ("sparse", 3, {}),
    "thrifty": ("sparse", 0, {"multiplies": 1500}),
    "smooth": ("smooth", 0, {"rows": "orthogonal"}),
    "wavelet": ("smooth", 0, {"basis": "db2", "frame": 37}),
    "wavelet, late": ("smooth", 2, {"basis": "sym4", "frame": 45, "rows": "orthogonal"}),
    "short window": ("smooth", 0, {"basis": "haar", "frame": 128}),
    "cosines": ("smooth", 0, {"basis": "dct", "rows": "gaussian"}),
    "exact": ("sparse", 1, {"feedback": "exact"}),
    "none": ("sparse", 0, {"feedback": "none"}),
    "calibrated": ("sparse", 0, {**DAC, "calibration": FAULTS}),
    "estimate": ("sparse", 0, {"thresholds": "estimate"}),
    "estimate, late": ("smooth", 2, {"thresholds": "estimate", "basis": "db2"}),
    "estimate, calibrated": (
        "sparse", 0, {"thresholds": "estimate", "initial_bits": 11, **DAC, "calibration": FAULTS}
    ),
    "dither": ("sparse", 0, {"thresholds": "dither", **DAC, "calibration": FAULTS}),
    "delta": ("sparse", 0, {"thresholds": "delta", **DAC}),
}  # fmt: skip


def frames_of(kind, size):
    """Six frames, with a jump in scale after the third."""
    rng, scales = np.random.default_rng(4), np.repeat([1, 20], 3)[:, None]
    if kind == "smooth":
        return scales * pywt.data.ecg()[: 6 * size].reshape(6, size) / 200
    return scales * rng.standard_normal((6, size)) * (rng.random((6, size)) < 0.12)


@cache
def run(name):
    kind, late, options = RUNS[name]
    setup, decoder, decoded = {"frame": 32, "bits": 100, "block": 8, **options}, LocalDecoder(), []

    def exchange(packet):
        reply, _, frames = decoder(packet)
        decoded.extend(frames)
        return reply

    encoder = plain.PlainEncoder(exchange, setup, late)
    for samples in frames_of(kind, setup["frame"]):
        encoder.send(samples.tolist())
    encoder.end()
    return encoder, decoded


@pytest.mark.parametrize("name", RUNS)
def test_every_threshold_is_the_same(name):
    encoder, decoded = run(name)
    assert [frame.bits_used for frame in decoded] == [100] * 6
    for ours, theirs in zip(encoder.frames, decoded, strict=True):
        assert ours.thresholds == theirs.thresholds.tolist()


def test_the_runs_meet_every_kind_of_event():
    tracked = [name for name, (*_, options) in RUNS.items() if "thresholds" not in options]
    met = sum((run(name)[0].met for name in tracked), Counter())
    events = {
        "restart",
        "late restart",
        "amendment",
        "retaken",
        "mixtures",
        "begin_search",
        "widen",
    }
    assert events | {"identity", "sym4"} <= set(met)


def test_the_page_gives_its_own_tracking_vector():
    """It holds an amendment, a change of basis and a search that the decoder asks for."""
    text = plain.PAGE[plain.PAGE.index("\ncrc_check =") :].replace("\n ", " ")
    vectors = dict(line.split(" = ") for line in text.splitlines() if " = " in line)
    samples = [0.5, 0.75, -1.25, 0.25, 0.25, 2, 0.375]
    frame = plain.Tracking({"frame": 7, "bits": 16}, (2024, 300), samples)
    for block in range(4):
        if packet := vectors.get(f"tracking_before_{block}"):
            *_, name, estimate = plain.msgpack.unpackb(bytes.fromhex(packet)[:-4])
            c = plain.read_correction(estimate, 7)
            frame.take_up(c, 4 * name) if block else frame.begin(c)
        frame.measure(4 * block, 4 * block + 4)
    assert frame.thresholds == list(map(float, vectors["tracking_thresholds"].split()))


def distance_from_a_tie(values):
    return np.abs(np.asarray(values) % 1 - 0.5).min()


def test_no_table_depends_on_a_maths_librarys_last_places():
    """Each entry is further from a tie than errors in the last places could take it."""
    likelihoods = [list(plain.unrounded_table(flips)) for flips in range(2, 14)]
    assert distance_from_a_tie(2**14 * np.array(likelihoods)) > 2**14 * 1e-11
    assert distance_from_a_tie(2**12 * ndtri((np.arange(2**16) + 0.5) / 2**16)) > 2**12 * 1e-11
    for size in 100, 128, 256, 512:
        for name in BASES:
            atoms = get_basis(name, size).synthesise(np.eye(size))
            assert distance_from_a_tie(2**30 * atoms) > 2**30 * 1e-15, (name, size)
