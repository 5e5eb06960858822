"""What a study asks of its results, and so what goes on the axes, lines and panels."""

import math
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from signloop.base.errors import InputError
from signloop.base.model import Model
from signloop.base.units import TIME_UNITS, parse_quantity
from signloop.channel.setup import first_fault
from signloop.report.labels import parse_size

MOST_PANELS = 8
BYTES = "total_wire_bytes"
ROUND_TRIP = "round_trip_s_median"

PCM = {
    "snr_db": ("pcm", "PCM at the same SNR"),
    "snr_db_median": ("pcm_median", "PCM at the same median SNR"),
    "snr_db_p10": ("pcm_p10", "PCM at the same 10th-percentile SNR"),
}
"""For each SNR, how the columns begin of the PCM that was matched to it, and that PCM's title."""

_MOST_LINES = 7  # as many as have colours of their own
_LATENCY = "latency_s_median"
_BYTE_UNITS = {"b": 1.0, "kb": 1e3, "mb": 1e6, "bit": 1 / 8, "kbit": 1e3 / 8, "mbit": 1e6 / 8}
# For each kind of quantity: how the names of its measures look, its units, and the usual measure.
_QUANTITIES = (
    (r"bytes_per_s$", {f"{u}/s": f for u, f in _BYTE_UNITS.items()}, f"{BYTES}_per_s"),
    (r"bytes$", _BYTE_UNITS, BYTES),
    (r"_j$", {"j": 1.0, "mj": 1e-3, "uj": 1e-6, "µj": 1e-6, "nj": 1e-9}, "total_energy_j"),
    (r"_s(_|$)", TIME_UNITS, _LATENCY),
    (r"_db(_|$)", {"db": 1.0}, "snr_db"),
)


def _underscored(name: Any) -> Any:
    name = name.strip().replace("-", "_") if isinstance(name, str) else name
    return ROUND_TRIP if name == "round_trip" else name


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _limit(text: Any, units: Mapping[str, float]) -> Any:
    # Spelt out, since a lone b is a bit to some and a byte to others.
    if isinstance(text, str) and re.search(r"[\d\skmKM]b(/s)?\s*$", text):
        raise ValueError("write bytes as B or kB, and bits as bit or kbit")
    return parse_quantity(text, units)


def _limits(budget: Any) -> Any:
    """Each measure's limit, from a dictionary or from texts such as "5mJ" and "snr_db=30"."""
    if not isinstance(budget, Mapping):
        if not isinstance(texts := _listed(budget), list | tuple):
            raise ValueError("give the limit a unit, as in 500B/s, 20kB, 5mJ or 100ms")
        budget = dict(map(_named_limit, map(str, texts)))
    limits = {}
    for name, limit in budget.items():
        measure = str(_underscored(name))
        units = next((units for form, units, _ in _QUANTITIES if re.search(form, measure)), {})
        limits[measure] = _limit(limit, {"": 1.0, **units})
    return limits


def _named_limit(text: str) -> tuple[str, str]:
    name, _, limit = text.rpartition("=")
    unit = re.sub(r"^[-+\d.\s]*(e[-+]?\d+\s*)?", "", limit.lower()).strip()
    if name := name or next((usual for _, units, usual in _QUANTITIES if unit in units), ""):
        return name, limit
    raise ValueError("give a unit, as in 500B/s, 20kB, 5mJ or 100ms, or write MEASURE=LIMIT")


Name = Annotated[str, BeforeValidator(_underscored)]
Names = Annotated[tuple[Name, ...], Field(max_length=8), BeforeValidator(_listed)]
Text = Annotated[str, Field(max_length=300)]


