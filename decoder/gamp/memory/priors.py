"""Gaussian priors for a frame, made from the stream's past."""

import math

import numpy as np

from signloop.base.arrays import Floats, Integers
from signloop.base.jit import fast_kernel
from signloop.base.lanes import add_scaled, padded
from signloop.decoder.gamp.constants import (
    INHERITED,
    LATELY,
    LOUDER_THAN_SEEN,
    NEIGHBOUR_FLOOR,
    NEIGHBOUR_SLACK,
    NEIGHBOUR_WHITE,
)
from signloop.decoder.gamp.memory.kalman import ROWS, add_outers
from signloop.decoder.gamp.memory.past import continuation, mismatches

_ROUNDING = 1e-13  # of a covariance's trace, which keeps it positive through conditioning
_SLACK_DECAY = math.exp(-1 / 10)  # what the neighbours miss is correlated over some ten samples


@fast_kernel
def _grouped(count: int) -> int:
    return -(-count // ROWS) * ROWS


@fast_kernel
def _impulse(coefficients: Floats, size: int) -> Floats:
    return np.concatenate((np.ones(1), continuation(coefficients, np.ones(1), size - 1)))


@fast_kernel
def driven(coefficients: Floats, size: int, fade: float) -> Floats:
    """Σ_k fadeᵏ h_{i−k} h_{j−k} (N, N): the covariance from innovations that start at 1."""
    impulse, covariance = _impulse(coefficients, size), np.empty((size, size))
    for i in range(size):
        covariance[i, 0] = impulse[i]
        for j in range(1, size):
            covariance[i, j] = impulse[i] * impulse[j] + fade * (
                covariance[i - 1, j - 1] if i else 0.0
            )
    return covariance


@fast_kernel
def autoregressive(
    coefficients: Floats,
    level: float,
    context: Floats,
    doubts: Floats,
    shared: float,
    floor: float,
    size: int,
) -> tuple[Floats, Floats, Floats, float]:
    """An autoregression about `level` that goes on from `context` (P,), of variances `doubts`.

    Its innovations have the variance `floor`, plus that of its misses over the context. They start
    nearer to its last few misses, since loudness lingers (Engle 1982). Returns its mean (N,); their
    covariance, over that variance; the covariance Hᵀ diag(`doubts`) H + `shared` that it inherits,
    where H holds the response to each sample of the context; and that variance.
    """
    order, known = min(len(coefficients), len(context)), len(context)
    mean = level + continuation(coefficients, context[-order:] - level, size)
    # A sample k steps back acts as the innovations c_k, c_k+1, …, so each response has the next.
    impulse = _impulse(coefficients, size)
    responses = np.zeros((len(coefficients) + ROWS, padded(size)))
    for k in range(len(coefficients) - 1, -1, -1):
        responses[k, 0] = coefficients[k]
        for t in range(1, size):
            responses[k, t] = coefficients[k] * impulse[t] + responses[k + 1, t - 1]
    inherited, handed_on = np.zeros((size, padded(size))), np.zeros(_grouped(order))
    inherited[:, :size] = shared
    for k in range(order):
        handed_on[k] = INHERITED * doubts[known - 1 - k]
    add_outers(inherited, responses[: len(handed_on)], handed_on)
    missed, lately, first, (rate, share, fade) = 0.0, 0.0, min(order, known // 2), LATELY
    for t in range(first, known):
        miss = context[t] - level
        for k in range(min(order, t)):
            miss -= coefficients[k] * (context[t - 1 - k] - level)
        missed += LOUDER_THAN_SEEN * miss * miss / (known - first)
        lately += rate * (LOUDER_THAN_SEEN * miss * miss - lately)
    shape, fading = driven(coefficients, size, 1.0), driven(coefficients, size, fade)
    excess = share * (lately - missed) / (missed + floor)
    for i in range(size):
        for j in range(size):
            shape[i, j] += excess * fading[i, j]
    return mean, shape, inherited, missed + floor


@fast_kernel
def bursty(coefficients: Floats, departure: Floats, reach: float, floor: float) -> Floats:
    """The covariance (N, N) of an autoregression whose innovations are large where they have been.

    `departure` (N,) is the estimate less the autoregression's own forecast, and e its innovations.
    They get the variances γ: e² spread over about `reach` samples, plus `floor` of its mean. The
    covariance is Σ_k γ_k h_{i−k} h_{j−k}. It is a step of sparse Bayesian learning
    (Tipping 2001).
    """
    size, order = len(departure), len(coefficients)
    variances = np.empty(size)
    for t in range(size):
        miss = departure[t]
        for k in range(min(order, t)):
            miss -= coefficients[k] * departure[t - 1 - k]
        variances[t] = miss * miss
    rate, least = 1 / reach, floor * variances.mean() + 1e-160
    for t in range(1, size):
        variances[t] += (1 - rate) * (variances[t - 1] - variances[t])
    for t in range(size - 2, -1, -1):
        variances[t] += (1 - rate) * (variances[t + 1] - variances[t])
    # Each row is the autoregression of those before it, with γ_i h_{j−i} as its innovation.
    impulse, covariance = _impulse(coefficients, size), np.zeros((size, padded(size)))
    for i in range(size):
        add_scaled(covariance[i, i:size], variances[i] + least, impulse)
        for k in range(min(order, i)):
            add_scaled(covariance[i], coefficients[k], covariance[i - 1 - k])
    return covariance


@fast_kernel
def _ranks(values: Floats) -> Integers:
    """How many are smaller than each. Counting has no branches, so it beats a short sort."""
    ranks = np.zeros(len(values), np.int64)
    for value in values:
        for k in range(len(values)):
            ranks[k] += value < values[k]
    return ranks


@fast_kernel
def nearest(distances: Floats, count: int) -> Integers:
    """The places of the `count` least distances, in rising order. Of equals, the later are first.

    The least of each of twice as many groups give a bound, which leaves few places to sort.
    """
    least = np.full(2 * count, np.inf)
    for start in range(0, len(distances), len(least)):
        for k, distance in enumerate(distances[start : start + len(least)]):
            least[k] = min(least[k], distance)
    bar = -np.inf
    for k, rank in enumerate(_ranks(least)):
        bar = max(bar, least[k]) if rank < count else bar
    places, kept = np.empty(count, np.int64), 0
    for at in range(len(distances) - 1, -1, -1):
        distance = distances[at]
        if not distance > bar and (kept < count or distance < distances[places[-1]]):
            k = min(kept, count - 1)
            while k and distances[places[k - 1]] > distance:
                places[k] = places[k - 1]
                k -= 1
            places[k], kept = at, min(kept + 1, count)
    return places[:kept]


@fast_kernel
def neighbours(
    past: Floats,
    context: Floats,
    context_errors: Floats,
    pseudo: Floats,
    pseudo_noise: float,
    usual_error: float,
    count: int,
) -> tuple[Floats, Floats]:
    """The mean (N,) and covariance (N, N) of what followed the `count` most similar stretches.

    A stretch is compared, at the level that suits it best, with the `context` (P,) and with
    `pseudo` (N,), the frame as seen through white noise of variance `pseudo_noise`. The stretches'
    Gaussian over all P + N samples is then conditioned on the context. This is non-local Bayes
    (Lebrun, Buades and Morel 2013) along time.
    """
    before, size = len(context), len(pseudo)
    span = before + size
    places = len(past) - span + 1
    on_context = 1 / (context_errors.mean() + usual_error)
    on_frame = 1 / (pseudo_noise + usual_error)
    distances, shifts = mismatches(past, context, places)
    squares, sums = mismatches(past[before:], pseudo[: size if on_frame else 0], places)
    total = on_context * before + on_frame * size
    for at in range(places):
        shifts[at] = (on_context * shifts[at] + on_frame * sums[at]) / total
        distances[at] = (
            on_context * distances[at] + on_frame * squares[at] - total * shifts[at] ** 2
        )
    chosen = nearest(distances, count)

    closest = distances[chosen[0]]
    width = max(distances[chosen[len(chosen) // 2]] - closest, 1.0)
    weights, mean = np.zeros(_grouped(len(chosen))), np.zeros(padded(span))
    for k, at in enumerate(chosen):
        weights[k] = math.exp((closest - distances[at]) / width)
    weights /= weights.sum()
    stretches, covariance = np.zeros((len(weights), len(mean))), np.zeros((span, len(mean)))
    for k, at in enumerate(chosen):
        for i, sample in enumerate(past[at : at + span]):
            stretches[k, i] = sample + shifts[at]
        add_scaled(mean, weights[k], stretches[k])
    for k in range(len(chosen)):
        add_scaled(stretches[k], -1.0, mean)
    add_outers(covariance, stretches, weights)

    # No two stretches are quite alike: add smooth slack, white noise and a free level.
    decays, away = np.empty(2 * span), np.empty(span)
    decays[span] = 1.0
    for i in range(span):
        local = covariance[max(i - 2, 0), max(i - 2, 0)] + covariance[i, i]
        local += covariance[min(i + 2, span - 1), min(i + 2, span - 1)]
        away[i] = math.sqrt(NEIGHBOUR_SLACK * local / 3 + NEIGHBOUR_FLOOR * usual_error)
        if i:
            decays[span + i] = decays[span - i] = decays[span + i - 1] * _SLACK_DECAY
    white = NEIGHBOUR_WHITE * usual_error + _ROUNDING * np.trace(covariance)
    for i in range(span):
        row = decays[span - i : 2 * span - i]
        for j in range(span):
            covariance[i, j] += away[i] * away[j] * row[j] + 4 * usual_error
        covariance[i, i] += white
    for k in range(before):
        inverse = 1 / (covariance[k, k] + context_errors[k])
        miss = (context[k] - mean[k]) * inverse
        add_scaled(mean, miss, covariance[k])
        for i in range(k + 1, span):
            add_scaled(covariance[i], -inverse * covariance[k, i], covariance[k])
    return mean[before:span], np.ascontiguousarray(covariance[before:, before:span])
