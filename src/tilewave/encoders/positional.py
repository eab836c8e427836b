from decimal import Decimal
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tilewave.encoders.base import Fill
from tilewave.encoders.constants import TWO_PI, as_written, exact_arithmetic
from tilewave.encoders.reading import NumberEncoder, TransformKeys
from tilewave.kernels.waves import waves
from tilewave.spec.model import Count, Number


class Positional(TransformKeys, NumberEncoder):
    """The Transformer's encoding: `sin(z / base ** (2i / dimensions))` at place 2i, its cosine at 2i + 1."""

    kind: Literal["positional"] = "positional"
    dimensions: Annotated[Count, Field(multiple_of=2)] = 16
    """The feature's length, an even number."""
    base: Annotated[Number, Field(gt=1)] = 10_000.0
    """About the longest wavelength, over 2 pi."""

    @property
    def length(self) -> int:
        return self.dimensions

    def compile(self) -> Fill:
        with exact_arithmetic():
            powers = (Decimal(place) / self.dimensions for place in range(0, self.dimensions, 2))
            frequencies = np.array(
                [[float(1 / (TWO_PI * as_written(self.base) ** power))] for power in powers]
            )
        return lambda source, out, start, _: waves(
            self.read(source, self.columns), frequencies, True, self.weight, out, start
        )
