"""What one pass adds up over some rows. Workers do this for their own pieces, and only the sums travel."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from tilewave.columns.rebatching import rebatch
from tilewave.kernels.compiler import Floats, Ids, Integers
from tilewave.loading.batch import Batch, as_packed
from tilewave.loading.blocks import Block
from tilewave.loading.pieces import Pieces
from tilewave.model.factored import MOST_ROWS, Factored
from tilewave.model.holdout import TEST, Holdout, Parts
from tilewave.model.products import Wiring
from tilewave.model.solver import curvatures, loss_and_slopes, losses, predictions
from tilewave.model.spool import Spool
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import row_values
from tilewave.pipeline.spec import WEIGHT

Sums = dict[str, Any]
# Scores are counted in bins, from which AUC is known to about four places.
_BINS_PER_UNIT, _BINS = 512, 16_384
_VALUES_PER_BLOCK = 1 << 22


class Examples(NamedTuple):
    matrix: Factored
    labels: Floats
    weights: Floats
    """0 where the label is missing."""
    parts: Parts

    @classmethod
    def of(cls, batch: Batch, wiring: Wiring, parts: Parts) -> "Examples":
        assert batch.label is not None and batch.sample_weight is not None
        is_known = ~np.isnan(batch.label)
        labels, weights = (
            np.where(is_known, each, 0).astype(float) for each in (batch.label, batch.sample_weight)
        )
        return cls(Factored.of(wiring.matrix(as_packed(batch)), *wiring.slices), labels, weights, parts)

    def weights_in(self, parts: Collection[int]) -> Floats:
        return self.weights * np.array([float(part in parts) for part in range(3)]).take(self.parts)

    def renumbered(self, numbering: "Numbering") -> "Examples":
        return self._replace(matrix=self.matrix.renumbered(numbering.index))


Work = Callable[[Iterable[Examples]], Sums]


@dataclass(frozen=True)
class Numbering:
    """Some places are numbered from 0, and all others get the next number."""

    places: Integers
    size: int

    def __reduce__(self) -> tuple[Any, ...]:
        return Numbering, (self.places, self.size)

    @cached_property
    def index(self) -> Ids:
        index = np.full(self.size, len(self.places), np.int32)
        index[self.places] = np.arange(len(self.places))
        return index


class Share(NamedTuple):
    """One worker's pieces."""

    pieces: Pieces
    first_row: int
    spool: Spool

    def examples(self, pipeline: Pipeline, holdout: Holdout) -> Iterator[Examples]:
        return self.spool.items(partial(self._read, pipeline, holdout))

    def _read(self, pipeline: Pipeline, holdout: Holdout) -> Iterator[Examples]:
        wiring, position = Wiring(pipeline), self.first_row
        blocks = (block for at in range(len(self.pieces)) for block in blocks_of(self.pieces, at, pipeline))
        for slices in rebatch(blocks, repeat(rows_per_block(pipeline))):
            batch = (block := Block.joined(slices)).to_batch(pipeline)
            positions, position = np.arange(position, position + block.num_rows), position + block.num_rows
            parts = holdout.parts(block.others, positions, partial(wiring.digests, as_packed(batch)))
            yield Examples.of(batch, wiring, parts)


def blocks_of(pieces: Pieces, index: int, pipeline: Pipeline) -> Iterator[Block]:
    """One piece's rows, without the kept columns that training does not read. Those may be large."""
    time = pipeline.spec.time
    unread = set(pipeline.keep) - {*pipeline.labels, WEIGHT, time and time.column}
    return (block.without([*unread.intersection(pieces.others.names)]) for block in pieces.read(index))


