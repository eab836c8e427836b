"""A batch as tensors, in each of the forms that models take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from tilewave.errors import SpecError
from tilewave.loading.arguments import chosen_names
from tilewave.loading.batch import Batch, as_packed
from tilewave.loading.packing import packer_of
from tilewave.pipeline import Feature
from tilewave.pipeline.plan import Ragged

Form = Literal["bags", "fields", "jagged"]
Arrays = dict[str, Any]


def to_tensors(batch: Batch, *, form: Form = "bags", keep: Sequence[str] = ()) -> dict[str, Any]:
    """`dense`, the features in the given form, and `label` and `sample_weight` if known.

    - `bags`: `ids`, `offsets` and `weights` for an `EmbeddingBag`.
    - `fields`: `features.<name>` for each feature, and `mask.<name>` for each list.
    - `jagged`: `keys`, `values`, `lengths` and `weights` for TorchRec's `KeyedJaggedTensor`.

    Lists of floats come in every form as in `fields`. A pipeline with `labels` also gives each as
    `labels.<name>`. The columns in `keep` come as Arrow arrays, under `kept.<name>`.
    """
    # A copy, since a slice of Arrow's memory is read-only and would keep its whole row group alive.
    return tensors_of(replace(batch, dense=batch.dense.copy()), check_form(form), keep)


def tensors_of(batch: Batch, form: Form, keep: Sequence[str]) -> dict[str, Any]:
    """As `to_tensors`, but `dense` shares the batch's memory."""
    arrays: Arrays = {"dense": batch.dense} | _FORMS[form](batch)
    for feature in batch.pipeline.features:
        if not feature.length and (form == "fields" or not feature.sparse):
            arrays |= _padded(feature, batch.lists[feature.name])
    arrays |= {"label": batch.label, "sample_weight": batch.sample_weight}
    if batch.pipeline.spec.labels:
        arrays |= {f"labels.{name}": values for name, values in batch.labels.items()}
    for name in chosen_names("keep", keep, batch.pipeline.keep, "kept columns"):
        if name not in batch.kept:
            raise SpecError(f'keep: the batch has no "{name}". Pass `keep` to Batch.from_rows as well.')
        # A copy: a worker would send the whole of a slice's buffer.
        arrays[f"kept.{name}"] = pa.concat_arrays([batch.kept[name]])
    return {
        name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
        for name, value in arrays.items()
        if value is not None
    }


def check_form(form: Form) -> Form:
    if form not in tuple(_FORMS):
        raise SpecError(f'form: expected "bags", "fields" or "jagged", got {form!r}.')
    return form


def _bags(batch: Batch) -> Arrays:
    return packer_of(batch.pipeline).bags(as_packed(batch), np.int64)._asdict()


def _fields(batch: Batch) -> Arrays:
    return {f"features.{feature.name}": _own(feature, values) for feature, values in _fixed_length(batch)}


def _jagged(batch: Batch) -> Arrays:
    """Feature after feature, where bags go row after row."""
    features = [feature for feature in batch.pipeline.features if feature.sparse]
    lists = dict(batch.lists) | {
        feature.name: Ragged(np.full(len(batch), feature.length), ids.ravel())
        for feature, ids in _fixed_length(batch)
        if feature.sparse
    }
    values = [_own(feature, lists[feature.name].values) for feature in features]
    lengths = [lists[feature.name].lengths for feature in features]
    weights = np.array([feature.weight for feature in features], np.float32)
    return {
        "keys": [feature.name for feature in features],
        "values": np.concatenate([np.empty(0, np.int64), *values]),
        "lengths": np.array(lengths, np.int32).ravel(),
        "weights": np.repeat(weights, list(map(len, values))),
    }


_FORMS = {"bags": _bags, "fields": _fields, "jagged": _jagged}


def _fixed_length(batch: Batch) -> Iterator[tuple[Feature, NDArray[Any]]]:
    """Each feature that is no list, with its columns of `dense` or `sparse`."""
    for sparse, matrix in ((False, batch.dense), (True, batch.sparse)):
        start = 0
        for feature in batch.pipeline.features:
            if feature.length and feature.sparse == sparse:
                yield feature, matrix[:, start : start + feature.length]
                start += feature.length


def _own(feature: Feature, values: NDArray[Any]) -> NDArray[Any]:
    """A copy, in which ids count from the start of the feature's own table."""
    return np.subtract(values, feature.table_start, dtype=np.int64) if feature.sparse else values.copy()


def _padded(feature: Feature, lists: Ragged) -> Arrays:
    """Items come first, and zeros fill the rest."""
    width, values = feature.item_length, _own(feature, lists.values)
    mask = np.arange(feature.encoder.max_outputs // width) < lists.lengths[:, None] // width
    items = np.zeros((*mask.shape, width), values.dtype)
    items[mask] = values.reshape(-1, width)
    return {f"features.{feature.name}": items, f"mask.{feature.name}": mask}
