"""The test vectors of docs/protocol.md, from the code.

`python tests/protocol/vectors.py` prints them, and with `--write` puts them in the page.
"""

import re
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np

from signloop.channel import wire
from signloop.channel.messages import VERSION, Bits, End, Feedback, Hello
from signloop.channel.serial_frames import enframe
from signloop.channel.setup import Setup
from signloop.encoder.frontend import FrontEnd
from signloop.sensing.analogue import Analogue
from signloop.sensing.estimate import Conditions, Correction, Mixtures
from signloop.sensing.feedback import ThresholdCodec, pack_numbers, write_correction
from signloop.sensing.frame_state import FrameState
from signloop.sensing.generator import row_words
from signloop.sensing.likelihood import likelihood_table
from signloop.sensing.rows import DenseRows, FastRows

PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"
BLOCK = re.compile(r"(?<=```text\n)crc_check =.*?(?=\n```)", re.DOTALL)

SEED, FRAME, ROW = 2024, 300, 5
SIGNAL = np.array([0.5, 0.75, -1.25, 0.25, 0.25, 2.0, 0.375])
CODES = [0, 1, -1, 255, 256, -256, 2047, -2048, 1000, -1000]


def signed(values):
    return " ".join(f"{int(value):+}" for value in values)


def reals(values):
    return " ".join(repr(float(value)) for value in values)


def board_vectors():
    yield "crc_check", f"{zlib.crc32(b'123456789'):08x}"
    yield "row_words", " ".join(f"{word:08x}" for word in row_words(SEED, FRAME, ROW, 4))
    yield "sign_row", signed(DenseRows(Setup(frame=40), SEED, FRAME).matrix[ROW])
    setup = {
        "frame": 100, "bits": 200, "block": 10, "feedback": "thresholds",
        "thresholds": "estimate", "dac_bits": 12, "full_scale": 8,
    }  # fmt: skip
    channel = {"name": "board", "unit": "", "sample_rate": 1000}
    yield "hello", wire.pack(Hello(VERSION, 1, 70000, SEED, FRAME, setup, channel)).hex(" ")
    payload = ThresholdCodec(Setup(**setup)).write(np.array(CODES) / 256)
    yield "feedback_serial", enframe(wire.pack(Feedback(1, FRAME, 3, 3, payload))).hex(" ")
    yield "feedback_codes", signed(CODES)
    bits = wire.pack(Bits(1, FRAME, 3, (3,), b"\x35\x02", 0))
    yield "bits", bits.hex(" ")
    yield "bits_serial", enframe(bits).hex(" ")
    yield "end", wire.pack(End(1, FRAME + 1)).hex(" ")


def row_vectors():
    gaussian = DenseRows(Setup(frame=7, rows="gaussian"), SEED, FRAME)
    yield "gaussian_row", signed(4096 * gaussian.matrix[ROW])
    orthogonal = DenseRows(Setup(frame=8, rows="orthogonal"), SEED, FRAME)
    yield "orthogonal_rows", signed(orthogonal.matrix[6:10].ravel())
    fast = FastRows(Setup(frame=7, bits=16, rows="fast", thresholds="zero"), SEED, FRAME)
    yield "fast_levels", reals(fast.apply(SIGNAL, 0, 16))
    signs = DenseRows(Setup(frame=7), SEED, FRAME)
    for basis in ("dct", "db2"):
        yield f"{basis}_features", signed(2**30 * signs.features(basis)[ROW, :7])


def coding_vectors():
    yield "likelihood", signed(2**14 * likelihood_table(9)[[0, 80, 96, 140]].ravel())
    yield "numbers", pack_numbers(np.array([0, 1, 2, 62, 63, 100000])).tobytes().hex(" ")
    yield "short_bits", wire.pack(Bits(1, FRAME, 3, (3,), b"\x35\x02", 17)).hex(" ")


def correction(basis, scale, **fields):
    shifts = np.array([0.4, -1.1, 1.3, -0.9, 0.7]) * (1 if basis else scale)
    variances = scale * np.array([2, 9, 0, 1, 0.5])
    conditions = Conditions(noise=scale / 8, flips=9, usual=2.0, probes=2)
    made = Correction(basis, conditions, None, 8 / scale, 16 * scale)._replace(
        places=np.array([1, 2, 4, 6, 7]), shifts=shifts, variances=variances, **fields
    )
    return write_correction(made, scale / 4)


def rule_vectors():
    initial = correction("identity", 0.25, checks=1)
    mixtures = Mixtures(np.array([[0.6, 0.1, 0.2, 0.1]]), np.array([[0, 0.1, 1, 4]]))
    # By block: the name of the correction that is taken up before it, and the correction.
    tracked = {
        0: (FRAME, correction("identity", 0.25, mixtures=mixtures, precision=0.0)),
        1: (1, correction(None, 0.125)),
        3: (2, correction("db2", 0.125, retaken=3, search=(0.5, 8.0))),
    }
    cases = {
        "dither": ({"thresholds": "dither"}, {0: (FRAME, initial)}),
        "delta": ({"thresholds": "delta"}, {}),
        "estimate": (
            {"thresholds": "estimate", "dac_bits": 8, "full_scale": 4},
            {0: (FRAME, initial), 2: (2, correction("dct", 0.125, search=(0.25, 2.0)))},
        ),
        "tracking": ({}, tracked),
    }
    for rule, (options, adopted) in cases.items():
        setup = Setup(frame=7, bits=16, block=4, **options)
        state = FrameState(setup, SEED, FRAME)
        held = FrontEnd(setup, Analogue(), np.random.SeedSequence(0)).hold(FRAME, SIGNAL)
        for block in range(setup.blocks):
            name, payload = 0, ()
            if block in adopted:
                name, payload = adopted[block]
                place = (FRAME, name) if block else (FRAME - 1, setup.blocks)
                feedback = wire.pack(Feedback(1, *place, name, payload))
                yield f"{rule}_before_{block}", feedback.hex(" ")
            state.measure(name, payload, held)
        yield f"{rule}_thresholds", reals(state.taken.thresholds)
        yield f"{rule}_bits", wire.pack(state.write(1, FRAME, 0)).hex(" ")


def fresh():
    vectors = (*board_vectors(), *row_vectors(), *coding_vectors(), *rule_vectors())
    wrapper = textwrap.TextWrapper(100, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{name} = {value}") for name, value in vectors)


def published():
    return BLOCK.search(PAGE.read_text("utf-8"))[0]


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        PAGE.write_text(BLOCK.sub(fresh(), PAGE.read_text("utf-8")), "utf-8")
    else:
        print(fresh())
