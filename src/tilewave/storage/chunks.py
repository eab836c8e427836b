"""Rows on their way to the encoder, still able to say where they came from."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from tilewave.columns.buffers import plain
from tilewave.errors import shorten


class Place(NamedTuple):
    file: str
    unit: str
    """"line" or "row"."""
    number: int
    """From 1, at the byte `offset`: a task does not know how many lines precede its range."""
    offset: int = 0


class Reject(NamedTuple):
    place: Place
    reason: str
    text: str
    column: str | None = None


@dataclass
class Chunk:
    batch: pa.RecordBatch
    locate: Callable[[int], tuple[Place, str]]
    """A row's place, and the row as text."""
    rejects: Sequence[Reject] = field(default_factory=list)
    """Lines that never became rows."""
    lines: Place | None = None
    """How many lines of its byte range have been read so far."""


def table_chunk(batch: pa.RecordBatch, file: str, rows_before: int) -> Chunk:
    def locate(row: int) -> tuple[Place, str]:
        values = {name: _shown(batch.column(name).slice(row, 1)) for name in batch.schema.names}
        return Place(file, "row", rows_before + row + 1), json.dumps(values, default=str, ensure_ascii=False)

    return Chunk(batch, locate)


def _shown(value: pa.Array) -> object:
    value = plain(value)
    return (
        shorten(value.to_string(skip_new_lines=True)[1:-1])
        if pa.types.is_temporal(value.type)
        else value[0].as_py()
    )
