"""The model with memory, as the contest sees it."""

import math

from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.memory.past import Past
from signloop.decoder.gamp.memory.recall import Recall
from signloop.decoder.gamp.model import Model
from signloop.decoder.gamp.stream import Outlook, StreamModel
from signloop.sensing.estimate import Estimate
from signloop.sensing.rows import Measurements


class Memory(Model):
    """The frame goes on from the samples before it, or resembles some that came earlier."""

    name = "memory"
    favoured = True  # where no prior fits well, its worst frames are the best
    widens_itself = True

    def __init__(self, stream: StreamModel, past: Past) -> None:
        super().__init__(stream)
        self._past = past

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        stream = self.stream
        bias = stream.bias(outlook.power)
        variance = bias.variance if bias.frames else bias.expected_variance
        noise = self.noise.expect(stream.energy)
        bank = Recall(taken, self._past, (bias.mean, variance), stream.flips.rate, noise)
        if outlook.fresh or not stream.known:
            bank.widen(math.sqrt(outlook.power))
        return bank

    def foresee(self, hypothesis: Hypothesis) -> Estimate | None:
        return Estimate(*hypothesis.moments(self.stream.teacher.basis), self.stream.conditions)


def memory_models(stream: StreamModel) -> list[Model]:
    """Those that suit the stream."""
    setup = stream.setup
    suits = setup.rows != "fast" and setup.frame <= tuned.LONGEST_FRAME
    return [Memory(stream, stream.past)] if suits and stream.past else []
