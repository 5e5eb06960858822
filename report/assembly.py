"""The one assembly of a run, behind `simulate`, `steps`, `send`, sweeps and the commands.

It builds each channel's sensor and monitor, and the observers that write and draw. A driver then
moves the packets: `sim.run` on the simulated clock, or `live.transmission` on the wall clock.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.base.processes import raise_file_limit
from signloop.channel.results import DecodedFrame
from signloop.decoder.serving.delivery import Numbering
from signloop.decoder.serving.options import MAX_CHANNELS
from signloop.encoder.schedule import check_feedback_rate
from signloop.encoder.sensor import Sensor
from signloop.files.recording import Channel, Chunk, Recording
from signloop.files.writers import Writer, check_output, open_writer
from signloop.report.monitor import Monitor
from signloop.report.observer import Observer
from signloop.report.outputs import Outputs, check_record
from signloop.report.plots.overview import Overview
from signloop.report.plots.picture import Picture, check_pictures, draw
from signloop.report.plots.timeline import Timeline
from signloop.report.progress import logger, progress_bar
from signloop.report.summary import Summary, summarise
from signloop.report.table_files import csv_sink
from signloop.report.tables import Sink, Tables
from signloop.sensing.settings import Settings

_FILES_A_SOCKET, _SPARE_FILES = 2, 34


class Assembly:
    """Everything that can be refused is refused on making it. Enter it for the run itself.

    `recordings` are the channels' signals, unless they are live. `inputs` are never written to.
    `observers` gives each sensor, told whether it is one of several, the caller's own.
    `detailed` asks for the measures that cost time for each block. A run that is not `scored` gets
    frames without their samples.
    """

    def __init__(
        self,
        settings: Settings,
        channels: Sequence[Channel],
        recordings: Sequence[Recording] = (),
        outputs: Outputs = Outputs(),  # noqa: B008
        *,
        inputs: Sequence[Path] = (),
        observers: Callable[[Sensor, bool], Iterable[Observer]] = lambda sensor, several: (),
        live: bool = False,
        scored: bool = True,
        detailed: bool = False,
    ) -> None:
        _check(settings, len(channels), outputs, inputs, live, scored)
        self.settings, self.outputs, self.live, self.scored = settings, outputs, live, scored
        self._recordings = recordings
        self.sensors = [
            Sensor(settings.model_copy(update={"seed": settings.seed + place}), channel, live)
            for place, channel in enumerate(channels)
        ]
        for sensor in self.sensors:
            check_feedback_rate(sensor.setup, sensor.pacing)
        # On the wall clock each channel has a file of its own, numbered as its recording is.
        numbering = Numbering(outputs.output if live else None, outputs.record)
        names = [numbering.take() for _ in channels]
        self.records = [record for _, record in names]
        self._overviews: list[Picture] = [Overview(s) for s in self.sensors if outputs.plot]
        self._timelines: list[Picture] = [
            Timeline(sensor, outputs.timeline_from) for sensor in self.sensors if outputs.timeline
        ]
        several = len(channels) > 1
        with ExitStack() as stack:
            groups: list[Sequence[Observer]] = [
                self._overviews,
                self._timelines,
                self._open_writers([output for output, _ in names], inputs, stack),
                self._open_tables(inputs, stack),
                self._open_progress(stack),
            ]
            self.monitors = [
                Monitor(
                    sensor,
                    None if live else recordings[place],  # a second reading would stall the clock
                    [*observers(sensor, several), *(group[place] for group in groups if group)],
                    live=live,
                    scored=scored,
                    detailed=detailed,
                )
                for place, sensor in enumerate(self.sensors)
            ]
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._open:
            for monitor in self.monitors:
                monitor.on_end()

    @property
    def notes(self) -> list[str]:
        """What the user must be told of the input."""
        return list(dict.fromkeys(note for one in self._recordings for note in one.notes))

    def summary(self, wall_s: float) -> Summary:
        """Of the frames so far. Several channels, and live ones, are also listed one by one."""
        each = [monitor.values() for monitor in self.monitors]
        summary = {**summarise(*each), "wall_s": wall_s}
        if self.live or len(each) > 1:
            summary["channels"] = [
                {"channel": sensor.channel.name, **summarise(values)}
                for sensor, values in zip(self.sensors, each, strict=True)
            ]
        return summary

    def draw(self) -> None:
        """Save the pictures that were asked for. Call it after the run."""
        outputs = self.outputs
        for pictures, path in (
            (self._overviews, outputs.plot),
            (self._timelines, outputs.timeline),
        ):
            for picture, monitor in zip(pictures, self.monitors, strict=False):
                picture.baselines = monitor.baseline_outputs()
            if pictures:
                draw(pictures, path, size=outputs.size)

    def _open_writers(
        self, own_names: Sequence[Path | None], inputs: Sequence[Path], stack: ExitStack
    ) -> list[Observer]:
        channels, path = [sensor.channel for sensor in self.sensors], self.outputs.output
        if path is None:
            return []
        if not self.live:
            writer = stack.enter_context(open_writer(path, channels, protect=inputs))
            return _Column.of(writer, self._frame_counts())
        columns = []
        for channel, name in zip(channels, own_names, strict=True):
            writer = stack.enter_context(open_writer(name or path, channel, overwrite=False))
            logger.info("Writing %r to %s", channel.name[:80], writer.path)
            columns += _Column.of(writer, [None])
        return columns

    def _open_tables(self, inputs: Sequence[Path], stack: ExitStack) -> list[Observer]:
        if self.outputs.tables is None:
            return []
        sink = stack.enter_context(csv_sink(self.outputs.tables, inputs, self.outputs.output))
        return [tables_of(sensor, sink, len(self.sensors) > 1) for sensor in self.sensors]

    def _open_progress(self, stack: ExitStack) -> list[Observer]:
        if not self.outputs.progress:
            return []
        total = sum(filter(None, self._frame_counts())) or None
        advance = stack.enter_context(progress_bar("Frames", total))
        return [EachFrame(lambda frame: advance(1))] * len(self.sensors)

    def _frame_counts(self) -> list[int | None]:
        lengths = (recording.expected_length for recording in self._recordings)
        return [length and -(-length // self.settings.frame) for length in lengths]


def tables_of(sensor: Sensor, sink: Sink, several: bool) -> Tables:
    """Several channels share each table, whose first column then names them."""
    label = {"channel": sensor.channel.name} if several else {}
    return Tables(sensor, lambda table, row: sink(table, label | row))


class EachFrame(Observer):
    """Calls a function with every decoded frame."""

    def __init__(self, function: Callable[[DecodedFrame], object]) -> None:
        self._function = function

    def on_frame(self, truth: Chunk, frame: DecodedFrame) -> None:
        self._function(frame)


class _Column(Observer):
    """One channel of an output. A frame is written once every channel has it, or has ended."""

    def __init__(self, writer: Writer, frames: int | None, all_columns: list[_Column]) -> None:
        self._writer, self._all = writer, all_columns
        self._waiting: deque[Chunk] = deque()
        self._to_come = frames or np.inf

    @classmethod
    def of(cls, writer: Writer, frame_counts: Sequence[int | None]) -> list[Observer]:
        columns: list[_Column] = []
        columns += [cls(writer, frames, columns) for frames in frame_counts]
        return [*columns]

    def on_frame(self, truth: Chunk, frame: DecodedFrame) -> None:
        self._waiting.append(Chunk(frame.samples, truth.times))
        self._to_come -= 1
        self._write()

    def on_end(self) -> None:
        self._to_come = 0
        self._write()

    def _write(self) -> None:
        columns = self._all
        while any(c._waiting for c in columns) and all(
            c._waiting or not c._to_come for c in columns
        ):
            chunks = [c._waiting.popleft() if c._waiting else Chunk(np.empty(0)) for c in columns]
            times = max(chunks, key=lambda chunk: len(chunk.samples)).times
            self._writer.write(side_by_side([chunk.samples for chunk in chunks]), times)


def side_by_side(arrays: Sequence[Floats]) -> Floats:
    """Arrays (n, ...) as one (n, C, ...). The shorter ones end in NaN."""
    joined = np.full((max(map(len, arrays)), len(arrays), *arrays[0].shape[1:]), np.nan)
    for place, array in enumerate(arrays):
        joined[: len(array), place] = array
    return joined


def _check(
    settings: Settings,
    count: int,
    outputs: Outputs,
    inputs: Sequence[Path],
    live: bool,
    scored: bool,
) -> None:
    if not 0 < count <= MAX_CHANNELS:
        raise InputError(f"a run carries 1 to {MAX_CHANNELS} channels; choose that many")
    simulated = {**outputs._asdict(), **dict(settings)}
    for name in ("timeline", "timeline_from", "tables", "decode_time", "compare"):
        if live and simulated[name]:
            option = name.replace("_", "-")
            raise InputError(f"--{option} belongs to the simulated clock; leave it out")
    if not scored and (outputs.output or outputs.plot):
        raise InputError("--no-score fetches no frames to write or draw; give the decoder --output")
    if outputs.output:
        check_output(outputs.output, inputs)
    check_record(outputs.record, outputs.output, outputs.plot, outputs.timeline)
    check_pictures(outputs, count)
    writers = bool(outputs.output) * (count if live else 1)
    if count > 1:
        sockets = count * (1 if live else 2)  # in lock-step, each connection has a monitor
        raise_file_limit(_FILES_A_SOCKET * sockets + writers + _SPARE_FILES)
