"""Shuffling in bounded memory: the pieces in a drawn order, then the rows within a buffer."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tilewave.columns.buffers import from_numpy
from tilewave.ml.pieces import cut

BUFFER_ROWS = 131_072
_ROWS_PER_TAKE = 4096


class Shuffle(NamedTuple):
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
        for buffer in cut(tables, repeat(self.buffer_rows)):
            # Arrow would otherwise join the chunks anew for every take.
            buffer = buffer.combine_chunks()
            order = random.permutation(len(buffer))
            for first in range(0, len(order), _ROWS_PER_TAKE):
                yield buffer.take(from_numpy(order[first : first + _ROWS_PER_TAKE]))
