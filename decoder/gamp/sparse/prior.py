"""The prior over one basis, as it is carried from frame to frame. `learning` gives the model."""

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp.constants import (
    GAIN_WEIGHT,
    LEVEL_JUMP,
    PRIOR_MEMORY,
    SHED,
    SLAB_RATIO,
    TELLABLE,
)
from signloop.decoder.gamp.sparse.layout import Layout, get_layout
from signloop.decoder.gamp.sparse.learning import CHANCES, COUNTS, FOUND, RESOLVED, TERMS, THETA
from signloop.decoder.gamp.sparse.state import COMPONENTS, FIRST_SLAB, SPIKE
from signloop.sensing.bases import EXTRA, get_basis

# Before any frame, in imagined coefficients: the spike, the guard and the three slabs.
_SMOOTH_COUNTS = (0.1, 0, 1.5, 3, 0.3, 0)
_SLAB_COUNTS = (0.1, 1, 0.02)
_SLABS = np.array([1 / SLAB_RATIO, 1.0, np.inf])  # variances over θ. The widest is never shed
# θ: a floor, the coefficient's usual energy, and its four groups of neighbours.
_SMOOTH_THETA = (0.3, 0.1, 0.2, 0.1, 0.03, 0.1)


@fast_kernel
def _nonzeros(bands: Integers, history: Floats) -> float:
    total = 0.0
    for band in bands:
        total += 1 - history[CHANCES, band, SPIKE] if band >= 0 else 0.0
    return total


@fast_kernel
def _energies(bands: Integers, history: Floats, usual: Floats, power: float) -> Floats:
    """Each coefficient's `usual` energy; or with a `power`, its share of that as a nonzero."""
    energies, each = np.zeros(len(bands) + EXTRA), power / _nonzeros(bands, history)
    for j, band in enumerate(bands):
        if band >= 0:
            energies[j] = (1 - history[CHANCES, band, SPIKE]) * each if power else usual[j]
    return energies


@fast_kernel
def _fade(
    state: Floats,
    usual: Floats,
    first_counts: Floats,
    energies: Floats,
    rate: float,
    theta_gain: float,
    usual_gain: float,
) -> float:
    """Draw a table and the `usual` energies towards the first and the new, in place. Returns Σ."""
    for band in range(state.shape[1]):
        state[THETA, band, 0] *= theta_gain
        for term in range(TERMS):
            counts, resolved = state[COUNTS, band], state[RESOLVED, band]
            counts[term] += (1 - PRIOR_MEMORY) * (first_counts[band, term] - counts[term])
            resolved[term] += (1 - PRIOR_MEMORY) * (1 - resolved[term])
            state[FOUND, band, term] = state[THETA, band, term] * resolved[term]
    for j in range(len(usual)):
        usual[j] = rate * energies[j] + (1 - rate) * usual_gain * usual[j]
    return float(usual.sum())


class Prior:
    """What a stream's frames have taught one model. `power` is a frame's expected energy."""

    def __init__(
        self, basis: str, size: int, bits: int, power: float, layout: Layout | None = None
    ) -> None:
        """By default the `layout` is the basis's own. Without neighbours, most terms are zeros."""
        self.basis = get_basis(basis, size)
        self.layout = layout = layout or get_layout(basis, size)
        self.compressible = bool(len(layout.neighbours))
        self.frames = 0
        self.power = power
        self.faint = 0.0  # how many coefficients a frame leaves barely resolved
        self.hiss = 0.0  # the variance of the spike
        bands = layout.band_count
        self.usual = np.full(size, power / size)
        self.history = history = np.zeros((5, bands, TERMS))
        if self.compressible:
            members = np.bincount(layout.bands[layout.bands >= 0], minlength=bands).clip(1)
            # Most recordings have their energy at low frequencies.
            levels = members**-1.5 / (members**-0.5).sum() * power
            self.usual = levels[layout.bands]
            self._first_counts = np.array([_SMOOTH_COUNTS] * bands)
            history[THETA] = _SMOOTH_THETA
            history[THETA, :, 0] *= levels
        else:
            # With fewer bits a sample, only a sparser frame can be recovered at all.
            zeros = min(max(16 * size / bits, 8), 200)
            spikes = (5 * zeros, zeros, 0.3) if bands > 1 else (zeros,)
            self._first_counts = np.array([(spike, 0, *_SLAB_COUNTS, 0) for spike in spikes])
            history[THETA] = 1.0
            history[THETA, :, 0] = zeros * power / size
        history[COUNTS] = self._first_counts
        history[CHANCES] = self._first_counts / self._first_counts.sum(axis=1, keepdims=True)
        history[RESOLVED] = 1.0
        history[FOUND] = history[THETA]

    @property
    def gain_weight(self) -> float:
        return GAIN_WEIGHT if self.frames else 0.0

    def nonzeros(self, lessons: Floats) -> float:
        """How many a frame is expected to have, given its `lessons` so far."""
        return float(len(self.usual)) if self.hiss else _nonzeros(self.layout.bands, lessons)

    def expected_energies(self) -> Floats:
        """Each coefficient's variance (N + 2,) before any bit; zero for the offsets."""
        shared = 0.0 if self.compressible else self.power
        return _energies(self.layout.bands, self.history, self.usual, shared)

    def remember(self, lessons: Floats, gain: float, energies: Floats, least: float = 0.0) -> None:
        """Take in a frame's lessons, gain and `energies` (N,), if their sum is over `least`."""
        total = float(np.add.reduce(energies))
        if not total > least:
            return
        ratio = total / self.power
        jumped = not 1 / LEVEL_JUMP < ratio < LEVEL_JUMP
        # A frame that met the wrong level has learned wrong chances, but its energy is right.
        # Frames that are still open share the old arrays.
        self.history = (self.history if jumped and self.frames else lessons).copy()
        self.usual = self.usual.copy()
        gains = (gain, ratio) if not self.frames else (ratio, ratio) if jumped else (1.0, 1.0)
        self.frames += 1
        rate = max(1 / (self.frames + 2), 1 - PRIOR_MEMORY)
        self.power = _fade(self.history, self.usual, self._first_counts, energies, rate, *gains)

    def shed(self, noise: float) -> None:
        """Count as zeros a share of any slab that r = x + N(0, `noise`) cannot tell from zero.

        No bit speaks against such a slab, so EM would keep the weight that a poor start gave it.
        """
        if self.compressible or self.hiss:
            return
        self.history = history = self.history.copy()
        counts, variances = history[COUNTS], history[THETA, :, :1] * _SLABS
        lost = SHED * counts[:, FIRST_SLAB:COMPONENTS] * (variances < TELLABLE * noise)
        counts[:, FIRST_SLAB:COMPONENTS] -= lost
        counts[:, SPIKE] += lost.sum(axis=1)
        history[CHANCES] = counts / counts.sum(axis=1, keepdims=True)
