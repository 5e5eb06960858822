"""The posterior of one frame on fast rows, which are applied by transforms and never stored."""

import math
from functools import cached_property

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.decoder.gamp.constants import ITERATIONS, SPARE_ROUNDS
from signloop.decoder.gamp.sparse.core import adopt_core, choose_core, sweep_core
from signloop.decoder.gamp.sparse.fit import Fit
from signloop.decoder.gamp.sparse.iteration import (
    gather_columns,
    lift_sites,
    update_columns,
    update_sites,
)
from signloop.decoder.gamp.sparse.learning import learn_prior
from signloop.decoder.likelihood import SCORING_FLIPS, log_chance
from signloop.sensing.bases import BIAS, EXTRA, OFFSET


class FastFit(Fit):
    """The iteration of `Fit`, with every a_ij² outside the core taken as its mean, 1."""

    def moments(self, preferred: str) -> tuple[str, Floats, Floats]:
        """In time samples, since an encoder with fast rows has no basis."""
        if self.basis == "identity":
            return super().moments(preferred)
        mean = np.concatenate((self.samples(), np.zeros(EXTRA)))
        mean[BIAS] = self.columns.mean[BIAS]
        return "identity", mean, np.full(len(mean), self.error / len(mean))

    def _gaps(self) -> Floats:
        return self._levels(self.columns.mean, 0, self.count) - self._thresholds[: self.count]

    def _pass_over(self, start: int, stop: int) -> None:
        pass

    def _score(self, start: int, stop: int) -> float:
        gaps = self._levels(self.columns.mean, start, stop) - self._thresholds[start:stop]
        leads = self.leads[start:stop] = self.taken.bits[start:stop] * gaps
        deviation = self.deviations[start:stop] = math.sqrt(self.totals["error"] + self.noise)
        return log_chance(leads / deviation, max(self.totals["flips"], SCORING_FLIPS))

    def _synthesise(self, coefficients: Floats) -> Floats:
        basis = self.prior.basis
        level = float(coefficients[OFFSET]) / math.sqrt(basis.size)
        return basis.synthesise(coefficients[:OFFSET]) + level

    def _levels(self, coefficients: Floats, start: int, stop: int) -> Floats:
        samples = self._synthesise(coefficients)
        return self.taken.rows.apply(samples, start, stop) + float(coefficients[BIAS])

    @cached_property
    def _known_columns(self) -> dict[int, Floats]:
        return {}

    def _core_features(self, core: Integers) -> Floats:
        """The rows so far (count, k) as they act on the core."""
        known, size = self._known_columns, len(self.columns.mean)
        for j in known.keys() - set(core.tolist()):
            del known[j]
        for j in set(core.tolist()) - known.keys():
            known[j] = self._levels(np.eye(1, size, j)[0], 0, len(self.taken.bits))
        return np.stack([known[j][: self.count] for j in core.tolist()], axis=1)

    def _refine(self, rounds: int, least: int) -> None:
        totals, prior = self.totals, self.prior
        upset = 10 * totals["error"]
        for done in range(1, rounds + SPARE_ROUNDS + 1):
            lift_sites(self._sites, self.count, self.taken.rows.order)
            settled = any(self._iterate() for _ in range(ITERATIONS))
            if settled or totals["error"] <= upset:
                totals["gain"] = learn_prior(
                    *self._prior_arrays,
                    self.columns,
                    totals["gain"],
                    prior.history,
                    prior.gain_weight,
                )
                if done >= (least if settled else rounds):
                    return

    def _iterate(self) -> bool:
        rows, bits, count, basis = self.taken.rows, self.taken.bits, self.count, self.prior.basis
        columns, sites, totals = self.columns, self._sites, self.totals
        scores, curvatures = sites["score"][:count], sites["curvature"][:count]
        members = np.empty(int(totals["core"]), np.int64)
        core = members[: choose_core(columns, members)]
        lifts = 1 + sites["lift"][:count]
        every, spreads = np.arange(count), columns.loose.sum() * lifts
        sites["loose"][:count] = spreads
        gaps, result = self._gaps() - spreads * scores, self._table
        if len(core):
            features = self._core_features(core)
            result = sweep_core(features, bits, core, every, gaps, spreads, columns, sites, totals)
        else:
            update_sites(sites, every, gaps, spreads, bits, totals)
        pull = rows.adjoint(scores)
        columns.pull[:OFFSET] = basis.analyse(pull)
        columns.pull[OFFSET:] = pull.sum() / math.sqrt(basis.size), scores.sum()
        columns.precision[:] = positive = float(np.maximum(curvatures, 0) @ lifts)
        gather_columns(columns, totals, positive, float(curvatures @ lifts))
        adopt_core(core, result, columns)
        return update_columns(columns, totals)
