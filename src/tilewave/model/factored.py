"""Encoded rows as training multiplies them: each feature's distinct values once, and a code in each row.

Logs repeat their values. So a row costs one addition for each feature, however many ids or floats that has.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewave.kernels.compiler import Dense, Floats, Ids, Integers, f64, helper, i64, kernel, u64
from tilewave.model.products import Listed, Matrix, add_list_scores, blank_lists

Codes = NDArray[np.uint16]
MOST_ROWS = 32_768
_MULTIPLIER = u64(0x9E3779B97F4A7C15)


class Factored(NamedTuple):
    """The features of fixed length are in the order of a Matrix: the dense ones, then the sparse ones."""

    codes: Codes
    """For each feature, which of its distinct values each row has."""
    counts: Integers
    widths: Integers
    id_values: Floats
    """For each sparse feature."""
    floats: Dense
    """The distinct values of one dense feature after another."""
    places: Ids
    """Of each dense feature once, then of each distinct value of each sparse feature."""
    lists: Sequence[Listed]

    @classmethod
    def of(cls, matrix: Matrix, dense: Sequence[slice], sparse: Sequence[slice]) -> "Factored":
        """Of at most `MOST_ROWS` rows. The slices are the features' columns."""
        rows = len(matrix.dense)
        codes, firsts = np.empty((len(dense) + len(sparse), rows), np.uint16), np.empty(rows + 1, np.int64)
        distinct, bits = list[Ids](), rows.bit_length() + 1
        for words, features in ((matrix.dense.view(np.int32), dense), (matrix.ids, sparse)):
            for own in features:
                table = np.zeros(1 << bits, np.uint16)
                count = _number(words, own.start, own.stop, table, 64 - bits, firsts, codes[len(distinct)])
                distinct.append(words[firsts[1 : count + 1], own])
        of_dense, of_sparse = distinct[: len(dense)], zip(distinct[len(dense) :], sparse, strict=True)
        places = [(ids + matrix.shifts[own.start]).ravel() for ids, own in of_sparse]
        return cls(
            codes,
            np.array([len(each) for each in distinct], np.int64),
            np.array([each.shape[1] for each in distinct], np.int64),
            matrix.id_values[[own.start for own in sparse]],
            np.concatenate([np.zeros(0, np.int32), *(each.ravel() for each in of_dense)]).view(np.float32),
            np.concatenate([matrix.dense_places, *places]).astype(np.int32),
            matrix.lists,
        )

    def times(self, coefficients: Floats, intercept: float) -> Floats:
        scores = np.full(self.codes.shape[1], intercept)
        _times(*self[:5], coefficients.take(self.places), np.empty(len(scores)), scores)
        for each in self.lists:
            add_list_scores(*each, coefficients, scores)
        return scores

    def add_transposed(self, factors: Floats, totals: Floats, squared: bool = False) -> None:
        """Adds each row, or its squares, times its factor."""
        scratch = np.empty(len(factors)), np.empty(self.widths.max(initial=0))
        id_values = self.id_values ** (1 + squared)
        _add_transposed(*self[:3], id_values, self.floats, self.places, factors, squared, *scratch, totals)
        for lengths, places, values in self.lists:
            _add_list(lengths, places, values**2 if squared else values, factors, totals)

    def renumbered(self, index: Ids) -> "Factored":
        """With `index[place]` for each place."""
        lists = [each._replace(places=index[each.places].astype(np.int64)) for each in self.lists]
        return self._replace(places=index.take(self.places), lists=lists)

    def _features(self) -> Iterator[tuple[Codes, Ids, Any]]:
        """Each one's codes, and the places and values for each code."""
        floats, places, dense = self.floats, self.places, len(self.widths) - len(self.id_values)
        for at, shape in enumerate(zip(self.counts.tolist(), self.widths.tolist(), strict=True)):
            size = shape[0] * shape[1]
            if at < dense:
                yield self.codes[at], np.broadcast_to(places[: shape[1]], shape), floats[:size].reshape(shape)
                floats, places = floats[size:], places[shape[1] :]
            else:
                yield (
                    self.codes[at],
                    places[:size].reshape(shape),
                    np.broadcast_to(self.id_values[at - dense], shape),
                )
                places = places[size:]

    def blank_rows(self) -> Iterator[NDArray[np.bool_]]:
        """For each dense feature and then each list, the rows in which it is all zeros."""
        for codes, _, values in islice(self._features(), len(self.widths) - len(self.id_values)):
            yield ~values.any(axis=1).take(codes)
        yield from (blank_lists(each.lengths, each.values) for each in self.lists)

    def to_array(self, rows: Integers, size: int) -> Floats:
        """These rows. Of the `size` places, only the last may occur twice in a row, and it is left out."""
        out, targets = np.zeros((len(rows), size)), np.arange(len(rows))[:, None]
        for codes, places, values in self._features():
            out[targets, places[codes[rows]]] = values[codes[rows]]
        target = np.full(self.codes.shape[1], -1)
        target[rows] = targets[:, 0]
        for lengths, listed, values in self.lists:
            is_wanted = (own := np.repeat(target, lengths)) >= 0
            np.add.at(out, (own[is_wanted], listed[is_wanted]), values[is_wanted])
        return out[:, :-1]


