"""Which rows train, which choose the penalty, and which only test."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tilewave.columns.buffers import Texts, flags, plain
from tilewave.columns.source import ArrowColumns
from tilewave.kernels.compiler import Floats, Integers
from tilewave.kernels.hashing import seed_of, uniforms
from tilewave.loading.packing import Packed
from tilewave.model.products import Wiring
from tilewave.model.repeats import numbered, repeating_key
from tilewave.past.events import read_times
from tilewave.pipeline import Pipeline
from tilewave.pipeline.entries import TimeColumn
from tilewave.tasks.sampling import SPLIT

TRAIN, VALIDATION, TEST = range(3)
Parts = NDArray[np.int8]
PARTS = ("train", "validation", "test")
# Neighbouring rows are often of one view or visit, so they are held out together.
_MOST_NEIGHBOURS = 256
_ENOUGH_ROWS = 8_000


class Holdout(NamedTuple):
    """Decides by a row's own columns and its position among all rows, so that every worker agrees."""

    train_split: str | None
    has_validation_split: bool
    share: float
    rows: int
    seed: int
    time: TimeColumn | None
    """If it is kept. Otherwise the order of the rows stands for it."""
    first_held: int | None
    """The time or the position from which rows are held out. None draws them."""
    key: tuple[str, ...] = ()
    """If rows repeat, the columns by which they are drawn."""
    fold: int = 0
    """Each fold draws other rows."""

    @classmethod
    def of(
        cls, pipeline: Pipeline, sample: Sequence[pa.Table], rows: int, is_dated: bool, seed: int
    ) -> "Holdout":
        splits = Counter(
            name
            for each in sample
            if SPLIT in each.schema.names and SPLIT not in pipeline.keep
            for name in each[SPLIT].to_pylist()
        )
        train_split = None if not splits else "train" if "train" in splits else splits.most_common(1)[0][0]
        share, time = 0.2 if rows < 100_000 else 0.1, pipeline.spec.time
        own = cls(
            train_split, "validation" in splits and train_split != "validation", share, rows, seed, None, None
        )
        if time and time.column in pipeline.keep:
            own = own._replace(time=time)
            times = np.sort(np.concatenate([own._times(each) for each in sample]))
            if (first := times[int(len(times) * (1 - share))]) > times[0]:
                return own._replace(first_held=int(first))
        return own._replace(time=None, first_held=int(rows * (1 - share)) if time or is_dated else None)

    @property
    def description(self) -> str:
        if self.has_validation_split:
            return 'the split "validation"'
        return f"{'a random' if self.first_held is None else 'the latest'} {self.share:.0%} of the rows"

    def _times(self, others: pa.Table) -> Integers:
        assert self.time
        column = self.time.column
        return read_times(ArrowColumns(pa.record_batch({column: plain(others[column])})), self.time.input())

    @property
    def _is_drawn(self) -> bool:
        return self.first_held is None and not self.has_validation_split

    def folds(self) -> list["Holdout"]:
        """Several, if one would hold too few rows to choose by."""
        count = min(round(1 / self.share), math.ceil(_ENOUGH_ROWS / (self.share * self.rows)))
        return [self._replace(fold=each) for each in range(count if self._is_drawn else 1)]

    def with_key(self, wiring: Wiring, sample: Sequence[Packed], labels: Floats) -> "Holdout":
        columns = list(wiring.columns)
        if not self._is_drawn or not columns or self.rows < 2:
            return self
        codes = [
            numbered(np.concatenate([wiring.digests(each, name) for each in sample])) for name in columns
        ]
        return self._replace(key=tuple(columns[at] for at in repeating_key(codes, numbered(labels))))

    def parts(self, others: pa.Table, positions: Integers, digests: Callable[[str], Integers]) -> Parts:
        parts = np.full(len(positions), TRAIN, np.int8)
        if self.first_held is not None:
            parts[(self._times(others) if self.time else positions) >= self.first_held] = VALIDATION
        else:
            runs = positions // min(_MOST_NEIGHBOURS, 1 + self.rows // 200)
            keys = np.array([*map(digests, self.key)] or [runs])
            chances = uniforms(keys.view(np.uint64), seed_of(f"held out:{self.seed}"))
            parts[chances // self.share == self.fold] = VALIDATION
        if self.has_validation_split:
            parts = np.where(_is_in(others, "validation"), VALIDATION, TRAIN).astype(np.int8)
        if self.train_split:
            is_used = _is_in(others, self.train_split) | (self.has_validation_split and parts == VALIDATION)
            parts[~is_used] = TEST
        return parts


def _is_in(others: pa.Table, split: str) -> np.ndarray:
    return flags(pc.is_in(plain(others[SPLIT]).view(pa.binary()), Texts.of([split.encode()]).to_arrow()))
