"""What a sweep found: its runs, each point's means and intervals, and the trade-offs among them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from signloop.base.arrays import Floats
from signloop.report.labels import shown
from signloop.report.summary import Summary
from signloop.sim.study.layout import (
    BYTES,
    ROUND_TRIP,
    Design,
    Layout,
    check_measure,
    higher_is_better,
    lay_out,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

CONFIDENCE = 0.95
RESOLVED = {"thresholds": "thresholds_used", "rows": "rows_used", "basis": "basis_used"}
"""The settings that may be `auto`, and the columns that say what each came to."""
TEXTS = (*RESOLVED.values(), "limited_by", "bottleneck", "error")
"""What a run reports in words. The rest are its measures."""

_NOTES_SHOWN = 5


class PointRuns(NamedTuple):
    """A point's label on each axis, and its runs by their seeds, or else why it has none."""

    place: dict[str, Any]
    runs: dict[int, Summary]
    fault: str = ""


def interval(values: Floats) -> tuple[Floats, Floats]:
    """Each column's mean, and the half-width t·s/√n of Student's interval. One row gives NaN."""
    count, shifts = len(values), values - values[0]  # so that equal values give exactly no width
    mean = values[0] + shifts.mean(axis=0)
    if count < 2:
        return mean, np.full_like(mean, np.nan)
    quantile = stdtrit(count - 1, (1 + CONFIDENCE) / 2)
    return mean, quantile * shifts.std(axis=0, ddof=1) / np.sqrt(count)


def usual_quality(synthetic: bool) -> str:
    """A recording is wanted whole. Synthetic frames are trials, of which the median is typical."""
    return "snr_db_median" if synthetic else "snr_db"


