"""A laid-out spec as a short list of kernel calls."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tilewave.columns.source import Columns
from tilewave.encoders.hash import Hash
from tilewave.kernels.compiler import Ids, Integers
from tilewave.pipeline.layout import Feature
from tilewave.pipeline.spec import PipelineSpec


class Ragged(NamedTuple):
    """A list feature: each row's length, and all rows' ids end to end."""

    lengths: Integers
    ids: Ids


Outputs = dict[str, NDArray[Any] | Ragged]


class Program:
    """Holds only constants, so threads may share it."""

    def __init__(self, spec: PipelineSpec, features: tuple[Feature, ...]) -> None:
        self._shapes: dict[str, tuple[int, np.dtype[Any]] | Feature] = {}
        for feature in features:
            dtype = np.dtype(np.int32 if feature.sparse else np.float32)
            self._shapes[feature.column] = (
                (feature.start + feature.length, dtype) if feature.length else feature
            )
        by_name = {feature.name: feature for feature in features}
        self._calls = []
        for entry in spec.features:
            if entry.length is not None:
                for step in entry.steps() if spec.layout == "packed" else entry.features():
                    first = by_name[str(next(step.features()).name)]
                    self._calls.append((step.compile(), first.column, first.start, first.first_id))

    def run(self, source: Columns) -> Outputs:
        allocate = np.empty if source.rows < 256 else _pooled
        outputs: dict[str, Any] = {}
        for column, shape in self._shapes.items():
            if isinstance(shape, tuple):
                outputs[column] = allocate((source.rows, shape[0]), shape[1])
            elif isinstance(shape.encoder, Hash):
                outputs[column] = Ragged(*shape.encoder.encode_lists(source, shape.first_id))
        for fill, column, start, first_id in self._calls:
            fill(source, outputs[column], start, first_id)
        return outputs


def _pooled(shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Arrow's pool reuses the last batch's pages, where NumPy would have the system zero new ones."""
    return np.frombuffer(pa.allocate_buffer(shape[0] * shape[1] * dtype.itemsize), dtype).reshape(shape)