def rows_per_block(pipeline: Pipeline) -> int:
    """How many rows to factor at once. In a larger block more values repeat."""
    return min(MOST_ROWS, max(1, _VALUES_PER_BLOCK // row_values(pipeline)))


def added(several: Sequence[Sums]) -> Sums:
    """In their order, so that a rerun gives the same bits. Lists are joined."""
    return {key: sum((each[key] for each in several[1:]), several[0][key]) for key in several[0]}


def survey(pipeline: Pipeline, examples: Iterable[Examples]) -> Sums:
    """The labels, the places in use with their sums, and the features that are ever missing."""
    totals, squares, blank = np.zeros(pipeline.size), np.zeros(pipeline.size), set[str]()
    may_be_blank = [each for each in pipeline.features if each.length and not each.sparse]
    may_be_blank += [each for each in pipeline.features if not each.length]
    rows, weights, labels, extremes, fractions = (
        np.zeros(3, np.int64),
        np.zeros(3),
        np.zeros(3),
        list[float](),
        0,
    )
    for each in examples:
        used = each.weights * (each.parts != TEST)
        each.matrix.add_transposed(used, totals)
        each.matrix.add_transposed(used, squares, squared=True)
        rows += np.bincount(each.parts[each.weights > 0], minlength=3)
        weights += np.bincount(each.parts, each.weights, 3)
        labels += np.bincount(each.parts, each.weights * each.labels, 3)
        if len(seen := np.append(each.labels[used > 0], extremes)):
            extremes, fractions = [seen.min(), seen.max()], fractions + int(not np.isin(seen, (0, 1)).all())
        for feature, are_blank in zip(may_be_blank, each.matrix.blank_rows(), strict=True):
            blank |= {feature.name} if not feature.sparse and are_blank[used > 0].any() else set()
    places = np.flatnonzero(squares)
    counts = {
        "rows": rows,
        "weights": weights,
        "labels": labels,
        "extremes": extremes,
        "fractions": fractions,
    }
    return counts | {"places": [(places, totals[places])], "blank": sorted(blank)}


class Point(NamedTuple):
    """Some coefficients, and the rows to try them on."""

    coefficients: Floats
    """The last is the intercept."""
    is_binary: bool
    parts: Collection[int]

    def scored(self, examples: Iterable[Examples]) -> Iterator[tuple[Examples, Floats, Floats]]:
        # A place that training never saw has the last number.
        coefficients = np.append(self.coefficients[:-1], 0)
        for each in examples:
            if (weights := each.weights_in(self.parts)).any():
                yield each, weights, each.matrix.times(coefficients, self.coefficients[-1])

    def gradient(self, examples: Iterable[Examples]) -> Sums:
        loss, slope, gradient = 0.0, 0.0, np.zeros(len(self.coefficients))
        for each, weights, scores in self.scored(examples):
            own, errors = loss_and_slopes(scores, each.labels, weights, self.is_binary)
            each.matrix.add_transposed(errors, gradient)
            loss, slope = loss + own, slope + errors.sum()
        gradient[-1] = slope
        return {"loss": loss, "gradient": gradient}

    def curvature(self, examples: Iterable[Examples]) -> Sums:
        total, sums, squares = 0.0, np.zeros(len(self.coefficients)), np.zeros(len(self.coefficients))
        for each, weights, scores in self.scored(examples):
            factors = weights * curvatures(scores, self.is_binary)
            each.matrix.add_transposed(factors, sums)
            each.matrix.add_transposed(factors, squares, squared=True)
            total += factors.sum()
        return {"total": total, "sums": sums[:-1], "squares": squares[:-1]}

    def figures(self, examples: Iterable[Examples]) -> Sums:
        sums, counts = np.zeros(5), np.zeros((2, _BINS))
        for each, weights, scores in self.scored(examples):
            labels, predicted = each.labels, predictions(scores, self.is_binary)
            own = (1, losses(scores, labels, self.is_binary), labels, labels**2, predicted)
            sums += [(weights * values).sum() for values in own]
            bins = np.clip(scores * _BINS_PER_UNIT + _BINS // 2, 0, _BINS - 1).astype(np.int64)
            counts += [np.bincount(bins, weights * share, _BINS) for share in (1 - labels, labels)]
        return {"sums": sums, "counts": counts}


def metrics(figures: Sums, is_binary: bool) -> dict[str, float | None] | None:
    """Under the names that `evaluate` gives them. One that needs both classes is None without them."""
    if not (weight := figures["sums"][0]):
        return None
    loss, mean, square, predicted = (figures["sums"][1:] / weight).tolist()
    if not is_binary:
        variance = square - mean**2
        return {
            "squared_error": 2 * loss,
            "r_squared": 1 - 2 * loss / variance if variance > 0 else None,
            "bias": predicted - mean,
        }
    if not 0 < mean < 1:
        return {"log_loss": loss} | dict.fromkeys(["normalized_entropy", "auc", "calibration"])
    negatives, positives = figures["counts"]
    return {
        "log_loss": loss,
        "normalized_entropy": loss / -float(mean * np.log(mean) + (1 - mean) * np.log1p(-mean)),
        "auc": float(
            positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum())
        ),
        "calibration": predicted / mean,
    }
