"""A tiny stream, run before the real one so that no block waits for a kernel or an import.

tests/decoder/test_warm_up.py holds that awkward streams need nothing more.
"""

import numpy as np

from signloop.base.arrays import Floats
from signloop.channel.methods import OWN
from signloop.channel.setup import Setup, is_own_basis
from signloop.sensing.bases import EXTRA, get_basis
from signloop.sensing.comparator import HeldSignal
from signloop.sensing.estimate import Correction
from signloop.sensing.feedback import Payload, write_correction
from signloop.sensing.frame_state import FrameState

_AUTO_TRANSFORMS = ("dct", "sym4")
_LONG_FRAME = 256  # at which a wavelet is a sparse matrix, as at any greater length


def miniature(setup: Setup) -> Setup:
    """A setup that runs the kernels of `setup` on frames of 16 samples, with no user's code."""
    changes: dict[str, object] = {
        "frame": 16, "bits": 64, "block": 16, "initial_bits": 0, "target_snr": None,
        "decoder_sparsity": 1, "sweeps": 1, "feedback_rate": None, "rows_digest": None,
        "rule_digest": None,
    }  # fmt: skip
    if setup.rule.own:
        changes["thresholds"] = "tracking" if setup.rule.tracks else "estimate"
    if setup.rows == OWN:
        changes["rows"] = "sign"
    if is_own_basis(setup.basis):
        changes["basis"] = "identity"
    if setup.calibration and setup.calibration.cell_gains:
        changes["calibration"] = setup.calibration.model_copy(update={"cell_gains": (1.0,) * 16})
    return setup.model_copy(update=changes)


def held(samples: Floats, bits: int) -> HeldSignal:
    """An ideal comparator that holds `samples` (N,)."""
    unflipped = np.ones(bits)
    return HeldSignal(
        lambda rows: (np.array([rows.apply(samples, 0, bits), unflipped]), np.empty(0))
    )


def warm_up(setup: Setup) -> None:
    """The encoder's part: a frame unaided, then a restart, an amendment, and a call to search."""
    small = miniature(setup)
    state, ones = FrameState(small, 0, 0), np.ones(small.frame + EXTRA)
    comparator = held(np.linspace(-1, 1, small.frame), small.bits)
    amendment = Correction(spread=1.0, places=np.arange(len(ones)), shifts=ones, variances=ones)
    restart = amendment._replace(basis="identity")
    step, given = None if small.feedback == "exact" else 1.0, small.feedback == "thresholds"
    for block, correction in enumerate(
        (None, restart, amendment, amendment._replace(search=(1, 8)))
    ):
        payload: Payload = write_correction(correction, step) if correction and not given else ()
        state.measure(block if payload else 0, payload, comparator)
    state.write(0, 0, 0)
    if setup.rule.own:  # it predicts as `estimate` does, and compares apart from its kernel
        ahead = small.model_copy(update={"thresholds": "estimate"})
        FrameState(ahead, 0, 0).measure(0, (), comparator)
    load_bases(setup)


def load_bases(setup: Setup) -> None:
    """The libraries behind each basis that a correction may name, which depend on its size."""
    if setup.rows != "fast" and not is_own_basis(setup.basis):
        size = min(setup.frame, _LONG_FRAME)
        for name in _AUTO_TRANSFORMS if setup.basis == "auto" else (setup.basis,):
            get_basis(name, size).project(np.zeros((1, size)))
