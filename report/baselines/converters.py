"""Three ordinary one-comparator converters, each as a kernel and a grid of designs to tune.

All three decide through `sensing.comparator.decide`, as the loop does, so they meet the same noise,
flips, hysteresis and settling. Each feeds back the bit that it sends, flipped or not, so that the
receiver can follow its state. Each returns the receiver's raw levels, at the converter's own rate.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import dct, idct

from signloop.base.arrays import Floats
from signloop.base.jit import exact_kernel
from signloop.sensing.comparator import decide
from signloop.sensing.dac import Dac, convert

Design = dict[str, Any]
"""A converter's parameters. Tuning refines those that are floats, by ratios."""

_MOST_SAR_BITS = 48  # past this, a double has no more digits to resolve
_MOST_PHASES = 8


def phases_of(length: int, count: int) -> int:
    """The multiple of the signal's rate at which a converter's polyphase filters run.

    At a few times the rate, they do up to 2 dB better for delta modulation than ideal filters,
    which ring at each step. Beyond that their ripple would be the limit, so it is 1: none.
    """
    phases = -(-count // length)
    return phases if phases <= _MOST_PHASES else 1


def sample_at(signal: Floats, count: int) -> Floats:
    """What a converter meets at `count` even instants, taking the signal as band-limited."""
    from scipy.signal import resample_poly  # slow to load, and figures need only the titles here

    return resample(resample_poly(signal, phases_of(len(signal), count), 1, padtype="edge"), count)


def resample(samples: Floats, count: int) -> Floats:
    """The same stretch of time as `count` samples, through an ideal low-pass filter."""
    if count == len(samples):
        return samples
    resampled: Floats = idct(dct(samples, norm="forward"), n=count, norm="forward")
    return resampled


class Bench(NamedTuple):
    """A signal at the comparator's input, with the middle of its range at zero, and the parts."""

    signal: Floats  # (n,)
    dense: Floats  # (comparisons,): the signal at the time of each comparison
    faults: Floats  # (2, comparisons): the noise at each, and −1 where it is flipped
    at_rest: dict[bool, Floats]  # the `memory` of `decide`, by whether the DAC is used
    dac: Dac

    def wiring(self, levels: Floats, uses_dac: bool = True) -> tuple[Floats, Floats]:
        """`decide`'s inputs and memory, where the comparisons meet `levels` in turn."""
        inputs = self.faults[:, : len(levels)].copy()
        inputs[0] += levels
        return inputs, self.at_rest[uses_dac].copy()


class Converter(NamedTuple):
    title: str
    designs: Callable[[Bench], Iterator[Design]]
    run: Callable[..., Floats]  # of a bench, and a design as keywords


def _grid(**choices: Any) -> Iterator[Design]:
    for values in itertools.product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _delta_designs(bench: Bench) -> Iterator[Design]:
    least = np.geomspace(1e-3, 0.3, 6).tolist()
    return _grid(growth=(0.1, 0.2, 0.35, 0.5, 0.75, 1.0), least=least, leak=(0.0, 0.01, 0.1))


def delta(bench: Bench, growth: float, least: float, leak: float) -> Floats:
    """Adaptive delta modulation (Jayant 1970). `least` is in standard deviations of the signal.

    With m the signal's mean, the level y leaks towards m and then takes a step Δ:

        τ = m + (1 − leak)(y − m)        t = sign(x − τ)        y = τ + t Δ

    Δ is first multiplied by 1 + growth if t repeats the last bit, and otherwise divided by it.
    """
    rule = (1.0 + growth, least * bench.signal.std(), min(leak, 1.0))
    mean, start = bench.signal.mean(), bench.dense[0]
    return _delta(*bench.wiring(bench.dense), *bench.dac, mean, start, *rule, np.ptp(bench.dense))


@exact_kernel
def _delta(
    inputs: Floats, memory: Floats, dac_step: float, codes: float, mean: float, level: float,
    factor: float, least: float, leak: float, most: float,
) -> Floats:  # fmt: skip
    levels, step, last = np.empty(inputs.shape[1]), least, 0.0
    for i in range(len(levels)):
        level -= leak * (level - mean)
        bit = decide(inputs, memory, i, convert(level, dac_step, codes))
        step = min(max(step * factor if bit == last else step / factor, least), most)
        level += bit * step
        levels[i], last = level, bit
    return levels


def _sigma_delta_designs(bench: Bench) -> Iterator[Design]:
    swings = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5)
    return _grid(swing=swings, weight=(0.03, 0.2, 0.5), notch=(0.0, 0.05), limit=(3.0, 30.0))


