from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tilewave.columns.source import Columns
from tilewave.encoders.base import MAX_OUTPUTS, ColumnEncoder, Fill, Input
from tilewave.encoders.tiles import Size
from tilewave.kernels.compiler import Hashes, Ids, Integers
from tilewave.kernels.hashing import category_ids, seed_of
from tilewave.spec.model import Count, KeyProblem, Name


class Hash(ColumnEncoder):
    """One id per category, or per item of a list. Id 0 is missing."""

    sparse: ClassVar[bool] = True

    kind: Literal["hash"] = "hash"
    size: Size = 262_144
    """Ids per column."""
    max_length: Annotated[Count, Field(le=MAX_OUTPUTS)] | None = None
    """Makes this a list feature, of each row's first `max_length` items."""
    delimiter: Name | None = None
    """Splits text into the items of a list."""
    salt: str | None = None
    """Seeds the hash. By default the feature's name."""

    @model_validator(mode="after")
    def _lists_are_bounded(self) -> Self:
        if self.delimiter and not self.max_length:
            raise KeyProblem("max_length", "a list needs a limit. Add one such as `max_length: 50`.")
        return self

    @property
    def length(self) -> int | None:
        return None if self.max_length else 1

    @property
    def extent(self) -> int:
        return self.size

    def inputs(self) -> list[Input]:
        return [
            Input("columns", column, "list" if self.max_length else "category") for column in self.columns
        ]

    def _seeds(self) -> Hashes:
        return np.array([seed_of(str(feature.salt)) for feature in self.features()], np.uint64)

    def compile(self) -> Fill:
        seeds = self._seeds()
        return lambda source, out, start, first_id: category_ids(
            *source.categories(self.columns), seeds, self.size, out, start, first_id
        )

    def encode_lists(self, source: Columns, first_id: int) -> tuple[Integers, Ids]:
        """For one list feature: each row's length, and all rows' ids end to end."""
        lengths, items = source.lists(self.columns[0], self.delimiter, self.max_length or 1)
        ids = np.empty((len(items.offsets) - 1, 1), np.int32)
        category_ids(*items, self._seeds(), self.size, ids, 0, first_id)
        return lengths, ids.ravel()
