"""Events as they are stored: sorted by key and time, and reduced to what a step needs of them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tilewave.columns.buffers import from_numpy, view
from tilewave.errors import DataError
from tilewave.kernels.compiler import Integers
from tilewave.past.ordering import stable_order
from tilewave.past.sweeps import add_runs, seek_all

MILLION = 1_000_000
EARLIEST = -(1 << 62)


def floored(times: Any, step: int) -> Any:
    return times // step * step


class Cells(NamedTuple):
    keys: Integers
    times: Integers
    values: Any
    """Totals as integers, texts as an Arrow array, or None where only the times count."""

    @classmethod
    def joined(cls, several: Sequence["Cells"]) -> "Cells":
        keys, times, values = zip(*several, strict=True)
        join = pa.concat_arrays if isinstance(values[0], pa.Array) else np.concatenate
        return cls(np.concatenate(keys), np.concatenate(times), None if values[0] is None else join(values))

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.keys)

    def take(self, places: Integers) -> "Cells":
        return Cells(self.keys[places], self.times[places], self.values_at(places))

    def values_at(self, places: Integers) -> Any:
        if isinstance(self.values, pa.Array):
            return self.values.take(from_numpy(places))
        return None if self.values is None else self.values[places]

    def sorted(self) -> "Cells":
        return self.take(stable_order(self.keys, stable_order(self.times)))

    def seek(self, keys: Integers, times: Integers) -> Integers:
        """How many cells lie before each key and time."""
        seek_all(self.keys, self.times, keys, times, places := np.empty(len(keys), np.int64))
        return places


class Series(NamedTuple):
    """One thing that is stored for each key and step. Entries that need the same share it."""

    name: str
    """A digest of all that its cells depend on."""
    kind: Literal["count", "sum", "time", "last"]
    of: str | None
    where: str | None
    step: int
    length: int
    """How many of a step's latest events it keeps, or 0 if it adds them up."""

    @property
    def measure(self) -> tuple[str, str | None, str | None]:
        """What it reads of an event."""
        return self.kind, self.of, self.where

    def no_cells(self) -> Cells:
        none = np.empty(0, np.int64)
        return Cells(none, none, {"time": None, "last": pa.nulls(0, pa.large_binary())}.get(self.kind, none))

    def reduced(self, cells: Cells) -> Cells:
        """Of sorted events or cells."""
        steps = floored(cells.times, self.step)
        if not self.length:
            count = add_runs(cells.keys, steps, cells.values, out := np.empty((3, cells.count), np.int64))
            self.require_fit(count >= 0)
            return Cells(*out[:, :count])
        later = self.length
        is_kept = np.ones(cells.count, bool)
        is_kept[:-later] = (cells.keys[later:] != cells.keys[:-later]) | (steps[later:] != steps[:-later])
        places = _with_ties_by_value(cells) if self.kind == "last" else np.arange(cells.count)
        return cells.take(places[is_kept])

    def merged(self, several: Sequence[Cells]) -> Cells:
        return self.reduced(Cells.joined([self.no_cells(), *several]).sorted())

    def require_fit(self, fits: bool) -> None:
        if not fits:
            raise DataError(
                f'past: a sum of "{self.of}" passes {2**63 // MILLION:,}. Derive it in a larger unit.'
            )


def _with_ties_by_value(cells: Cells) -> Integers:
    places = np.arange(cells.count)
    repeats = (cells.keys[1:] == cells.keys[:-1]) & (cells.times[1:] == cells.times[:-1])
    if repeats.any():
        tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
        instants = np.append(0, np.cumsum(~repeats))[tied]
        table = pa.record_batch({"at": from_numpy(instants), "value": cells.values.take(from_numpy(tied))})
        order = pc.sort_indices(table, [("at", "ascending"), ("value", "ascending")])
        places[tied] = tied[view(order, np.int64)]
    return places