def sigma_delta(bench: Bench, swing: float, weight: float, notch: float, limit: float) -> Floats:
    """A second-order sigma-delta modulator: two integrators, fed forward to the comparator.

        y = a sign(x + u + weight · v)        v += u        u += x − y − notch · v

    The feedback levels ±a span `swing` times the signal's range, shrunk towards its mean, and need
    no multi-bit DAC. The integrators saturate at `limit` times a, so as to recover from overload.
    A `weight` of ½ with no `notch` shapes the noise by the textbook's (1 − z⁻¹)². The notch moves
    those two zeros from DC into the signal's band.
    """
    middle, level = (1 - swing) * bench.signal.mean(), swing * np.ptp(bench.signal) / 2
    centred = bench.dense - middle
    design = (level, weight, notch, limit * level)
    levels: Floats = middle + _sigma_delta(*bench.wiring(centred, False), centred, *design)
    return levels


@exact_kernel
def _sigma_delta(
    inputs: Floats, memory: Floats, signal: Floats, level: float, weight: float, notch: float,
    limit: float,
) -> Floats:  # fmt: skip
    levels, first, second = np.empty_like(signal), 0.0, 0.0
    for i in range(len(levels)):
        levels[i] = level * decide(inputs, memory, i, -first - weight * second)
        second = min(max(second + first, -limit), limit)
        first = min(max(first + signal[i] - levels[i] - notch * second, -limit), limit)
    levels[-1] += first  # later bits would have carried it; left out, it is a floor of noise
    return levels


def _sar_designs(bench: Bench) -> Iterator[Design]:
    at_full_rate = min(len(bench.dense) // len(bench.signal), _MOST_SAR_BITS)
    depths = {*range(1, 13), 14, 16, 20, 24, at_full_rate}
    possible = sorted(bits for bits in depths if 1 <= bits <= len(bench.dense))
    return _grid(bits=possible, span=(1.0, 0.4), aligned=(False, True))


def sar(bench: Bench, bits: int, span: float, aligned: bool) -> Floats:
    """A successive-approximation converter: a binary search of `bits` comparisons a conversion.

    It converts as often as the comparisons allow, behind an ideal anti-aliasing filter. Its range
    is `span` times the signal's, shrunk towards the median. `aligned` moves it by less than half
    a step to put a level on the median, which suits signals that mostly rest there.
    """
    samples = sample_at(bench.signal, len(bench.dense) // bits)
    median = float(np.median(samples))
    low = median + span * (float(samples.min()) - median)
    step = span * float(np.ptp(samples)) / 2.0**bits
    if aligned and step:
        low = median - (min(np.floor((median - low) / step), 2.0**bits - 1) + 0.5) * step
    return _sar(*bench.wiring(np.repeat(samples, bits)), *bench.dac, bits, low, step)


@exact_kernel
def _sar(
    inputs: Floats, memory: Floats, dac_step: float, codes: float, bits: int, low: float,
    step: float,
) -> Floats:  # fmt: skip
    levels = np.empty(inputs.shape[1] // bits)
    for i in range(len(levels)):
        code, weight = 0.0, 2.0**bits
        for place in range(i * bits, (i + 1) * bits):
            weight /= 2
            trial = convert(low + (code + weight) * step, dac_step, codes)
            if decide(inputs, memory, place, trial) > 0:
                code += weight
        levels[i] = low + (code + 0.5) * step
    return levels


CONVERTERS = {
    "delta": Converter("adaptive delta modulation", _delta_designs, delta),
    "sigma_delta": Converter("second-order sigma-delta", _sigma_delta_designs, sigma_delta),
    "sar": Converter("SAR converter", _sar_designs, sar),
}
