"""`encode` and `write` for any kind of frame."""

from typing import TypeVar

import pyarrow as pa

from tilewave.pipeline import Pipeline

_Frame = TypeVar("_Frame")


def encode(frame: _Frame, pipeline: Pipeline) -> _Frame:
    from tilewave.udfs.pandas import encode_frame, encode_table

    return (encode_table if isinstance(frame, pa.Table) else encode_frame)(pipeline, frame)
