"""A mixture of Gaussians over one frame, as a Kalman filter and a weight for each."""

import math
from typing import Any, NamedTuple

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.jit import fast_kernel
from signloop.base.lanes import LANES, add_scaled, load, padded, store
from signloop.decoder.gamp.constants import AS_MEDIAN
from signloop.decoder.gamp.memory import kalman
from signloop.decoder.gamp.memory.kalman import LEAD, SPREAD
from signloop.decoder.likelihood import SCORING_FLIPS, bit_probability

_ROUNDING = 1e-13  # of a covariance's trace: what float64 leaves of it after many updates
_NEGLIGIBLE = 1e-3  # a weight that is not worth a pass over its covariance


class Family(NamedTuple):
    """Gaussians with one mean (N,), and the covariances scale × `shape` + `fixed`, each (N, N)."""

    mean: Floats
    shape: Floats
    fixed: Floats
    scale: float  # the usual one. Narrower members have less of `fixed` too
    ratios: Floats  # of each member's scale to that
    log_weights: Floats


class Filters(NamedTuple):
    """The first `alive[0]` of `order` are in use, heaviest first. The rest are spare."""

    alive: Any
    order: Any
    log_weights: Floats  # (K,)
    means: Floats  # (K, N + 2), with the rows padded
    covariances: Floats  # (K, N + 2, N + 2), likewise
    sites: Floats  # (K, M, 4)

    @classmethod
    def empty(cls, capacity: int, count: int, width: int) -> Filters:
        row = padded(width)
        return cls(
            np.zeros(1, np.int64), np.arange(capacity), np.zeros(capacity),
            np.empty((capacity, row)), np.empty((capacity, width, row)),
            np.empty((capacity, count, 4)),
        )  # fmt: skip


@fast_kernel
def rank(filters: Filters, pruned: float) -> None:
    order, weights = filters.order, filters.log_weights
    for k in range(filters.alive[0]):
        if not weights[order[k]] < np.inf:
            weights[order[k]] = -np.inf
        while k and weights[order[k]] > weights[order[k - 1]]:
            order[k], order[k - 1] = order[k - 1], order[k]
            k -= 1
    while weights[order[filters.alive[0] - 1]] < weights[order[0]] - pruned:
        filters.alive[0] -= 1


@fast_kernel
def advance(
    filters: Filters,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    start: int,
    stop: int,
    noise: float,
    flips: float,
    pruned: float,
    leads: Floats,
    deviations: Floats,
) -> float:
    """Take in new bits. Returns their log chance under the mixture.

    The mixture's prediction weighs each filter by its weight over its deviation, as a median does.
    """
    used = filters.order[: filters.alive[0]]
    for k in used:
        kalman.absorb(
            filters.means[k], filters.covariances[k], filters.sites[k], features, thresholds, bits,
            start, stop, noise, flips,
        )  # fmt: skip
    weights, evidence = np.empty(len(used)), 0.0
    top = filters.log_weights[used[0]]
    for place, k in enumerate(used):
        weights[place] = math.exp(filters.log_weights[k] - top)
    for i in range(start, stop):
        before = after = density = lead = 0.0
        for place, k in enumerate(used):
            inverse = 1 / math.sqrt(filters.sites[k, i, SPREAD] + noise)
            margin = filters.sites[k, i, LEAD] * inverse
            before += weights[place]
            density += weights[place] * inverse
            lead += weights[place] * margin
            weights[place] *= 2 * bit_probability(margin, max(flips, SCORING_FLIPS))
            after += weights[place]
        leads[i], deviations[i] = lead / density, before / density
        evidence += math.log(after / before / 2)
    for place, k in enumerate(used):
        filters.log_weights[k] = top + math.log(weights[place]) - (stop - start) * math.log(2)
    rank(filters, pruned)
    return evidence


