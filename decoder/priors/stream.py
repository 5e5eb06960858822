"""What a prior must give, and the stream and the lone frame that are decoded under one."""

import math
from abc import ABC, abstractmethod

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.setup import Setup
from signloop.decoder.algorithm import Algorithm
from signloop.decoder.gamp.constants import NOISE_PROOF
from signloop.decoder.gamp.decoder import Gamp
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.model import Model
from signloop.decoder.gamp.noise import NoiseFit
from signloop.decoder.gamp.stream import Outlook, StreamModel
from signloop.sensing.rows import Measurements

MAX_FRAME = 1024
"""A posterior here has a full covariance, so a bit costs N²."""

_FAR_LARGER = 10.0
_ALONE_FLIPS, _ALONE_STRIDE = 0.01, 20


class Prior(ABC):
    """`label` names it in a recording. `size` is its frame size, or None if any will do."""

    label: str
    size: int | None = None
    any_rows = False  # whether it stays sound on rows that each see little of the frame

    @abstractmethod
    def hypothesis(
        self, setup: Setup, taken: Measurements, flips: float, noise: float, norm: float
    ) -> Hypothesis:
        """A frame's posterior before any bit. `norm` is how large frames have been."""

    def algorithm(self, setup: Setup) -> Algorithm:
        self.check(setup.frame)
        if setup.rows == "fast":
            raise InputError("a prior of your own needs dense rows; use --rows sign")
        return Gamp(setup, models=lambda stream: [Told(stream, self)])

    def check(self, size: int, most: int = MAX_FRAME) -> None:
        if self.size not in (None, size):
            raise InputError(
                f"the prior is for frames of {self.size}, not {size}; "
                f"use --frame {self.size}, or a prior made for {size}"
            )
        if size > most:
            raise InputError(f"this prior allows frames of up to {most}; use a shorter --frame")


def mixer_gain(setup: Setup) -> float:
    """Inference works in the comparator's units, which are the signal's times this."""
    return setup.calibration.mixer_gain if setup.calibration else 1.0


def shortfall(setup: Setup, norm: float, energy: float) -> float:
    """How many times frames of this `norm` outgrow a prior's `energy`, if by far; or else 1."""
    ratio = (norm / mixer_gain(setup)) ** 2 / energy
    return ratio if ratio > _FAR_LARGER else 1.0


class Told(Model):
    """The one model of a stream with a user's prior. The decoder still learns its faults."""

    name = "own"
    widens_itself = True

    def __init__(self, stream: StreamModel, prior: Prior) -> None:
        super().__init__(stream)
        stream.past = None  # which would bring in priors of its own
        self._prior = prior

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis:
        stream = self.stream
        noise = self.noise.expect(stream.energy)
        usual = max(math.sqrt(stream.energy), stream.conditions.usual)
        norm = math.sqrt(outlook.power) if outlook.fresh else usual
        return self._prior.hypothesis(stream.setup, taken, stream.flips.rate, noise, norm)


def decode_alone(prior: Prior, rows: Floats, bits: Floats, thresholds: Floats) -> Floats:
    """One frame (N,) from rows (M, N) of any scale. The bits are taken in the order given."""
    count, size = rows.shape
    prior.check(size)
    scales = np.sqrt(np.mean(rows * rows, axis=1))
    scales[scales == 0] = 1.0
    setup = Setup.model_construct(frame=size, bits=count, rows="own")
    taken = Measurements(setup, 0, 0, lambda _: rows / scales[:, None])
    taken.bits[:], taken.thresholds[:] = bits, thresholds / scales
    norm = math.sqrt(np.mean(taken.thresholds**2)) or 1.0
    posterior = prior.hypothesis(setup, taken, _ALONE_FLIPS, 0.0, norm)
    for start in range(0, count, _ALONE_STRIDE):
        posterior.advance(min(start + _ALONE_STRIDE, count))
    posterior.polish(0.0)
    fit = NoiseFit.of(*posterior.cavities(), _ALONE_FLIPS)
    if fit.odds.max() > NOISE_PROOF:
        posterior.polish(fit.variance)
    return posterior.samples()
