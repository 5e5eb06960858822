"""`signloop.simulate`: a run in one process that keeps everything."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.channel.results import DecodedFrame
from signloop.encoder.sensor import Sensor, Signal
from signloop.files.recording import Chunk, join_parts
from signloop.report.assembly import Assembly, side_by_side, tables_of
from signloop.report.observer import Observer
from signloop.report.outputs import Outputs, Size
from signloop.report.plots.overview import Overview
from signloop.report.plots.picture import Picture, Style, draw
from signloop.report.plots.timeline import Timeline
from signloop.report.scorer import Score
from signloop.report.summary import Summary, brief
from signloop.report.tables import TABLES, Row
from signloop.sensing.keywords import Keywords, keywords_of, listing_settings
from signloop.sensing.settings import Settings
from signloop.sim.run import assemble, local_decoders, run_to_end

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class NotKept(InputError, AttributeError):
    """A part of a `Result` that the run was not asked to keep. `hasattr` answers False."""


class _Kept(Observer):
    """All of one channel's frames."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        self.truths: list[Chunk] = []
        self.frames: list[DecodedFrame] = []
        self.scores: list[Score] = []
        self.baselines: dict[str, Floats] = {}
        self.timeline: Timeline | None = None

    def on_frame(self, truth: Chunk, frame: DecodedFrame) -> None:
        self.truths.append(truth)
        self.frames.append(frame)

    def on_score(self, score: Score) -> None:
        self.scores.append(score)

    def taken(self, name: str, missing: float) -> Floats:
        """Each frame's `bits` or `thresholds`, (frames, M)."""
        table = np.full((len(self.frames), self.sensor.setup.bits), missing)
        for row, frame in zip(table, self.frames, strict=True):
            if (values := getattr(frame, name)) is not None:
                row[: len(values)] = values
        return table

    def overview(self) -> Picture:
        overview = Overview(self.sensor)
        overview.baselines = self.baselines
        for truth, frame, score in zip(self.truths, self.frames, self.scores, strict=True):
            overview.on_frame(truth, frame)
            overview.on_score(score)
        return overview


class FrameRows(Sequence[Floats]):
    """Each frame's rows, made again from their seed when they are asked for."""

    def __init__(self, sensors: Sequence[Sensor], frames: int) -> None:
        self._sensors, self._numbers = sensors, range(frames)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return np.array([self[number] for number in self._numbers[index]])
        rows = [sensor.rows(self._numbers[index]) for sensor in self._sensors]
        return rows[0] if len(rows) == 1 else np.array(rows)

    def __repr__(self) -> str:
        setup = self._sensors[0].setup
        return f"FrameRows({len(self)} frames, each {setup.bits} × {setup.frame})"


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What `simulate` returns.

    With several channels, each array that has an entry a frame has a second axis for the channel,
    in the order of `summary["channels"]`. A complex signal counts as two, I and then Q.

    Attributes:
        settings: Every setting, defaults included.
        signal, reconstruction: Shaped as the input. Gaps and lost frames are NaN in the second.
        snr_db, predicted_snr_db: For each frame. A lost frame scores 0 dB, and predicts NaN.
        error, predicted_error: Each frame's RMS error, in the signal's units.
        resolved: For each frame, False if it was lost or the bits did not pin it down.
        summary: The measures of docs/measures.md, and `notes` on the input.

    >>> result = simulate(frames=3)
    >>> result.snr_db.shape, result.bits.shape, result.rows[0].shape
    ((3,), (3, 200), (200, 100))
    """

    settings: Settings
    signal: NDArray[Any]
    reconstruction: NDArray[Any]
    snr_db: Floats
    predicted_snr_db: Floats
    error: Floats
    predicted_error: Floats
    resolved: NDArray[np.bool_]
    summary: Summary
    _kept: Sequence[_Kept] = ()
    _tables: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def bits(self) -> Floats:
        """(frames, M): +1 and −1, and 0 for those that were not taken or never arrived."""
        return np.nan_to_num(_by_channel([one.taken("bits", 0.0) for one in self._kept]))

    @property
    def thresholds(self) -> Floats:
        """(frames, M): those that were really applied, and NaN where `bits` is 0."""
        return _by_channel([one.taken("thresholds", np.nan) for one in self._kept])

    @property
    def rows(self) -> FrameRows:
        """`rows[i]` is frame i's (M, N), and `rows[:]` is all of them as one array."""
        return FrameRows([one.sensor for one in self._kept], len(self.snr_db))

    @property
    def frames(self) -> DataFrame:
        """A row for each frame. Like `blocks` and `packets`, it needs `tables=True`."""
        return self._table("frames")

    @property
    def blocks(self) -> DataFrame:
        """A row for each block."""
        return self._table("blocks")

    @property
    def packets(self) -> DataFrame:
        """A row for each packet."""
        return self._table("packets")

    def plot(
        self, path: Path | str | None = None, *, channel: int | None = None, **style: Unpack[Style]
    ) -> Figure:
        """Draw the run, and save the figure if there is a `path`.

        Args:
            path: A .png, .pdf or .svg file.
            channel: The one to draw, counted from 0; by default all.
            panel: One of "signal", "error", "frames" and, with `tables=True`, "blocks".
            ax: Matplotlib axes to draw that panel in; by default it is then "signal".
            size: Width and height in inches, such as (3.5, 2.5).
            title, xlabel, ylabel: Text in place of the usual.

        >>> figure = simulate(frames=3).plot(panel="frames", size=(3.5, 2.2), title="")
        """
        return draw([one.overview() for one in self._chosen(channel)], path, **style)

    def plot_timeline(
        self, path: Path | str | None = None, *, channel: int | None = None, **style: Unpack[Style]
    ) -> Figure:
        """Draw blocks and feedback in flight. It needs `tables=True`.

        The parameters are those of `plot`, and the panels are "packets" and "blocks".

        >>> figure = simulate(frames=3, delay="4ms", tables=True).plot_timeline(panel="packets")
        """
        if not (timelines := [one.timeline for one in self._chosen(channel) if one.timeline]):
            raise NotKept("this run kept no timeline; call simulate(..., tables=True)")
        return draw(timelines, path, **style)

    def __repr__(self) -> str:
        shown = (
            "snr_db",
            "predicted_snr_db",
            "snr_db_median",
            "total_wire_bytes",
            "bytes_over_pcm",
        )
        return f"Result({brief(self.summary, *shown)})"

    def _chosen(self, channel: int | None) -> Sequence[_Kept]:
        if channel is not None and channel not in range(len(self._kept)):
            raise InputError(f"there is no channel {channel!r}; give 0 to {len(self._kept) - 1}")
        return self._kept if channel is None else [self._kept[channel]]

    def _table(self, name: str) -> DataFrame:
        if not self._tables:
            raise NotKept(f"this run kept no table of {name}; call simulate(..., tables=True)")
        from pandas import DataFrame

        return DataFrame(self._tables[name])