@kernel
def _number(
    words: Ids, start: int, stop: int, table: Codes, shift: int, firsts: Integers, codes: Codes
) -> int:
    """Numbers the distinct values of these columns as they come. `firsts` gets their rows, from 1 on."""
    count = 0
    for row in range(len(codes)):
        digest = u64(0)
        for at in range(u64(start), u64(stop)):
            digest = (digest + u64(words[row, at])) * _MULTIPLIER
        slot = digest >> u64(shift)
        while table[slot]:
            first, differences = u64(firsts[table[slot]]), 0
            for at in range(u64(start), u64(stop)):
                differences |= words[row, at] ^ words[first, at]
            if not differences:
                break
            slot = (slot + u64(1)) & u64(len(table) - 1)
        if not table[slot]:
            count += 1
            table[slot], firsts[count] = count, row
        codes[row] = table[slot] - 1
    return count


@kernel
def _times(
    codes: Codes,
    counts: Integers,
    widths: Integers,
    id_values: Floats,
    floats: Dense,
    of_places: Floats,
    terms: Floats,
    scores: Floats,
) -> None:
    dense, next_float, next_place = len(widths) - len(id_values), u64(0), u64(0)
    for feature in range(len(widths)):
        width, own = u64(widths[feature]), codes[feature]
        for code in range(counts[feature]):
            even = odd = 0.0
            if feature < dense:
                # In two sums, so that an addition need not wait for the one before.
                for at in range(u64(1), width, u64(2)):
                    even += floats[next_float + at - u64(1)] * of_places[next_place + at - u64(1)]
                    odd += floats[next_float + at] * of_places[next_place + at]
                next_float += width
                if width & u64(1):
                    even += floats[next_float - u64(1)] * of_places[next_place + width - u64(1)]
                terms[code] = even + odd
            else:
                for at in range(width):
                    even += of_places[next_place + at]
                terms[code], next_place = even * id_values[feature - dense], next_place + width
        next_place += width if feature < dense else u64(0)
        for row in range(len(scores)):
            scores[row] += terms[own[row]]


@helper
def _add_by_code(codes: Codes, count: int, factors: Floats, sums: Floats) -> None:
    # A few codes get four sums each, or every addition would wait for the last one to the same code.
    rows = len(factors)
    gap = count if i64(count) * 32 <= rows else u64(0)
    for code in range(count + u64(3) * gap):
        sums[code] = 0.0
    for row in range(u64(0), u64(rows & -4), u64(4)):
        for lane in range(u64(4)):
            sums[codes[row + lane] + lane * gap] += factors[row + lane]
    for row in range(rows & -4, rows):
        sums[codes[row]] += factors[row]
    for code in range(gap):
        sums[code] += sums[code + gap] + sums[code + u64(2) * gap] + sums[code + u64(3) * gap]


@kernel
def _add_transposed(
    codes: Codes,
    counts: Integers,
    widths: Integers,
    id_values: Floats,
    floats: Dense,
    places: Ids,
    factors: Floats,
    squared: bool,
    sums: Floats,
    of_dense: Floats,
    totals: Floats,
) -> None:
    dense, next_float, next_place = len(widths) - len(id_values), u64(0), u64(0)
    for feature in range(len(widths)):
        width, own = u64(widths[feature]), codes[feature]
        _add_by_code(own, u64(counts[feature]), factors, sums)
        if feature < dense:
            for at in range(width):
                of_dense[at] = 0.0
            for code in range(counts[feature]):
                factor = sums[code]
                for at in range(width):
                    value = f64(floats[next_float + at])
                    term = value * value if squared else value
                    of_dense[at] += factor * term
                next_float += width
            for at in range(width):
                totals[u64(places[next_place + at])] += of_dense[at]
            next_place += width
        else:
            for code in range(counts[feature]):
                factor = sums[code] * id_values[feature - dense]
                for at in range(width):
                    totals[u64(places[next_place + at])] += factor
                next_place += width


@kernel
def _add_list(lengths: Integers, places: Integers, values: Dense, factors: Floats, totals: Floats) -> None:
    at = 0
    for row in range(len(factors)):
        for _ in range(lengths[row]):
            totals[u64(places[at])] += factors[row] * values[at]
            at += 1
