"""Rows as events: their times, the digests of their keys, and what each series reads of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tilewave.columns.buffers import Texts
from tilewave.columns.reads import Input
from tilewave.columns.rows import RowColumns
from tilewave.columns.source import Columns
from tilewave.errors import BadValuesError
from tilewave.kernels.compiler import Integers
from tilewave.kernels.hashing import mix_categories
from tilewave.past.cells import MILLION, Series
from tilewave.past.windows import Window
from tilewave.pipeline import Pipeline
from tilewave.pipeline.entries import TimeColumn

# The digest of a row that lacks a key. One key in 2**64 has it by chance, and then counts as missing too.
NO_KEY = -(1 << 63)


class Events(NamedTuple):
    times: Integers
    keys: dict[tuple[str, ...], Integers]
    """For each `by`."""
    values: dict[Any, Any]
    """For each series' measure. A row that is no event of the series has 0, or null for a text."""

    @classmethod
    def joined(cls, several: Sequence["Events"]) -> "Events":
        def join(parts: list[Any]) -> Any:
            return (pa.concat_arrays if isinstance(parts[0], pa.Array) else np.concatenate)(parts)

        return cls(
            join([each.times for each in several]),
            {by: join([each.keys[by] for each in several]) for by in several[0].keys},
            {measure: join([each.values[measure] for each in several]) for measure in several[0].values},
        )


@dataclass(frozen=True)
class Definition:
    """Some windows, and the time that they go by."""

    time: TimeColumn
    windows: tuple[Window, ...]
    has_events: bool = True
    """False for the rows that outcomes are sought for, which are not outcomes themselves."""

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Definition":
        spec = pipeline.spec
        assert spec.time and spec.past
        windows = (Window.of(name, entry, spec.time, spec.derived) for name, entry in spec.past.items())
        return cls(spec.time, tuple(windows))

    @cached_property
    def series(self) -> dict[str, Series]:
        return {each.name: each for window in self.windows for each in window.series}

    @cached_property
    def by_keys(self) -> dict[tuple[str, ...], list[Window]]:
        return {each.by: [one for one in self.windows if one.by == each.by] for each in self.windows}

    @property
    def is_outcome(self) -> bool:
        return self.windows[0].kind == "outcome"

    def read_keys(self, source: Columns) -> Events:
        """With no values."""
        times = read_times(source, self.time.input())
        texts = {name: source.categories((name,)) for name in dict.fromkeys(chain(*self.by_keys))}
        keys = {by: keys_of_texts(source.rows, [texts[name] for name in by]) for by in self.by_keys}
        return Events(-times if self.is_outcome else times, keys, {})

    def read(self, source: Columns) -> Events:
        events = self.read_keys(source)
        for measure, series in {series.measure: series for series in self.series.values()}.items():
            events.values[measure] = (
                _read_values(source, series) if self.has_events else np.zeros(source.rows, np.int64)
            )
        return events

    def no_events(self) -> Events:
        return self.read(RowColumns([]))


def read_times(source: Columns, time: Input) -> Integers:
    seconds, nanos, is_missing = source.instants(time.column, time.time)
    _refuse(
        is_missing,
        time.column,
        np.broadcast_to("", source.rows),
        "is no time, and `time` needs one in every row.",
    )
    return seconds * MILLION + nanos // 1000


def keys_of_texts(rows: int, columns: Sequence[Texts]) -> Integers:
    keys = np.zeros(rows, np.int64)
    for texts in columns:
        mix_categories(keys, *texts, NO_KEY)
    return keys


def _read_values(source: Columns, series: Series) -> Any:
    is_event = np.abs(source.numbers((series.where,))[0]) > 0 if series.where else np.ones(source.rows, bool)
    if series.of and series.kind == "last":
        texts = source.categories((series.of,))
        validity = pa.py_buffer(np.packbits(is_event & (np.diff(texts.offsets) > 0), bitorder="little"))
        buffers = [validity, pa.py_buffer(texts.offsets.astype(np.int64)), pa.py_buffer(texts.data)]
        return pa.Array.from_buffers(pa.large_binary(), source.rows, buffers)
    if series.of:
        (numbers,) = source.numbers((series.of,))
        is_event &= ~np.isnan(numbers)
        if series.kind == "sum":
            with np.errstate(over="ignore"):
                millionths = np.where(is_event, np.rint(numbers * MILLION), 0)
            problem = f"is past {2**63 // MILLION:,}, which a sum cannot hold. Derive it in a larger unit."
            _refuse(np.abs(millionths) >= 2.0**63, series.of, numbers, problem)
            return millionths.astype(np.int64)
    return is_event.astype(np.int64)


def _refuse(is_bad: NDArray[np.bool_], column: str, values: Any, problem: str) -> None:
    if is_bad.any():
        rows = np.flatnonzero(is_bad)
        raise BadValuesError(column, rows.tolist(), np.asarray(values)[rows].tolist(), problem)
