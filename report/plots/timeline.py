"""A stretch of a run on the simulated clock: blocks and feedback in flight."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from signloop.base.errors import InputError
from signloop.base.units import NS_PER_S, to_ns
from signloop.channel.links.flight import Flight
from signloop.encoder.machine import BlockTaken
from signloop.encoder.sensor import Sensor
from signloop.report.plots.picture import Picture
from signloop.report.scorer import Score
from signloop.report.traffic import Meter, Packet
from signloop.sensing.settings import read_seconds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCKS_SHOWN = 48
_MOST_SHOWN = 2000
_LANES: dict[str, tuple[float, float, dict[str, Any]]] = {
    "uplink": (1, 0, {"label": "bits", "colors": "black"}),
    "downlink": (0, 1, {"label": "feedback", "colors": "#d55e00", "linestyles": "--"}),
}
_FAILED = ("lost", "dropped", "corrupted")
_BLOCK_MARKS: dict[str, dict[str, Any]] = {
    "on time": {"marker": "o", "color": "black"},
    "on late feedback": {"marker": "o", "color": "black", "markerfacecolor": "white"},
    "after a stall": {"marker": "s", "color": "#0072b2"},
}


class Timeline(Picture):
    """From `start`, it shows some dozens of blocks, and at least two round trips."""

    size = (9.0, 4.4)

    def __init__(self, sensor: Sensor, start: float | str | None = None) -> None:
        super().__init__(sensor)
        self._meter = Meter(sensor)
        self._start_s = read_seconds("--timeline-from", start or 0)
        self._end_s = math.inf
        self._blocks: list[BlockTaken] = []
        self._packets: list[Packet] = []
        self._done: list[tuple[float, int]] = []

    def on_block(self, block: BlockTaken) -> None:
        time_s = block.time_ns / NS_PER_S
        if self._start_s <= time_s <= self._end_s:
            self._blocks.append(block)
            long_enough = block.time_ns - to_ns(self._start_s) >= 2 * self.sensor.pacing.timeout_ns
            if len(self._blocks) >= (_BLOCKS_SHOWN if long_enough else _MOST_SHOWN):
                self._end_s = time_s

    def on_flight(self, flight: Flight) -> None:
        packet = self._meter.read(flight)
        over = max((flight.sent_ns, *flight.arrivals_ns)) / NS_PER_S < self._start_s
        if packet.frame is not None and not over and packet.sent_s <= self._end_s:
            self._packets.append(packet)
            if len(self._packets) >= 2 * _MOST_SHOWN and packet.sent_s > self._start_s:
                self._end_s = packet.sent_s

    def on_score(self, score: Score) -> None:
        done_s = self.sensor.ready_ns(score.frame) / NS_PER_S + score.latency_s
        if self._start_s <= done_s <= self._end_s:
            self._done.append((done_s, score.frame))

    @property
    def panels(self) -> Sequence[str]:
        return ("packets", "blocks")

    def lay_out(self, figure: Any, narrow: bool) -> Mapping[str, Axes]:
        return dict(zip(self.panels, figure.subplots(2, sharex=True), strict=True))

    def draw_panel(self, name: str, axes: Axes) -> None:
        if not self._packets:
            raise InputError(
                f"the run was over before {self._start_s:g} s, so there is no timeline; "
                "give an earlier --timeline-from"
            )
        (self._draw_packets if name == "packets" else self._draw_frames)(axes)
        axes.set_xlabel("simulated time (ms)")
        if self._end_s < math.inf:
            margin_s = (self._end_s - self._start_s) / 80
            axes.set_xlim(1000 * (self._start_s - margin_s), 1000 * (self._end_s + margin_s))

    def _draw_packets(self, axes: Axes) -> None:
        from matplotlib.collections import LineCollection

        failures = []
        for way, (origin, target, style) in _LANES.items():
            paths = []
            for packet in (packet for packet in self._packets if packet.way == way):
                start, end = (1000 * packet.sent_s, origin), (1000 * packet.arrived_s, target)
                if packet.fate in _FAILED:
                    end = (1000 * packet.sent_s, 0.8 * origin + 0.2 * target)
                    failures.append(end)
                paths.append((start, end))
            axes.add_collection(LineCollection(paths, linewidths=0.8, **style))
        if failures:
            axes.plot(*zip(*failures, strict=True), "kx", label="lost")
        axes.autoscale_view()
        axes.set(ylim=(0, 1), yticks=(0, 1), yticklabels=("decoder", "encoder"))

    def _draw_frames(self, axes: Axes) -> None:
        for label, marks in _BLOCK_MARKS.items():
            blocks = [block for block in self._blocks if _kind(block) == label]
            if blocks:
                times_ms = [1000 * block.time_ns / NS_PER_S for block in blocks]
                frames = [block.frame for block in blocks]
                axes.plot(times_ms, frames, linestyle="", markersize=4, label=label, **marks)
        if self._done:
            done_s, numbers = zip(*self._done, strict=True)
            done_ms = [1000 * time_s for time_s in done_s]
            axes.plot(done_ms, numbers, "*", color="#009e73", markersize=9, label="frame decoded")
        low, high = axes.get_ylim()
        axes.set(ylabel="blocks of frame", ylim=(high + 0.4, low - 0.4))
        axes.locator_params("y", nbins=6, integer=True, min_n_ticks=1)
        axes.grid(alpha=0.3)


def _kind(block: BlockTaken) -> str:
    if block.stalled_ns:
        return "after a stall"
    return "on late feedback" if block.blocks_late else "on time"
