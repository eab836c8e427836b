"""A key's cells as a server keeps them, in memory, in Redis and in Java: records of 64-bit words, unsorted.

A record is `layer << 8 | series`, a time, and a total or a text's length. The text follows, padded to whole
words. `layer` is the start of the date whose summary will hold the event, and so replace the record.
"""

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tilewave.columns.lists import places_in
from tilewave.kernels.compiler import Integers, kernel, overflow, u64
from tilewave.past.cells import EARLIEST, Cells, Series
from tilewave.past.ordering import stable_order
from tilewave.past.windows import Window

# Of records that no summary replaces. Lua's numbers hold every layer up to it exactly.
LAST_LAYER = (1 << 53) - 1
RECORD = struct.Struct("<3q")
_ADD, _LATEST, _TEXT = range(3)


class Packed(NamedTuple):
    """The records of several keys: each has `words[start:stop]`."""

    words: Integers
    starts: Integers
    stops: Integers

    @classmethod
    def of(cls, values: Sequence[bytes]) -> "Packed":
        lengths = np.fromiter(map(len, values), np.int64, len(values)) >> 3
        stops = lengths.cumsum()
        return cls(np.frombuffer(b"".join(values), np.int64), stops - lengths, stops)


class Keyed(NamedTuple):
    """The records of sorted keys. Those of key `i` are `words[offsets[i]:offsets[i + 1]]`."""

    keys: Integers
    offsets: Integers
    words: Integers

    def find(self, keys: Integers) -> Packed:
        _bounds_of(self.keys, self.offsets, keys, bounds := np.empty((2, len(keys)), np.int64))
        return Packed(self.words, bounds[0], bounds[1])


class Retention(NamedTuple):
    """What a series must keep for the requests from some time on."""

    reach: int
    """Nothing that is older than the time by more than this."""
    lag: int
    """Of what is older by more than this, only the latest `length` events."""
    length: int
    has_text: bool


