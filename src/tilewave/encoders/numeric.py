from typing import Literal

from tilewave.encoders.base import Fill
from tilewave.encoders.reading import NumberEncoder, TransformKeys
from tilewave.kernels.values import value_and_flag
from tilewave.spec.model import Number, Positive


class Numeric(TransformKeys, NumberEncoder):
    """The value itself and a missing flag: `[(z - center) / scale, 0]`, or `[0, 1]` if missing."""

    kind: Literal["numeric"] = "numeric"
    center: Number = 0.0
    """Subtracted after the transform."""
    scale: Positive = 1.0
    """Divides the centred value."""

    @property
    def length(self) -> int:
        return 2

    def compile(self) -> Fill:
        return lambda source, out, start, _: value_and_flag(
            self.read(source, self.columns), self.center, self.scale, self.weight, out, start
        )