@fast_kernel
def join(
    filters: Filters,
    family: Family,
    bias: float,
    bias_variance: float,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    count: int,
    noise: float,
    flips: float,
) -> None:
    """Add a family, which takes in the first `count` bits. With no room, the lightest give way."""
    size = len(family.mean)
    filters.alive[0] = min(filters.alive[0], len(filters.order) - len(family.ratios))
    for member, ratio in enumerate(family.ratios):
        k = filters.order[filters.alive[0]]
        filters.alive[0] += 1
        mean, covariance, sites = filters.means[k], filters.covariances[k], filters.sites[k]
        trace = energy = 0.0
        scale, trust = ratio * family.scale, min(ratio, 1.0)
        mean[:], covariance[size:], sites[:] = 0.0, 0.0, 0.0
        for i in range(size):
            shape, fixed = family.shape[i], family.fixed[i]
            for j in range(0, len(mean), LANES):
                store(covariance[i], j, scale * load(shape, j) + trust * load(fixed, j))
            mean[i] = family.mean[i]
            trace, energy = trace + covariance[i, i], energy + mean[i] * mean[i]
        for i in range(size):
            covariance[i, i] += (_ROUNDING * trace + _ROUNDING**2 * energy) / size + 1e-160
        mean[size + 1], covariance[size + 1, size + 1] = bias, bias_variance
        first = 0 * count  # a literal would compile `absorb` once more
        kalman.absorb(
            mean, covariance, sites, features, thresholds, bits, first, count, noise, flips
        )
        log_weight = family.log_weights[member]
        for i in range(count):
            margin = sites[i, LEAD] / math.sqrt(sites[i, SPREAD] + noise)
            log_weight += math.log(bit_probability(margin, max(flips, SCORING_FLIPS)))
        filters.log_weights[k] = log_weight if 0 <= trace + energy < 1e250 else -np.inf


@fast_kernel
def revisit(
    filters: Filters,
    features: Floats,
    thresholds: Floats,
    bits: Floats,
    start: int,
    stop: int,
    noise: float,
    flips: float,
    most: int,
    behind: float,
) -> None:
    """A sweep of expectation propagation for the `most` heaviest, unless they are far `behind`."""
    for k in filters.order[: min(filters.alive[0], most)]:
        if filters.log_weights[k] > filters.log_weights[filters.order[0]] - behind:
            kalman.absorb(
                filters.means[k], filters.covariances[k], filters.sites[k], features, thresholds,
                bits, start, stop, noise, flips,
            )  # fmt: skip


@fast_kernel
def _centre(filters: Filters, trust: float) -> tuple[Floats, Floats]:
    """The weights of those in use, with their evidence taken to the power `trust`, and their mean.

    Each is also weighed down by its deviation, nearly as a median would have it. A threshold should
    follow that, and the mean of a mixture with wide members says little.
    """
    used = filters.order[: filters.alive[0]]
    weights, leader = np.empty(len(used)), filters.means[used[0]]
    for place, k in enumerate(used):
        behind = filters.log_weights[k] - filters.log_weights[used[0]]
        spread = 0.0
        for j in range(filters.covariances.shape[1]):
            spread += filters.covariances[k, j, j]
        weights[place] = math.exp(trust * behind - AS_MEDIAN / 2 * math.log(abs(spread)))
    weights /= weights.sum()
    mean = np.zeros(len(leader))
    for place, k in enumerate(used):
        for j in range(0, len(mean), LANES):
            away = load(filters.means[k], j) - load(leader, j)
            store(mean, j, load(mean, j) + weights[place] * away)
    add_scaled(mean, 1.0, leader)
    return weights, mean


@fast_kernel
def marginals(filters: Filters, trust: float, out: Floats) -> float:
    """Write the mixture's samples and their variances to `out` (2, N). Returns the sum of those."""
    weights, mean = _centre(filters, trust)
    samples, variances = out[0], out[1]
    for j in range(len(samples)):
        samples[j], variances[j] = mean[j], 1e-160
    for weight, k in zip(weights, filters.order):  # noqa: B905
        for j in range(len(samples) if weight > _NEGLIGIBLE else 0):
            away = filters.means[k, j] - mean[j]
            variances[j] += weight * (abs(filters.covariances[k, j, j]) + away * away)
    return float(variances.sum())


@fast_kernel
def mix(filters: Filters) -> tuple[Floats, Floats]:
    """The mixture's mean (N + 2,) and covariance, with the rows padded."""
    weights, mean = _centre(filters, 1.0)
    covariance, away = np.zeros(filters.covariances.shape[1:]), np.empty(len(mean))
    for weight, k in zip(weights, filters.order):  # noqa: B905
        if weight > _NEGLIGIBLE:
            for j in range(len(mean)):
                away[j] = filters.means[k, j] - mean[j]
            for i in range(len(covariance)):
                for j in range(0, len(mean), LANES):
                    own = load(filters.covariances[k, i], j) + away[i] * load(away, j)
                    store(covariance[i], j, load(covariance[i], j) + weight * own)
    return mean, covariance
