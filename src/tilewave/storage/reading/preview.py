"""The first rows of an input, with all their columns, for when there is no pipeline yet."""

from typing import NamedTuple

import pyarrow as pa

from tilewave.errors import DataError
from tilewave.spec.location import Location
from tilewave.storage.reading.listing import list_files
from tilewave.storage.reading.options import InputOptions
from tilewave.storage.reading.source_file import SourceFile


class Preview(NamedTuple):
    file: SourceFile
    """The first file with rows. Its `layout` tells the separator, the names and the trimming."""
    table: pa.Table
    """CSV gives strings. Lines that cannot be read are left out."""


def first_rows(pattern: Location, options: InputOptions, rows: int, known: tuple[str, ...] = ()) -> Preview:
    """Up to `rows` rows of the first file that has any. Columns `known` to exist help to find the header."""
    for listed in list_files(pattern):
        file = SourceFile.inspect(listed, options, known)
        if file is None or not file.rows:
            continue
        names = file.schema.names
        columns = [name for name in names if name and names.count(name) == 1]
        batches: list[pa.RecordBatch] = []
        for chunk in file.read(columns, lists=columns):
            batches.append(chunk.batch)
            # JSON's types may change from block to block.
            if sum(map(len, batches)) >= rows or file.format == "jsonl":
                break
        if sum(map(len, batches)):
            return Preview(file, pa.Table.from_batches(batches).slice(0, rows))
    raise DataError(f"{pattern}: there is no row to look at.")
