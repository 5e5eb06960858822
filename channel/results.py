"""What a decoder makes of a stream. None of it crosses the modelled link."""

import math
from typing import NamedTuple

import numpy as np

from signloop.base.arrays import Floats, Integers

MAX_SNR_DB = 400.0
"""What an exact reconstruction scores, so that statistics and JSON stay finite."""


def decibels(power: float, error: float) -> float:
    """power / error, within ±400 dB. NaN where there is no power, or no error is known."""
    if not (power > 0 and error >= 0):
        return math.nan
    ratio_db = 10 * (math.log10(power) - math.log10(error)) if error else math.inf
    return max(-MAX_SNR_DB, min(ratio_db, MAX_SNR_DB))


class Moments(NamedTuple):
    """How many samples there are, their mean, and their variance about it."""

    size: int = 0
    mean: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, samples: Floats) -> Moments:
        """Gaps are left out. Equal samples have a variance of exactly zero."""
        if not (size := len(samples)):
            return cls()
        steps = samples - samples[0]
        if math.isnan(shift := float(steps.sum()) / size):
            return cls.of(samples[np.isfinite(samples)])
        steps -= shift
        return cls(size, float(samples[0]) + shift, float(steps @ steps) / size)

    def joined(self, other: Moments) -> Moments:
        """Of both sets of samples together (Chan, Golub and LeVeque 1979)."""
        if not (size := self.size + other.size):
            return self
        share, shift = other.size / size, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * shift * shift) + share * other.variance
        return Moments(size, self.mean + share * shift, variance)

    def power_about(self, level: float) -> float:
        return self.variance + (self.mean - level) * (self.mean - level)


class Hint(NamedTuple):
    """What a tracking encoder believed after `count` bits. Its other coefficients are near zero."""

    count: int  # type: ignore[assignment]
    basis: str
    spread: float  # the sum of its variances
    places: Integers
    means: Floats


class DecodedFrame(NamedTuple):
    """One frame, as long as the input's. `samples` is NaN in gaps, and all NaN if it was lost."""

    number: int
    samples: Floats
    lost: bool = False
    predicted_error: float = math.nan  # RMS, in the signal's units
    bits_used: int = 0
    basis: str = ""
    trail: tuple[tuple[int, Floats], ...] = ()  # where asked for: (bits, estimate) at each update
    bits: Floats | None = None
    thresholds: Floats | None = None
    hints: tuple[Hint, ...] = ()  # what the decoder learned from its replica of the encoder
    resolved: bool = True  # False where the bits did not pin the frame down
    omitted: tuple[int, int, float, float] | None = None  # the samples' length and `Moments`
    left: int = 0  # the bits through which the decoder left the frame to the encoder

    @property
    def length(self) -> int:
        return self.omitted[0] if self.omitted else len(self.samples)

    @property
    def moments(self) -> Moments:
        return Moments(*self.omitted[1:]) if self.omitted else Moments.of(self.samples)

    @property
    def predicted_snr_db(self) -> float:
        """The frame's expected variance over its expected error, so that no offset adds to it."""
        error = self.predicted_error * self.predicted_error
        return decibels(self.moments.variance + error, error)

    def without_samples(self) -> DecodedFrame:
        """For a peer that wants only the predictions."""
        return self._replace(samples=np.empty(0), trail=(), omitted=(self.length, *self.moments))

    def __repr__(self) -> str:
        state = "lost" if self.lost else f"predicted_error={self.predicted_error:.3g}"
        doubt = "" if self.resolved or self.lost else ", unresolved"
        return f"DecodedFrame({self.number}, {self.length} samples, {state}{doubt})"
