"""pandas frames to Arrow and back."""

import datetime
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tilewave.columns.buffers import Texts
from tilewave.columns.categories import category_of
from tilewave.columns.refusal import wrong_type
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import (
    check_names,
    check_schema,
    encode_batches,
    input_columns,
    needed_columns,
    output_schema,
)
from tilewave.spec.location import Location
from tilewave.storage.task import Receipt, Rules, frame_chunks, run_task


def column_to_arrow(series: pd.Series, column: str) -> pa.Array | pa.ChunkedArray:
    if series.dtype != object:
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, TypeError):
            if not isinstance(series.dtype, pd.CategoricalDtype | pd.SparseDtype):
                raise wrong_type(column, series.dtype, "a type that Arrow holds") from None
            series = series.astype(object)
    # Arrow would coerce a mix to its first value's type, so only a uniform column is left to it.
    if not pd.api.types.infer_dtype(series).startswith("mixed-integer"):
        try:
            array = pa.array(series, from_pandas=True)
            if not pa.types.is_temporal(array.type) or len({_time_kind(v) for v in series.dropna()}) == 1:
                return array
        except (pa.ArrowException, OverflowError, TypeError):
            pass
    return _as_text(series.where(series.notna(), None).tolist(), column)


def _time_kind(value: Any) -> tuple[type, bool]:
    return type(value), getattr(value, "tzinfo", None) is None


def _as_text(values: list[Any], column: str) -> pa.Array:
    """Mixed Python values as text, which holds each of them exactly."""
    lists = (list, tuple, np.ndarray)
    if any(isinstance(value, lists) for value in values):
        if not all(value is None or isinstance(value, lists) for value in values):
            raise wrong_type(column, "lists mixed with single values", "a list")
        items = _as_text([item for value in values if value is not None for item in value], column)
        return pa.ListArray.from_arrays(np.cumsum([0, *(0 if v is None else len(v) for v in values)]), items)
    try:
        texts = [category_of(str(v) if isinstance(v, datetime.datetime) else v) for v in values]
    except TypeError as error:
        raise wrong_type(column, error, "a number, a category or a time") from None
    return Texts.of(texts).to_arrow()


def to_arrow(frame: pd.DataFrame, columns: Sequence[str]) -> pa.Table:
    by_name = {str(name): name for name in frame.columns}
    return pa.table({column: column_to_arrow(frame[by_name[column]], column) for column in columns})


def check_frame(pipeline: Pipeline, frame: pd.DataFrame) -> None:
    check_names(needed_columns(pipeline), [str(name) for name in frame.columns], pipeline.origin, "the frame")


def encode_table(pipeline: Pipeline, table: pa.Table) -> pa.Table:
    check_schema(pipeline, table.schema)
    batches = encode_batches(pipeline, table.select(input_columns(pipeline)).to_batches())
    return pa.Table.from_batches(batches, output_schema(pipeline, table.schema))


def encode_frame(pipeline: Pipeline, frame: pd.DataFrame) -> pd.DataFrame:
    """The index and the kept columns stay as they are; features are `ArrowDtype` lists."""
    check_frame(pipeline, frame)
    # Kept columns never pass through Arrow, which could change their type.
    unkept = Pipeline._of(pipeline.spec.model_copy(update={"keep": ()}), pipeline.origin)
    unkept.features, unkept.program = pipeline.features, pipeline.program
    table = encode_table(unkept, to_arrow(frame, input_columns(unkept)))
    result = frame.rename(columns=str)[list(pipeline.keep)].copy()
    encoded = {
        name: column.to_numpy() if name == pipeline.label else pd.arrays.ArrowExtensionArray(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return pd.concat([result, pd.DataFrame(encoded, index=frame.index, copy=False)], axis=1)


def stage_frame(
    pipeline: Pipeline, rules: Rules, staging: Location, frame: pd.DataFrame, name: str
) -> Receipt:
    batches = to_arrow(frame, input_columns(pipeline)).to_batches()
    return run_task(pipeline, rules, staging, frame_chunks(batches, name))
