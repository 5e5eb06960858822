"""What a run's pictures share: named panels, drawn as a figure or into a user's axes.

Matplotlib loads only when something is drawn.
"""

from abc import ABC, abstractmethod
from annotationlib import Format, get_annotations
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.encoder.sensor import Sensor
from signloop.report.labels import parse_size
from signloop.report.observer import Observer
from signloop.report.outputs import Outputs, Size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CHANNELS = 8
_PANEL_SIZE = (5.0, 3.0)
_STACKED_SHARE, _MOST_INCHES = 0.85, 40  # of the usual height, where only a width is given
_LEGEND_OVER_AXES = 1.1  # it may reach out over the tick labels


class Style(TypedDict, total=False):
    """`Result.plot` describes each."""

    panel: str
    ax: Axes
    size: Size | None
    title: str
    xlabel: str
    ylabel: str


class Picture(Observer, ABC):
    """Follows one channel, and then draws any of its `panels`."""

    size: tuple[float, float]
    """Of all its panels together, in inches."""

    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        self.baselines: Mapping[str, Floats] = {}  # other converters' outputs, by their titles

    @property
    @abstractmethod
    def panels(self) -> Sequence[str]:
        """Those that it has the data for. The first is the one for a user's axes."""

    @abstractmethod
    def lay_out(self, figure: Any, narrow: bool) -> Mapping[str, Axes]:
        """Axes for every panel, in a figure or a subfigure."""

    @abstractmethod
    def draw_panel(self, name: str, axes: Axes) -> None: ...


def check_pictures(outputs: Outputs, channels: int) -> None:
    """Refuse now what would fail after the run."""
    plot, timeline = outputs.plot, outputs.timeline
    if outputs.timeline_from is not None and not timeline:
        raise InputError("--timeline-from has no picture to start; add --timeline FILE")
    if not (plot or timeline):
        if outputs.size:
            raise InputError("--size has no picture to size; add --plot FILE")
        return
    from signloop.report.plots import drawing

    if plot and timeline and plot.resolve() == timeline.resolve():
        raise InputError(f"--plot and --timeline are both {plot}; give each a file of its own")
    _check_channels(channels)
    for path in filter(None, (plot, timeline)):
        drawing.check_picture(path)
    if outputs.size:
        parse_size(outputs.size)


def _check_channels(count: int) -> None:
    if count > MOST_CHANNELS:
        raise InputError(f"a picture holds {MOST_CHANNELS} channels, not {count}; choose fewer")


def draw(pictures: Sequence[Picture], path: Path | str | None, **style: Unpack[Style]) -> Figure:
    """Each channel's picture below the last, saved if there is a `path`."""
    from signloop.report.plots import drawing

    first, ax, size = pictures[0], style.get("ax"), style.get("size")
    panel = style.get("panel", first.panels[0] if ax else None)
    _check_style(pictures, style)
    if path:
        drawing.check_picture(Path(path))
    width, height = _PANEL_SIZE if panel else first.size
    if size and not panel and parse_size(size)[1] is None:  # stacked panels need their height
        size = (parse_size(size)[0], min(_STACKED_SHARE * height * len(pictures), _MOST_INCHES))
    with drawing.canvas(ax, size, (width, height * len(pictures))) as figure:
        if ax:
            _draw_panels(first, {str(panel): ax}, style)
            ax.set_title(style.get("title", ax.get_title("left")), loc="left")
        else:
            narrow = figure.get_figwidth() < drawing.NARROW_INCHES
            parts: Any = figure.subfigures(len(pictures)) if len(pictures) > 1 else [figure]
            for picture, part in zip(pictures, parts, strict=True):
                axes = {panel: part.subplots()} if panel else picture.lay_out(part, narrow)
                _draw_panels(picture, axes, style)
                if len(pictures) > 1:
                    part.suptitle(drawing.plain(picture.sensor.channel.name), fontweight="bold")
            if title := style.get("title", drawing.caption(first.sensor.settings)):
                figure.suptitle(title, fontsize="medium", wrap=True)
    if path:
        drawing.save(figure, Path(path))
    return figure


def _check_style(pictures: Sequence[Picture], style: Style) -> None:
    known = get_annotations(Style, format=Format.STRING)
    for name in style.keys() - known.keys():
        raise InputError(f"a picture takes no {name!r}; give {', '.join(known)}")
    _check_channels(len(pictures))
    panels = pictures[0].panels
    if style.get("panel", panels[0]) not in panels:
        raise InputError(f"this run has no panel {style['panel']!r}; use {', '.join(panels)}")
    if "ax" in style and len(pictures) > 1:
        raise InputError("one pair of axes holds one channel; choose it with channel=")


def _draw_panels(picture: Picture, axes: Mapping[str, Axes], style: Style) -> None:
    """A user's labels go on the first panel's y axis, and on the first x axis that has one."""
    for name, one in axes.items():
        picture.draw_panel(name, one)
        if not one.xaxis.get_tick_params().get("labelbottom", True):
            one.set_xlabel("")
        if one.get_legend_handles_labels()[1]:
            _legend_above(one)
    if "xlabel" in style:
        next(one for one in axes.values() if one.get_xlabel()).set_xlabel(style["xlabel"])
    if "ylabel" in style:
        next(iter(axes.values())).set_ylabel(style["ylabel"])


def _legend_above(axes: Axes) -> None:
    """Where it hides no data, in as many columns as fit."""
    for columns in range(len(axes.get_legend_handles_labels()[1]), 0, -1):
        legend = axes.legend(
            ncols=columns, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False,
            handlelength=1.5, handletextpad=0.5, columnspacing=1, labelspacing=0.2, borderpad=0.2,
        )  # fmt: skip
        if legend.get_window_extent().width <= axes.bbox.width * _LEGEND_OVER_AXES:
            return
