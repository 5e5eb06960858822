"""Where a text table's rows begin and how they are written, judged from its first lines."""

import operator
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile, zip_longest

import numpy as np

from signloop.base.errors import InputError
from signloop.files.columns import is_unit
from signloop.files.text.cells import (
    SPREADSHEET_ERROR,
    VALUES,
    Kind,
    is_failure,
    kind_of,
    parse_numbers,
)
from signloop.files.text.lines import Row, filled_width, is_comment, split_rows

_DELIMITERS = "\t;|, "
_TYPICAL_LINES = 30
_MOST_SETTINGS = 100
_SETTING = re.compile(r"(?i)record length|sampl\w+[ _]?(?:rate|interval|period|freq)|vertical ")
_SPOILT = re.compile(rf"(?i)|n/?a|null|{SPREADSHEET_ERROR}|[a-z ]*-?\d+\.\d+")
_WORDY = re.compile(r"[a-z]+ -?\d+")
_GROUPED = r"[-+]?[1-9]\d{0,2}%s\d{3}"


class NoRowsError(InputError):
    """Text in which no table has begun."""


@dataclass(frozen=True)
class Layout:
    """How a table is written. Rows have been emptied of the settings that stand beside them."""

    delimiter: str
    decimal_comma: bool
    kinds: list[Kind]  # of each column
    preamble: list[Row]  # one for each line of titles, settings, names and units
    head: list[Row]  # the first rows of the table itself that hold a value
    beside: dict[range, list[Row]]  # columns of settings, and what they hold
    blank_is_gap: bool
    least_cells: int  # a row with fewer has been torn
    is_numbered: bool  # the row of names holds nothing but numbers
    torn_line: int | None  # the number of a first line that is only the end of a row


def find_layout(lines: list[str], place: object) -> Layout:
    """Judge a text by its first `lines`. `place` names it in errors."""
    # The last lines are the least likely to be titles.
    typical = [line for line in lines if re.search(r"\d", line)][-_TYPICAL_LINES:]
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(typical, delimiter))
    layout = _layout(lines, delimiter, place)
    if delimiter == "," and _splits_decimals(layout):
        return _layout(lines, "\t", place)
    return layout


def without_settings(row: Row, beside: dict[range, list[Row]]) -> Row:
    """A row with the cells of those columns emptied."""
    return ["" if any(n in block for block in beside) else cell for n, cell in enumerate(row)]


