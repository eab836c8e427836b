"""Shuffling in bounded memory: the pieces in a drawn order, then the rows within a buffer."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tilewave.columns.buffers import from_numpy, plain
from tilewave.ml.pieces import cut
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import batch_rows

_BATCHES_PER_BUFFER = 8
_ROWS_PER_TAKE = 4096


def buffer_rows_for(pipeline: Pipeline, given: int | None) -> int:
    """By default at most 160 MB of features, however wide the rows are."""
    return _BATCHES_PER_BUFFER * batch_rows(pipeline) if given is None else given


class Shuffle(NamedTuple):
    pipeline: Pipeline
    seed: tuple[int, ...] | None
    """None leaves everything in order."""
    buffer_rows: int

    def order(self, pieces: int) -> list[int]:
        if self.seed is None:
            return list(range(pieces))
        return list(map(int, np.random.default_rng([*self.seed, 0]).permutation(pieces)))

    def mix(self, tables: Iterable[pa.Table], reader: int = 0) -> Iterator[pa.Table]:
        if self.seed is None:
            yield from tables
            return
        random = np.random.default_rng([*self.seed, 1, reader])
        for buffer in cut(map(self._with_fixed_sizes, tables), repeat(self.buffer_rows)):
            # Arrow would otherwise join the chunks anew for every take.
            buffer = buffer.combine_chunks()
            order = random.permutation(len(buffer))
            for first in range(0, len(order), _ROWS_PER_TAKE):
                yield buffer.take(from_numpy(order[first : first + _ROWS_PER_TAKE]))

    def _with_fixed_sizes(self, table: pa.Table) -> pa.Table:
        """Arrow moves a list of fixed size as one block, and any other list value by value."""
        lengths = {f.column: f.start + f.length for f in self.pipeline.features if f.length}
        for name, length in lengths.items():
            lists = pa.FixedSizeListArray.from_arrays(plain(table[name]).flatten(), length)
            table = table.set_column(table.schema.get_field_index(name), name, lists)
        return table