@listing_settings
def simulate(
    signal: Signal = None,
    *,
    config: Path | str | None = None,
    tables: bool = False,
    record: Path | str | None = None,
    progress: bool = False,
    plot: Path | str | None = None,
    timeline: Path | str | None = None,
    timeline_from: float | str | None = None,
    size: Size | None = None,
    **settings: Unpack[Keywords],
) -> Result:
    """Run the loop in this process, on the simulated clock.

    Args:
        signal: An array (n,) or (n, channels), real or complex, or a file's path. Without it the
            frames are synthetic.
        config: A TOML file of settings. Keywords take precedence.
        tables: Keep a row for every frame, block and packet.
        record: A file for the bits, which `signloop.replay` reads. A name that is taken gets a
            number, and `summary["recordings"]` lists the names used.
        progress: Show a progress bar on standard error.
        plot, timeline: Files to draw the run's pictures in.
        timeline_from: Where the timeline starts, such as "2s".
        size: Those pictures' width and height in inches.
        settings: The options of `signloop run`, such as `frame=256, bits=512, delay="20ms"`.

    Raises:
        InputError: A setting, the signal or a path cannot be used.
        PeerError: The link gave out.

    >>> result = simulate(np.sin(np.arange(1000) / 9), frame=100, bits=300, delay="2ms")
    >>> result.reconstruction.shape, result.summary["snr_db"] > 20
    ((1000,), True)
    """
    checked = Settings.of(settings, config, keywords_of(simulate))
    record, plot, timeline = (Path(path) if path else None for path in (record, plot, timeline))
    start = timeline_from if timeline or not tables else None
    outputs = Outputs(None, record, None, plot, timeline, start, size, progress)
    kept: list[_Kept] = []
    rows: dict[str, list[Row]] = {name: [] for name in TABLES if tables}

    def observers(sensor: Sensor, several: bool) -> list[Observer]:
        kept.append(keeper := _Kept(sensor))
        if not tables:
            return [keeper]
        keeper.timeline = Timeline(sensor, timeline_from)
        tabler = tables_of(sensor, lambda name, row: rows[name].append(row), several)
        return [keeper, keeper.timeline, tabler]

    with assemble(signal, checked, outputs, observers=observers) as assembly:
        if len({sensor.sample_rate for sensor in assembly.sensors}) > 1:
            raise InputError("the channels differ in sample rate; choose those of one rate")
        trace = tables or outputs.needs_trace
        wall_s = run_to_end(assembly.monitors, local_decoders(assembly, trace))
    assembly.draw()
    return _result(signal, assembly, kept, rows, wall_s)


def _result(
    signal: Signal, assembly: Assembly, kept: list[_Kept], rows: dict[str, list[Row]], wall_s: float
) -> Result:
    def whole(pieces: str) -> NDArray[Any]:
        columns = [np.concatenate([p.samples for p in getattr(one, pieces)]) for one in kept]
        joined = join_parts(side_by_side(columns), [one.sensor.channel for one in kept])
        given = () if signal is None else np.shape(signal)  # type: ignore[arg-type]
        if joined.ndim == len(given) == 2:
            return joined if given[1] == joined.shape[1] else joined.T  # a row for each channel
        if len(given) == 2 and 1 in given:
            return joined.reshape((-1, 1) if given[1] == 1 else (1, -1))
        return joined

    def column(name: str) -> Floats:
        return _by_channel(
            [np.array([getattr(s, name) for s in one.scores], float) for one in kept]
        )

    for keeper, monitor in zip(kept, assembly.monitors, strict=True):
        keeper.baselines = monitor.baseline_outputs()
    summary = {**assembly.summary(wall_s), "notes": assembly.notes}
    if assembly.outputs.record:
        summary["recordings"] = [str(path) for path in assembly.records]
    return Result(
        assembly.settings, whole("truths"), whole("frames"), column("snr_db"),
        column("predicted_snr_db"), column("error"), column("predicted_error"),
        column("resolved") == 1, summary, kept, rows,
    )  # fmt: skip


def _by_channel(arrays: Sequence[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else side_by_side(arrays)
