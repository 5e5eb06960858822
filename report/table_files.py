"""Tables as CSV files."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signloop.base.errors import InputError
from signloop.files.writers import check_output
from signloop.report.tables import TABLES, Row, Sink

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULAS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Report a failure to write in one line."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write in {folder}: {error.strerror}; choose another folder"
        ) from error


@contextmanager
def csv_sink(folder: Path, protect: Sequence[Path], output: Path | None) -> Iterator[Sink]:
    """A run's tables, row by row. A file is replaced only when its first row is ready."""
    paths = {name: folder / f"{name}.csv" for name in TABLES}
    if output and output.resolve() in (path.resolve() for path in paths.values()):
        raise InputError(f"--tables would write over --output {output}; rename the output")
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for path in paths.values():
        check_output(path, protect)
    writers: dict[str, Any] = {}
    files = ExitStack()

    def write(table: str, row: Row) -> None:
        with writing_in(folder):
            if table not in writers:
                writers[table] = csv.writer(files.enter_context(paths[table].open("w", newline="")))
                writers[table].writerow(row)
            writers[table].writerow("" if cell != cell else cell for cell in row.values())

    try:
        yield write
    finally:
        with writing_in(folder):
            files.close()


def write_table(path: Path, table: DataFrame) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    safe = table.map(lambda c: f"'{c}" if isinstance(c, str) and c.startswith(_FORMULAS) else c)
    with writing_in(path.parent):
        safe.to_csv(path, index=False)
