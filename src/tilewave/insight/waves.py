"""Which of a feature's outputs are the sine and the cosine of which wave."""

from typing import NamedTuple

from tilewave.encoders import Cyclic, Fourier, Positional
from tilewave.encoders.base import Encoder
from tilewave.insight.numerals import number


class Wave(NamedTuple):
    name: str
    sine: int
    cosine: int


def wave_heading(encoder: Encoder) -> str:
    return {"fourier": "scale", "cyclic": "period"}.get(encoder.kind, "wave")


def waves_of(encoder: Encoder) -> list[Wave]:
    count = (encoder.length or 0) // 2
    if isinstance(encoder, Fourier):
        return [Wave(number(scale), at, count + at) for at, scale in enumerate(encoder.wave_scales)]
    if isinstance(encoder, Positional):
        return [Wave(str(at), 2 * at, 2 * at + 1) for at in range(count)]
    if isinstance(encoder, Cyclic):
        each = encoder.harmonics
        return [
            Wave(
                f"{period} / {at + 1}".removesuffix(" / 1"),
                2 * each * index + at,
                2 * each * index + each + at,
            )
            for index, period in enumerate(encoder.periods)
            for at in range(each)
        ]
    return [Wave(str(at), at, count + at) for at in range(count)]
