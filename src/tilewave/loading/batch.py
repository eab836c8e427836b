from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tilewave.columns.buffers import null_mask, plain, view
from tilewave.errors import DataError, needs_extra
from tilewave.expressions.paths import compile_column
from tilewave.kernels.compiler import Dense, Ids
from tilewave.loading.arguments import chosen_names
from tilewave.loading.packing import Bags, Packed, Vectors, packer_of
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import source_of
from tilewave.pipeline.plan import Outputs, Ragged
from tilewave.pipeline.requests import OnError, PastSource
from tilewave.pipeline.spec import WEIGHT
from tilewave.pipeline.weights import has_weights, read_weights

if TYPE_CHECKING:
    import scipy.sparse


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows' features as NumPy arrays. They are the same in either layout."""

    pipeline: Pipeline
    dense: Dense
    """Shaped `(rows, pipeline.dense_size)`."""
    sparse: Ids
    """Shaped `(rows, ids per row)`, with ids below `pipeline.sparse_size`. List features are in `lists`."""
    lists: Mapping[str, Ragged]
    """For each list feature, the `lengths` of its lists and their `values` (or `ids`) end to end."""
    label: Dense | None = None
    """The first label. NaN where it is missing."""
    sample_weight: Dense | None = None
    """Ones, unless the rows have weights or the job downsampled negatives. None for requests."""
    kept: Mapping[str, pa.Array] = field(default_factory=dict)
    """The kept columns, as Arrow arrays: NumPy would round a large id that has a null beside it."""
    labels: Mapping[str, Dense] = field(default_factory=dict)
    """Each label by its column's name."""

    @classmethod
    def from_rows(
        cls,
        pipeline: Pipeline,
        rows: Sequence[Mapping[str, Any]],
        *,
        keep: Sequence[str] = (),
        context: Mapping[str, Any] | None = None,
        on_error: OnError | None = None,
        past: PastSource | None = None,
    ) -> Self:
        """Encode a few requests, as `pipeline.encode_rows` does. `keep` names the kept columns to read."""
        names = chosen_names("keep", keep, pipeline.keep, "kept columns") if keep else ()
        read_kept = partial(_kept, pipeline, names) if names else None
        outputs, count, kept = pipeline.requests.encode(rows, context, on_error, past, read_kept)
        return cls(pipeline, *packer_of(pipeline).pack(outputs, count), kept=kept or {})

    def __len__(self) -> int:
        return len(self.dense)

    def to_csr(self) -> "scipy.sparse.csr_array":
        """Shaped `(rows, pipeline.size)`: all features in spec order, each id with its feature's `weight`."""
        with needs_extra("sklearn"):
            from scipy.sparse import csr_array
        return csr_array(tuple(vectors_of(self)), shape=(len(self), self.pipeline.size))

    def to_bags(self) -> Bags:
        """The `ids`, `offsets` and `weights` of one bag per row and sparse feature, row after row."""
        return packer_of(self.pipeline).bags(as_packed(self))


def as_packed(batch: Batch) -> Packed:
    return Packed(batch.dense, batch.sparse, batch.lists)


def vectors_of(batch: Batch) -> Vectors:
    return packer_of(batch.pipeline).vectors(as_packed(batch))


def features_of(pipeline: Pipeline, encoded: pa.Table | pa.RecordBatch) -> Batch:
    return Batch(pipeline, *packed_of(pipeline, encoded))


def packed_of(pipeline: Pipeline, encoded: pa.Table | pa.RecordBatch) -> Packed:
    """From the feature columns of encoded rows."""
    outputs: Outputs = {}
    for name, last in {feature.column: feature for feature in pipeline.features}.items():
        column = encoded.column(name)
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        values = _concatenated([chunk.flatten() for chunk in chunks], np.int32 if last.sparse else np.float32)
        if last.length:
            outputs[name] = values.reshape(encoded.num_rows, last.start + last.length)
        else:
            lengths = _concatenated([chunk.value_lengths().cast(pa.int64()) for chunk in chunks], np.int64)
            outputs[name] = Ragged(lengths, values)
    return packer_of(pipeline).pack(outputs, encoded.num_rows)


def batch_of(pipeline: Pipeline, packed: Packed, others: pa.Table) -> Batch:
    """`others` holds the rows' labels, weight and kept columns."""
    weights = read_weights(others[WEIGHT], WEIGHT) if has_weights(pipeline, others.schema) else None
    labels = {column: _floats(others[column]) for column in pipeline.labels}
    return Batch(
        pipeline,
        *packed,
        label=next(iter(labels.values()), None),
        labels=labels,
        sample_weight=np.ones(len(packed.dense), np.float32) if weights is None else weights,
        kept={column: _joined(others[column]) for column in pipeline.keep if column in others.schema.names},
    )


def _joined(column: pa.ChunkedArray) -> pa.Array:
    """One array. Arrow's usual texts end at 2 GB."""
    large = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(column.type)
    return column.cast(large).combine_chunks() if large and column.nbytes >= 2**31 - 1 else plain(column)


def _kept(pipeline: Pipeline, names: Sequence[str], rows: Sequence[Any]) -> dict[str, pa.Array]:
    inputs = [each for each in pipeline.spec.inputs() if each.key == "keep" and each.column in names]
    columns = {}
    for column in (each.column for each in pipeline.spec.row_inputs(inputs)):
        try:
            columns[column] = pa.array(list(map(compile_column(column), rows)))
        except (pa.ArrowException, OverflowError) as error:
            refusal = DataError(f'keep: "{column}" fits no one type ({error}). Give it as text.')
            refusal.column = column
            raise refusal from None
    # The blank column carries the number of rows, for an expression that reads no other.
    source = source_of(pipeline, pa.record_batch({"": pa.nulls(len(rows))} | columns))
    return {name: source.stored(name) for name in names}


def _concatenated(arrays: Sequence[pa.Array], dtype: Any) -> NDArray[Any]:
    """In NumPy, since one Arrow list array cannot hold 2**31 values."""
    views = [view(array, dtype) for array in arrays]
    return views[0] if len(views) == 1 else np.concatenate([np.empty(0, dtype), *views])


def _floats(column: pa.ChunkedArray) -> NDArray[np.float32]:
    array = plain(column).cast(pa.float32())
    return np.where(null_mask(array), np.float32("nan"), view(array, np.float32))