class Findings:
    """What `signloop.sweep` and `signloop.load_study` return.

    Attributes:
        runs: A DataFrame with a row for each point and seed.
        points: One with a row for each point: every measure's mean, and as `_low` and `_high` the
            ends of its 95% interval.
        axes: The values of each setting that varies.
        measures: The names that `y`, `x`, `pareto` and `best` take.
        notes: What the reader should know, such as why a point has no result.
        versions: Of the code that made the runs.

    >>> import signloop
    >>> findings = signloop.sweep(block=[20, 100], frames=3, repeats=1, jobs=1)
    >>> findings.axes
    {'block': [20, 100]}
    """

    def __init__(
        self,
        points: Sequence[PointRuns],
        design: Design,
        synthetic: bool,
        versions: Mapping[str, str],
        measures: Iterable[str] = (),
    ) -> None:
        self.axes = {n: [*dict.fromkeys(p.place[n] for p in points)] for n in points[0].place}
        found = dict.fromkeys(name for p in points for run in p.runs.values() for name in run)
        self.measures = [name for name in found if name not in (*TEXTS, "notes")] or list(measures)
        self.design = design
        self.versions = dict(versions)
        self.runs_reused = 0
        self.notes: list[str] = []
        self.run_rows: list[Summary] = []
        self.point_rows: list[Summary] = []
        self._quality = usual_quality(synthetic)
        for point in points:
            self._add(point)
        self.notes = [*dict.fromkeys(self.notes), *self._failures()]

    @property
    def runs(self) -> DataFrame:
        return self._table(self.run_rows)

    @property
    def points(self) -> DataFrame:
        return self._table(self.point_rows)

    def pareto(self, *measures: str) -> DataFrame:
        """The points whose means no other point's match in all of `measures` and beat in one.

        A higher SNR is better, and less of anything else. The default is the figure's x and first
        y where x is a measure, and otherwise total bytes and SNR.

        >>> findings.pareto("downlink_wire_bytes", "snr_db")
        """
        layout = self.layout(self.design)
        drawn = self.design.pareto or layout.x_is_measure
        measures = measures or (layout.objectives if drawn else (BYTES, self._quality))
        for name in measures:
            check_measure("pareto's", name, self.measures)
        return self.points.iloc[self.front(measures)]

    def best(self, budget: Any = None, by: str | None = None, **limits: Any) -> Summary | None:
        """The row of the point that is best `by` a measure, of those whose means meet a budget.

        Args:
            budget: A limit such as "500B/s", "20kB", "5mJ", "100ms" or "MEASURE=LIMIT", or a list
                or dictionary of several. A limit on an SNR is a floor. By default, the study's.
            by: By default the figure's first y.
            limits: More of them, by their measures.

        Returns:
            None if no point meets it.

        >>> findings.best("20kB/s")["block"]
        >>> findings.best(snr_db=30, by="downlink_wire_bytes")
        """
        given = Design.of({"budget": budget}).budget | Design.of({"budget": limits}).budget
        by = by or self.layout(self.design).y[0]
        for name in (by, *given):
            check_measure("best's", name, self.measures)
        place = self.best_place(given or self.design.budget, by)
        return None if place is None else dict(self.point_rows[place])

    def plot(self, path: Path | str | None = None, *, ax: Any = None, **choices: Any) -> Figure:
        """Draw the study, and return the Matplotlib figure.

        Args:
            path: Where to save it: .png, .pdf or .svg.
            ax: Axes to draw on, one for each panel. A lone one gets the first y, and every line.
            choices: `x`, `y`, `lines`, `pareto`, `budget`, `title`, `xlabel`, `ylabel`, `labels`
                and `size`, as in `signloop.sweep`. They replace the study's own.

        >>> findings.plot("a.pdf", x="total_wire_bytes", pareto=True, size=3.5)
        """
        from signloop.report.plots import drawing
        from signloop.sim.study.curves import draw

        if path:
            drawing.check_picture(Path(path))
        design = self.changed(**choices)
        if ax is not None and "size" not in choices:
            design = design.model_copy(update={"size": None})
        figure = draw(self, design, ax)
        if path:
            drawing.save(figure, Path(path))
        return figure

    def changed(self, **choices: Any) -> Design:
        """The study's design, with these choices in place of its own. None changes nothing."""
        given = {name: value for name, value in choices.items() if value is not None}
        own = self.design.model_dump()
        for name in {"x", "y"} & given.keys():  # a label was written for what it stood beside
            del own[f"{name}label"]
        if "x" in given:
            x = Design.of({"x": given["x"]}).x
            own["lines"] = [name for name in own["lines"] if name != x]
        return Design.of(own | given)

    def layout(self, design: Design) -> Layout:
        if design.x == ROUND_TRIP and ROUND_TRIP not in self.measures and "delay" in self.axes:
            design = design.model_copy(update={"x": "delay"})  # format 1 did not measure it
        return lay_out(design, self.axes, self.measures, self._quality)

    def front(self, measures: Sequence[str]) -> list[int]:
        """The places in `point_rows` of the Pareto front, in order of the first measure."""
        costs = np.column_stack([self._costs(name) for name in measures])
        front: list[int] = []
        # In this order only an earlier point can beat a later one.
        for place in np.lexsort(costs.T[::-1]):
            cost, others = costs[place], costs[front]
            beaten = ((others <= cost).all(axis=1) & (others < cost).any(axis=1)).any()
            if not (beaten or np.isnan(cost).any()):
                front.append(int(place))
        return front

    def best_place(self, budget: Mapping[str, float], by: str) -> int | None:
        """Its place in `point_rows`. Of equals, it is the one that uses least of the budget."""
        costs = [self._costs(name) for name in (by, *budget)]
        fits = ~np.isnan(costs[0])
        for cost, (name, limit) in zip(costs[1:], budget.items(), strict=True):
            fits &= cost <= (-limit if higher_is_better(name) else limit)
        return next((int(place) for place in np.lexsort(costs[::-1]) if fits[place]), None)

    def name_of(self, row: Summary) -> str:
        """A point in words, such as "block 20 bits, thresholds auto (tracking)"."""
        return ", ".join(f"{name} {self.label_of(name, [row])}" for name in self.axes)

    def label_of(self, name: str, rows: Sequence[Summary]) -> str:
        """The value of a setting that `rows` share, and if that is auto, what it came to."""
        label = shown(name, rows[0][name])
        used = self.used(name, rows) if label == "auto" else []
        return f"auto ({' or '.join(used)})" if used else label

    def used(self, name: str, rows: Sequence[Summary]) -> list[str]:
        """What a setting came to in `rows`."""
        cells = (row.get(RESOLVED.get(name, "")) for row in rows)
        return sorted({value for cell in cells if cell for value in cell.split(", ")})

    @property
    def unevenly_resolved(self) -> list[str]:
        """Settings that were left at auto, and that the settings that vary resolved differently.

        The basis is not one: the decoder finds it, so it is a result and not a condition.
        """
        fixed = [name for name in ("thresholds", "rows") if name not in self.axes]
        return [name for name in fixed if len(self.used(name, self.point_rows)) > 1]

    @property
    def warm_up_note(self) -> str:
        """A sentence to stand beside the SNRs, if frames were left out of them."""
        counts = {
            round(row["warm_up_frames"]) for row in self.run_rows if row.get("warm_up_frames")
        }
        if not counts:
            return ""
        span = " to ".join(map(str, sorted({min(counts), max(counts)})))
        return f"SNRs leave out {span} warm-up frame{'s' * (counts != {1})}."

    def log_notes(self) -> None:
        logger = logging.getLogger("signloop")
        for note in self.notes[:_NOTES_SHOWN]:
            logger.warning("Note: %s", note)
        if len(self.notes) > _NOTES_SHOWN:
            logger.warning("Note: the points' `error` column names the rest that have no result")

    def __repr__(self) -> str:
        return f"Findings({len(self.point_rows)} points over {', '.join(self.axes)}, ...)"

    def _costs(self, measure: str) -> Floats:
        means = np.array([row.get(measure) for row in self.point_rows], dtype=float)
        return -means if higher_is_better(measure) else means

    def _add(self, point: PointRuns) -> None:
        runs, place = list(point.runs.values()), point.place
        for seed, run in point.runs.items():
            self.notes += run.get("notes", ())
            measured = {name: value for name, value in run.items() if name != "notes"}
            self.run_rows.append({**place, "seed": seed, **measured, **place})
        row: Summary = {**place, "repeats": len(runs)}
        error = point.fault or next((run["error"] for run in runs if run.get("error")), None)
        if not error:
            values = np.array([[run.get(name) for name in self.measures] for run in runs], float)
            for name, mean, half in zip(self.measures, *interval(values), strict=True):
                ends = {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
                row.update({key: None if np.isnan(v) else float(v) for key, v in ends.items()})
            row |= {column: ", ".join(self.used(n, runs)) or None for n, column in RESOLVED.items()}
        self.point_rows.append({**row, **place, "error": error})

    def _failures(self) -> Iterator[str]:
        failed = defaultdict(list)
        for row in self.point_rows:
            failed[row["error"]].append(row)
        for error, (first, *rest) in failed.items():
            if error:
                others = f" and {len(rest)} more" * bool(rest)
                yield f"no result at {self.name_of(first)}{others}: {error}"

    def _table(self, rows: list[Summary]) -> DataFrame:
        from pandas import DataFrame

        names = dict.fromkeys(name for row in rows for name in row if name != "error")
        return DataFrame(rows, columns=[*names, "error"])
