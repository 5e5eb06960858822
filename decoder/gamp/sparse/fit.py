"""The posterior of one frame under a sparse prior."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from signloop.base.arrays import Floats, Integers, Singles
from signloop.base.jit import borrowed, fast_kernel
from signloop.decoder.gamp.constants import (
    BASIS_ROUNDING,
    FINDING_BITS,
    GUARD_WIDTH,
    MAX_CORE,
    RESOLUTION,
    SPARE_ROUNDS,
    TAIL,
)
from signloop.decoder.gamp.hypothesis import Hypothesis
from signloop.decoder.gamp.noise import Noise
from signloop.decoder.gamp.sparse.iteration import iterate, iterate_on_nonzeros, lift_sites
from signloop.decoder.gamp.sparse.learning import learn_prior, spread_prior
from signloop.decoder.gamp.sparse.offsets import Offset
from signloop.decoder.gamp.sparse.prior import Prior
from signloop.decoder.gamp.sparse.state import (
    COLUMN_ROWS,
    SITE,
    SPIKE,
    TOTALS,
    Columns,
    Sites,
    named,
)
from signloop.decoder.likelihood import SCORING_FLIPS, bit_probability, bit_site
from signloop.sensing.bases import BIAS, OFFSET
from signloop.sensing.estimate import Hint
from signloop.sensing.rows import Measurements


@fast_kernel
def _score(
    features: Floats,
    singles: Singles,
    thresholds: Floats,
    bits: Floats,
    start: int,
    stop: int,
    table: Floats,
    sites: Sites,
    all_totals: Any,
    leads: Floats,
    deviations: Floats,
) -> float:
    """The log chance of the new bits, each foretold by assumed-density steps on those before it.

    Also copies their rows into `singles`.
    """
    totals, evidence = all_totals[0], 0.0
    totals.noise = max(totals.noise, RESOLUTION * totals.energy)  # the comparator's own rounding
    columns = named(table)
    mean, variance = columns.pull, columns.precision  # free until the next iteration
    for j in range(len(mean)):
        mean[j], variance[j] = columns.mean[j], columns.variance[j]
    loose = min(columns.loose.sum() / totals.error, 1.0)
    for i in range(start, stop):
        level, spread = 0.0, totals.noise
        for j in range(len(mean)):
            entry = features[i, j]
            singles[i, j] = entry
            level += entry * mean[j]
            spread += entry * entry * variance[j]
        spread += sites[i].lift * loose * (spread - totals.noise)
        leads[i], deviations[i] = bits[i] * (level - thresholds[i]), math.sqrt(spread)
        margin, flips = leads[i] / deviations[i], max(totals.flips, SCORING_FLIPS)
        evidence += math.log(bit_probability(margin, flips))
        slope, curvature = bit_site(margin, flips)
        move, shrink = bits[i] * slope / deviations[i], max(curvature, 0.0) / spread
        for j in range(len(mean)):
            gain = variance[j] * features[i, j]
            mean[j] += move * gain
            variance[j] -= shrink * gain * gain
    return evidence


@fast_kernel
def _refine(
    features: Floats,
    singles: Singles,
    thresholds: Floats,
    bits: Floats,
    count: int,
    table: Floats,
    sites: Sites,
    all_totals: Any,
    bands: Integers,
    neighbours: Integers,
    usual: Floats,
    lessons: Floats,
    history: Floats,
    gain_weight: float,
    order: int,
    rounds: int,
    least: int,
    upset: float,
) -> None:
    """Alternate message passing with learning, until it settles or `rounds` are spent."""
    table, sites = borrowed(table), borrowed(sites)
    columns, totals = named(table), all_totals[0]
    for done in range(1, rounds + SPARE_ROUNDS + 1):
        lift_sites(sites, count, order)
        settled = iterate(features, singles, thresholds, bits, count, columns, sites, totals)
        # An iteration that has run wild mostly comes back, unless the prior learns from it.
        if settled or totals.error <= upset:
            totals.gain = learn_prior(
                bands, neighbours, usual, lessons, columns, totals.gain, history, gain_weight
            )
            if done >= (least if settled else rounds):
                return


@fast_kernel
def _adopt(
    table: Floats, sites: Sites, all_totals: Any, places: Integers, means: Floats, spread: float
) -> None:
    """Forget the iteration so far, and start at these `means`, whose variances sum to `spread`."""
    columns, totals = named(table), all_totals[0]
    for j in range(len(columns.mean)):
        columns.mean[j] = columns.damped[j] = columns.seen[j] = columns.pseudo_noise[j] = 0.0
        columns.variance[j] = spread / len(columns.mean) / 8
    totals.error, totals.energy = spread / 8 + spread * (len(places) > 0), 0.0
    for entry, j in enumerate(places):
        columns.mean[j] = columns.damped[j] = columns.seen[j] = means[entry]
        columns.variance[j] += spread / len(places)
        totals.energy += means[entry] ** 2
    totals.noise = max(totals.noise, RESOLUTION * totals.energy)
    sites.view(np.float64)[:] = 0.0


@fast_kernel
def _cavities(sites: Sites, gaps: Floats, bits: Floats, error: float) -> tuple[Floats, Floats]:
    """A row without curvature has had no part in the estimate, which is then its cavity."""
    leads, spreads = np.empty_like(gaps), np.empty_like(gaps)
    for i in range(len(gaps)):
        active = sites[i].curvature != 0 and sites[i].spread > 0
        leads[i] = sites[i].lead if active else bits[i] * gaps[i]
        spreads[i] = sites[i].spread if active else error
    return leads, spreads


@fast_kernel
def _faint(table: Floats) -> tuple[int, float]:
    columns, count, total = named(table), 0, 0.0
    for j, noise in enumerate(columns.pseudo_noise[:OFFSET]):
        if noise < columns.mean[j] ** 2 < GUARD_WIDTH * noise:
            count, total = count + 1, total + noise
    return count, total


@fast_kernel
def _spread_prior(
    bands: Integers, neighbours: Integers, usual: Floats, lessons: Floats, table: Floats
) -> None:
    spread_prior(bands, neighbours, usual, lessons, named(table), 1.0)


class Fit(Hypothesis):
    """On dense rows. With a `forecast` (N,), the prior is for the frame's difference from it."""

    learns_scale = True
    hiss_chance = 0.0
    """That its noise is the signal's own hiss, and so is error."""

    def __init__(
        self,
        taken: Measurements,
        prior: Prior,
        offsets: tuple[Offset, Offset],
        flips: float,
        noise: Noise,
        forecast: Floats | None = None,
    ) -> None:
        super().__init__(taken)
        self.basis = prior.basis.name
        self.prior, self.offsets = prior, offsets
        self.lessons = prior.history.copy()
        energies = prior.expected_energies()
        self._table = np.zeros((COLUMN_ROWS, len(energies)))
        self.columns: Columns = named.py_func(self._table)  # type: ignore[attr-defined]
        self._sites = np.zeros(len(taken.bits), SITE)
        self._totals = np.zeros(1, TOTALS)
        self.totals, self._error = self._totals[0], self._totals["error"].data  # quick to read
        self.columns.variance[:] = energies
        self.columns.variances[SPIKE, :OFFSET] = prior.hiss
        for offset in offsets:
            offset.place(self.columns, prior.power)
        mean = self.columns.damped[:] = self.columns.mean
        rounding = 0.0 if forecast is None else RESOLUTION * float(forecast @ forecast)
        core = 0 if prior.compressible else MAX_CORE
        self._totals[0] = rounding, flips, self.columns.variance.sum(), mean @ mean, 0.0, 1.0, core
        self._noise: Noise | None = noise if noise.present else None
        self._forecast = forecast
        self._forecast_energy = 0.0 if forecast is None else float(forecast @ forecast)
        self._thresholds = taken.effective if forecast is None else np.zeros(len(taken.bits))
        self._shift = None if forecast is None else prior.basis.coefficients(forecast)
        self._prior_arrays = (
            prior.layout.bands,
            prior.layout.neighbours,
            prior.usual,
            self.lessons,
        )
        self._features = self._table[:0]
        _spread_prior(*self._prior_arrays, self._table)

    @property
    def error(self) -> float:
        return float(self._error[0])

    @property
    def nonzeros(self) -> float:
        return self.prior.nonzeros(self.lessons)

    def samples(self) -> Floats:
        samples = self._synthesise(self.columns.mean)
        return samples if self._forecast is None else samples + self._forecast

    def moments(self, preferred: str) -> tuple[str, Floats, Floats]:
        mean, variance = self.columns[:2]
        return self.basis, mean if self._shift is None else mean + self._shift, variance

    def advance(self, count: int) -> None:
        start = self.count
        self._prepare(count)
        self.evidence += self._score(start, count)
        self.count = count
        # An untrained prior goes on learning after the iteration has settled. If it began far too
        # wide, the estimate would otherwise stay so.
        rounds, untrained = 1 + (count - start) // 12, not self.prior.frames
        self._refine(min(rounds + 2 * untrained, 30), min(rounds, 3) if untrained else 1)

    def _prepare(self, count: int) -> None:
        start, taken = self.count, self.taken
        if self._forecast is not None:
            foreseen = taken.rows.apply(self._forecast, start, count)
            self._thresholds[start:count] = taken.effective[start:count] - foreseen
        if self._noise:
            energy = self.totals["energy"] + self.totals["error"] + self._forecast_energy
            self.totals["noise"] = self.noise = self._noise.expect(energy)
        if (rounding := self._rounding()) and self.error < 1e4 * rounding:
            self.totals["noise"] = self.noise = max(self.noise, rounding)  # bits begin to show it

    def follow(self, hint: Hint) -> None:
        """Skip to the encoder's belief, and go on from there. The skipped bits score as coins."""
        start, count = self.count, hint.count
        self._prepare(count)
        self.leads[start:count], self.deviations[start:count] = 0.0, math.sqrt(self.error)
        self.count, self.evidence = count, self.evidence - (count - start) * math.log(2)
        self._pass_over(start, count)
        _adopt(self._table, self._sites, self._totals, hint.places, hint.means, hint.spread)
        self._refine(4, 2)

    def widen(self, distance: float) -> None:
        columns, squared = self.columns, distance * distance
        columns.variance[:] += squared / len(columns.variance)
        self.totals["error"] += squared
        columns.pseudo_noise[:] = self._sites[:] = 0
        self._refine(8, 4)

    def polish(self, noise: float | None = None) -> None:
        if noise is None:
            self._refine(3, 1)
        else:
            self.totals["noise"] = self.noise = noise
            self.widen(math.sqrt(noise))

    def cavities(self) -> tuple[Floats, Floats]:
        return _cavities(self._sites, self._gaps(), self.taken.bits, self.error)

    def settled_level(self, level: float, variance: float) -> tuple[float, float]:
        offset = self.offsets[0]
        return (offset.mean, offset.variance) if self.plain else (level, variance)

    def offsets_found(self, basis: str) -> tuple[float, float, float, float]:
        mean, variance = self.columns[:2]
        level = mean[OFFSET] + (0.0 if self._shift is None else self._shift[OFFSET])
        return float(level), float(variance[OFFSET]), float(mean[BIAS]), float(variance[BIAS])

    def tail(self) -> float:
        """Nonzeros that are barely resolved imply more below them, which the spike takes for zeros.

        If the k-th largest falls as a power of k, those below hold a few q for each such one.
        And its noise may be the frame's own hiss, the more so if it hardly stands above that.
        A prior with room for small coefficients lacks only a transform's rounding.
        """
        if self.prior.compressible or self.prior.hiss:
            return self._rounding()
        noise, mean = self.noise, self.columns.mean[:OFFSET]
        hiss = max(self.hiss_chance, (noise / (noise + float(mean @ mean))) ** 2) if noise else 0.0
        return TAIL * self.faint()[1] + hiss * noise + self._rounding()

    def faint(self) -> tuple[int, float]:
        """How many coefficients are barely resolved, and the sum of their q."""
        return _faint(self._table)

    def latency(self) -> int:
        if self.prior.compressible or self.prior.hiss:
            return 0
        return int(FINDING_BITS * min(max(self.faint()[0], self.prior.faint), 1))

    def _rounding(self) -> float:
        if not self.prior.basis.smooth:
            return 0.0
        mean = self.columns.mean[:OFFSET]
        return BASIS_ROUNDING[self.basis == "dct"] * (float(mean.dot(mean)) + self.error)

    def pseudo(self) -> tuple[Floats, float] | None:
        columns = self.columns
        step = columns.pseudo + columns.centre - columns.mean
        step[OFFSET:] = step[:OFFSET][self.prior.layout.bands < 0] = 0.0
        return self.samples() + self._synthesise(step), float(np.median(columns.pseudo_noise))

    @property
    def plain(self) -> bool:
        """Whether its coefficients are the frame's own, as an encoder's are."""
        return self._forecast is None

    def energies(self) -> Floats:
        """The expected square of each coefficient (N,)."""
        return (self.columns.mean**2 + self.columns.variance)[:OFFSET]

    def hiss(self) -> float:
        """The spike's variance after one step of MacKay's fixed point on this frame."""
        columns, hiss = self.columns, self.prior.hiss
        shares, totals = columns.shares[SPIKE, :OFFSET], columns.pseudo_noise[:OFFSET] + hiss
        found, resolved = shares @ (columns.pseudo[:OFFSET] / totals) ** 2, shares @ (1 / totals)
        return hiss * min(max(float(found / resolved), 0.6), 3.0) if resolved > 0 else hiss

    @cached_property
    def _singles(self) -> Singles:
        return np.empty(self._features.shape, np.float32)

    def _synthesise(self, coefficients: Floats) -> Floats:
        return self.prior.basis.frame(coefficients)

    def _gaps(self) -> Floats:
        levels: Floats = self._features[: self.count] @ self.columns.mean
        return levels - self._thresholds[: self.count]

    def _pass_over(self, start: int, stop: int) -> None:
        """Ready these rows for the iteration, as `_score` would."""
        self._features = self.taken.dense.features(self.basis, stop)
        self._singles[start:stop] = self._features[start:stop]

    def _score(self, start: int, stop: int) -> float:
        taken = self.taken
        self._features = taken.dense.features(self.basis, stop)
        return _score(
            self._features, self._singles, self._thresholds, taken.bits, start, stop, self._table,
            self._sites, self._totals, self.leads, self.deviations,
        )  # fmt: skip

    def _refine(self, rounds: int, least: int) -> None:
        upset = 10 * self.error
        # Called from `_refine`, it would add a tenth to the time that all kernels take to compile.
        iterate_on_nonzeros(
            self._features, self._thresholds, self.taken.bits, self.count, self._table, self._sites,
            self._totals, self.taken.rows.order,
        )  # fmt: skip
        _refine(
            self._features, self._singles, self._thresholds, self.taken.bits, self.count,
            self._table, self._sites, self._totals, *self._prior_arrays, self.prior.history,
            self.prior.gain_weight, self.taken.rows.order, rounds, least, upset,
        )  # fmt: skip
