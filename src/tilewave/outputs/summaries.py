"""A summary's files: blocks of cells end to end, each a small Parquet file that the manifest points to."""

import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tilewave import fs
from tilewave.columns.buffers import from_numpy, plain, view
from tilewave.errors import DataError, MissingInputError
from tilewave.fs import Location
from tilewave.outputs.manifest import SUMMARY_VERSION, Block, Summary, SummaryFile
from tilewave.outputs.parts import StagedFile
from tilewave.past.cells import Cells, Series
from tilewave.past.spans import DAY

_BLOCK_CELLS = 1 << 18
_COPY_BYTES = 16 << 20


class StoredSummary(NamedTuple):
    summary: Summary
    folder: Location

    def blocks(self) -> Iterator["StoredBlock"]:
        if self.summary.version > SUMMARY_VERSION:
            raise DataError(f"{self.folder}: a later Tilewave wrote this summary of the past. Upgrade.")
        for file in self.summary.files:
            yield from (StoredBlock(self.folder / file.name, block) for block in file.blocks)

    def staged_again(self, staging: Location) -> Summary:
        files = []
        for file in self.summary.files:
            copy, location = StagedFile(staging), self.folder / file.name
            for start in range(0, file.bytes, _COPY_BYTES):
                copy.write(_read(location, start, min(file.bytes, start + _COPY_BYTES)))
            # The checksums stay the first ones, so that damage does not get a new one.
            files.append(file.model_copy(update={"name": copy.finish(file.rows).name}))
        return self.summary.model_copy(update={"files": files})


class StoredBlock(NamedTuple):
    file: Location
    block: Block

    def read(self, series: Series) -> Cells:
        content = _read(self.file, self.block.offset, self.block.offset + self.block.bytes)
        if zlib.crc32(content) != self.block.crc32:
            raise DataError(
                f"{self.file}: this summary of the past is damaged. Run its date again with --mode overwrite."
            )
        keys, times, *values = map(
            plain, pq.ParquetFile(pa.py_buffer(content)).read(use_threads=False).columns
        )
        # Copies, so that each kernel is compiled for writable arrays alone.
        cells = Cells(view(keys, np.int64).copy(), view(times, np.int64) * _unit(series), None)
        if series.kind == "last":
            return cells._replace(values=values[0].cast(pa.large_binary()))
        return cells._replace(values=view(values[0], np.int64).copy()) if values else cells


def _unit(series: Series) -> int:
    return 1 if series.length else series.step


def _read(location: Location, start: int, end: int) -> bytes:
    with fs.storage_errors("read", location):
        try:
            return bytes(location.fs.cat_file(location.path, start=start, end=end))
        except FileNotFoundError:
            raise MissingInputError(
                f"{location}: this summary of the past is gone. Unless a run is replacing it, run its date."
            ) from None


class SummaryWriter:
    """Stages one file. With `is_dated`, stray times get blocks of their own, which few later rows need."""

    def __init__(self, staging: Location, is_dated: bool) -> None:
        self._file, self._is_dated, self._blocks = StagedFile(staging), is_dated, list[Block]()

    def add(self, series: Series, cells: Cells) -> None:
        for run in self._by_time(cells) if self._is_dated and cells.count else [cells]:
            for start in range(0, run.count, _BLOCK_CELLS):
                own = slice(start, start + _BLOCK_CELLS)
                self._write(
                    series, run.keys[own], run.times[own], None if run.values is None else run.values[own]
                )

    def _by_time(self, cells: Cells) -> Iterable[Cells]:
        usual = np.median(cells.times[:: 1 + cells.count // 100])
        sides = (cells.times > usual - 2 * DAY).astype(np.int8) + (cells.times > usual + 2 * DAY)
        return [cells] if (sides == 1).all() else (cells.take(np.flatnonzero(sides == at)) for at in range(3))

    def _write(self, series: Series, keys: np.ndarray, times: np.ndarray, values: object) -> None:
        columns = {"key": from_numpy(keys), "time": from_numpy(times // _unit(series))}
        if values is not None:
            columns["value"] = from_numpy(values) if isinstance(values, np.ndarray) else values
        has_texts = series.kind == "last"
        pq.write_table(
            pa.table(columns),
            sink := pa.BufferOutputStream(),
            compression="zstd" if has_texts else "lz4",
            use_dictionary=["value"] if has_texts else False,
            # Keys are digests, which only repeat. Times and totals differ in their low bytes alone.
            column_encoding=dict.fromkeys(
                ["time"] if has_texts else columns.keys() - {"key"}, "BYTE_STREAM_SPLIT"
            ),
            write_statistics=False,
            store_schema=False,
        )
        content, ranges = sink.getvalue(), ((int(each.min()), int(each.max())) for each in (keys, times))
        self._blocks.append(
            Block(series.name, self._file.tell(), len(content), zlib.crc32(content), len(keys), *ranges)
        )
        self._file.write(memoryview(content))  # type: ignore[arg-type]

    def finish(self) -> SummaryFile:
        part = self._file.finish(sum(block.cells for block in self._blocks))
        return SummaryFile(**dict(part), blocks=self._blocks)
