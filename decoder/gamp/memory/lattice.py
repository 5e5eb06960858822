"""Signals that have been through a converter already, and take only evenly spaced values.

Such a signal's characteristic function has a peak at 1 / Δ and none at 1 / 2Δ. Once the error is
well under the spacing Δ, each sample is drawn to the nearest values by one exact Bayes step.
"""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats

_FEWEST_SAMPLES = 200
_FINEST, _COARSEST = 3.0, 100.0  # spacings that are sought, in deviations of the error
_SPAN = 1024  # deviations either side of the median that are looked at
_FEWEST_VALUES = 6.0  # in real use. A few plateaus fit some lattice by chance
_PEAK = 0.15  # in both halves of the samples
_HARMONIC = 0.7  # of the highest contrast, which the true spacing reaches too
_LEAST_BLUR = 1e-3  # of a spacing: no converter's levels are more even
_OFF_LATTICE = 0.02  # the share of samples that are allowed to lie anywhere


class Lattice(NamedTuple):
    """The values `origin` + k `spacing`. The k-th has the variance `blur` + `doubt` k².

    Those variances are in squared spacings.
    """

    origin: float
    spacing: float
    blur: float
    doubt: float

    @classmethod
    def find(cls, samples: Floats, errors: Floats) -> Lattice | None:
        """In these estimates, given their expected squared errors."""
        deviation, centre = math.sqrt(np.median(errors)), float(np.median(samples))
        away = (samples - centre) / deviation
        away = away[np.abs(away) < _SPAN]
        if len(away) < _FEWEST_SAMPLES:
            return None
        # Histograms in bins of a quarter deviation, padded so that a peak's place is sharp.
        bins = 32 * _SPAN
        cells = np.rint(4 * away).astype(int) % bins
        halves = [
            np.fft.rfft(np.bincount(part, minlength=bins)) / len(part)
            for part in np.array_split(cells, 2)
        ]
        spectrum = (halves[0] + halves[1]) / 2
        places = np.arange(int(bins / 4 / _COARSEST), int(bins / 4 / _FINEST))
        contrast = np.abs(spectrum[places]) - np.abs(spectrum[places // 2])
        # Odd harmonics stand out too, so take the first that is nearly the highest.
        first = int(np.argmax(contrast >= _HARMONIC * contrast.max()))
        peak = int(places[first + contrast[first : first + places[first] // 2].argmax()])
        spacing, phase = bins / 4 / peak, float(np.angle(spectrum[peak]))
        least = max(_PEAK, 5 / math.sqrt(len(away)))
        if (
            contrast.max() < least
            or min((half[peak] * np.exp(-1j * phase)).real for half in halves) < least
        ):
            return None
        counts = np.unique(np.rint(away / spacing + phase / (2 * math.pi)), return_counts=True)[1]
        if len(away) ** 2 < _FEWEST_VALUES * (counts @ counts):
            return None
        origin = centre - phase / (2 * math.pi) * spacing * deviation
        return cls._fitted(centre + away * deviation, origin, spacing * deviation)

    @classmethod
    def _fitted(cls, samples: Floats, origin: float, spacing: float) -> Lattice:
        """Newton's steps on Σ cos 2πk, where k counts spacings from the origin.

        Samples on the wrong level, or on none, do not bias it. The variances are Huber's (1967).
        """
        for _ in range(2):
            origin += spacing * round((samples.mean() - origin) / spacing)
            steps = (samples - origin) / spacing
            sines = np.sin(2 * math.pi * steps)
            curvature = 2 * math.pi * max(np.cos(2 * math.pi * steps).mean(), _PEAK) * len(steps)
            levers = np.rint(steps) / np.mean(steps**2)  # unrounded, they would share the errors
            origin += spacing * sines.sum() / curvature
            spacing *= 1 + float(sines @ levers) / curvature
        blur, doubt = (float(part @ part) / curvature**2 for part in (sines, sines * levers))
        return cls(float(origin), float(spacing), blur + _LEAST_BLUR**2, doubt)

    def snap(self, samples: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """The posterior means and squared errors, given those without the lattice. All are (N,)."""
        steps, variances = (samples - self.origin) / self.spacing, errors / self.spacing**2
        moves = np.rint(steps) - steps + np.array([[-1.0], [0.0], [1.0]])
        blur = self.blur + self.doubt * steps**2
        both = variances + blur
        chances = np.exp(-0.5 * moves**2 / both) / np.sqrt(2 * math.pi * both)
        moves, total = moves * (variances / both), chances.sum(axis=0) + _OFF_LATTICE
        move = (chances * moves).sum(axis=0) / total
        near = (chances * (moves**2 + blur * variances / both)).sum(axis=0)
        left = (near + _OFF_LATTICE * variances) / total - move**2
        sharp = both < 0.25  # otherwise three values do not cover it, and it gains nothing
        return samples + sharp * move * self.spacing, np.where(
            sharp, left * self.spacing**2, errors
        )
