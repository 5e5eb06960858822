"""Replay of Mahimahi traces: each line is a millisecond at which 1,500 bytes may leave."""

import csv
import re
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from signloop.base.errors import InputError

_OPPORTUNITY_BYTES = 1500
_PROBES = 1000
_NS_PER_MS = 1_000_000
_COMMENT = re.compile(r"#(?![A-Z])")  # but not a spreadsheet's #N/A or #REF!
_FORMAT = "a Mahimahi trace has one time a line, in whole milliseconds"


class TraceReplay:
    """As in mm-link, packets share and span opportunities, and unused bytes are not saved up.

    The trace repeats with its last time as the period. Positions count the bytes that all
    opportunities since time 0 could have carried.
    """

    def __init__(self, times_ns: Sequence[int]) -> None:
        self._times_ns = times_ns
        self._period_ns = times_ns[-1]
        self._position = 0

    def deliver(self, size: int, ready_ns: int) -> int:
        """When the last of `size` bytes leaves."""
        self._position = max(self._position, self._position_at(ready_ns)) + max(size, 1)
        return self._time_reaching(self._position)

    def wait_at(self, quantile: float, size: int) -> int:
        """A quantile of the time that a lone packet takes, over evenly spread starts."""
        starts = (self._period_ns * (2 * probe + 1) // (2 * _PROBES) for probe in range(_PROBES))
        waits = sorted(self._time_reaching(self._position_at(t) + max(size, 1)) - t for t in starts)
        return waits[int(quantile * (_PROBES - 1))]

    def _position_at(self, time_ns: int) -> int:
        # A multiple of the period belongs to the lap that it ends, whose last line it is.
        laps = max(0, time_ns - 1) // self._period_ns
        passed = bisect_left(self._times_ns, time_ns - laps * self._period_ns)
        return (laps * len(self._times_ns) + passed) * _OPPORTUNITY_BYTES

    def _time_reaching(self, position: int) -> int:
        laps, line = divmod((position - 1) // _OPPORTUNITY_BYTES, len(self._times_ns))
        return laps * self._period_ns + self._times_ns[line]


def read_trace(path: Path) -> list[int]:
    """The delivery times in nanoseconds. Blank lines and # comments are skipped."""
    times: list[int] = []
    for line, row in enumerate(_rows(path), start=1):
        text = ",".join(row).strip(",; \t\xa0")
        if not text or _COMMENT.match(text):
            continue
        milliseconds = _whole_number(text)
        if milliseconds is None:
            raise InputError(
                f"line {line} of {path} holds {text[:40]!r}, but {_FORMAT}; "
                "correct the line, or start it with '# '"
            )
        times.append(milliseconds * _NS_PER_MS)
        if len(times) > 1 and times[-1] < times[-2]:
            raise InputError(f"line {line} of {path} goes back in time, to {text}; sort the times")
    if not times or not times[-1]:
        raise InputError(f"{path} holds no time after 0; {_FORMAT}, and the last is its period")
    return times


def _whole_number(text: str) -> int | None:
    try:
        number = float(text)  # numpy.savetxt writes 12 as 1.2e+01
    except ValueError:
        return None
    return int(number) if number >= 0 and number.is_integer() else None


def _rows(path: Path) -> list[list[str]]:
    try:
        with path.expanduser().open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))
    except OSError as error:
        raise InputError(
            f"cannot read the trace {path} ({error.strerror}); check the path"
        ) from None
    except UnicodeError, csv.Error:
        raise InputError(f"the trace {path} is not UTF-8 text; save it as plain text") from None
