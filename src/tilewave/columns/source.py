"""What an encoder reads from, and its implementation for Arrow batches."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from tilewave.columns.buffers import Texts, plain
from tilewave.columns.categories import TextLists, read_categories, read_lists
from tilewave.columns.numbers import read_numbers
from tilewave.columns.times import Instants, TimeReading, read_instants
from tilewave.kernels.compiler import Floats
from tilewave.kernels.values import signed_log, tidy


class Columns(Protocol):
    rows: int

    def numbers(self, names: tuple[str, ...], log_unit: float | None = None) -> Floats:
        """Shaped `(columns, rows)`, with NaN for missing, after the log transform if a unit is given."""

    def categories(self, names: tuple[str, ...]) -> Texts:
        """The values of one column after another."""

    def lists(self, name: str, delimiter: str | None, max_length: int) -> TextLists: ...

    def instants(self, name: str, reading: TimeReading) -> Instants: ...


class CachedNumbers:
    """Converts and transforms a set of columns once, however many encoders read it."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[tuple[str, ...], float | None], Floats] = {}

    def numbers(self, names: tuple[str, ...], log_unit: float | None = None) -> Floats:
        values = self._numbers.get((names, log_unit))
        if values is None:
            if log_unit is None:
                values = self._read_numbers(names)
                tidy(values)
            else:
                values = signed_log(self.numbers(names), log_unit)
            self._numbers[names, log_unit] = values
        return values

    def _read_numbers(self, names: tuple[str, ...]) -> Floats:
        raise NotImplementedError


class ArrowColumns(CachedNumbers):
    def __init__(self, batch: pa.RecordBatch, decimal_comma: bool = False) -> None:
        super().__init__()
        self.batch = batch
        self.rows: int = batch.num_rows
        self._decimal_comma = decimal_comma
        self._parsed: dict[str, Floats] = {}

    def array(self, name: str) -> pa.Array:
        return plain(self.batch.column(name))

    def _read_numbers(self, names: tuple[str, ...]) -> Floats:
        for name in names:
            if name not in self._parsed:
                self._parsed[name] = read_numbers(self.array(name), name, self._decimal_comma)
        return np.stack([self._parsed[name] for name in names])

    def categories(self, names: tuple[str, ...]) -> Texts:
        arrays = [read_categories(self.array(name), name) for name in names]
        return Texts.of_arrow(pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0])

    def lists(self, name: str, delimiter: str | None, max_length: int) -> TextLists:
        return read_lists(self.array(name), name, delimiter, max_length)

    def instants(self, name: str, reading: TimeReading) -> Instants:
        return read_instants(self.array(name), name, reading)
