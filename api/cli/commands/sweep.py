"""`signloop sweep`."""

from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from signloop.base.errors import InputError
from signloop.cli.options import PATH, Sectioned, given, json_option, with_settings
from signloop.cli.report import print_json, print_table
from signloop.report.labels import axis_label, describe, shown
from signloop.sensing.settings import Settings

if TYPE_CHECKING:
    from signloop.sim.study.findings import Findings
    from signloop.sim.study.layout import Layout

_POINTS_SHOWN = 100


def _repeatable(command: click.Command) -> click.Command:
    """A setting that is given twice has both values."""
    for option in command.params:
        if isinstance(option, click.Option) and option.name in Settings.model_fields:
            option.multiple = not option.is_flag
    return command


@_repeatable
@with_settings()
@click.command("sweep", cls=Sectioned)
@click.argument(
    "source", metavar="[STUDY.toml|INPUT|FOLDER]", required=False, type=click.Path(path_type=Path)
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results. [default: one named after the study]",
)
@click.option("--repeats", metavar="NUMBER", help="Seeds at each point. [default: 5]")
@click.option("--plot", type=PATH, multiple=True, help="Also draw here: .png, .pdf or .svg.")
@click.option(
    "--x",
    metavar="NAME",
    help="A setting or a measure for the x axis. [default: the first number that varies]",
)
@click.option("--y", metavar="MEASURES", multiple=True, help="Columns of runs.csv to draw.")
@click.option(
    "--lines",
    metavar="SETTINGS",
    multiple=True,
    help="A line for each value. [default: the names that vary, or the next number]",
)
@click.option("--pareto/--no-pareto", default=None, help="Mark the points that no other beats.")
@click.option(
    "--budget",
    metavar="LIMIT",
    multiple=True,
    help="Name the best point within 500B/s, 20kB, 5mJ, 100ms, or MEASURE=LIMIT.",
)
@click.option("--title", metavar="TEXT", help="The figure's title.")
@click.option("--xlabel", metavar="TEXT", help="The x axis's label.")
@click.option("--ylabel", metavar="TEXT", multiple=True, help="The label of each y in turn.")
@click.option(
    "--label",
    "labels",
    metavar="NAME=TEXT",
    multiple=True,
    help="What the figure calls a setting, a value or a measure.",
)
@click.option("--size", metavar="INCHES", help="The figure's size, such as 3.5x2.5, or its width.")
@click.option("--jobs", type=int, metavar="NUMBER", help="Processes. [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option("--config", type=PATH, help="The study file, where INPUT is a recording.")
@json_option
def command(
    source: Path | None,
    config: Path | None,
    output: Path | None,
    plot: tuple[Path, ...],
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a grid of settings, and draw the results with intervals.

    Give any settings several values, such as `--delay 0,5ms,20ms --late stale,wait`, or lists in
    a study file. The same command resumes an interrupted sweep. Given the FOLDER of a sweep, of
    this release or an earlier one, it runs nothing and draws that again.
    """
    typed = {name: _read(name, value) for name, value in options.items() if value not in (None, ())}
    if source and source.is_dir():
        others = {"config": config, "output": output, "scheduler": scheduler}
        output, findings = source, _open(source, typed | given(others))
        from signloop.sim.study.folder import FIGURE

        plot = plot or (source / FIGURE,)
        where = f"The figure is in {plot[0]}"
    else:
        output, findings = _run(source, typed, config, output, plot, jobs, scheduler)
        where = f"Tables, figure and settings are in {output}"
    design = findings.design
    layout = findings.layout(design)
    front = findings.front(layout.objectives) if design.pareto else []
    best = findings.best_place(design.budget, layout.y[0]) if design.budget else None
    rows = findings.point_rows
    if as_json:
        report = {"output": str(output), "runs_reused": findings.runs_reused, "points": rows}
        if design.pareto:
            report["pareto"] = [rows[place] for place in front]
        if design.budget:
            report["best"] = None if best is None else rows[best]
        print_json(report)
    else:
        _print_points(findings, layout, front)
        if design.budget:
            click.echo(f"\n{_verdict(findings, layout.y[0], best)}")
    for path in plot:
        findings.plot(path)
    if not as_json:
        click.echo(f"\n{where}")
    if all(row["error"] for row in rows):
        raise InputError(f"no point has a result: {rows[0]['error']}")


def _run(
    source: Path | None,
    typed: dict[str, Any],
    config: Path | None,
    output: Path | None,
    plot: tuple[Path, ...],
    jobs: int | None,
    scheduler: str | None,
) -> tuple[Path, Findings]:
    from signloop.sim.study.folder import default_folder
    from signloop.sim.study.plan import Study

    if source and source.suffix.lower() == ".toml":
        if config:
            raise InputError(f"both {source} and {config} are study files; give one")
        source, config = None, source
    study = Study(source, typed, config)
    output = output or default_folder(study)
    for path in plot:
        from signloop.report.plots.drawing import check_picture

        # The sweep makes its own folder.
        check_picture(Path(path.name) if path.parent == output else path)
    from signloop.sim.study.sweep import run_study

    return output, run_study(study, output, jobs, scheduler)


def _open(folder: Path, choices: dict[str, Any]) -> Findings:
    from signloop.sim.study.folder import load_study
    from signloop.sim.study.layout import Design

    findings = load_study(folder)
    for name in choices:
        if name not in Design.model_fields or name == "repeats":
            raise InputError(
                f"a folder is only drawn again, so --{name.replace('_', '-')} does not apply; "
                f"to run more, give `{folder / 'repeat.toml'}` in its place"
            )
    findings.design = findings.changed(**choices)
    findings.log_notes()
    return findings


def _read(name: str, typed: Any) -> Any:
    """Commas separate values, except in texts and in the settings of which one value is a list."""
    from signloop.sim.study.grid import LISTS

    if not isinstance(typed, tuple) or name == "ylabel":
        return typed
    if name == "labels":
        if unnamed := [text for text in typed if "=" not in text]:
            raise InputError(f"--label {unnamed[0][:40]!r} names nothing; write NAME=TEXT")
        return dict(text.split("=", 1) for text in typed)
    lists = [[value.strip() for value in text.split(",")] for text in typed]
    values = lists if name in LISTS else [value for one in lists for value in one]
    return values if len(values) > 1 else values[0]


def _print_points(findings: Findings, layout: Layout, front: list[int]) -> None:
    design, axes, resolved = findings.design, findings.axes, findings.unevenly_resolved
    snr = next((name for name in layout.y if name.startswith("snr_db")), "snr_db")
    wanted = (
        *layout.y, layout.x, *design.budget, "total_wire_bytes",
        f"{layout.pcm[0]}_wire_bytes",
        *(f"{baseline}_{snr}" for baseline in ("delta", "sigma_delta", "sar")),
    )  # fmt: skip
    measures = [n for n in dict.fromkeys(wanted) if n in findings.measures and n not in axes]
    rows = {place: row for place, row in enumerate(findings.point_rows) if row["repeats"]}
    largest = {n: max((abs(row.get(n) or 0) for row in rows.values()), default=0) for n in measures}
    print_table(
        (
            [
                *(findings.label_of(name, [row]) for name in axes),
                *(", ".join(findings.used(name, [row])) for name in resolved),
                *(_cell(row, name, largest[name]) for name in measures),
                *["yes" if place in front else ""] * design.pareto,
            ]
            for place, row in islice(rows.items(), _POINTS_SHOWN)
        ),
        [
            *axes,
            *resolved,
            *starmap(axis_label, largest.items()),
            *["Pareto front"] * design.pareto,
        ],
        numbers_from=len(axes) + len(resolved),
    )
    if len(rows) > _POINTS_SHOWN:
        click.echo(f"... and {len(rows) - _POINTS_SHOWN:,} more points")
    if findings.warm_up_note:
        click.echo(findings.warm_up_note)


def _cell(row: dict[str, Any], name: str, largest: float) -> str:
    """The mean, and the half-width of its interval."""
    if row.get(name) is None:
        return "none"
    factor, high = describe(name, largest)[2], row[f"{name}_high"]
    mean = row[name] * factor
    digits = 0 if abs(mean) >= 1000 or not mean else 1 if abs(mean) >= 10 else 3
    return f"{mean:,.{digits}f}" + (
        "" if high is None else f" ± {high * factor - mean:,.{digits}f}"
    )


def _verdict(findings: Findings, by: str, best: int | None) -> str:
    """The best point within the budget, or how near the points came to it."""

    from signloop.sim.study.layout import higher_is_better

    def stated(name: str, value: float | None, sign: str = "=") -> str:
        return f"{describe(name)[0]} {sign} {shown(name, value, 4)}"

    budget, rows = findings.design.budget, findings.point_rows
    limits = ", ".join(
        stated(n, v, ">=" if higher_is_better(n) else "<=") for n, v in budget.items()
    )
    if best is not None:
        figures = ", ".join(stated(name, rows[best][name]) for name in dict.fromkeys((by, *budget)))
        return f"Best within the budget ({limits}): {findings.name_of(rows[best])}\n  {figures}"
    nearest = {name: findings.best_place({}, name) for name in budget}
    reached = (
        f"no point has a figure for {name}"
        if place is None
        else f"the nearest has {stated(name, rows[place][name])}"
        for name, place in nearest.items()
    )
    return f"No point is within the budget ({limits}): {', and '.join(reached)}."
