"""The rule: which cells a row sees, and the value that each kind of entry makes of them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tilewave.columns.buffers import from_numpy
from tilewave.columns.lists import places_in
from tilewave.expressions.tree import Node
from tilewave.kernels.compiler import Floats, Integers
from tilewave.past.cells import EARLIEST, MILLION, Cells, Series, floored
from tilewave.past.sweeps import add_windows
from tilewave.pipeline.entries import Entry, TimeColumn, seconds
from tilewave.pipeline.layout import fingerprint_of

# Gives all that is known of a series, in any number of sorted runs.
Runs = Callable[[Series], Iterable[Cells]]
_SERIES: dict[str, tuple[Any, ...]] = {
    "count": ("count",),
    "sum": ("sum",),
    "mean": ("sum", "count"),
    "age": ("time",),
    "last": ("last",),
}


class Window(NamedTuple):
    """An entry, ready to compute. Past.java is its twin."""

    name: str
    kind: str
    """An entry's, or `outcome`."""
    by: tuple[str, ...]
    series: tuple[Series, ...]
    width: int
    delay: int
    step: int
    prior: tuple[float, float] = (0.0, 0.0)
    """Its mean and its weight."""

    @classmethod
    def of(cls, name: str, entry: Entry, time: TimeColumn, derived: Mapping[str, Node]) -> "Window":
        width, delay, step = (
            seconds(str(each)) * MILLION for each in (entry.window, entry.delay, entry.step)
        )
        keys = entry.canonical(time, derived)
        stored = {key: keys[key] for key in keys.keys() - {"window", "delay", "prior"}}
        length = entry.length or int(entry.kind == "age")
        series = tuple(
            Series(fingerprint_of(stored | {"kind": kind}), kind, entry.of, entry.where, step, length)
            for kind in _SERIES[entry.kind]
        )
        prior = (entry.prior.mean, entry.prior.weight) if entry.prior else (0.0, 0.0)
        return cls(name, entry.kind, entry.by, series, width, delay, step, prior)

    @classmethod
    def of_outcome(cls, name: str, by: tuple[str, ...], where: str | None, within: int) -> "Window":
        """With time running backwards, `[t, t + within)` is a window of the past that takes in `t` itself."""
        return cls(name, "outcome", by, (Series(name, "time", None, where, 1, 1),), within, -1, 1)

    def ends(self, times: Any) -> Any:
        return floored(times - self.delay, self.step)

    def first_to_pass(self, time: int) -> int:
        """The time of the first row whose window ends after this one."""
        return int(floored(time, self.step)) + self.step + self.delay

    def look_up(self, keys: Integers, times: Integers, runs: Runs) -> Any:
        """For rows of these sorted keys and times. It depends on a time only through `ends`."""
        ends, series = self.ends(times), self.series[0]
        if series.length:
            return self._latest(series, keys, ends, runs(series))
        return self.value(*(self._totals(each, keys, ends, runs(each)) for each in self.series))

    def value(self, total: Integers, *count: Integers) -> Floats:
        """From the totals of its series. NaN is missing."""
        if self.kind != "mean":
            return total / (MILLION if self.kind == "sum" else 1)
        mean, weight = self.prior
        with np.errstate(all="ignore"):
            means = (total / MILLION + mean * weight) / (count[0] + weight)
        return np.where(count[0] == 0, mean if weight else np.nan, means)

    def age(self, latest: Integers, times: Integers) -> Floats:
        return np.where(latest == EARLIEST, np.nan, (times - latest) / MILLION)

    def _totals(self, series: Series, keys: Integers, ends: Integers, runs: Iterable[Cells]) -> Integers:
        totals = np.zeros(len(keys), np.int64)
        for cells in (cells for cells in runs if cells.count):
            own = slice(keys.searchsorted(cells.keys[0]), keys.searchsorted(cells.keys[-1], "right"))
            series.require_fit(add_windows(*cells, keys[own], ends[own], self.width, totals[own]))
        return totals

    def _latest(self, series: Series, keys: Integers, ends: Integers, runs: Iterable[Cells]) -> Any:
        def bounds(cells: Cells) -> tuple[Integers, Integers]:
            stops = cells.seek(keys, ends)
            return np.maximum(cells.seek(keys, ends - self.width), stops - series.length), stops

        if series.kind == "time":
            latest = np.full(len(keys), EARLIEST)
            for cells in (cells for cells in runs if cells.count):
                starts, stops = bounds(cells)
                np.maximum(latest, cells.times[stops - 1], out=latest, where=starts < stops)
            return latest
        cells = series.merged([each.take(covered(*bounds(each))) for each in runs])
        starts, stops = bounds(cells)
        places = np.repeat(starts, stops - starts) + places_in(stops - starts)
        offsets = from_numpy(np.append(0, np.cumsum(stops - starts)))
        return pa.LargeListArray.from_arrays(offsets, cells.values.take(from_numpy(places)))

    def column(self, found: Any, places: Any, times: Integers) -> pa.Array:
        """Each row's value, given its place in what `look_up` found. That is -1 for a row with no key."""
        if self.kind == "last":
            return found.take(from_numpy(places, places < 0))
        if self.kind == "outcome":
            return from_numpy(np.append(found != EARLIEST, False)[places].astype(np.int32))
        values = np.append(found, EARLIEST if self.kind == "age" else np.nan).take(places)
        if self.kind == "age":
            values = self.age(values, times)
        is_missing = np.isnan(values)
        return from_numpy(values, is_missing if is_missing.any() else None)


def covered(starts: Integers, stops: Integers) -> Integers:
    """The places that lie in any of these ranges, once each."""
    order = np.argsort(starts, kind="stable")
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    lengths = np.maximum(stops - starts, 0)
    return np.repeat(starts, lengths) + places_in(lengths)
