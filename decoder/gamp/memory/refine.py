"""A second opinion on a finished frame that is not sparse.

The bits' evidence is the frame plus white noise, r = x + N(0, q). So priors that would be too slow
for every block can still act at the end, as the denoiser D of a few more steps of message passing
(Metzler, Maleki and Baraniuk 2016). With v the sum of the variances, and h and c from `bit_site`:

    x, v = D(r, q)      u = t (A x − v s − τ) / σ      s = t h(u) / σ      σ² = v + noise
    1 / q = Σ c(u) / σ²      r = x + q Aᵀ s

On orthogonal rows, each row's v and c are raised by the λ of `pass_lifts`.
D blends the winner's own answer with those of `patches`, and last of all applies the `Lattice`.
Short frames have no patches, and are refined only if there is a lattice.
"""

from collections import deque
from statistics import median_high

import numpy as np

from signloop.base.arrays import Floats
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.memory.lattice import Lattice
from signloop.decoder.gamp.memory.past import Past
from signloop.decoder.gamp.memory.patches import Scaled, Similar
from signloop.decoder.gamp.noise import log_likelihoods
from signloop.decoder.likelihood import bit_sites, pass_lifts
from signloop.sensing.bases import get_basis

_MISFITS = 16  # errors that are tried


class Refinement:
    """It starts from the `winner`'s r and q, and from `samples` and their squared `errors` (N,)."""

    def __init__(
        self,
        winner: Hypothesis,
        seen: tuple[Floats, float],
        samples: Floats,
        errors: Floats,
        past: Past,
        flips: float,
    ) -> None:
        taken, count = winner.taken, winner.count
        self._rows, self._bits = taken.rows, taken.bits[:count]
        self._thresholds = _thresholds(winner)
        self._noise, self._flips = winner.noise, flips
        self._first = self._seen = seen
        self._start = self._damped = samples
        self._usual = usual = float(errors.mean())
        self._patches: list[Scaled | Similar] = []
        if len(samples) >= tuned.SHORTEST_REFINED:
            self._patches.append(Scaled(past.samples, samples, usual))
        if self._patches and len(past.samples) >= tuned.PATCH + tuned.NEIGHBOURS:
            self._patches.append(Similar(past.samples, samples, usual, seen[1]))
        self._own_doubt = tuned.OWN_DOUBT if self._patches else tuned.LONE_DOUBT
        leads, spreads = winner.cavities()
        deviations = np.sqrt(spreads + winner.noise)
        slopes, curvatures = bit_sites(leads / deviations, flips)
        self._scores = self._bits * slopes / deviations
        self._lifts = pass_lifts(curvatures * spreads / deviations**2, self._rows.order)

    def run(self, steps: int, lattice: Lattice | None = None) -> tuple[Floats, Floats] | None:
        """The means and variances (N,) after more steps. None if they have run wild."""
        with np.errstate(all="ignore"):
            for step in range(steps + 1):
                means, variances = self._denoise(*self._seen)
                if lattice:
                    means, variances = lattice.snap(means, variances)
                if step < steps:
                    self._listen(means, float(variances.sum()))
            moved = np.mean((means - self._start) ** 2)
        return (means, variances) if moved < tuned.MOST_REFINED * self._usual else None

    def _denoise(self, pseudo: Floats, noise: float) -> tuple[Floats, Floats]:
        slope = self._usual / self._first[1]
        own = self._start + min(slope, 1.0) * (pseudo - self._first[0])
        answers = [(own, np.full(len(own), self._own_doubt * slope * noise))]
        answers += [denoise(pseudo, noise) for denoise in self._patches]
        means, variances = map(np.array, zip(*answers, strict=True))
        weights = (self._usual / variances) ** tuned.DECISIVENESS
        weights /= weights.sum(axis=0)
        return own + (weights * (means - own)).sum(axis=0), (weights * variances).sum(axis=0)

    def _listen(self, means: Floats, spread: float) -> None:
        """From an estimate and its error to a new r and q."""
        bits, spreads = self._bits, spread * self._lifts
        deviations = np.sqrt(spreads + self._noise)
        gaps = self._rows.apply(means, 0, len(bits)) - spreads * self._scores - self._thresholds
        slopes, curvatures = bit_sites(bits * gaps / deviations, self._flips)
        self._scores += tuned.DAMPING * (bits * slopes / deviations - self._scores)
        self._damped = self._damped + tuned.DAMPING * (means - self._damped)
        noise = 1 / max(
            float(curvatures @ (self._lifts / deviations**2)), 1 / (spread + self._noise)
        )
        self._seen = self._damped + noise * self._rows.adjoint(self._scores), noise