class Design(Model):
    """What a study says besides the settings of its runs. `signloop.sweep` describes each."""

    repeats: Annotated[int, Field(ge=1)] = 5
    x: Name | None = None
    y: Names = ()
    lines: Names = ()
    pareto: bool = False
    budget: Annotated[dict[str, float], BeforeValidator(_limits)] = Field(default_factory=dict)
    title: Text = ""
    xlabel: Text = ""
    ylabel: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    labels: dict[str, Text] = Field(default_factory=dict)
    size: Annotated[Any, AfterValidator(lambda size: [s for s in parse_size(size) if s])] = None
    versions: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Design:
        """Checked, with None for the default."""
        try:
            return cls.model_validate({n: v for n, v in options.items() if v is not None})
        except ValidationError as error:
            raise InputError(first_fault(error)) from error


class Layout(NamedTuple):
    """A line runs through the values of `along`. Where x is a setting, that is the same one."""

    x: str
    y: tuple[str, ...]
    along: str | None
    lines: tuple[str, ...]
    panels: tuple[str, ...]
    columns: int

    @property
    def x_is_measure(self) -> bool:
        return self.x != self.along

    @property
    def pcm(self) -> tuple[str, str]:
        """The PCM that is matched to the first SNR drawn."""
        return PCM[next((name for name in (self.x, *self.y) if name in PCM), "snr_db")]

    @property
    def objectives(self) -> tuple[str, ...]:
        """The measures that the Pareto front trades."""
        return (self.x, self.y[0]) if self.x_is_measure else self.y


def higher_is_better(measure: str) -> bool:
    """All else that is measured is a cost."""
    return "snr_db" in measure


def check_measure(option: str, name: str, measures: Sequence[str]) -> None:
    if name not in measures:
        close = ", ".join(get_close_matches(name, measures, n=4, cutoff=0))
        raise InputError(f"{option} {name[:40]!r} is not a measure; the nearest are {close}")


def lay_out(
    design: Design, axes: Mapping[str, Sequence[Any]], measures: Sequence[str], quality: str
) -> Layout:
    """By default x is the first setting that varies in numbers, and those in names make the lines.

    Where only names vary, or the Pareto front is asked for, x is the bytes. `quality` is the SNR
    to draw by default.
    """
    _check(design, axes, measures)
    free = [name for name in axes if name not in (design.x, *design.lines)]
    numbers = [name for name in free if not any(isinstance(v, str | bool) for v in axes[name])]
    # A setting with one value would make lines of one point.
    numbers.sort(key=lambda name: (len(axes[name]) < 2, (design.x, name) != (ROUND_TRIP, "delay")))
    along = design.x if design.x in axes else next(iter(numbers), None)
    x = design.x or (along if along and not design.pareto else BYTES)
    free = sorted((name for name in free if name != along), key=numbers.__contains__)
    lines = list(design.lines or free[:1])
    for name in () if design.lines else free[1:]:
        if name not in numbers and _count(axes, [*lines, name]) <= _MOST_LINES:
            lines.append(name)
    panels = tuple(name for name in free if name not in lines)
    usual = (quality, _LATENCY, BYTES) if x in (along, ROUND_TRIP) else (quality,)
    if higher_is_better(x):
        usual = (BYTES,)
    y = tuple(name for name in design.y if name != x) or usual
    layout = Layout(x, y, along, tuple(lines), panels, _count(axes, panels))
    if design.pareto and len(set(layout.objectives)) < 2:
        raise InputError("--pareto trades two measures; give --x a measure, or --y two")
    return layout


def _count(axes: Mapping[str, Sequence[Any]], names: Sequence[str]) -> int:
    return math.prod(len(axes[name]) for name in names)


def _check(design: Design, axes: Mapping[str, Sequence[Any]], measures: Sequence[str]) -> None:
    for option, names in (("--y", design.y), ("--budget", design.budget)):
        for name in names:
            check_measure(option, name, measures)
    if design.x and design.x not in (*axes, *measures):
        close = ", ".join([*axes, *get_close_matches(design.x, measures, n=3, cutoff=0)])
        raise InputError(f"--x {design.x[:40]!r} does not vary and is not a measure; try {close}")
    for name in design.lines:
        if name not in axes:
            raise InputError(f"--lines {name[:40]!r} does not vary; use {', '.join(axes)}")
        if name == design.x:
            raise InputError(f"--x and --lines are both {name}; choose another for one of them")
