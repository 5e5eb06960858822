"""Options that `run`, `encoder` and `decoder` share."""

from pathlib import Path
from typing import Any, NamedTuple

import click

from signloop.base.errors import InputError
from signloop.base.units import TIME_UNITS, parse_quantity
from signloop.cli.options import PATH, stacked
from signloop.cli.security import Decorator

STDIN = Path("-")


class _Seconds(click.FloatRange):
    name = "time"

    def __init__(self) -> None:
        super().__init__(0, 1e6, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            value = parse_quantity(value, {"": 1.0, **TIME_UNITS})
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return super().convert(value, param, ctx)


SECONDS = _Seconds()

record_option = click.option(
    "--record",
    type=PATH,
    help="Keep each stream's bits for `signloop replay`. A name that is taken gets a number.",
)

live_options: Decorator = stacked(
    click.option("--realtime", is_flag=True, help="Run on the wall clock. INPUT - implies it."),
    click.option(
        "--raw",
        type=click.Choice(["s16", "s32", "f32", "f64"]),
        help="INPUT - is little-endian binary, not lines of text.",
    ),
    click.option(
        "--buffer",
        type=SECONDS,
        help="In real time, hold this much signal while the decoder is away.  [default: 10min]",
    ),
    click.option(
        "--no-score",
        is_flag=True,
        help="In real time, do not fetch the reconstruction to measure its true SNR.",
    ),
)


class LiveOptions(NamedTuple):
    realtime: bool
    raw: str | None
    buffer: float | None
    no_score: bool

    @classmethod
    def take(cls, options: dict[str, Any], source: Path | None) -> LiveOptions:
        """Remove these options from a command's keywords."""
        live = cls(*(options.pop(name) for name in cls._fields))
        if live.raw and source != STDIN:
            raise InputError("--raw describes standard input; give - as INPUT")
        if not live.realtime and source != STDIN:
            for name in cls._fields:
                if getattr(live, name):
                    raise InputError(f"--{name.replace('_', '-')} needs --realtime; add it")
        return live._replace(realtime=live.realtime or source == STDIN)
