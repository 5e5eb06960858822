"""The sparse models: in a basis alone, and with each kind of help from the frames before."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from signloop.base.arrays import Floats
from signloop.decoder.algorithm import Hinter
from signloop.decoder.gamp import constants as tuned
from signloop.decoder.gamp.hypothesis import Hypothesis, frame_of
from signloop.decoder.gamp.model import Model
from signloop.decoder.gamp.noise import Noise
from signloop.decoder.gamp.sparse.fast_fit import FastFit
from signloop.decoder.gamp.sparse.fit import Fit
from signloop.decoder.gamp.sparse.layout import flat_layout, get_layout, support_layout
from signloop.decoder.gamp.sparse.offsets import Offset
from signloop.decoder.gamp.sparse.prior import Prior
from signloop.decoder.gamp.stream import Outlook, StreamModel
from signloop.sensing.bases import BIAS, OFFSET, get_basis
from signloop.sensing.estimate import Estimate, Hint
from signloop.sensing.rows import Measurements


class Sparse(Model):
    """The frame is sparse, or compressible, in `basis`. Sparse models share their `noise`."""

    basis: str
    _suffix = ""

    def __init__(self, stream: StreamModel, basis: str, noise: Noise) -> None:
        super().__init__(stream)
        self.name, self.basis, self.noise = basis + self._suffix, basis, noise
        self.exact = bool(self._suffix) or not get_basis(basis, stream.setup.frame).smooth
        self.support: deque[NDArray[np.bool_]] = deque(maxlen=2)  # of the last frames that it won
        self._prior: Prior | None = None
        self._offset: Offset | None = None  # while it goes on winning
        self._won: int | None = None

    @property
    def won_last(self) -> bool:
        return self._won == self.stream.frames - 1

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        return self._fit(taken, outlook)

    def is_promising(self) -> bool:
        """Unless another basis held the last frame in far fewer bits."""
        past = self.stream.past
        if past is None or len(past.samples) < self.stream.setup.frame:
            return True
        least = min(map(past.rate, self.stream.bases))
        return past.rate(self.basis) < least + tuned.HOPELESS

    def follow(self, taken: Measurements, hint: Hint) -> Hypothesis | None:
        if hint.basis != self.name:
            return None
        size = self.stream.setup.frame
        if tuned.DENSE * len(hint.places) > size:
            # No sparse prior holds such a belief, so it is the centre.
            fit = self._fit(taken, self.stream.outlook(hint.spread**0.5), frame_of(hint, size))
            hint = hint._replace(places=hint.places[:0], means=hint.means[:0])
        else:
            power = float(np.sum(hint.means[hint.places < size] ** 2)) + hint.spread
            level = float(hint.means[hint.places == size].sum())
            known = self._offset  # which knows the level far better, unless that has moved
            if not (known and level and (level - known.mean) ** 2 < hint.spread):
                known = None
            outlook = Outlook(power, level, hint.spread * bool(level), True)
            fit = self._fit(taken, outlook, offset=known)
        fit.follow(hint)
        return fit

    def skip(self, hypothesis: Hypothesis, hinter: Hinter) -> bool:
        assert isinstance(hypothesis, Fit)
        hint = hinter(self.basis, hypothesis.prior.power / tuned.SHARP)
        if hint:
            hypothesis.follow(hint)
        return hint is not None

    def learn(self, hypothesis: Hypothesis, won: bool, clear: bool) -> None:
        assert isinstance(hypothesis, Fit)
        fit, energies, error = hypothesis, hypothesis.energies(), hypothesis.error
        if not (fit.plain or self._suffix):
            return  # it followed the encoder, and knows nothing of the prior
        self._prior, self._offset = fit.prior, fit.offsets[0] if won else None
        if clear:
            fit.prior.faint += tuned.FAINT_RATE * (fit.faint()[0] - fit.prior.faint)
            fit.prior.remember(
                fit.lessons, float(fit.totals["gain"]), energies, tuned.LEGIBLE * error
            )
            if self.noise.present:
                fit.prior.shed(float(np.median(fit.columns.pseudo_noise)))
        if self._offset:
            mean, variance = (part.item(OFFSET) for part in fit.columns[:2])
            self._offset.remember(mean, variance, self.blur)
            self.support.append(energies > tuned.NONZERO * error)
            self._won = self.stream.frames

    def study(self, frames: Floats) -> None:
        if not self._suffix and frames.shape[1] > 1:
            basis, prior = (
                get_basis(self.basis, frames.shape[1]),
                self._new_prior(self.stream.power),
            )
            for frame in frames:
                prior.remember(
                    prior.history, 1.0, basis.coefficients(frame)[:OFFSET] ** 2 + 1e-6 * prior.usual
                )
            self._prior = prior

    def _new_prior(self, power: float) -> Prior:
        return Prior(self.basis, self.stream.setup.frame, self.stream.setup.bits, power)

    def _fit(
        self,
        taken: Measurements,
        outlook: Outlook,
        forecast: Floats | None = None,
        offset: Offset | None = None,
    ) -> Fit:
        """A champion keeps its prior and offset. A rival keeps a prior of the right size."""
        stream, prior, power, fresh = self.stream, self._prior, outlook.power, outlook.fresh
        champion = not fresh and self._offset is not None and self.won_last
        fits = prior and not fresh and 1 / tuned.KEPT_PRIOR < prior.power / power < tuned.KEPT_PRIOR
        if prior is None or not (champion or fits):
            prior = self._new_prior(power)
        if champion:
            offset = self._offset
        level = (outlook.level, outlook.level_error) if forecast is None else ()
        offset = offset or Offset(OFFSET, power, *level)
        self._prepare(prior)
        bias, fast = stream.bias(power), stream.setup.rows == "fast"
        if fast and (prior.basis.smooth or forecast is not None):
            # The first sample's column is constant through a pass, so an edge there that this prior
            # does not expect would be put down to the comparator.
            bias = Offset(BIAS, 0.0, bias.mean, bias.variance)
        fit = (FastFit if fast else Fit)(
            taken, prior, (offset, bias), stream.flips.rate, self.noise, forecast
        )
        if self.noise.present:
            against = tuned.HISS_COST[bool(stream.setup.dac_bits)] - self.noise.hiss_odds
            fit.hiss_chance = 1 / (1 + math.exp(against))
        return fit

    def _prepare(self, prior: Prior) -> None:
        """Fit the prior to the coming frame."""


class Variant(Sparse):
    """It has the basis of a `plain` model, and enters only where the last frames suggest it."""

    def __init__(self, plain: Sparse) -> None:
        super().__init__(plain.stream, plain.basis, plain.noise)
        self._plain = plain


class Atoms(Variant):
    """A few of a transform's coefficients, at any places, are all that the frame has."""

    _suffix = "+atoms"

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        return super().enter(taken, outlook) if self.won_last or self._is_likely() else None

    def _is_likely(self) -> bool:
        """Whether a few atoms explain the last frame. Failing a past, whether their basis won."""
        past, size = self.stream.past, self.stream.setup.frame
        if past is None:
            return self._plain.won_last
        if not self.stream.known or len(past.samples) < size:
            return not self.stream.known
        squares = get_basis(self.basis, size).coefficients(past.samples[-size:])[:OFFSET] ** 2
        rest = np.sort(squares)[: -max(size // tuned.SAMPLES_AN_ATOM, 1)]
        return bool(rest.sum() <= past.errors[-size:].sum())

    def _new_prior(self, power: float) -> Prior:
        setup = self.stream.setup
        layout = flat_layout(get_layout(self.basis, setup.frame))
        return Prior(self.basis, setup.frame, setup.bits, power, layout)


class Forecast(Sparse):
    """The frame less its forecast is sparse: steady tones, ramps, and frames that repeat."""

    _suffix = "+forecast"

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        stream, past = self.stream, self.stream.past
        if not (past and past.next_frame == taken.frame and (forecast := past.forecast)):
            return None
        if stream.is_empty(*forecast):  # it has nothing to take away
            return None
        # A forecast from coarse frames cannot show a gain, but only that it was as good as they.
        gain, blur, most = tuned.FORECAST_GAIN, *tuned.FORECAST_BLUR
        blurred = min(blur * float(past.errors[-stream.setup.frame :].sum()), most * stream.power)
        if forecast[1] > (stream.power if self.won_last else max(stream.power / gain, blurred)):
            return None
        power = outlook.power if outlook.fresh else forecast[1]
        return self._fit(taken, outlook._replace(power=power), forecast[0])

    def is_promising(self) -> bool:
        return True  # the frame need not suit its basis, if the change does

    def skip(self, hypothesis: Hypothesis, hinter: Hinter) -> bool:
        return False  # the encoder's coefficients are the frame's own, and these are not

    def foresee(self, hypothesis: Hypothesis) -> Estimate | None:
        return Estimate(*hypothesis.moments(self.basis), self.stream.conditions)


class Support(Variant):
    """The nonzeros lie at or beside those of the last frame, which `plain` or this model won."""

    _suffix = "+support"

    def __init__(self, plain: Sparse) -> None:
        super().__init__(plain)
        self.support = plain.support

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        if outlook.fresh or len(self.support) < 2:
            return None
        earlier, later = self.support
        kept = int(np.count_nonzero(earlier & later))
        stays = 0 < np.count_nonzero(later) < min(2 * kept, len(later) / tuned.DENSE)
        return super().enter(taken, outlook) if stays or self.won_last else None

    def foresee(self, hypothesis: Hypothesis) -> Estimate | None:
        stream, teacher = self.stream, self.stream.teacher
        if not stream.setup.rule.tracks or teacher.mixtures is None or teacher.basis != self.basis:
            return None  # no other rule has a prior
        basis, mean, variance = hypothesis.moments(self.basis)
        # The rest is left to the teacher's prior, made as sparse as the arrivals are.
        variance = np.append(
            np.where(self.support[-1], variance[:OFFSET], np.nan),
            (stream.level_variance(0), stream.bias(stream.power).variance),
        )
        weights = teacher.mixtures.weights * (1.0, 1.0, tuned.ARRIVALS, tuned.ARRIVALS)
        mixtures = teacher.mixtures._replace(weights=weights)
        return Estimate(basis, mean, variance, stream.conditions, mixtures)

    def _new_prior(self, power: float) -> Prior:
        setup = self.stream.setup
        layout = support_layout(get_layout(self.basis, setup.frame), self.support[-1])
        return Prior(self.basis, setup.frame, setup.bits, power, layout)

    def _prepare(self, prior: Prior) -> None:
        prior.layout = support_layout(prior.layout, self.support[-1])


class Hiss(Variant):
    """A few large samples stand on small ones, which `plain` has taken for noise."""

    _suffix = "+hiss"

    def __init__(self, plain: Sparse) -> None:
        super().__init__(plain)
        self.noise, self._hiss = Noise(), 0.0

    def enter(self, taken: Measurements, outlook: Outlook) -> Hypothesis | None:
        stream, noise = self.stream, self._plain.noise
        if not self.won_last:
            self._hiss = noise.expect(stream.energy) / stream.setup.frame
            if stream.past and len(stream.past.samples) and stream.snr_db < tuned.HISS_DB:
                self._hiss = max(self._hiss, stream.past.floor)  # as in white frames
        if not self._hiss:
            return None
        # Its large samples may be rare, so they keep the stream's usual size through quiet frames.
        power = outlook.power if outlook.fresh else stream.conditions.usual**2
        fit = self._fit(taken, outlook._replace(power=power))
        fit.evidence -= tuned.HISS_COST[bool(stream.setup.dac_bits)]
        return fit

    def learn(self, hypothesis: Hypothesis, won: bool, clear: bool) -> None:
        assert isinstance(hypothesis, Fit)
        energies = hypothesis.energies()
        loud = energies.sum() > tuned.LOUD * self._hiss * self.stream.setup.frame
        super().learn(hypothesis, won, clear and bool(loud))
        self._hiss = hypothesis.hiss()
        if self.stream.snr_db > tuned.HISS_DB and self._hiss * len(energies) < hypothesis.error:
            self._hiss = 0.0  # what has not shown at this SNR would only hold the SNR down
        elif won:
            # The two accounts are hard to tell apart, so the other stays ready at the same level.
            self._plain.noise.assume(self.stream.energy, self._hiss * self.stream.setup.frame)
            self.noise.absent(self.stream.energy)

    def _prepare(self, prior: Prior) -> None:
        prior.hiss = self._hiss


def sparse_models(stream: StreamModel, alone: bool) -> list[Model]:
    """Those that suit the stream. If they are `alone`, transforms must serve its dense frames."""
    noise, bases = Noise(), stream.bases
    plain = [Sparse(stream, basis, noise) for basis in bases]
    atoms = [Atoms(model) for model in plain if not model.exact]
    in_samples = [model for model in plain if model.basis == "identity"]
    return [
        *plain,
        *map(Support, in_samples),
        *map(Hiss, in_samples),
        *atoms,
        *map(Support, atoms),
        *(Forecast(stream, basis, noise) for basis in (bases if alone else bases[:1])),
    ]
