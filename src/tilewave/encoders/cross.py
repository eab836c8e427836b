import math
from collections.abc import Iterator
from itertools import combinations, count
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, model_serializer, model_validator

from tilewave.columns.source import Columns
from tilewave.encoders.base import ColumnName, Encoder, Fill, Input, check_tiled_size
from tilewave.encoders.reading import TransformKeys, cells_around
from tilewave.encoders.tiles import Size, Tilings
from tilewave.kernels.compiler import Integers, u64
from tilewave.kernels.hashing import digests, seed_of
from tilewave.kernels.tiling import MISSING_STEP, cross_ids, steps
from tilewave.spec.model import KeyProblem, Positive, ordered


class Axis(TransformKeys):
    """One column of a cross: numeric with tiles of `width`, or categorical."""

    column: ColumnName
    categorical: bool = False
    """Each distinct value is a coordinate."""
    width: Positive = 1.0
    """A tile's width, after the transform."""
    period: Positive | None = None
    """Wrap around after this much: a whole number of widths."""

    @model_validator(mode="after")
    def _check_axis(self) -> Self:
        if self.categorical:
            for key, field in type(self).model_fields.items():
                if key not in ("column", "categorical") and getattr(self, key) != field.default:
                    raise KeyProblem(key, "a categorical axis does not take this key. Remove it.")
        cells_around(self.period, self.width, self.transform)
        return self

    @model_serializer(mode="wrap")
    def _without_numeric_keys(self, serialize: Any) -> Any:
        return {"column": self.column, "categorical": True} if self.categorical else serialize(self)

    def coordinates(self, source: Columns, tilings: int) -> Integers:
        if not self.categorical:
            return steps(self.read(source, (self.column,)), tilings, self.width)[0]
        texts = source.categories((self.column,))
        return np.where(np.diff(texts.offsets) == 0, MISSING_STEP, digests(*texts, u64(0)).view(np.int64))


def _not_a_bare_name(axis: Any) -> Any:
    if isinstance(axis, str):
        raise ValueError(
            f"say what sort of axis this is: {{column: {axis}, width: 1}} "
            f"or {{column: {axis}, categorical: true}}."
        )
    return axis


Axes = Annotated[
    tuple[Annotated[Axis, BeforeValidator(_not_a_bare_name)], ...],
    Field(min_length=2, max_length=256),
    BeforeValidator(ordered),
]


class Cross(Encoder):
    """One hashed id per tiling, on a grid over several columns."""

    sparse: ClassVar[bool] = True

    kind: Literal["cross"] = "cross"
    of: Axes
    """The axes, in order."""
    pairs: bool = False
    """Give one feature for every pair of the axes, instead of one over them all."""
    tilings: Tilings | None = None
    """How many shifted grids there are. By default 8, or 1 if every axis is categorical."""
    size: Size | None = None
    """Ids per feature, a multiple of `tilings`. By default 262,144, rounded up to one."""
    salt: str | None = None
    """Seeds the hash. By default the feature's name."""

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        all_categorical = all(axis.categorical for axis in self.of)
        self._default("tilings", 1 if all_categorical else 8)
        if all_categorical and self.length > 1:
            raise KeyProblem(
                "tilings", "categories cannot be shifted, so there is one tiling. Remove this key."
            )
        self._default("size", -(-262_144 // self.length) * self.length)
        check_tiled_size(self.extent, self.length)
        return self

    @property
    def length(self) -> int:
        return self.tilings or 1

    @property
    def extent(self) -> int:
        return self.size or 0

    def inputs(self) -> list[Input]:
        inputs = []
        for index, axis in enumerate(self.of):
            key = f"of[{index}].column"
            categorical = [Input(key, axis.column, "category")]
            inputs += categorical if axis.categorical else axis.number_inputs(key, (axis.column,))
        return inputs

    def features(self) -> Iterator[Self]:
        for axes in combinations(self.of, 2) if self.pairs else [self.of]:
            tilings = 1 if all(axis.categorical for axis in axes) else self.tilings
            yield self._feature("_".join(axis.column for axis in axes), of=axes, pairs=False, tilings=tilings)

    def steps(self) -> Iterator[Self]:
        return self.features()

    def compile(self) -> Fill:
        tilings, size, seed = self.length, self.extent, seed_of(str(next(self.features()).salt))
        strides = (odd for odd in count(1, 2) if math.gcd(odd, tilings) == 1)
        shifts = np.array([0 if axis.categorical else next(strides) for axis in self.of], np.int64)
        around = np.array(
            [cells_around(axis.period, axis.width, axis.transform) for axis in self.of], np.int64
        )

        def fill(source: Columns, out: NDArray[Any], start: int, first_id: int) -> None:
            coordinates = np.array([axis.coordinates(source, tilings) for axis in self.of])
            cross_ids(coordinates, shifts, around, seed, tilings, size, out, start, first_id)

        return fill
