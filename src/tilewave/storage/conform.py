"""Bringing each file's columns to the one set of types that the output has."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tilewave.columns.buffers import Texts, flags, from_numpy, null_mask, plain, with_nulls
from tilewave.columns.categories import read_categories
from tilewave.columns.numbers import read_numbers
from tilewave.columns.refusal import refuse_where, wrong_type
from tilewave.columns.times import TimeReading, read_instants


def conform(
    batch: pa.RecordBatch, types: Mapping[str, pa.DataType], missing: Sequence[str], decimal_comma: bool
) -> pa.RecordBatch:
    tokens = Texts.of([token.encode() for token in missing]).to_arrow()
    arrays = []
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        if missing and (array := plain(array)).type in (pa.string(), pa.binary()):
            array = with_nulls(array, flags(pc.is_in(array.view(pa.binary()), tokens)))
        if name in types and array.type != types[name]:
            array = _convert(plain(array), types[name], name, decimal_comma)
        arrays.append(array)
    return pa.RecordBatch.from_arrays(arrays, batch.schema.names)


def _convert(array: pa.Array, kind: pa.DataType, column: str, decimal_comma: bool) -> pa.Array:
    original = array
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    if array.type == pa.string() and kind not in (pa.string(), pa.binary()):
        if pa.types.is_floating(kind):
            numbers = read_numbers(array, column, decimal_comma)
            return from_numpy(numbers, np.isnan(numbers)).cast(kind)
        if pa.types.is_timestamp(kind):
            seconds, nanos, absent = read_instants(array, column, TimeReading())
            return from_numpy(seconds * 10**6 + nanos // 1000, absent).view(kind)
        array = pc.ascii_trim_whitespace(array)
        array = with_nulls(array, flags(pc.match_substring_regex(array, "^$")))
        if pa.types.is_integer(kind):
            # Arrow takes "0x10" but neither "+7" nor "7.0".
            whole = flags(pc.match_substring_regex(array, r"^[+-]?\d+(\.0*)?$")) | null_mask(array)
            refuse_where(
                ~whole, column, array, "is not a whole number. Change the column's entry in `types`."
            )
            array = pc.replace_substring_regex(array, r"^\+|\.0*$", "")
    elif kind == pa.string() and (pa.types.is_floating(array.type) or pa.types.is_decimal(array.type)):
        array = read_categories(array, column)
    try:
        return array.cast(kind)
    except pa.ArrowNotImplementedError:
        raise wrong_type(
            column, array.type, f"convertible to {kind}", "Change its entry in `types`."
        ) from None
    except pa.ArrowInvalid:
        bad = np.zeros(len(array), bool)
        bad[_uncastable(array, kind, 0)] = True
        problem = (
            f"cannot be stored exactly as {kind}. Give the column another type, such as string, in `types`."
        )
        refuse_where(bad, column, original, problem)
        raise


def _uncastable(array: pa.Array, kind: pa.DataType, first: int) -> list[int]:
    """Arrow does not say which values fail, so halve until it is plain."""
    try:
        array.cast(kind)
    except pa.ArrowInvalid:
        if len(array) == 1:
            return [first]
        half = len(array) // 2
        return _uncastable(array[:half], kind, first) + _uncastable(array[half:], kind, first + half)
    return []
