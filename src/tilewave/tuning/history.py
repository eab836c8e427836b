"""A whole log's times, keys and labels, on disk, from which a sample's rows get the values of any entry."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilewave.columns.reads import Input
from tilewave.columns.source import Columns
from tilewave.errors import BadValuesError
from tilewave.inputs.chunks import Chunk, regrouped
from tilewave.jobs.definition import Job
from tilewave.kernels.compiler import Floats, Integers
from tilewave.past.cells import MILLION, Cells, Series
from tilewave.past.events import NO_KEY, keys_of_texts, read_times
from tilewave.past.ordering import stable_order
from tilewave.past.packing import RECORD
from tilewave.past.windows import Window
from tilewave.spec.dates import Period
from tilewave.tasks.bad_rows import without_bad_rows
from tilewave.tuning.rows import Rows
from tilewave.tuning.windows import whole_log

_CHUNK_ROWS, _PIECE_ROWS = 65_536, 2_000_000
_BYTES_PER_KEY = 16
By = tuple[str, ...]


class _Events(NamedTuple):
    times: Integers
    millionths: Integers
    """Of the label."""
    has_label: Integers
    keys: Integers
    """A row for each column."""


class History:
    """Its memory follows the sample and not the log. Entries may read only the label."""

    def __init__(
        self, job: Job, periods: Sequence[Period | None], rows: Rows, columns: Sequence[str], folder: Path
    ) -> None:
        assert job.pipeline.spec.time and rows.times is not None
        self._time, self._label = job.pipeline.spec.time.input(), job.pipeline.spec.all_labels[0]
        self._columns, self._files = list(columns), list[Path]()
        self._times = np.rint(np.nan_to_num(rows.times) * MILLION).astype(np.int64)
        self._keys = np.hstack([self._keys_in(source) for source in rows.sources])
        self.rows, self.newest = 0, int(np.quantile(self._times, 0.999))
        waiting: list[Integers] = []
        for words in self._read(job, periods):
            waiting.append(words)
            if sum(each.shape[1] for each in waiting) >= _PIECE_ROWS:
                self._save(waiting, folder)
        self._save(waiting, folder)
        self.seconds = (self.newest - int(np.quantile(self._times, 0.001))) / MILLION
        """How long the log is."""

    def _keys_in(self, source: Columns) -> Integers:
        return np.array(
            [keys_of_texts(source.rows, [source.categories((each,))]) for each in self._columns], np.int64
        ).reshape(-1, source.rows)

    def _read(self, job: Job, periods: Sequence[Period | None]) -> Iterator[Integers]:
        keys = (Input("features", each, "category") for each in self._columns)
        reader = replace(job.reader, also=job.pipeline.spec.raw_inputs([self._time, *keys]))
        with whole_log(job, reader, periods, np.random.default_rng(0)) as log:
            for views in regrouped(log.read(1), _CHUNK_ROWS):
                exploded = log.rules.exploded(Chunk(views.batch, views.locate), _CHUNK_ROWS)
                for chunk in log.completed(exploded, views.num_rows, 1):
                    found = without_bad_rows(
                        lambda rows: self._words(log.rules.source(job.pipeline, rows)), chunk.batch
                    )
                    yield from (each for each in found if not isinstance(each, BadValuesError))

    def _words(self, source: Any) -> Integers:
        labels = self._label.read(source).to_numpy(zero_copy_only=False).astype(float)
        millionths = np.rint(np.nan_to_num(labels).clip(-1e12, 1e12) * MILLION).astype(np.int64)
        return np.vstack(
            [read_times(source, self._time), millionths, ~np.isnan(labels), self._keys_in(source)]
        )

    def _save(self, waiting: list[Integers], folder: Path) -> None:
        if waiting:
            words = np.hstack(waiting)
            self._files.append(folder / f"{len(self._files)}.npy")
            np.save(self._files[-1], words[:, stable_order(words[0])])
            self.rows += words.shape[1]
            waiting.clear()

    def _digests(self, keys: Integers, by: By) -> Integers:
        own, found = keys[[self._columns.index(each) for each in by]], np.zeros(keys.shape[1], np.int64)
        for column in own:
            found = found * 6_364_136_223_846_793_005 + column
        return np.where((own == NO_KEY).any(axis=0), NO_KEY, found)

    def _cells(self, windows: Sequence[Window]) -> Iterator[dict[str, Cells]]:
        """For each piece of the log, those of each series. The windows have one `by`."""
        for file in self._files:
            words = np.load(file, mmap_mode="r")
            keys = self._digests(np.asarray(words[3:]), windows[0].by)
            order = stable_order(keys)
            order = order[np.searchsorted(keys[order], NO_KEY, "right") :]
            events = _Events(words[0][order], words[1][order], words[2][order], keys[order])
            yield {each.name: _reduced(each, events) for window in windows for each in window.series}

    def values(self, windows: Sequence[Window], rows: Integers) -> list[Floats]:
        """For these rows of the sample, with NaN for missing. The windows have one `by`."""
        keys, times = self._digests(self._keys[:, rows], windows[0].by), self._times[rows]
        order = stable_order(keys, stable_order(times))
        keys, times, places = keys[order], times[order], np.argsort(order)
        # A mean is made of two totals, which are added up over the pieces first.
        plain = {
            (each.name, window.width): window._replace(kind="count", series=(each,))
            for window in windows
            for each in window.series
        }
        found: dict[tuple[str, int], Any] = {}
        for cells in self._cells(windows):
            for key, window in plain.items():
                own = window.look_up(keys, times, lambda series, cells=cells: [cells[series.name]])  # type: ignore[misc]
                found[key] = (
                    (np.maximum if window.series[0].length else np.add)(found[key], own)
                    if key in found
                    else own
                )
        totals = [[found[each.name, window.width] for each in window.series] for window in windows]
        values = (
            window.age(own[0], times) if window.kind == "age" else window.value(*own)
            for window, own in zip(windows, totals, strict=True)
        )
        return [np.where(keys == NO_KEY, np.nan, each)[places] for each in values]

    def server_bytes(self, window: Window) -> int:
        """At the log's end. A window that the log does not fill is scaled up to a year."""
        size = 0
        for cells in self._cells([window]):
            kept = [each.keys[each.times >= self.newest - window.width] for each in cells.values()]
            keys = len(np.unique(np.concatenate(kept)))
            size += keys * _BYTES_PER_KEY + RECORD.size * (
                keys if window.kind == "age" else sum(map(len, kept))
            )
        return round(size * max(1, min(window.width / MILLION, 365 * 86_400) / max(1, self.seconds)))


def _reduced(series: Series, events: _Events) -> Cells:
    if series.length:
        cells = Cells(events.keys, events.times, None)
        return series.reduced(cells.take(np.flatnonzero(events.millionths)) if series.where else cells)
    values = (
        events.millionths
        if series.kind == "sum"
        else events.has_label
        if series.of
        else np.ones_like(events.times)
    )
    return series.reduced(Cells(events.keys, events.times, values))
