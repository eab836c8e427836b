"""Numbers before they are encoded, and numbers as their own feature."""

import numpy as np

from tilewave.kernels.compiler import Dense, Floats, clamp, f64, helper, kernel, u64
from tilewave.kernels.memory import bits_of, float_with_bits

_MAX_FLOAT64 = float(np.finfo(np.float64).max)
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
_SQRT2 = 1.4142135623730951
_TWO_OVER_LN2 = 2.8853900817779268
_MANTISSA = (1 << 52) - 1
_ONE = 1023 << 52


@helper
def log2_of_one_plus(a: float) -> float:
    y = 1.0 + a
    bits = bits_of(y)
    exponent = np.float64(np.int32((bits >> 52) - 1023))
    mantissa = float_with_bits((bits & _MANTISSA) | _ONE)
    if mantissa > _SQRT2:
        mantissa *= 0.5
        exponent += 1.0
    # Near zero, `a` itself holds the digits that 1 + a rounded away.
    f = a if exponent == 0.0 else mantissa - 1.0
    s = f / (2.0 + f)
    w = s * s
    series = 1 / 13 + w * (1 / 15 + w * (1 / 17))
    series = 1 / 7 + w * (1 / 9 + w * (1 / 11 + w * series))
    series = 1.0 + w * (1 / 3 + w * (1 / 5 + w * series))
    return f64(exponent + (s * series) * _TWO_OVER_LN2)


def signed_log(x: Floats, unit: float) -> Floats:
    """`sign(x) * log2(1 + |x| / unit)`. NaN stays NaN."""
    _signed_log(x, unit, z := np.empty(x.shape))
    return z


@kernel
def _signed_log(x: Floats, unit: float, z: Floats) -> None:
    for column in range(x.shape[0]):
        source, target = x[column], z[column]
        for row in range(u64(x.shape[1])):
            value = source[row]
            size = log2_of_one_plus(clamp(abs(value) / unit, _MAX_FLOAT64))
            signed = 0.0 - size if value < 0.0 else size
            target[row] = signed if value == value else value


@kernel
def mark_missing(x: Floats) -> None:
    """In place: infinities become NaN, the one mark of a missing number, and -0.0 becomes 0."""
    for column in range(x.shape[0]):
        values = x[column]
        for row in range(u64(x.shape[1])):
            value = values[row]
            values[row] = value + 0.0 if abs(value) <= _MAX_FLOAT64 else np.nan


def fill_missing(x: Floats, fills: Floats) -> Floats:
    """A copy in which each column's NaN is its fill."""
    _fill_missing(x, fills, filled := np.empty(x.shape))
    return filled


@kernel
def _fill_missing(x: Floats, fills: Floats, filled: Floats) -> None:
    for column in range(x.shape[0]):
        source, target, fill = x[column], filled[column], fills[column]
        for row in range(u64(x.shape[1])):
            target[row] = source[row] if source[row] == source[row] else fill


@kernel
def value_and_flag(
    out: Dense, start: int, _: int, z: Floats, center: float, scale: float, weight: float
) -> None:
    for row in range(z.shape[1]):
        for column in range(z.shape[0]):
            value = z[column, row]
            missing = value != value
            scaled = clamp(((value - center) / scale) * weight, _MAX_FLOAT32)
            out[row, start + 2 * column] = 0.0 if missing else scaled
            out[row, start + 2 * column + 1] = weight if missing else 0.0


@kernel
def copy_values(out: Dense, start: int, _: int, values: Floats, weight: float) -> None:
    """`values` is row-major, like the output. NaN becomes 0."""
    for row in range(values.shape[0]):
        for place in range(values.shape[1]):
            value = values[row, place]
            out[row, start + place] = clamp(value * weight, _MAX_FLOAT32) if value == value else 0.0
