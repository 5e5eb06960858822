"""What each prior gives the contest: a posterior for one frame, which scores bits and uses them."""

import math
from abc import ABC, abstractmethod

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.decoder.gamp.constants import OUTLYING
from signloop.decoder.likelihood import SCORING_FLIPS, log_chance
from signloop.sensing.bases import BIAS, EXTRA, OFFSET, get_basis
from signloop.sensing.estimate import Hint
from signloop.sensing.rows import Measurements


def frame_of(hint: Hint, size: int) -> Floats:
    """The frame (N,) that the encoder believes in."""
    mean = np.zeros(size + EXTRA)
    mean[hint.places] = hint.means
    return get_basis(hint.basis, size).frame(mean)


@fast_kernel
def variation(samples: Floats) -> float:
    """Σ (x − x̄)² over `samples` (N,)."""
    mean, total = samples.mean(), 0.0
    for value in samples:
        total += (value - mean) ** 2
    return total


@fast_kernel
def _advantage(leads: Floats, deviations: Floats, start: int, stop: int) -> float:
    margins = leads[start:stop] / deviations[start:stop]
    return log_chance(margins, SCORING_FLIPS) + len(margins) * math.log(2)


class Hypothesis(ABC):
    """One account of a frame. It has taken in the first `count` bits of `taken`.

    `evidence` is the log chance that it gave those bits, each before it knew it. `leads` and
    `deviations` (M,) are those predictions: t (p − τ) and the deviation of p, noise included.
    `name` is its model's, and `basis` the one whose rows are watched for a missed coefficient.
    """

    name = ""
    any_basis = False  # whether `moments` can give whichever basis is preferred
    learns_scale = False  # whether its prior grows to suit the frame
    basis = "identity"
    noise = 0.0
    favour = 0.0  # the part of its evidence that was given for this frame, and is not carried over

    def __init__(self, taken: Measurements) -> None:
        self.taken = taken
        self.count = 0
        self.evidence = 0.0
        self.leads, self.deviations = np.empty((2, len(taken.bits)))

    @abstractmethod
    def advance(self, count: int) -> None:
        """Score the bits up to `count`, and then take them in."""

    @abstractmethod
    def widen(self, distance: float) -> None:
        """The frame lies this far from the estimate: forget what says otherwise."""

    @abstractmethod
    def polish(self, noise: float | None = None) -> None:
        """No more bits will come. With `noise`, solve again under that variance."""

    @property
    @abstractmethod
    def error(self) -> float:
        """The expected ‖x − x̂‖²."""

    @abstractmethod
    def samples(self) -> Floats:
        """The estimate (N,)."""

    @abstractmethod
    def moments(self, preferred: str) -> tuple[str, Floats, Floats]:
        """A basis, `preferred` if any will do, and the means and variances (N + 2,) in it."""

    @abstractmethod
    def cavities(self) -> tuple[Floats, Floats]:
        """Each bit's t (p − τ) and the variance of p, without noise, given all the other bits."""

    @property
    def nonzeros(self) -> float:
        """How many coefficients it expects to matter."""
        return math.inf

    def advantage(self, bits: int) -> float:
        """The nats by which it has foretold the last so many bits better than a coin, which is how
        well the thresholds themselves did."""
        return _advantage(self.leads, self.deviations, max(self.count - bits, 0), self.count)

    def look_back(self, start: int) -> int | None:
        """The first bit from `start` on that it now rules out, if any.

        From there on, cavities take the place of its predictions.
        """
        leads, spreads = self.cavities()
        deviations = np.sqrt(spreads + self.noise)
        ruled_out = leads[start:] < -OUTLYING * deviations[start:]
        if not ruled_out.any():
            return None
        first = start + int(ruled_out.argmax())
        self.leads[first : self.count] = leads[first:]
        self.deviations[first : self.count] = deviations[first:]
        return first

    def hindsight(self) -> float:
        """The log chance of each bit given all the others, summed. It pays for no surprise."""
        leads, spreads = self.cavities()
        return log_chance(leads / np.sqrt(spreads + self.noise), SCORING_FLIPS)

    def offsets_found(self, basis: str) -> tuple[float, float, float, float]:
        """The mean and variance of the frame's level, and then those of the comparator's offset."""
        _, mean, variance = self.moments(basis)
        return (
            float(mean[OFFSET]),
            float(variance[OFFSET]),
            float(mean[BIAS]),
            float(variance[BIAS]),
        )

    def settled_level(self, level: float, variance: float) -> tuple[float, float]:
        """The level and its variance once its model has learned, which may know it better."""
        return level, variance

    def tail(self) -> float:
        """Error that its prior cannot express, and that `error` therefore lacks."""
        return 0.0

    def latency(self) -> int:
        """The bits that it would take for a missed coefficient to show."""
        return 0

    def pseudo(self) -> tuple[Floats, float] | None:
        """r (N,) and q, such that the bits say what r = x + N(0, q) would; if it has them."""
        return None

    def sample_errors(self) -> Floats | None:
        """Each sample's expected squared error (N,), if it knows more than their sum."""
        return None


class Silence(Hypothesis):
    """The frame is zero, to within `deviation`. Every stream starts so, and a search finds it."""

    def __init__(self, taken: Measurements, size: int, deviation: float) -> None:
        super().__init__(taken)
        self._size = size
        self.deviations[:] = self._deviation = deviation

    def advance(self, count: int) -> None:
        self.leads[:count] = -(self.taken.bits * self.taken.effective)[:count]
        self.count = count

    def widen(self, distance: float) -> None:
        self.evidence = -math.inf

    def polish(self, noise: float | None = None) -> None:
        pass

    @property
    def error(self) -> float:
        return self._deviation**2

    def samples(self) -> Floats:
        return np.zeros(self._size)

    def moments(self, preferred: str) -> tuple[str, Floats, Floats]:
        count = self._size + EXTRA
        return "identity", np.zeros(count), np.full(count, self.error / count)

    def cavities(self) -> tuple[Floats, Floats]:
        return self.leads[: self.count], self.deviations[: self.count] ** 2
