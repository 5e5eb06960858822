"""What every reproduced figure is given, and what it hands back."""

import csv
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from signloop.base.errors import InputError
from signloop.report.plots.drawing import save
from signloop.sim.study.parallel import parallel_map

Table = list[dict[str, str | float]]


class Effort(NamedTuple):
    """`quick` thins the grids. `progress` opens a bar of so many steps, and yields its advance."""

    trials: int
    quick: bool
    seed: int
    jobs: int | None
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]]

    @property
    def seeds(self) -> range:
        """One a trial. Those of two values of `seed` do not overlap."""
        return range(self.seed * self.trials, (self.seed + 1) * self.trials)

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        with self.progress(len(items)) as advance:
            return parallel_map(function, items, advance, self.jobs)


class PaperFigure(NamedTuple):
    """A picture, and the numbers behind it by the ending of their files' names."""

    figure: Figure
    tables: dict[str, Table]

    def write(self, folder: Path, stem: str) -> Iterable[Path]:
        for ending, table in self.tables.items():
            yield _write_table(table, folder / f"{stem}{ending}.csv")
        picture = folder / f"{stem}.png"
        save(self.figure, picture)
        compact(picture)
        yield picture


def compact(picture: Path | str) -> None:
    """A plot has few colours, and with a palette it takes a third of the bytes."""
    Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(picture)


def caption(figure: Figure, title: str, method: str) -> None:
    """A picture travels alone, so it carries its settings and assumptions."""
    figure.suptitle(title)
    figure.supxlabel(method, fontsize="small")


def _write_table(table: Table, path: Path) -> Path:
    try:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, table[0])
            writer.writeheader()
            writer.writerows(table)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another folder") from error
    return path
