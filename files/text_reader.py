"""Files of text: CSV and its many relatives."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

from signloop.base.errors import InputError
from signloop.files.columns import Column
from signloop.files.reader import Reader, Track
from signloop.files.recording import Chunk
from signloop.files.text.lines import (
    READ_BYTES,
    encoding_of,
    is_binary,
    text_blocks,
)
from signloop.files.text.rows import read_rows
from signloop.files.text.table import Table, head_of


class TextReader(Reader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with closing(self._reads()) as reads:
            start = next(reads, b"")
            self._encoding = encoding_of(start)
            if is_binary(start, self._encoding):
                raise InputError(f"{path} is not text; save it as 'CSV UTF-8'")
            blocks = text_blocks(chain([start], reads), self._encoding, path)
            self._table = Table(*head_of(blocks), path)
        self.columns = self._table.columns

    def track(self, column: Column, nan_gaps: bool) -> Track:
        table = self._table

        def read() -> Iterator[Chunk]:
            blocks = text_blocks(self._reads(), self._encoding, self.path)
            for samples, times in read_rows(table, blocks, [column], nan_gaps):
                yield Chunk(samples[:, 0], times)

        counted = table.clock is not None and table.clock.counted
        return Track(table.channel(column), read, table.notes, counted)

    def _reads(self) -> Generator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(partial(file.read, READ_BYTES), b"")
