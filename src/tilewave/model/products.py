"""Encoded rows as a sparse matrix that is never built: its product with coefficients.

docs/encoding.md fixes the order in which a score is added up, and Weights.java follows it.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from tilewave.columns.lists import places_in
from tilewave.kernels.compiler import Dense, Floats, Ids, Integers, kernel, u64
from tilewave.loading.packing import Packed
from tilewave.pipeline import Pipeline


class Listed(NamedTuple):
    """A list feature's entries, row after row."""

    lengths: Integers
    places: Integers
    values: Dense


class Matrix(NamedTuple):
    """A place is a column of the matrix, and so an index into the coefficients."""

    dense: Dense
    dense_places: Integers
    ids: Ids
    shifts: Integers
    """For each column of `ids`, from an id to its place."""
    id_values: Floats
    lists: Sequence[Listed]

    def times(self, coefficients: Floats, intercept: float) -> Floats:
        scores = np.empty(len(self.dense))
        of_dense = coefficients[self.dense_places]
        _score(self.dense, of_dense, self.ids, self.shifts, self.id_values, coefficients, intercept, scores)
        for each in self.lists:
            add_list_scores(*each, coefficients, scores)
        return scores


class Wiring:
    """From a pipeline's outputs to the places of `Batch.to_csr()`."""

    def __init__(self, pipeline: Pipeline) -> None:
        dense, sparse = (
            [each for each in pipeline.features if each.length and each.sparse == own]
            for own in (False, True)
        )
        self._dense_places = np.array(
            [each.offset + at for each in dense for at in range(each.size)], np.int64
        )
        lengths = np.array([each.length for each in sparse], np.int64)
        self._shifts = np.repeat(
            np.array([each.offset - each.table_start for each in sparse], np.int64), lengths
        )
        self._id_values = np.repeat(np.array([each.weight for each in sparse], np.float32), lengths).astype(
            float
        )
        self.slices = [
            [slice(*ends) for ends in pairwise(accumulate((each.length or 0 for each in own), initial=0))]
            for own in (dense, sparse)
        ]
        """Of each feature in `dense`, and of each in `sparse`."""
        self.columns: dict[str, list[tuple[bool, slice]]] = {}
        """Where the features of each column or cross are, in `sparse` or in `dense`."""
        for each, own in zip([*dense, *sparse], chain(*self.slices), strict=True):
            name = " x ".join(dict.fromkeys(one.column for one in each.encoder.inputs()))
            self.columns.setdefault(name, []).append((each.sparse, own))
        self._lists = [each for each in pipeline.features if not each.length]
        self.dense_bounds = {
            each.name: (own.start, own.stop) for each, own in zip(dense, self.slices[0], strict=True)
        }

    def matrix(self, packed: Packed) -> Matrix:
        lists = []
        for feature in self._lists:
            lengths, values = packed.lists[feature.name]
            if feature.sparse:
                places = values + np.int64(feature.offset - feature.table_start)
                values = np.full(len(values), feature.weight, np.float32)
            else:
                places = feature.offset + places_in(lengths)
            lists.append(Listed(lengths, places, np.require(values, requirements="W")))
        return Matrix(
            _frozen(packed.dense),
            self._dense_places,
            _frozen(packed.sparse),
            self._shifts,
            self._id_values,
            lists,
        )

    def digests(self, packed: Packed, column: str) -> Integers:
        """Equal in the rows that have the same features of one of `columns`."""
        words = np.hstack(
            [
                (packed.sparse if sparse else packed.dense.view(np.int32))[:, own]
                for sparse, own in self.columns[column]
            ]
        )
        return np.asarray(words @ np.random.default_rng(0).integers(1 << 62, size=words.shape[1]))

    def are_blank(self, packed: Packed, name: str) -> Any:
        """The rows in which a dense feature is all zeros, as it is for a missing value."""
        if name in self.dense_bounds:
            return ~packed.dense[:, slice(*self.dense_bounds[name])].any(axis=1)
        return blank_lists(*packed.lists[name])


def blank_lists(lengths: Integers, values: Any) -> Any:
    return np.add.reduceat(values != 0, np.cumsum(lengths) - lengths) == 0


def _frozen(array: Any) -> Any:
    """Always read-only, or numba would compile each kernel once per combination."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


@kernel
def _score(
    dense: Dense,
    of_dense: Floats,
    ids: Ids,
    shifts: Integers,
    id_values: Floats,
    coefficients: Floats,
    intercept: float,
    scores: Floats,
) -> None:
    """In four sums, so that no addition waits for the one before."""
    floats, count = dense.shape[1], ids.shape[1]
    for row in range(len(scores)):
        a = b = c = d = 0.0
        own, own_ids = dense[row], ids[row]
        for at in range(u64(0), u64(floats & -4), u64(4)):
            a += own[at] * of_dense[at]
            b += own[at + u64(1)] * of_dense[at + u64(1)]
            c += own[at + u64(2)] * of_dense[at + u64(2)]
            d += own[at + u64(3)] * of_dense[at + u64(3)]
        for at in range(floats & -4, floats):
            a += own[at] * of_dense[at]
        for at in range(u64(0), u64(count & -2), u64(2)):
            c += id_values[at] * coefficients[u64(own_ids[at] + shifts[at])]
            d += id_values[at + u64(1)] * coefficients[u64(own_ids[at + u64(1)] + shifts[at + u64(1)])]
        for at in range(count & -2, count):
            c += id_values[at] * coefficients[own_ids[at] + shifts[at]]
        scores[row] = intercept + ((a + b) + (c + d))


@kernel
def add_list_scores(
    lengths: Integers, places: Integers, values: Dense, coefficients: Floats, scores: Floats
) -> None:
    at = 0
    for row in range(len(scores)):
        for _ in range(lengths[row]):
            scores[row] += values[at] * coefficients[u64(places[at])]
            at += 1


@kernel
def add_where_blank(dense: Dense, bounds: Integers, terms: Floats, scores: Floats) -> None:
    """Adds a feature's term to the rows in which it is all zeros."""
    for row in range(len(scores)):
        for feature in range(len(terms)):
            at = bounds[feature, 1] - 1
            while at >= bounds[feature, 0] and dense[row, u64(at)] == 0:
                at -= 1
            if at < bounds[feature, 0]:
                scores[row] += terms[feature]