class Layout:
    """The records of one `by`. PastGroup.java is its twin."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows, self.by = windows, windows[0].by
        self.series = list(dict.fromkeys(each for window in windows for each in window.series))
        # A slot is one series as one window sees it.
        self._slots = [(each, window) for each in self.series for window in windows if each in window.series]
        self._slots_of = [[self._slots.index((each, window)) for each in window.series] for window in windows]
        self.retention = [
            Retention(
                max(each.width + each.delay + each.step for each in own),
                max(each.delay + each.step for each in own),
                series.length,
                series.kind == "last",
            )
            for series in self.series
            for own in [[window for window in windows if series in window.series]]
        ]

    @cached_property
    def _table(self) -> tuple[Integers, Integers]:
        """Each series' first slot, and each slot's operation, delay, step and width."""
        firsts = np.searchsorted(
            [self.series.index(each) for each, _ in self._slots], range(len(self.series) + 1)
        )
        operations = {"time": _LATEST, "last": _TEXT}
        slots = [
            (operations.get(each.kind, _ADD), own.delay, own.step, own.width) for each, own in self._slots
        ]
        return firsts.astype(np.int64), np.array(slots, np.int64)

    def values(self, found: Sequence[Packed], times: Integers, first_layer: int) -> dict[str, Any]:
        """Each window's value for each key: floats with NaN for missing, or lists of bytes."""
        (firsts, slots), texts = self._table, dict[tuple[int, int], list[tuple[int, bytes]]]()
        totals = np.where(slots[:, :1] == _LATEST, EARLIEST, np.zeros(len(times), np.int64))
        has_texts = any(each.has_text for each in self.retention)
        for words, starts, stops in found:
            seen = np.empty(((stops - starts).sum() // 3 * len(slots) if has_texts else 0, 3), np.int64)
            count = _gather(words, starts, stops, times, first_layer, firsts, slots, totals, seen)
            if count < 0:
                next(each for each in self.series if each.kind == "sum").require_fit(False)
            for slot, row, at in seen[:count].tolist():
                text = words[at + 3 : at + 3 + (words[at + 2] + 7 >> 3)].tobytes()[: words[at + 2]]
                texts.setdefault((slot, row), []).append((words[at + 1], text))
        values: dict[str, Any] = {}
        for window, (slot, *others) in zip(self.windows, self._slots_of, strict=True):
            if window.kind == "last":
                latest = (
                    sorted(texts.get((slot, row), ()))[-window.series[0].length :]
                    for row in range(len(times))
                )
                values[window.name] = [[text for _, text in each] for each in latest]
            elif window.kind == "age":
                values[window.name] = window.age(totals[slot], times)
            else:
                values[window.name] = window.value(totals[slot], *(totals[each] for each in others))
        return values

    def compacted(self, content: bytes, first_layer: int, kept_from: int) -> bytes:
        """The same values for every request from `kept_from` on. The script observe.lua is its twin."""
        totals: dict[tuple[int, int], int] = {}
        latest: dict[int, list[tuple[int, bytes, int]]] = {}
        for tag, time, value, text in self._records(content):
            reach, _, length, _ = self.retention[tag & 255]
            if tag >> 8 >= first_layer and time >= kept_from - reach:
                if length:
                    latest.setdefault(tag & 255, []).append((time, text, tag))
                else:
                    totals[tag, time] = totals.get((tag, time), 0) + value
        kept = [self.total(tag, time, value) for (tag, time), value in totals.items() if value]
        for index, events in latest.items():
            (_, lag, length, _), step = self.retention[index], self.series[index].step
            events.sort()
            for (time, text, tag), later in zip(events, [*events[length:], *[None] * length], strict=False):
                is_replaced = later and (later[0] < kept_from - lag or later[0] // step == time // step)
                kept += () if is_replaced else (event(tag, time, text),)
        return b"".join(kept)

    def total(self, tag: int, time: int, value: int) -> bytes:
        self.series[tag & 255].require_fit(-(2**63) <= value < 2**63)
        return RECORD.pack(tag, time, value)

    def _records(self, content: bytes) -> Iterator[tuple[int, int, int, bytes]]:
        at = 0
        while at < len(content):
            tag, time, value = RECORD.unpack_from(content, at)
            size = value if self.retention[tag & 255].has_text else 0
            yield tag, time, value, content[at + RECORD.size : at + RECORD.size + size]
            at += RECORD.size + size + -size % 8

    def pruned(self, series: Series, cells: Cells, kept_from: int) -> Cells:
        """As `compacted`, for the sorted cells of a summary."""
        reach, lag, length, _ = self.retention[self.series.index(series)]
        is_kept = cells.times >= kept_from - reach
        if length:
            is_kept[:-length] &= (cells.keys[length:] != cells.keys[:-length]) | (
                cells.times[length:] >= kept_from - lag
            )
        return cells.take(np.flatnonzero(is_kept))

    def keyed(self, several: Sequence[Cells]) -> Keyed:
        """From the cells of each series."""
        keys = np.concatenate([each.keys for each in several])
        order, sizes, heads, texts = stable_order(keys), [], [], []
        for index, (series, cells) in enumerate(zip(self.series, several, strict=True)):
            size = np.zeros(cells.count, np.int64)
            values = size if cells.values is None else cells.values
            if series.kind == "last":
                own = cells.values.to_pylist()
                values = np.fromiter(map(len, own), np.int64, len(own))
                size = values + 7 >> 3
                texts += [text + bytes(-len(text) % 8) for text in own]
            sizes.append(3 + size)
            heads.append(
                np.column_stack([np.full(cells.count, LAST_LAYER << 8 | index), cells.times, values])
            )
        lengths, starts = np.concatenate(sizes), np.empty(len(keys), np.int64)
        starts[order] = np.cumsum(lengths[order]) - lengths[order]
        words = np.empty(lengths.sum(), np.int64)
        words[starts[:, None] + np.arange(3)] = np.concatenate(heads)
        words[np.repeat(starts + 3, lengths - 3) + places_in(lengths - 3)] = np.frombuffer(
            b"".join(texts), np.int64
        )
        words.setflags(write=False)
        distinct, firsts = np.unique(keys[order], return_index=True)
        return Keyed(distinct, np.append(starts[order][firsts], len(words)), words)


def event(tag: int, time: int, text: bytes) -> bytes:
    return RECORD.pack(tag, time, len(text)) + text + bytes(-len(text) % 8)


@kernel
def _bounds_of(keys: Integers, offsets: Integers, wanted: Integers, bounds: Integers) -> None:
    """A binary search of all keys side by side, so that their waits for memory overlap."""
    bounds[:] = 0
    size = len(keys)
    while size > 1:
        half = size >> 1
        for row in range(len(wanted)):
            bounds[0, row] += half * (keys[u64(bounds[0, row] + half)] <= wanted[row])
        size -= half
    for row in range(len(wanted) if size else 0):
        at = bounds[0, row]
        bounds[0, row], bounds[1, row] = offsets[at], offsets[at + (keys[at] == wanted[row])]


@kernel
def _gather(
    words: Integers,
    starts: Integers,
    stops: Integers,
    times: Integers,
    first_layer: int,
    firsts: Integers,
    slots: Integers,
    totals: Integers,
    seen: Integers,
) -> int:
    """Adds each row's records to its `totals`, and lists its texts in `seen`. Returns their number, or -1."""
    count = signs = 0
    ends = np.empty(len(slots), np.int64)
    for row in range(len(times)):
        for slot in range(len(slots) if row == 0 or times[row] != times[row - 1] else 0):
            ends[slot] = (times[row] - slots[slot, 1]) // slots[slot, 2] * slots[slot, 2]
        at = starts[row]
        while at < stops[row]:
            tag, time, value = words[u64(at)], words[u64(at + 1)], words[u64(at + 2)]
            first, operation = firsts[u64(tag & 255)], slots[u64(firsts[u64(tag & 255)]), 0]
            for slot in range(
                u64(first), u64(firsts[u64((tag & 255) + 1)] if tag >> 8 >= first_layer else first)
            ):
                if ends[slot] - slots[slot, 3] <= time < ends[slot]:
                    if operation == _ADD:
                        signs |= overflow(totals[slot, row], value)
                        totals[slot, row] += value
                    elif operation == _LATEST:
                        totals[slot, row] = time if time > totals[slot, row] else totals[slot, row]
                    else:
                        seen[count, 0], seen[count, 1], seen[count, 2] = slot, row, at
                        count += 1
            at += 3 + (value + 7 >> 3 if operation == _TEXT else 0)
    return count if signs >= 0 else -1
