"""The interface of a prior. To add one, write a `Model` and list it in `decoder.default_models`."""

from abc import ABC, abstractmethod

from signloop.base.arrays import Floats
from signloop.decoder.algorithm import Hinter
from signloop.decoder.gamp.constants import BITS_A_READING
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.noise import Noise
from signloop.decoder.gamp.stream import Outlook, StreamModel
from signloop.sensing.estimate import Estimate, Hint
from signloop.sensing.rows import Measurements


class Model(ABC):
    """A prior, and what it has learned of one stream. `name` is unique in the stream."""

    name: str
    basis: str | None = None
    """The one in which it takes frames to be sparse, if it does."""
    exact = False
    """Whether it expects exact zeros there, and so can win a frame of very high SNR."""
    favoured = False
    """Whether it stays in the contest, with a head start, while frames come out coarse."""
    widens_itself = False
    """Whether a running hypothesis covers any new signal, so that no untrained one need join it."""

    def __init__(self, stream: StreamModel) -> None:
        self.stream = stream
        self.noise = Noise()

    @property
    def blur(self) -> float:
        """About the variance that one frame's bits leave of any coefficient, under its noise."""
        return BITS_A_READING * self.noise.expect(self.stream.energy) / self.stream.setup.bits

    @abstractmethod
    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        """A hypothesis that has seen no bit, or None if the model has no chance on this frame."""

    def is_promising(self) -> bool:
        """Whether it is worth its time in a routine contest. After a surprise, all enter."""
        return True

    def follow(self, taken: Measurements, hint: Hint) -> Hypothesis | None:
        """A hypothesis that goes on from the encoder's belief, if the model can express that."""
        return None

    def skip(self, hypothesis: Hypothesis, hinter: Hinter) -> bool:
        """Move a hypothesis on to the encoder's belief, if that is far sharper than its prior.

        Any bits between are left unread.
        """
        return False

    def foresee(self, hypothesis: Hypothesis) -> Estimate | None:
        """An initial estimate from a hypothesis that has seen no bit, if it beats the teacher's."""
        return None

    def learn(self, hypothesis: Hypothesis, won: bool, clear: bool) -> None:  # noqa: B027
        """Take in a finished frame. Unless it is `clear`, it says only that the signal is small."""

    def study(self, frames: Floats) -> None:  # noqa: B027
        """Learn from a library's frames (count, N), before the stream begins."""
