"""The points of a sweep: every combination of the settings that were given several values.

Each value on an axis has a label, which stands for it in tables and figures. A number or a name is
its own label, as the settings model reads it: 5ms is 0.005. A function, an array or any other
object gets a short text, and so does a value that was given in a dictionary, under its key.
"""

import inspect
import math
from annotationlib import Format
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from signloop.base.errors import InputError
from signloop.sensing.settings import Settings
from signloop.sim.study.layout import Design
from signloop.sim.study.provenance import array_digest

MAX_RUNS = 100_000

MATRICES = ("rows", "basis", "prior")
"""Settings of which one value may be an array, or a list of lists."""
LISTS = ("channels", "cell_gains")
"""Settings of which one value is a list."""

_MOST_ARGUMENTS_SHOWN = 3


class Point(NamedTuple):
    """A label for each axis. Values that cannot go together have no settings, but a fault."""

    labels: tuple[Any, ...]
    settings: Settings | None
    fault: str = ""


class Grid:
    """`axes` holds each varied setting's values by their labels, and `fixed` the other settings."""

    def __init__(self, options: Mapping[str, Any], repeats: int) -> None:
        varied = {name: value for name, value in options.items() if _is_series(name, value)}
        fixed = {name: _value(name, value) for name, value in options.items() if name not in varied}
        if not varied:
            Settings.of(fixed, also=Design.model_fields)  # a mistyped list is the likelier fault
        _check_size(varied, repeats)
        typed = {name: _values(name, series) for name, series in varied.items()}
        tried = {
            places: _try({**fixed, **{n: typed[n][p] for n, p in zip(typed, places, strict=True)}})
            for places in product(*(range(len(values)) for values in typed.values()))
        }
        self.axes: dict[str, dict[Any, Any]] = {}
        labels = []
        for axis, (name, series) in enumerate(varied.items()):
            values = list(map(_kept, typed[name], _as_read(name, axis, tried), strict=True))
            labels.append([*map(str, series)] if isinstance(series, Mapping) else _labels(values))
            self.axes[name] = dict(zip(labels[-1], values, strict=True))
        points = {}
        for places, outcome in tried.items():
            at = tuple(axis[place] for axis, place in zip(labels, places, strict=True))
            points[at] = (
                Point(at, None, outcome) if isinstance(outcome, str) else Point(at, outcome)
            )
        self.points = list(points.values())
        self.possible = [point.settings for point in self.points if point.settings]
        # What is neither an axis nor fixed follows from an axis, as `late` can from `feedback`.
        self.fixed = {
            name: _kept(fixed.get(name), value)
            for name, value in self.possible[0]
            if name in fixed
            or (name not in varied and all(getattr(s, name) == value for s in self.possible))
        }

    def values_at(self, point: Point) -> dict[str, Any]:
        """The values, not the labels, of the settings that vary."""
        return {name: self.axes[name][at] for name, at in zip(self.axes, point.labels, strict=True)}


def is_plain(value: Any) -> bool:
    """Whether a value can stand in a table's cell."""
    return value is None or isinstance(value, bool | int | float | str)


def _is_series(name: str, value: Any) -> bool:
    if hasattr(value, "__array__") and np.ndim(value):
        return name not in MATRICES + LISTS or np.asarray(value).dtype.kind in "OU"
    if type(value) not in (list, tuple):  # a named tuple is one object
        return isinstance(value, range | Mapping)
    if name in LISTS:
        return not all(isinstance(item, str | int | float) for item in value)
    return not (name in MATRICES and value and all(type(row) is list for row in value))


def _value(name: str, value: Any) -> Any:
    """Neither TOML nor a command line has a None, so "none" unsets what may be unset."""
    if isinstance(value, Path):
        return str(value)
    if name in MATRICES and (type(value) is list or hasattr(value, "__array__")):
        return np.asarray(value)
    field = Settings.model_fields.get(name)
    may_be_unset = field and field.default is None and name not in ("channel", "channels")
    return None if may_be_unset and isinstance(value, str) and value.lower() == "none" else value


def _values(name: str, series: Any) -> list[Any]:
    if isinstance(series, Mapping):
        series = series.values()
    values = series.tolist() if hasattr(series, "tolist") else series
    return [_value(name, value) for value in values]


def _kept(given: Any, read: Any) -> Any:
    """A value as the settings model reads it, unless that makes an object of its own from it."""
    return read if is_plain(read) or type(read) is tuple else given


def _labels(values: Sequence[Any]) -> list[Any]:
    """Objects that would share a name are told apart by their arguments, or else by number."""
    labels = [value if is_plain(value) else _name(value) for value in values]
    for detail in (_arguments, None):
        counts, seen = Counter(labels), Counter[str]()
        for place, (label, value) in enumerate(zip(labels, values, strict=True)):
            if counts[label] > 1 and not is_plain(value):
                seen[label] += 1
                labels[place] += detail(value) if detail else f" #{seen[label]}"
    return labels


def _name(value: Any) -> str:
    if isinstance(value, np.ndarray) or type(value) is tuple:
        array = np.asarray(value)
        return f"{'×'.join(map(str, array.shape))} array {array_digest(array)[:4]}"
    function = value.func if isinstance(value, partial) else value
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _arguments(value: Any) -> str:
    """The plain values that a partial, a closure or an object was made with."""
    if isinstance(value, partial):
        bound = value.keywords
    elif inspect.isfunction(value):
        parameters = inspect.signature(value, annotation_format=Format.STRING).parameters
        defaults = {name: p.default for name, p in parameters.items()}
        bound = {**inspect.getclosurevars(value).nonlocals, **defaults}
    else:
        bound = getattr(value, "__dict__", {})
    plain = [f"{name}={v:g}" if isinstance(v, float) else f"{name}={v}"
             for name, v in bound.items() if is_plain(v)]  # fmt: skip
    return f"({', '.join(plain[:_MOST_ARGUMENTS_SHOWN])})" if plain else ""


def _check_size(varied: Mapping[str, Any], repeats: int) -> None:
    if not varied:
        raise InputError(
            "no setting varies; give one several values, such as --delay 0,5ms,10ms or a list"
        )
    if "seed" in varied:
        raise InputError("the seed cannot vary; give the first, and their number as --repeats")
    for name, series in varied.items():
        if not len(series):
            raise InputError(f"--{name.replace('_', '-')[:40]} has an empty list; give it values")
    runs = repeats * math.prod(map(len, varied.values()))
    if runs > MAX_RUNS:
        raise InputError(
            f"a sweep may have {MAX_RUNS:,} runs, not {runs:,}; give fewer values or --repeats"
        )


def _try(options: Mapping[str, Any]) -> Settings | str:
    try:
        return Settings.of(options, also=Design.model_fields)
    except InputError as error:
        return str(error)


def _as_read(name: str, axis: int, tried: Mapping[tuple[int, ...], Settings | str]) -> list[Any]:
    """A value that is impossible at every point is a mistake, and is refused."""
    read, faults = {}, {}
    for places, outcome in tried.items():
        if isinstance(outcome, str):
            faults[places[axis]] = outcome
        else:
            read[places[axis]] = getattr(outcome, name)
    for place in sorted(faults.keys() - read.keys()):
        raise InputError(faults[place])
    return [read[place] for place in sorted(read)]
