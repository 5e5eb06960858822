"""A summary's values: percentiles in bounded memory, and the pooling of several channels.

A measure reports plain values, `Percentile`s and `Ratio`s. `summarise` turns those of one stream,
or of several, into the dictionary that `--json` prints. It holds None where there is no value,
since JSON has no NaN.
"""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from signloop.base.arrays import Floats

Summary = dict[str, Any]

RANKS = {"p10": 10, "median": 50, "p95": 95, "p99": 99, "max": 100}

_MOST_DISTINCT = 4096  # sorting twice as many takes less than a live block's slot
_FINEST_BITS = 16  # of a value's mantissa, once values have to be rounded
_LARGEST_STANDS_FOR_ALL = re.compile(
    r"_(max|median|growth|rms|per_bit|per_sample|load)$|^(warm_up|duration)"
)


class Distribution:
    """Any number of values, of which those that are not finite are left out.

    It is exact up to 4,096 distinct values. Past that, values are rounded to as many significant
    bits as keep them so few: about 0.01 dB for SNRs, and 0.1% for times.

    >>> trips = Distribution([0.002, 0.004])
    >>> trips.add(0.009)
    >>> trips.percentile(50)
    0.004
    """

    def __init__(self, values: Iterable[float] = ()) -> None:
        self._fresh = array("d", values)
        self._values, self._counts = np.empty(0), np.empty(0)
        self._bits = _FINEST_BITS + 1

    def add(self, value: float) -> None:
        self._fresh.append(value)
        if len(self._fresh) >= _MOST_DISTINCT:
            self._fold()

    def merge(self, other: Distribution, change: Callable[[Floats], Floats] = np.copy) -> None:
        """Take in the values of `other`, after `change`."""
        other._fold()
        self._values = np.concatenate((self._values, change(other._values)))
        self._counts = np.concatenate((self._counts, other._counts))

    def percentile(self, rank: float) -> float | None:
        """As `numpy.percentile` gives it; None while there is no value."""
        self._fold()
        if not len(self._values):
            return None
        ends = np.cumsum(self._counts)
        place = rank / 100 * (ends[-1] - 1)
        low, high = self._values[np.searchsorted(ends, (place // 1, math.ceil(place)), "right")]
        return float(low + (high - low) * (place % 1))

    def _fold(self) -> None:
        values = np.concatenate((self._values, self._fresh))
        counts = np.concatenate((self._counts, np.ones(len(self._fresh))))
        self._fresh = array("d")
        known = np.isfinite(values)
        while True:
            self._values, places = np.unique(self._rounded(values[known]), return_inverse=True)
            if len(self._values) <= _MOST_DISTINCT:
                break
            self._bits -= 1
        self._counts = np.bincount(places, counts[known]).astype(float)

    def _rounded(self, values: Floats) -> Floats:
        if self._bits > _FINEST_BITS:
            return values
        mantissas, exponents = np.frexp(values)
        rounded: Floats = np.ldexp(np.rint(mantissas * 2.0**self._bits), exponents - self._bits)
        return rounded


class Percentile(NamedTuple):
    """Over several channels, it is that of all their values together."""

    values: Distribution
    rank: float


class Ratio(NamedTuple):
    """Over several channels, it is the ratio of the sums."""

    above: float
    below: float


def percentiles(name: str, values: Distribution, *ranks: str) -> Summary:
    """The keys `name`_median, `name`_p95 and so on, for `summarise`. `ranks` are from `RANKS`."""
    return {f"{name}_{rank}": Percentile(values, RANKS[rank]) for rank in ranks}


def summarise(*streams: Mapping[str, Any]) -> Summary:
    """The plain values of one stream's measures, or of several channels' together.

    Counts and costs are summed. An SNR is the lowest channel's, and `worst_` keys are those of the
    channel with the lowest `snr_db`. Names are joined.

    >>> summarise({"frames": 2, **percentiles("lag_s", Distribution([1, 3]), "median")})
    {'frames': 2, 'lag_s_median': 2.0}
    """
    worst = min(streams, key=_quality)
    return {
        name: _pool(name, [one[name] for one in ((worst,) if "worst_" in name else streams)])
        for name in streams[0]
    }


def brief(summary: Summary, *names: str) -> str:
    """For a repr: the counts of frames that matter, and those of `names` that have a value."""
    faults = [name for name in ("frames_lost", "frames_unresolved") if summary.get(name)]
    shown = ((name, summary.get(name)) for name in ("frames", *faults, *names))
    return ", ".join(
        f"{name}={round(value, 2) if isinstance(value, float) else value!r}"
        for name, value in shown
        if value is not None
    )


def _quality(stream: Mapping[str, Any]) -> float:
    known = _known([stream.get("snr_db"), stream.get("predicted_snr_db")])
    return float(known[0]) if known else math.inf


def _known(values: Sequence[Any]) -> list[Any]:
    return [v for v in values if v is not None and (not isinstance(v, float) or math.isfinite(v))]


def _pool(name: str, values: Sequence[Any]) -> Any:
    if not (values := _known(values)):
        return None
    if isinstance(first := values[0], Percentile):
        pooled = Distribution()
        for value in values:
            pooled.merge(value.values)
        return pooled.percentile(first.rank)
    if isinstance(first, Ratio):
        above, below = map(sum, zip(*values, strict=True))
        return above / below if below else None
    if len(values) == 1:
        return first
    if isinstance(first, str):
        return ", ".join(dict.fromkeys(filter(None, values)))
    if name.endswith("snr_db"):
        return min(values)
    return max(values) if _LARGEST_STANDS_FOR_ALL.search(name) else sum(values)
