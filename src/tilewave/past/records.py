"""Dividing the rows of one `by` among buckets by key and time, so that each bucket can be answered alone.

Rows of one key and tick see the same windows, so they travel as one record. A frequent key is cut by time
too, and a bucket that begins inside a key also gets what its windows see of the events before the cut.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tilewave.columns.buffers import from_numpy, null_mask
from tilewave.kernels.compiler import Floats, Ids, Integers
from tilewave.past.cells import EARLIEST, Cells, Series, floored
from tilewave.past.events import NO_KEY, Events
from tilewave.past.ordering import stable_order
from tilewave.past.sweeps import add_at, number_runs, number_steps
from tilewave.past.windows import Window

# Gives the cells of earlier dates that may matter to these sorted keys and their times.
Earlier = Callable[[Window, Series, Cells], Iterator[Cells]]


class Records(NamedTuple):
    keys: Integers
    ticks: Integers
    totals: dict[Any, Integers]
    """For each measure that is added up."""
    latest: dict[str, Cells]
    """For each series that keeps its latest events."""


class SentRecords(NamedTuple):
    """One bucket's share of some records. Its ticks are numbered, and its integers narrow."""

    keys: Integers
    ticks: NDArray[Any]
    totals: dict[Any, NDArray[Any]]
    latest: dict[str, Cells]
    before: dict[str, Cells]
    """For each series, cells from before the bucket's cut."""


def _narrowed(values: Integers) -> NDArray[Any]:
    """In the smallest type that holds them. A shuffle's time goes with its bytes."""
    lowest = min(int(values.min(initial=-1)), -1 - int(values.max(initial=0)))
    return values.astype(np.min_scalar_type(lowest), copy=False)


def _narrowed_totals(totals: Floats) -> NDArray[Any]:
    whole = totals.astype(np.int64)
    return _narrowed(whole) if (whole == totals).all() else totals


def _widened(parts: Sequence[NDArray[Any]]) -> Integers:
    return np.concatenate(parts, dtype=np.int64)


