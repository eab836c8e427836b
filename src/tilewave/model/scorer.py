"""From a batch's outputs to its scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tilewave.kernels.compiler import Floats, Integers
from tilewave.kernels.logistic import to_probabilities
from tilewave.loading.packing import Packed, packer_of
from tilewave.model.products import Wiring, add_where_blank
from tilewave.pipeline import Pipeline
from tilewave.pipeline.plan import Outputs


@dataclass(frozen=True, eq=False)
class Scorer:
    """Threads may share it. Weights.java is its twin."""

    pipeline: Pipeline
    is_binary: bool
    places: Integers
    values: Floats
    """The coefficient at each place. All others are 0."""
    intercept: float
    blank_terms: dict[str, float] = field(default_factory=dict)
    """What a dense feature adds where it is all zeros."""
    averages: dict[str, float] = field(default_factory=dict)
    """What each feature added to the training rows' scores, on average."""

    def __reduce__(self) -> tuple[Any, ...]:
        fields = (self.places, self.values, self.intercept, self.blank_terms, self.averages)
        return Scorer, (self.pipeline, self.is_binary, *fields)

    @cached_property
    def coefficients(self) -> Floats:
        coefficients = np.zeros(self.pipeline.size)
        coefficients[self.places] = self.values
        return coefficients

    @cached_property
    def _wiring(self) -> Wiring:
        return Wiring(self.pipeline)

    @cached_property
    def _blanks(self) -> tuple[Integers, Floats, list[str]]:
        names, bounds = (
            [each.name for each in self.pipeline.features if each.name in self.blank_terms],
            self._wiring.dense_bounds,
        )
        fixed = [name for name in names if name in bounds]
        terms = np.array([self.blank_terms[name] for name in fixed], float)
        return (
            np.array([bounds[name] for name in fixed], np.int64).reshape(-1, 2),
            terms,
            [name for name in names if name not in bounds],
        )

    def __call__(self, outputs: Outputs, rows: int) -> Floats:
        packed = packer_of(self.pipeline).pack(outputs, rows)
        matrix, (bounds, terms, lists) = self._wiring.matrix(packed), self._blanks
        scores = matrix.times(self.coefficients, self.intercept)
        add_where_blank(matrix.dense, bounds, terms, scores)
        for name in lists if rows else ():
            scores[self._wiring.are_blank(packed, name)] += self.blank_terms[name]
        if self.is_binary:
            to_probabilities(scores)
        return scores

    def contributions(self, packed: Packed) -> dict[str, float]:
        """What each feature adds to the score of one row, beyond its average."""
        values, places, _ = packer_of(self.pipeline).vectors(packed)
        terms, found = values * self.coefficients[places], {}
        for each in self.pipeline.features:
            is_blank = each.name in self.blank_terms and self._wiring.are_blank(packed, each.name)[0]
            own = terms[(places >= each.offset) & (places < each.offset + each.size)].sum()
            found[each.name] = (self.blank_terms[each.name] if is_blank else own) - self.averages.get(
                each.name, 0
            )
        return found
