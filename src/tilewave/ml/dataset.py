from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa

from tilewave.columns.buffers import from_numpy
from tilewave.errors import SpecError
from tilewave.ml.batch import Batch, batch_of
from tilewave.ml.pieces import Piece, Selection, cut
from tilewave.ml.shuffling import Shuffle, buffer_rows_for
from tilewave.pipeline import Feature, Pipeline

THREADS = 8


class Dataset:
    """Encoded rows, read as they are needed. `tilewave.open` and `tilewave.ml.open_logs` make one."""

    def __init__(
        self, pipeline: Pipeline, schema: pa.Schema, pieces: Sequence[Piece], selection: Selection
    ) -> None:
        self.pipeline = pipeline
        self._schema, self._pieces, self._selection = schema, pieces, selection

    @property
    def fingerprint(self) -> str:
        return self.pipeline.fingerprint

    @property
    def features(self) -> dict[str, Feature]:
        """Each feature's place and size, by name."""
        return {feature.name: feature for feature in self.pipeline.features}

    @property
    def rows(self) -> int:
        """For raw logs, the first call reads them all."""
        return sum(self._counts)

    def batches(
        self, size: int = 8192, *, shuffle: bool = False, seed: int = 0, buffer_rows: int | None = None
    ) -> Iterator[Batch]:
        """Batches of `size` rows, and a shorter last one: in stored order, or shuffled by `seed`."""
        buffer_rows = buffer_rows_for(self.pipeline, buffer_rows)
        check_whole(1, size=size, buffer_rows=buffer_rows)
        check_whole(0, seed=seed)
        mixer = Shuffle(self.pipeline, (seed,) if shuffle else None, buffer_rows)
        tables = (table for index in mixer.order(len(self._pieces)) for table in self._read(index))
        return self._batches(mixer.mix(tables), repeat(size))

    def read(self) -> Batch:
        """All rows as one batch, in memory."""
        tables = [table for index in range(len(self._pieces)) for table in self._read(index)]
        return batch_of(self.pipeline, pa.concat_tables([self._schema.empty_table(), *tables]))

    def __repr__(self) -> str:
        split = "" if self._selection.split is None else f", split {self._selection.split}"
        return f"<Dataset {self.fingerprint}: {len(self.pipeline.features)} features{split}>"

    @cached_property
    def _counts(self) -> list[int]:
        with ThreadPoolExecutor(THREADS) as pool:
            return list(pool.map(lambda piece: piece.count(self._selection), self._pieces))

    def _read(self, index: int) -> Iterator[pa.Table]:
        """One piece, in the data set's schema. The only column that it can lack is the weight."""
        for table in self._pieces[index].read(self._selection):
            ones = from_numpy(np.ones(len(table), np.float32))
            columns = [table[name] if name in table.schema.names else ones for name in self._schema.names]
            yield pa.Table.from_arrays(columns, schema=self._schema)

    def _batches(self, tables: Iterable[pa.Table], sizes: Iterable[int]) -> Iterator[Batch]:
        return (batch_of(self.pipeline, table) for table in cut(tables, sizes))


def check_whole(least: int, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise SpecError(f"{name}: expected a whole number of at least {least}, got {value!r}.")


def selection_of(pipeline: Pipeline, split: str | None, labelled_only: bool) -> Selection:
    if labelled_only and not pipeline.label:
        raise SpecError("labelled_only: the pipeline has no `label`. Remove this argument.")
    return Selection(split, pipeline.label if labelled_only else None)