def _fit(lines: list[str], delimiter: str) -> tuple[int, int]:
    """The right delimiter gives the most values, and then the least text."""
    cells = [cell for row in split_rows(lines, delimiter) for cell in row]
    kinds = Counter(map(kind_of, cells))
    # Spaces also occur inside cells, so they must leave no other delimiter between values.
    leftovers = (
        cell for cell in cells if re.search(r"\d[\t;|,]", cell) and kind_of(cell) == "text"
    )
    splits = any(" " in line.strip() for line in lines[len(lines) // 2 :])
    if delimiter == " " and (not splits or 2 * len(list(leftovers)) > len(lines)):
        return 0, -len(cells)
    return sum(kinds[kind] for kind in VALUES), -kinds["text"]


def _layout(lines: list[str], delimiter: str, place: object) -> Layout:
    rows = split_rows(lines, delimiter)
    if beside := dict(_settings_beside(rows)):
        rows = [without_settings(row, beside) for row in rows]
    typical = list(filter(_holds_values, rows))[-_TYPICAL_LINES:]
    # In a short text some of these are settings, which begin with a word where the data do not.
    unkeyed = [row for row in typical if _apparent_kind(row[0]) != "text"]
    named = max((len(row) for row in rows if not _holds_values(row)), default=0)
    kinds = _column_kinds(unkeyed if typical[-1:] == unkeyed[-1:] else typical, named)
    start = next((n for n in range(len(rows)) if _begins_table(rows[n : n + 2], kinds)), None)
    if start is None:
        raise NoRowsError(f"{place} has no rows of plain numbers; give a table of samples")
    torn = _torn_start(rows, start, _least_cells(rows[start:], kinds))
    if torn is not None:
        rows[torn], start = [], max(start, torn + 1)
    is_numbered = start == 0 and _is_numbered(rows)
    start = 1 if is_numbered else _first_reading(rows, start, kinds, delimiter)
    head = list(filter(_holds_values, rows[start:]))
    kinds = _column_kinds(head, named)
    # Blank lines between all rows are spacing; between some of a lone column's, they are gaps.
    spaced = len(head) > 2 and not any(a and b for a, b in pairwise(rows[start:]))
    return Layout(
        delimiter,
        _has_decimal_comma(place, head),
        kinds,
        rows[:start],
        head,
        beside,
        blank_is_gap=len(kinds) == 1 and not spaced,
        least_cells=_least_cells(head, kinds),
        is_numbered=is_numbered,
        torn_line=None if torn is None else torn + 1,
    )


def _settings_beside(rows: list[Row]) -> Iterator[tuple[range, list[Row]]]:
    """Find each column of keys whose neighbour has a value only where there is a key."""
    rows = [row for row in rows if len(row) > 2 and not is_comment(row)]
    columns = [[cell.strip() for cell in cells] for cells in zip_longest(*rows, fillvalue="")]
    end = 0
    for first, cells in enumerate(columns[:-1]):
        keys = list(filter(None, cells))
        if first < end or not 0 < len(keys) <= _MOST_SETTINGS:
            continue
        if any(kind_of(key) in VALUES for key in keys):
            continue
        keyed = [
            all(cells[n] for n, cell in enumerate(c) if cell) for c in columns[first : first + 3]
        ]
        units = columns[first + 2] if keyed[2:] == [True] else []
        stop = first + 2 + (any(units) and not any(kind_of(unit) in VALUES for unit in units))
        shares_rows = [
            bool(key)
            for key, row in zip(cells, rows, strict=True)
            if _holds_values(row[:first] + row[stop:])
        ]
        ends_early = shares_rows[:2] == [True, True] and not shares_rows[-1]
        ends_early = ends_early and len(set(keys)) == len(keys)
        is_known = any(map(_SETTING.match, keys)) and bool(shares_rows)
        if keyed[1] and (ends_early or is_known):
            end = stop
            yield range(first, stop), [row[first:stop] for row in rows if any(row[first:stop])]


def _holds_values(row: Row) -> bool:
    return not is_comment(row) and any(_apparent_kind(cell) in VALUES for cell in row)


def _values_width(kinds: list[Kind]) -> int:
    return max((n for n, kind in enumerate(kinds, 1) if kind in VALUES), default=0)


def _least_cells(rows: list[Row], kinds: list[Kind]) -> int:
    """A row reaches the last column of values, unless it is usual to leave out empty cells."""
    width = _values_width(kinds)
    short = sum(len(row) < width for row in filter(_holds_values, rows))
    return 0 if short >= max(3, len(rows) / 10) else width


def _column_kinds(rows: list[Row], named: int) -> list[Kind]:
    """Columns that only the odd row reaches are left out, so that those rows are reported.

    `named` is the width of the widest row of words, which is likely to be the table's.
    """
    widths = sorted(map(len, rows))
    width = widths[-1 - max(len(widths) // 10, len(widths) > 4)] if widths else 0
    if named > 1 and widths.count(named) > (len(widths) / 2 if named < width else 0):
        width = named
    kinds: list[Kind] = []
    for cells in islice(zip_longest(*rows, fillvalue=""), width):
        found = Counter(map(_apparent_kind, cells))
        del found["empty"]
        kinds.append(found.most_common(1)[0][0] if found else "empty")
    return kinds


def _apparent_kind(cell: str) -> Kind:
    """A column of "1,234.5" or "3 mV" is a signal that cannot be read, not text to pass over."""
    kind = kind_of(cell)
    if kind != "text":
        return kind
    return "number" if re.match(r"\s*[-+(]?\d", cell) else "empty" if is_failure(cell) else kind


def _begins_table(pair: list[Row], kinds: list[Kind]) -> bool:
    """Whether the first of two rows is a whole row of data."""
    row, below = pair[0], [cell.strip() for cell in pair[-1] if cell.strip()]
    if len(row) < _values_width(kinds) or not _is_data(row, kinds):
        return False
    # Above a row of units, numbers are names.
    is_full = len(below) >= max(1, len(row) - 2) and not is_comment(pair[-1])
    return not (is_full and all(is_unit(cell) and kind_of(cell) == "text" for cell in below))


def _is_no_reading(row: Row, kinds: list[Kind]) -> bool:
    """A comment, names, or a setting whose key is in a column that the data leave free."""
    is_keyed = kinds[:1] == ["empty"] and bool(row) and _apparent_kind(row[0]) == "text"
    return is_keyed or is_comment(row) or numbers_columns(row)


def _is_numbered(rows: list[Row]) -> bool:
    """Whether the first row is "1,2,3" or "0,1,2" as names, which the values below do not fit."""
    first, below = rows[0], [row for row in rows[1:_TYPICAL_LINES] if len(row) == len(rows[0])]
    counts = [list(map(str, range(n, n + len(first)))) for n in (0, 1)]
    if len(first) < 2 or first not in counts or len(below) < 8:
        return False
    columns = list(zip(first, *below, strict=True))
    if not all(2 * sum("." in cell for cell in cells) > len(cells) for cells in columns):
        return False
    # A sine and its cosine begin "0,1" too, but go on smoothly from there.
    steps = abs(np.diff([parse_numbers(cells, False) for cells in columns]))
    return len(first) > 2 or bool((steps[:, 0] > 3 * steps[:, 1:].max(axis=1)).any())


def _is_data(row: Row, kinds: list[Kind]) -> bool:
    if _is_no_reading(row, kinds):
        return False
    for cell, kind in zip(row, kinds, strict=False):
        if kind in VALUES and kind_of(cell) != "empty":
            # A first number with grouped digits must be reported, not taken for a name.
            return _apparent_kind(cell) == kind and not (
                kind_of(cell) == "text" and re.search(r"[^\W\d]", cell)
            )
    return False


def _torn_start(rows: list[Row], start: int, least_cells: int) -> int | None:
    """Find a first row that has lost its beginning, as when a serial port is opened on a stream."""
    below = list(takewhile(_holds_values, filter(None, rows[start + 1 : start + _TYPICAL_LINES])))
    width = max(least_cells, min(map(len, below), default=0))
    if not least_cells or any(len(row) == width and not _holds_values(row) for row in rows[:start]):
        return None  # under names, a short row is a fault
    number = next((n for n in reversed(range(start)) if rows[n]), start)
    if not _holds_values(rows[number]) or _apparent_kind(rows[number][0]) == "text":
        number = start
    elif number and _holds_values(rows[number - 1]) and kind_of(rows[number - 1][0]) != "text":
        return None
    if len(first := rows[number]) < width:
        return number
    # With all its cells, it shows only if its first is a time stamp that has lost digits.
    below = below if number == start else [rows[start], *below]
    steps = np.diff(parse_numbers([first[0] or "0", *(row[0] for row in below)], False))
    if width < 2 or len(steps) < 8 or not (steps > 0).all():
        return None
    return number if len(first[0]) < len(below[0][0]) and steps[0] > 10 * steps[1:].max() else None


def _first_reading(rows: list[Row], start: int, kinds: list[Kind], delimiter: str) -> int:
    """Go back from the first whole row over those that failed, since each took a sample's time."""
    for number in reversed(range(start)):
        row = rows[number]
        if not row:
            continue
        if not _is_failed_reading(rows, number, kinds, delimiter):
            break
        start = number
    return start


def _is_failed_reading(rows: list[Row], number: int, kinds: list[Kind], delimiter: str) -> bool:
    """Whether a row above the table has missing or damaged samples, rather than names."""
    row = rows[number]
    if row == [""]:
        return len(kinds) == 1
    if _is_no_reading(row, kinds):
        return False
    line = delimiter.join(row)
    if len(row) != len(kinds) or len(kinds) == 1:
        # Titles and names are printed once, and a complaint whenever it applies.
        recurs = row in rows[max(number - 1, 0) : number] or row in rows[number + 1 :]
        if is_failure(line) or (recurs and len(row) <= len(kinds) and re.search(r"[^\W_]", line)):
            return True
    if len(row) < _values_width(kinds):
        return _is_data(row, kinds) and len(rows[number + 1]) > 0
    cells = [cell for cell, kind in zip(row, kinds, strict=False) if kind in VALUES]
    valid = [kind_of(cell) in VALUES or is_failure(cell) for cell in cells]
    # "about 5" would pass for a name, but for the numbers beside it.
    damaged = [bool(_SPOILT.fullmatch(c) or (any(valid) and _WORDY.fullmatch(c))) for c in cells]
    return (
        any(cells)
        and (number > 0 or any(valid))
        and all(map(operator.or_, valid, damaged, strict=True))
    )


def numbers_columns(row: Row) -> bool:
    """Whether a row is as pandas heads unnamed columns: ",0,1,2"."""
    return len(row) > 1 and row == ["", *map(str, range(len(row) - 1))]


def _splits_decimals(layout: Layout) -> bool:
    """Whether two columns of whole numbers are really one with a decimal comma."""
    numbers = [",".join(row) for row in layout.head]
    if not all(re.fullmatch(r"(?i)[-+]?\d+(,\d+(e[-+]?\d+)?)?|nan", text) for text in numbers):
        return False
    names = next((row for row in reversed(layout.preamble) if filled_width(row)), [])
    if len(layout.kinds) != 2 or len(names) > 1:
        return False
    if re.search(r"[.!:]$|^\w+ \w+ \w", "".join(names)):
        names = []  # a device's greeting
    if all(b == a + 1 for a, b in pairwise(float(row[0]) for row in layout.head)):
        return False  # an index
    return bool(names) or any(re.search(r"^-0,|,0\d", text) for text in numbers)


def _has_decimal_comma(place: object, head: list[Row]) -> bool:
    numbers = [cell.strip() for row in head for cell in row if kind_of(cell) == "number"]
    commas = [cell for cell in numbers if "," in cell]
    for cells in zip_longest(*head, fillvalue=""):
        # A column that goes from 950 to 1.020 is counting in thousands.
        pointed = [cell for cell in cells if "." in cell]
        if len(pointed) < 2 or not all(re.fullmatch(_GROUPED % r"\.", cell) for cell in pointed):
            continue
        hundreds = any(re.fullmatch(r"[-+]?[1-9]\d\d", cell) for cell in cells)
        if hundreds and min(abs(float(cell)) for cell in pointed) < 10:
            raise _ambiguous("point", pointed[0], place)
    if len(commas) <= sum("." in cell for cell in numbers):
        return False
    if all(re.fullmatch(_GROUPED % ",", cell) for cell in commas):
        raise _ambiguous("comma", commas[0], place)
    return True


def _ambiguous(mark: str, cell: str, place: object) -> InputError:
    return InputError(
        f"the {mark} in {cell!r} in {place} may mark decimals or thousands; "
        "write it with decimal points and no thousands separators"
    )
