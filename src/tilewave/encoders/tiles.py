from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tilewave.encoders.base import MAX_IDS, Fill, check_tiled_size
from tilewave.encoders.reading import NumberEncoder, TransformKeys, cells_around
from tilewave.kernels.hashing import seed_of
from tilewave.kernels.tiling import steps, tile_ids
from tilewave.spec.model import Count, Positive

Tilings = Annotated[Count, Field(le=1024)]
Size = Annotated[Count, Field(ge=2, le=MAX_IDS)]


class Tiles(TransformKeys, NumberEncoder):
    """One hashed id per tiling, on an unbounded grid. Near values share most of their ids."""

    sparse: ClassVar[bool] = True

    kind: Literal["tiles"] = "tiles"
    width: Positive = 1.0
    """A tile's width, after the transform."""
    tilings: Tilings = 8
    """How many grids there are, each shifted by `width / tilings`."""
    size: Size | None = None
    """Ids per column, a multiple of `tilings`. By default 512 per tiling."""
    period: Positive | None = None
    """Wrap around after this much, such as 24 for hours: a whole number of widths."""
    salt: str | None = None
    """Seeds the hash. By default the feature's name."""

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        self._default("size", 512 * self.tilings)
        check_tiled_size(self.extent, self.tilings)
        cells_around(self.period, self.width, self.transform)
        return self

    @property
    def length(self) -> int:
        return self.tilings

    @property
    def extent(self) -> int:
        return self.size or 0

    def compile(self) -> Fill:
        seeds = np.array([seed_of(str(feature.salt)) for feature in self.features()], np.uint64)
        tilings, size, around = (
            self.tilings,
            self.extent,
            cells_around(self.period, self.width, self.transform),
        )
        return lambda source, out, start, first_id: tile_ids(
            steps(self.read(source, self.columns), tilings, self.width),
            seeds,
            tilings,
            size,
            around,
            out,
            start,
            first_id,
        )