class Group:
    """The windows of one `by`."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows, self.by = windows, windows[0].by
        self.tick = math.gcd(*(size for each in windows for size in (each.step, each.delay)))
        self.series = {each.name: each for window in windows for each in window.series}

    def records(self, events: Events, by_time: Integers) -> tuple[Records, Ids]:
        """Sorted, and with each row's place among them. That is -1 for a row with no key."""
        order, places, (keys, ticks) = self._runs(events.keys[self.by], events.times, by_time)
        records = Records(keys, ticks, {}, {})
        for series in self.series.values():
            values = events.values[series.measure]
            if series.length:
                texts = values if isinstance(values, pa.Array) else None
                is_event = values != 0 if texts is None else ~null_mask(texts)
                cells = Cells(events.keys[self.by], events.times, texts).take(order[is_event[order]])
                records.latest[series.name] = series.reduced(cells)
            elif series.measure not in records.totals:
                records.totals[series.measure] = totals = np.zeros(len(keys), np.int64)
                series.require_fit(add_at(places, values, totals))
        return records, places

    def _runs(self, keys: Integers, times: Integers, by_time: Integers) -> tuple[Integers, Ids, Integers]:
        """The rows that have a key in their order, each row's record, and the records' keys and ticks."""
        order = stable_order(keys, by_time)[np.count_nonzero(keys == NO_KEY) :]
        places, found = np.full(len(keys), -1, np.int32), np.empty((2, len(order)), np.int64)
        return order, places, found[:, : number_runs(order, keys, floored(times, self.tick), places, found)]

    def distinct(self, events: Events) -> Cells:
        """The keys and ticks of their records."""
        keys, ticks = self._runs(events.keys[self.by], events.times, stable_order(events.times))[2]
        return Cells(keys, ticks, None)

    def cuts(self, samples: Sequence[Cells], buckets: int) -> Cells:
        """Where each bucket but the first begins. They decide only how even the buckets are."""
        sample = Cells.joined(samples).sorted() if samples else None
        if not sample or sample.count < buckets:
            keys = np.array([(at << 64) // buckets - (1 << 63) for at in range(1, buckets)], np.int64)
            return Cells(keys, np.full(buckets - 1, EARLIEST), None)
        keys, ticks, _ = sample.take(np.arange(1, buckets) * sample.count // buckets)
        shares = np.searchsorted(sample.keys, keys, "right") - np.searchsorted(sample.keys, keys)
        return Cells(keys, np.where(shares * buckets * 2 > sample.count, ticks, EARLIEST), None)

    def divided(self, records: Records, cuts: Cells) -> Iterator[SentRecords]:
        """One share for each bucket."""

        def bounds(cells: Cells) -> list[tuple[int, int]]:
            return list(pairwise([0, *cells.seek(cuts.keys, cuts.times).tolist(), cells.count]))

        latest = {name: bounds(cells) for name, cells in records.latest.items()}
        is_cut = [False, *(cuts.times != EARLIEST)]
        ticks = _narrowed(records.ticks // self.tick)
        totals = {measure: _narrowed(each) for measure, each in records.totals.items()}
        for bucket, (start, end) in enumerate(bounds(Cells(records.keys, records.ticks, None))):
            yield SentRecords(
                records.keys[start:end],
                ticks[start:end],
                {measure: each[start:end] for measure, each in totals.items()},
                {name: records.latest[name].take(np.arange(*each[bucket])) for name, each in latest.items()},
                self._before(records, cuts.take(np.array([bucket - 1]))) if is_cut[bucket] else {},
            )

    def _before(self, records: Records, cut: Cells) -> dict[str, Cells]:
        found = {}
        for name, series in self.series.items():
            windows = [each for each in self.windows if series in each.series]
            end = min(each.ends(cut.times[0]) for each in windows)
            start = min(each.ends(cut.times[0]) - each.width for each in windows)
            cells = self._unreduced(series, records)
            first, at_end, stop = cells.seek(cut.keys.repeat(3), np.array([start, end, *cut.times]))
            first = max(first, at_end - series.length) if series.length else first
            found[name] = series.reduced(cells.take(np.arange(first, stop)))
        return found

    def _unreduced(self, series: Series, records: Records) -> Cells:
        if series.length:
            return records.latest[series.name]
        return Cells(records.keys, records.ticks, records.totals[series.measure])

    def merged(self, shares: Sequence[SentRecords]) -> tuple[Cells, dict[str, Cells]]:
        """A bucket's sorted records, whose values are their places in the shares, and its cells."""
        keys, ticks = _widened([each.keys for each in shares]), _widened([each.ticks for each in shares])
        order = stable_order(keys, stable_order(ticks))
        totals = {
            measure: _widened([share.totals[measure] for share in shares]).take(order)
            for measure in shares[0].totals
        }
        latest = {
            name: Cells.joined([share.latest[name] for share in shares]).sorted() for name in shares[0].latest
        }
        records = Records(keys.take(order), ticks.take(order) * self.tick, totals, latest)
        cells = {name: each.reduced(self._unreduced(each, records)) for name, each in self.series.items()}
        return Cells(records.keys, records.ticks, order), cells

    def answers(
        self, shares: Sequence[SentRecords], rows: Cells, cells: dict[str, Cells], earlier: Earlier
    ) -> list[dict[str, Any]]:
        """For each share, what each window finds for its records. `rows` and `cells` are from `merged`."""
        before = {
            name: [self.series[name].merged([share.before[name] for share in shares])]
            for name in shares[0].before
        }
        bounds = list(pairwise(accumulate((len(share.keys) for share in shares), initial=0)))
        answers: list[dict[str, Any]] = [{} for _ in shares]
        for window in self.windows:
            # Records of one key and step see the same window, which is looked up once.
            places, distinct = np.empty(rows.count, np.int32), np.empty((2, rows.count), np.int64)
            count = number_steps(
                rows.keys, rows.times, window.delay, window.step, rows.values, places, distinct
            )
            asked = Cells(distinct[0, :count], distinct[1, :count], None)

            def runs(series: Series, window: Window = window, asked: Cells = asked) -> Iterator[Cells]:
                return chain(
                    [cells[series.name]], before.get(series.name, ()), earlier(window, series, asked)
                )

            found = window.look_up(asked.keys, asked.times, runs)
            if window.kind == "last":
                # Not slices, each of which would be sent with all the others' texts.
                own = [found.take(from_numpy(places[start:end])) for start, end in bounds]
            else:
                found = (_narrowed_totals(found) if window.kind in ("count", "sum") else found).take(places)
                own = [found[start:end] for start, end in bounds]
            for answer, part in zip(answers, own, strict=True):
                answer[window.name] = part
        return answers
