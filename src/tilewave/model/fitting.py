"""Fitting a data set: the settings are chosen on a sample, and the coefficients on all rows."""

import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tilewave.errors import DataError
from tilewave.kernels.compiler import Floats, Integers
from tilewave.loading.dataset import Dataset
from tilewave.model import solver
from tilewave.model.curvature import Curvature
from tilewave.model.holdout import PARTS, TEST, TRAIN, VALIDATION
from tilewave.model.learned import Learned
from tilewave.model.model import Model
from tilewave.model.passes import Numbering, Point, Sums, metrics, survey
from tilewave.model.rows import AllRows, Rows, Sample, new_pool
from tilewave.model.scorer import Scorer
from tilewave.pipeline.batches import row_values

_FEWEST_HEAVY, _MOST_HEAVY, _HEAVY_PER_VALUE, _ROWS_PER_HEAVY = 300, 1000, 8, 12
# Passes over stored rows end sooner, since each costs far more.
_TOLERANCE, _TOLERANCE_OF_PASSES = 3e-5, 2e-4
# Earlier rows count less only if that lowers the held-out loss by more than chance would.
_FORGETTING_STEP, _STANDARD_ERRORS = 0.25, 1.5


class _Fit(NamedTuple):
    coefficients: Floats
    penalty: float
    memory: float = 1.0
    """The share of their weight that the earlier model's rows keep."""
    held_out: Floats = np.zeros(0)
    """The weighted loss of each held-out row of the sample."""


@dataclass(frozen=True)
class _Problem:
    rows: Rows
    sample: Sample
    is_binary: bool
    parts: Collection[int]
    earlier: Learned | None
    heavy: int
    """The columns among which the curvature is whole."""
    share: float = 1.0
    """Of all rows. The earlier ones count as little."""

    def curvature(self, coefficients: Floats) -> Curvature:
        point = Point(coefficients, self.is_binary, self.parts)

        def sketch(heavy: Integers) -> tuple[Floats, Floats]:
            every = -(
                -sum(len(each.labels) for each in self.sample.examples) // (_ROWS_PER_HEAVY * self.heavy)
            )
            numbering, found = Numbering(heavy, len(coefficients)), []
            for each, weights, scores in point.scored(self.sample.examples):
                rows = np.flatnonzero(weights)[::every]
                array = each.renumbered(numbering).matrix.to_array(rows, len(heavy) + 1)
                found.append((array, weights[rows] * solver.curvatures(scores[rows], self.is_binary)))
            columns, factors = zip((np.zeros((0, len(heavy))), np.zeros(0)), *found, strict=True)
            return np.concatenate(columns), np.concatenate(factors)

        return Curvature.of(**self.rows.sums(point.curvature), most_heavy=self.heavy, sketch=sketch)

    def with_earlier(self, curvature: Curvature, memory: float) -> Curvature:
        if not self.earlier:
            return curvature
        return curvature.plus(self.earlier.curvature.scaled(memory * self.share), self.heavy)

    def fit(self, start: _Fit, curvature: Curvature) -> _Fit:
        def loss(coefficients: Floats) -> tuple[float, Floats]:
            sums = self.rows.sums(Point(coefficients, self.is_binary, self.parts).gradient)
            return sums["loss"], sums["gradient"]

        objective = self.earlier.with_loss(loss, start.memory * self.share) if self.earlier else loss
        inverse = self.with_earlier(curvature, start.memory).inverse(start.penalty)
        found = solver.minimize(
            solver.penalized(objective, start.penalty),
            start.coefficients,
            inverse,
            _TOLERANCE if self.rows is self.sample else _TOLERANCE_OF_PASSES,
        )
        scored = Point(found, self.is_binary, [VALIDATION]).scored(self.sample.examples)
        losses = [
            (weights * solver.losses(scores, each.labels, self.is_binary))[weights > 0]
            for each, weights, scores in scored
        ]
        return start._replace(coefficients=found, held_out=np.concatenate([np.zeros(0), *losses]))

    def with_best_settings(self, start: _Fit, progress: Callable[[str], None]) -> _Fit:
        """The fit of the sample's first fold, with the settings that suit all folds."""
        folds = [
            replace(self, rows=each, sample=each, share=each.share) for each in self.sample.in_each_fold()
        ]
        first = [folds[0].fit(start, folds[0].curvature(start.coefficients))]
        curvature = folds[0].curvature(first[0].coefficients)
        first += [each.fit(start, curvature) for each in folds[1:]]

        def refit(fits: list[_Fit], factor: float) -> list[_Fit]:
            penalty, memory = fits[0].penalty, fits[0].memory
            if self.earlier:
                progress(f"Trying {(memory := memory * factor):.2g} of the earlier rows' weight")
            else:
                progress(f"Trying a penalty of {(penalty := penalty / factor):,.4g}")
            starts = (each._replace(penalty=penalty, memory=memory) for each in fits)
            return [fold.fit(each, curvature) for fold, each in zip(folds, starts, strict=True)]

        def losses(fits: list[_Fit]) -> Floats:
            return np.concatenate([each.held_out for each in fits])

        if not len(losses(first)):
            return first[0]
        if not self.earlier:
            return solver.best_fit(first, refit, lambda fits: losses(fits).sum())[0]
        best = solver.best_fit(first, refit, lambda fits: losses(fits).sum(), [_FORGETTING_STEP])
        gains = losses(first) - losses(best)
        return (best if gains.sum() > _STANDARD_ERRORS * gains.std() * np.sqrt(len(gains)) else first)[0]


