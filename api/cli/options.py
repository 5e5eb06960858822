"""Command-line options made from the settings model, and those that commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from signloop.channel.setup import DEFAULT_ENDPOINT
from signloop.sensing.settings import GROUPS, Settings

PATH = click.Path(dir_okay=False, path_type=Path)

_METAVARS = {
    "frame": "N", "bits": "M", "block": "B", "sparsity": "K", "decoder_sparsity": "K",
    "sample_rate": "HZ", "noise": "DB", "target_snr": "DB", "flips": "SHARE", "loss": "SHARE",
    "delay": "TIME", "jitter": "TIME", "compare_time": "TIME", "decode_time": "TIME",
    "uplink": "WORDS", "downlink": "WORDS", "link": "PRESET", "channel": "NAME", "basis": "NAME",
    "thresholds": "RULE", "decoder": "NAME", "rate": "RATE", "channels": "A,B|all",
    "drift": "SHARE", "warm_up": "FRAMES", "cell_gains": "GAINS", "cell_mismatch": "SHARE",
    "dac_nonlinearity": "STEPS", "settling": "SHARE", "droop": "SHARE", "rows": "NAME",
    "prior": "FILE", "feedback_rate": "RATE",
}  # fmt: skip

input_argument = click.argument("source", metavar="[INPUT]", required=False, type=PATH)
config_option = click.option("--config", type=PATH, help="Read settings from this TOML file.")
connect_option = click.option(
    "--connect",
    metavar="ENDPOINT",
    default=DEFAULT_ENDPOINT,
    show_default=True,
    help="Where the decoder listens.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the summary alone, as JSON."
)


class _Setting(click.Option):
    """An option that a `Settings` field checks. It is None unless the user gave it."""

    section = ""


class Sectioned(click.Command):
    """A command whose help lists the settings under their groups' titles."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections.setdefault(getattr(option, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=26)


def _option(name: str, field: FieldInfo, section: str) -> _Setting:
    shown = f" [default: {field.default}]" if field.default else ""
    metavar = _METAVARS.get(name, "NUMBER")
    if get_origin(field.annotation) is Literal:
        metavar = "|".join(get_args(field.annotation))
    option = _Setting(
        [f"--{name.replace('_', '-')}"],
        is_flag=field.annotation is bool,
        default=None,
        metavar=metavar,
        help=f"{field.description}{shown}",
    )
    option.section = section
    return option


def with_settings(only: Iterable[str] | None = None) -> Callable[[click.Command], click.Command]:
    """Give a command an option for every setting, or for those in `only`."""
    wanted = set(Settings.model_fields if only is None else only)

    def decorate(command: click.Command) -> click.Command:
        for group in GROUPS:
            title = (group.__doc__ or "").rstrip(".")
            for name, field in group.model_fields.items():
                if name in wanted:
                    command.params.append(_option(name, field, title))
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The settings that the user typed."""
    return {name: value for name, value in options.items() if value is not None}


def stacked[Command: Callable[..., Any]](
    *decorators: Callable[[Command], Command],
) -> Callable[[Command], Command]:
    def decorate(function: Command) -> Command:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate
