"""The picture of a run: the signal against its reconstruction, and the SNR by block and frame."""

from array import array
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from signloop.base.arrays import Floats
from signloop.channel.results import DecodedFrame, decibels
from signloop.encoder.sensor import Sensor
from signloop.files.recording import Chunk
from signloop.report.plots.picture import Picture
from signloop.report.scorer import Score, errors_by_block, mean_square_error, rescaled, snr_by_block

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SAMPLES_SHOWN = 1000
_FRAMES_BY_BLOCK = 1000
_INK, _WARNING = "#003f7f", "#d00000"
_BASELINE_STYLES = (("#d55e00", "--"), ("#009e73", "-."), ("#cc79a7", ":"))


class Overview(Picture):
    size = (8.5, 6.4)

    def __init__(self, sensor: Sensor) -> None:
        super().__init__(sensor)
        self._shown: list[tuple[Floats, Floats]] = []
        self._errors: list[float | None] = []
        self._by_block: list[list[float]] = []
        self._by_frame = array("d")
        self._truths: list[Floats] = []

    def on_frame(self, truth: Chunk, frame: DecodedFrame) -> None:
        setup = self.sensor.setup
        if frame.number * setup.frame < _SAMPLES_SHOWN:
            scaled = setup.direction_only
            estimate = rescaled(frame.samples, truth.samples) if scaled else frame.samples
            self._shown.append((truth.samples, estimate))
        if self.sensor.settings.compare:
            self._truths.append(truth.samples)
        wanted = (frame.trail or frame.lost) and len(self._by_block) < _FRAMES_BY_BLOCK
        self._errors = errors_by_block(truth.samples, frame, setup) if wanted else []

    def on_score(self, score: Score) -> None:
        doubted = not (score.resolved or score.lost)
        self._by_frame.extend((score.snr_db, score.predicted_snr_db, doubted, score.power))
        scored = score.frame >= self.sensor.settings.warm_up and not np.isnan(score.snr_db)
        if self._errors and scored:
            self._by_block.append(snr_by_block(self._errors, score))

    @property
    def panels(self) -> Sequence[str]:
        return ("signal", "error", *["blocks"] * bool(np.any(self._by_block)), "frames")

    def lay_out(self, figure: Any, narrow: bool) -> Mapping[str, Axes]:
        snrs = self.panels[2:]
        if narrow:
            mosaic, heights = [[name] for name in self.panels], [2, 1.3, *[2] * len(snrs)]
        else:
            mosaic, heights = [["signal"] * 2, ["error"] * 2, [snrs[0], snrs[-1]]], [2, 1, 2.2]
        axes: Mapping[str, Axes] = figure.subplot_mosaic(mosaic, height_ratios=heights)
        axes["error"].sharex(axes["signal"])
        axes["signal"].tick_params(labelbottom=False)
        figure.align_ylabels()
        return axes

    def draw_panel(self, name: str, axes: Axes) -> None:
        if name == "blocks":
            self._draw_blocks(axes)
        elif name == "frames":
            self._draw_frames(axes)
        else:
            self._draw_samples(axes, name == "error")

    def _draw_samples(self, axes: Axes, as_error: bool) -> None:
        from signloop.report.plots.drawing import plain

        channel, rate = self.sensor.channel, self.sensor.channel.sample_rate
        truth, estimate = (np.concatenate(parts) for parts in zip(*self._shown, strict=True))
        places = channel.start_time + np.arange(len(truth)) / rate if rate else range(len(truth))
        unit = plain(f" ({channel.unit})" if channel.unit else "")
        if as_error:
            axes.plot(places, estimate - truth, color=_INK, linewidth=0.7)
        else:
            scaled = ", scaled to each frame" if self.sensor.setup.direction_only else ""
            axes.plot(places, truth, color="0.7", linewidth=3, label="signal")
            axes.plot(places, estimate, color=_INK, linewidth=0.9, label=f"reconstruction{scaled}")
        name = "error" if as_error else plain(channel.name).removesuffix(unit)
        axes.set(xlabel="time (s)" if rate else "sample", ylabel=name + unit)
        axes.margins(x=0)

    def _draw_blocks(self, axes: Axes) -> None:
        setup = self.sensor.setup
        bits = [*range(setup.block, setup.bits, setup.block), setup.bits]
        low, median, high = np.percentile(self._by_block, (10, 50, 90), axis=0)
        label, marked = f"median of {len(self._by_block):,} frames", max(1, len(bits) // 40)
        axes.plot(bits, median, "o-", color="black", markersize=3, markevery=marked, label=label)
        axes.fill_between(bits, low, high, color="0.85", label="10% to 90%")
        axes.set(xlabel="bits taken in the frame", ylabel="SNR (dB)", xlim=(0, None))
        axes.grid(alpha=0.3)

    def _draw_frames(self, axes: Axes) -> None:
        snr_db, predicted_db, doubted, powers = np.reshape(self._by_frame, (-1, 4)).T
        axes.plot(predicted_db, color="0.65", linewidth=1.5, label="predicted")
        axes.plot(snr_db, ".", color=_INK, markersize=4, label="true", rasterized=True)
        if len(unresolved := np.flatnonzero(doubted)):
            axes.plot(unresolved, snr_db[unresolved], "x", color=_WARNING, label="unresolved")
        for place, (title, output) in enumerate(self.baselines.items()):
            frames = np.split(output, range(0, len(output), self.sensor.setup.frame)[1:])
            errors = map(mean_square_error, self._truths, frames, strict=False)
            snrs = list(map(decibels, powers, errors, strict=False))
            style = _BASELINE_STYLES[place % 3]
            axes.plot(snrs, linewidth=1, label=title, color=style[0], linestyle=style[1])
        if warm_up := self.sensor.settings.warm_up:
            axes.axvspan(-0.5, warm_up - 0.5, color="0.92", label="warm-up", zorder=0)
        axes.set(xlabel="frame", ylabel="SNR (dB)")
        axes.locator_params("x", nbins=6, integer=True, min_n_ticks=1)
        axes.grid(alpha=0.3)