class Refiner:
    """Finishes one stream's dense frames, and keeps them in its `past`."""

    def __init__(self, past: Past) -> None:
        self._past = past
        self._lattice: Lattice | None = None
        self._misfits: deque[float] = deque(maxlen=tuned.MISFIT_FRAMES)  # over the plain errors
        self._seen = self._due = 0  # samples
        # Loaded now, since a warm-up's frames are too short to need them.
        pass_lifts(bit_sites(np.empty(0), 0.0)[1], 0)

    def finish(
        self, winner: Hypothesis, samples: Floats, errors: Floats, flips: float, resolved: bool
    ) -> tuple[Floats, Floats]:
        """Better `samples` and squared `errors` (N,)."""
        past, refinement = self._past, None
        size = len(samples)
        # Patches would blur a frame whose samples stand alone.
        smooth = winner.any_basis or get_basis(winner.basis, size).smooth
        long = size >= tuned.SHORTEST_REFINED
        seen = winner.pseudo() if resolved and smooth and (long or self._lattice) else None
        if seen and seen[1] < tuned.MUTE * errors.mean():
            refinement = Refinement(winner, seen, samples, errors, past, flips)
        if refinement and long:
            if refined := refinement.run(tuned.REFINING_STEPS):
                samples, share = refined[0], refined[1].sum() / errors.sum()
                errors = errors * np.clip(tuned.REFINED_DOUBT * share, *tuned.CREDIT)
            else:
                refinement = None
        # The lattice is sought in samples that it has not touched, or it would confirm itself.
        past.append(winner.taken.frame, samples, errors)
        self._seen += size
        if self._seen >= self._due:
            self._lattice = Lattice.find(past.samples, past.errors)
            self._due = self._seen + min(self._seen, tuned.LATTICE_EVERY[bool(self._lattice)])
        if self._lattice is None:
            return samples, errors
        snapped, claims = (
            refinement and refinement.run(tuned.LATTICE_STEPS, self._lattice)
        ) or self._lattice.snap(samples, errors)
        # Noise on the levels, or a sample on the wrong one, shows only in the bits.
        error = float(errors.sum())
        self._misfits.append(_misfit(winner, snapped, float(claims.sum()), error, flips) / error)
        misfit = max(self._misfits[-1], median_high(self._misfits))
        kept, doubt = misfit / (misfit + 1), min(tuned.HIDDEN_MISFIT * misfit, 1.0)
        return snapped + kept * (samples - snapped), claims + doubt * (errors - claims)


def _thresholds(winner: Hypothesis) -> Floats:
    """Those of its bits (m,), less the comparator's offset."""
    return winner.taken.effective[: winner.count] - winner.offsets_found(winner.basis)[2]


def _misfit(
    winner: Hypothesis, samples: Floats, claimed: float, plain: float, flips: float
) -> float:
    """The squared error of `samples` (N,), beyond the `claimed`, that the winner's bits call for.

    The error v, from `claimed` to well past `plain`, maximises Π Z(t (a·x − τ) / √(v + noise)).
    """
    taken, count = winner.taken, winner.count
    leads = taken.bits[:count] * (taken.rows.apply(samples, 0, count) - _thresholds(winner))
    totals = np.geomspace(claimed, max(tuned.MOST_MISFIT * plain, claimed), _MISFITS)
    fits = log_likelihoods(leads, np.full(count, winner.noise), totals, flips)
    return float(totals[fits.argmax()]) - claimed
