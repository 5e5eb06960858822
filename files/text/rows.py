"""From a table's lines to its samples and time stamps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from signloop.base.arrays import Floats
from signloop.base.errors import InputError
from signloop.files.columns import Column
from signloop.files.recording import Chunk, spans
from signloop.files.text.cells import NOT_AVAILABLE, bare, kind_of
from signloop.files.text.layout import without_settings
from signloop.files.text.lines import (
    Row,
    filled_width,
    is_comment,
    split_rows,
)
from signloop.files.text.table import Table, cells_at

# A reading with grouped digits, a unit, or a decimal mark that is not the table's.
_DRESSED_NUMBER = re.compile(r"[-+(]?\d[\d,.' \xa0\u202f]*[-)]?|[-+]?[\d.,]+ \D+")
_AS_GAP = "correct it, or use --nan-gaps (nan_gaps=True) to treat such samples as gaps"


class _Line(NamedTuple):
    number: int
    row: Row  # at the table's full width
    cells: int  # how many were written


def read_rows(
    table: Table, blocks: Iterable[str], columns: Sequence[Column], nan_gaps: bool
) -> Iterator[Chunk]:
    """Parse the text from its first line, into samples of shape (n, len(columns)).

    Every row before a fault is yielded before the fault is raised.
    """
    parser = _Parser(table, [column.position for column in columns], nan_gaps)
    number = 1
    for block in blocks:
        lines = block.split("\n")
        skipped = max(len(table.layout.preamble) + 1 - number, 0)
        if body := lines[skipped:]:
            for samples, times in parser.parse(body, number + skipped):
                for span in spans(len(samples)):
                    yield Chunk(samples[span], None if times is None else times[span])
        number += len(lines)
    parser.finish()


class _Parser:
    """One pass over a table's rows. It holds back only what a later row must decide."""

    def __init__(self, table: Table, positions: list[int], nan_gaps: bool) -> None:
        self._table, self._layout, self._clock = table, table.layout, table.clock
        self._positions, self._nan_gaps = positions, nan_gaps
        self._unused = list(table.unused)
        self._blanks = 0  # empty rows, which are gaps only if samples follow
        self._untimed = 0  # damaged rows, which are gaps only if the next stamp leaves room
        self._torn: _Line | None = None  # a short last row, which is no fault if nothing follows
        self._previous = np.nan  # the last stamp
        steps = np.diff(table.head_times())
        # The lower quartile, since every damaged row makes one step longer.
        rises = np.sort(steps[steps > 0])
        self._step = float(rises[len(rises) // 4]) if len(rises) else np.nan

    def parse(self, lines: list[str], number: int) -> Iterator[Chunk]:
        """`number` is that of the first line."""
        is_waiting = self._blanks or self._untimed or self._torn
        if not is_waiting and (chunk := self._parse_plain(lines)):
            yield chunk
        elif kept := list(self._kept(lines, number)):
            yield from self._parse_rows(kept)

    def finish(self) -> None:
        if self._torn:
            self._note(
                f"line {self._torn.number} of {self._table.place}, the last, is cut short "
                "and is left out"
            )

    def _parse_plain(self, lines: list[str]) -> Chunk | None:
        """The fast way, for rows that are all whole and finite. None for any others."""
        layout, clock = self._layout, self._clock
        text = "\n".join(["", *lines])
        if "\n#" in text or "\n%" in text or ('"' in text and text.count('"') % 2):
            return None
        timed = clock.positions if clock else []
        as_text = [] if clock and clock.is_plain else timed
        if layout.decimal_comma:
            if as_text or layout.delimiter == ",":
                return None
            lines = text[1:].replace(".", "!").replace(",", ".").split("\n")
        lines = lines if layout.blank_is_gap or "" not in lines else list(filter(None, lines))
        width = len(split_rows(lines[:1], layout.delimiter)[0]) if lines else 0
        least = max(layout.least_cells - 1, *timed, *self._positions)
        if not least < width <= self._table.width or not lines[0].strip():
            return None
        uses_most = not as_text and width <= 2 * len(self._positions + timed)
        rows = _load_json(lines, layout.delimiter, width) if uses_most else None
        if rows is None:
            # One character of each unwanted cell is kept, so that every row's width is checked.
            types = dict.fromkeys(range(width), "U1") | dict.fromkeys(self._positions + timed, "f8")
            rows = _load_text(lines, layout.delimiter, types | dict.fromkeys(as_text, "O"))
        if rows is None or len(rows) != len(lines):
            return None
        samples = np.column_stack([rows[str(n)] for n in self._positions])
        unused = (rows[str(n)] for n in self._unused if n < width)
        if not np.isfinite(samples).all() or any(map(_holds_numbers, unused)):
            return None
        if not clock:
            return Chunk(samples)
        stamps = rows[str(timed[0])]
        if as_text:
            texts = [rows[str(n)].tolist() for n in timed]
            joined = (" ".join(map(bare, parts)) for parts in zip(*texts, strict=True))
            stamps = clock.parse(texts[0] if len(texts) == 1 else list(joined))
        if not np.isfinite(stamps).all():
            return None
        times = stamps / clock.per_second
        self._previous = times[-1]
        return Chunk(samples, times)

    def _kept(self, lines: list[str], first: int) -> Iterator[_Line]:
        """The rows that stand for samples. Empty ones do where no time column says better."""
        layout, table = self._layout, self._table
        for number, row in enumerate(split_rows(lines, layout.delimiter), first):
            row = without_settings(row, layout.beside) if layout.beside else row
            if is_comment(row) or (len(row) > 1 and row == table.header.names_row):
                continue
            filled = filled_width(row)
            if filled or (row == [""] and layout.blank_is_gap):
                if self._torn:
                    yield self._torn
                    self._torn = None
                yield from [_Line(number, table.padded([]), table.width)] * self._blanks
                self._blanks = 0
                written = filled if filled > table.width else min(len(row), table.width)
                line = _Line(number, table.padded(row), written)
                if self._may_be_cut(line):
                    self._torn = line
                else:
                    yield line
            elif not self._clock and (len(row) > 1 or layout.blank_is_gap):
                self._blanks += 1

    def _may_be_cut(self, line: _Line) -> bool:
        """Whether a row is as a writer that was stopped would leave it."""
        return line.cells < self._layout.least_cells and kind_of(line.row[0]) != "text"

    def _parse_rows(self, lines: list[_Line]) -> Iterator[Chunk]:
        rows = [line.row for line in lines]
        columns = [self._table.numbers(cells_at(rows, [n])) for n in self._positions]
        samples = np.column_stack(columns)
        times = self._table.times(rows) if self._clock else None
        self._note_late_columns(lines)
        widths = np.array([line.cells for line in lines])
        suspect = (widths < self._layout.least_cells) | (widths > self._table.width)
        suspect |= ~np.isfinite(samples).all(axis=1) | (times is not None and ~np.isfinite(times))
        for index in np.flatnonzero(suspect).tolist():
            try:
                if not self._is_sound(lines[index], index, times):
                    samples[index] = np.nan
                    if times is not None:
                        times[index] = np.nan
                    continue
                self._check_samples(lines[index], samples[index])
            except InputError:
                yield self._placed(samples[:index], None if times is None else times[:index])
                raise
        yield self._placed(samples, times)

    def _is_sound(self, line: _Line, index: int, times: Floats | None) -> bool:
        """Whether a row's cells are in their columns and its time is readable, or else a gap."""
        table, clock = self._table, self._clock
        is_whole = self._layout.least_cells <= line.cells <= table.width
        if times is not None and line.cells < table.width and not is_whole:
            # A short row whose stamp is in step has only left out its empty cells.
            step = times[index] - (times[index - 1] if index else self._previous)
            is_whole = 0 <= step <= 2.5 * self._step or (index == 0 and np.isnan(self._previous))
        if is_whole and (times is None or np.isfinite(times[index])):
            return True
        if self._nan_gaps:
            return False
        where = f"line {line.number} of {table.place}"
        if is_whole and clock:
            text, axis = cells_at([line.row], clock.positions)[0], ("time", "index")[clock.counted]
            raise InputError(f"{where} has {text[:40]!r} for its {axis}; {_AS_GAP}")
        text = self._layout.delimiter.join(line.row[: line.cells])
        raise InputError(
            f"{where}, {text[:40]!r}, has {line.cells} cell{'s' * (line.cells > 1)} "
            f"where the table has {table.width} columns; {_AS_GAP}"
        )

    def _check_samples(self, line: _Line, samples: Floats) -> None:
        for position, sample in zip(self._positions, samples.tolist(), strict=True):
            text = bare(line.row[position])
            if not text or abs(sample) < np.inf:
                continue
            where = f"{text[:40]!r} in line {line.number} of {self._table.place}"
            if abs(sample) == np.inf:
                raise InputError(f"{where} is infinite; correct it, or empty the cell for a gap")
            is_nan = text.lower().lstrip("+-") == "nan" or text.lower() in NOT_AVAILABLE
            if _DRESSED_NUMBER.fullmatch(text) and (
                not self._nan_gaps or self._is_dressed(position)
            ):
                raise InputError(
                    f"{where} is not a plain number; write it with the table's decimal mark, "
                    "and with no unit or thousands separator"
                )
            if not self._nan_gaps:
                raise InputError(f"{where} is {'NaN' if is_nan else 'not a number'}; {_AS_GAP}")

    def _is_dressed(self, position: int) -> bool:
        """Whether a column's numbers are often so. Gaps in their place would be data lost."""
        texts = cells_at(self._table.head, [position])
        unread = compress(texts, np.isnan(self._table.numbers(texts)))
        count = sum(bool(_DRESSED_NUMBER.fullmatch(bare(text))) for text in unread)
        return count >= max(2, len(texts) / 10)

    def _placed(self, samples: Floats, times: Floats | None) -> Chunk:
        """Stamp the rows that have no time, as many as there is room for between their neighbours.

        So a failed reading is a gap, and a message between two readings is nothing.
        """
        if times is None:
            return Chunk(samples)
        good = np.flatnonzero(np.isfinite(times))
        if not len(good):
            self._untimed += len(times)
            return Chunk(samples[:0], times[:0])
        waiting = np.diff(good, prepend=-1 - self._untimed) - 1
        self._untimed = len(times) - 1 - int(good[-1])
        samples, times = samples[good], times[good]
        before = np.insert(times[:-1], 0, self._previous)
        if np.isnan(self._previous):
            before[0] = times[0] - (waiting[0] + 1) * self._step
        self._previous = times[-1]
        room = np.nan_to_num(np.rint((times - before) / self._step) - 1)
        counts = np.clip(room, 0, waiting).astype(int)
        places = np.repeat(np.arange(len(times)), counts)
        steps = (times - before) / (np.maximum(room, 0) + 1)
        stamps = [before[n] + steps[n] * np.arange(1, counts[n] + 1) for n in counts.nonzero()[0]]
        return Chunk(
            np.insert(samples, places, np.nan, axis=0),
            np.insert(times, places, np.concatenate([times[:0], *stamps])),
        )

    def _note_late_columns(self, lines: list[_Line]) -> None:
        for position in list(self._unused):
            line = next((one for one in lines if kind_of(one.row[position]) == "number"), None)
            if line and line.cells <= self._table.width:
                self._unused.remove(position)
                self._note(
                    f"column {position + 1} of {self._table.place} is empty until line "
                    f"{line.number}, and is not read; name the columns to make it a channel"
                )

    def _note(self, note: str) -> None:
        if note not in self._table.notes:
            self._table.notes.append(note)


def _holds_numbers(column: NDArray[Any]) -> bool:
    """`column` is numbers, or the first character of each cell."""
    return column.dtype.kind == "f" or bool(np.isin(column, list("0123456789+-.")).any())


def _load_json(lines: list[str], delimiter: str, width: int) -> NDArray[np.void] | None:
    """Rows of numbers that are spelled as in JSON, whose parser is twice as fast as NumPy's."""
    text = "\n".join([*lines, ""]).encode()
    marks = text.translate(None, b"0123456789.eE+-")
    if marks != (delimiter * (width - 1) + "\n").encode() * len(lines):
        return None
    commas = bytes.maketrans(f"{delimiter}\n".encode(), b",,")
    try:
        numbers = np.array(from_json(b"[%b]" % text[:-1].translate(commas)), np.float64)
    except ValueError, OverflowError:
        return None
    return numbers.view([(str(n), "f8") for n in range(width)])


def _load_text(lines: list[str], delimiter: str, types: dict[int, str]) -> NDArray[np.void] | None:
    """Rows with a field of the given type for each position."""
    dtype = np.dtype([(str(n), kind) for n, kind in types.items()])
    mark = None if delimiter == " " else delimiter
    try:
        return np.loadtxt(lines, dtype, comments=None, delimiter=mark, quotechar='"', ndmin=1)
    except ValueError:
        return None