def fit(
    dataset: Dataset,
    is_dated: bool,
    earlier: Model | None,
    seed: int,
    engine: Callable[[], Any],
    progress: Callable[[str], None],
) -> Model:
    if not dataset.rows:
        raise DataError("there are no rows to train on.")
    pipeline, passes = dataset.pipeline, list[None]()

    def on_pass() -> None:
        passes.append(None)
        progress(f"Pass {len(passes)} over {dataset.rows:,} rows")

    with new_pool() as pool, contextlib.ExitStack() as stack:
        sample, holdout = Sample.drawn(dataset, is_dated, seed, pool)
        stored = None
        if sample.share < 1:
            stored = stack.enter_context(
                AllRows.opened(dataset, holdout, sample.bytes_of_all(), engine(), on_pass)
            )
        seen = (stored or sample).sums(partial(survey, pipeline))
        is_binary = _check_labels(seen, str(pipeline.label), earlier)
        known = earlier.learned if earlier else None
        places = np.unique(
            np.concatenate([own for own, _ in seen["places"]] + ([known.places] if known else []))
        )
        numbering = Numbering(places, pipeline.size)
        sample, known = sample.renumbered(numbering), known and known.on(places)
        rows = stored.renumbered(numbering) if stored else sample

        heavy = min(_MOST_HEAVY, max(_FEWEST_HEAVY, _HEAVY_PER_VALUE * row_values(pipeline)))
        # Rows of a split named validation never train. Those that were only held out here do in the end.
        final = [TRAIN] if holdout.has_validation_split and seen["rows"][TRAIN] else [TRAIN, VALIDATION]
        found, problem = (
            _start(seen, known, len(places), is_binary),
            _Problem(rows, sample, is_binary, [TRAIN], known, heavy),
        )
        measured, figures = TEST if seen["rows"][TEST] else VALIDATION, None
        can_choose = any(each.weights_in([TRAIN]).any() for each in sample.examples)
        found = problem.with_best_settings(found, progress) if can_choose else found
        curvature = (last := replace(problem, parts=final)).curvature(found.coefficients)
        if can_choose and measured == VALIDATION:
            found = found if rows is sample else problem.fit(found, curvature)
            figures = rows.sums(Point(found.coefficients, is_binary, [VALIDATION]).figures)
        found = last.fit(found, curvature)
        if measured == TEST:
            figures = rows.sums(Point(found.coefficients, is_binary, [TEST]).figures)

    learned = _learned(seen, places, found, problem.with_earlier(curvature, found.memory), known)
    training = {
        "loss": "log_loss" if is_binary else "squared_error",
        "rows": dict(zip(PARTS, seen["rows"].tolist(), strict=True)),
        "held_out": holdout.description,
        "penalty": learned.penalty,
        "memory": found.memory if known else None,
        "weights": len(places),
        "passes": len(passes),
        "measured_on": PARTS[measured],
        "metrics": figures and metrics(figures, is_binary),
    }
    return Model(Scorer(pipeline, is_binary, **learned.for_serving(pipeline)), learned, training)


def _start(seen: Sums, known: Learned | None, places: int, is_binary: bool) -> _Fit:
    if known:
        return _Fit(known.coefficients, known.penalty)
    rows, weight, labels = (seen[key][[TRAIN, VALIDATION]].sum() for key in ("rows", "weights", "labels"))
    coefficients = np.append(np.zeros(places), solver.constant_score(labels / weight, is_binary))
    return _Fit(coefficients, weight / rows / solver.FIRST_STRENGTH)


def _learned(
    seen: Sums, places: Integers, found: _Fit, curvature: Curvature, known: Learned | None
) -> Learned:
    totals, weight, blank = (
        np.zeros(len(places)),
        seen["weights"][[TRAIN, VALIDATION]].sum(),
        set(seen["blank"]),
    )
    for own, sums in seen["places"]:
        totals[np.searchsorted(places, own)] += sums
    if known:
        totals += known.means * known.weight * found.memory
        weight, blank = weight + known.weight * found.memory, blank.union(known.blank)
    return Learned(
        places,
        found.coefficients,
        float(found.penalty),
        curvature,
        float(weight),
        totals / weight,
        sorted(blank),
    )


def _check_labels(seen: Sums, label: str, earlier: Model | None) -> bool:
    """Returns whether they are binary."""
    if not seen["extremes"]:
        raise DataError(f'no row to train on has a label "{label}" and a weight above 0.')
    if (low := min(seen["extremes"])) == max(seen["extremes"]):
        raise DataError(
            f'the label "{label}" is {low:g} in every row, so there is nothing to learn. Check `positive`.'
        )
    if earlier and earlier.scorer.is_binary and seen["fractions"]:
        raise DataError(
            f'the label "{label}" has other values than 0 and 1, and the earlier model gives probabilities.'
        )
    return earlier.scorer.is_binary if earlier else not seen["fractions"]
