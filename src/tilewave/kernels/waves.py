"""Sines and cosines, for every encoder that is made of them."""

import numpy as np

from tilewave.kernels.compiler import Dense, Floats, clamp, helper, kernel, u64

# Rows per pass: the arithmetic vectorizes along rows, in scratch space that stays in the first-level cache.
_BLOCK = 128
# Past this a float64 has no digits left for a fraction of a turn.
_MAX_TURNS = 2.0**50

_ZERO, _QUARTER, _HALF, _ONE = (np.float32(value) for value in (0, 0.25, 0.5, 1))
# sin(2 pi u) for |u| <= 1/4, as an odd polynomial.
_C1, _C3, _C5, _C7, _C9 = (np.float32(c) for c in (6.2831855, -41.341656, 81.601006, -76.549782, 39.536706))


@helper
def _sine(u: np.float32) -> np.float32:
    w = u * u
    return clamp(u * (_C1 + w * (_C3 + w * (_C5 + w * (_C7 + w * _C9)))), _ONE)


@kernel
def waves(z: Floats, frequencies: Floats, interleave: bool, weight: float, out: Dense, start: int) -> None:
    """Write the sine and cosine of `2 pi * frequencies @ z`, or zeros where an input is NaN.

    `frequencies` is `(count, axes)`, and each run of `axes` columns of `z` is one feature.
    """
    count, axes = frequencies.shape
    width = 2 * count
    gain = np.float32(weight)
    turns = np.empty(_BLOCK)
    scratch = np.empty((width, _BLOCK), np.float32)
    for first in range(0, z.shape[1], _BLOCK):
        rows = u64(min(_BLOCK, z.shape[1] - first))
        for feature in range(z.shape[0] // axes):
            for wave in range(count):
                for axis in range(axes):
                    column, frequency = u64(feature * axes + axis), frequencies[wave, axis]
                    for row in range(rows):
                        term = clamp(z[column, u64(first) + row] * frequency, _MAX_TURNS)
                        turns[row] = turns[row] + term if axis else term
                sines = u64(2 * wave if interleave else wave)
                cosines = u64(2 * wave + 1 if interleave else count + wave)
                for row in range(rows):
                    r = np.float32(turns[row] - np.floor(turns[row] + 0.5))
                    a = abs(r)
                    folded = _HALF - a if a > _QUARTER else a
                    sine = _sine(-folded if r < _ZERO else folded) * gain
                    cosine = _sine(_QUARTER - a) * gain
                    scratch[sines, row] = sine if r == r else _ZERO
                    scratch[cosines, row] = cosine if r == r else _ZERO
            _transpose(scratch, rows, out, u64(first), u64(start + feature * width))


@helper
def _transpose(scratch: Dense, rows: int, out: Dense, first_row: int, start: int) -> None:
    width = u64(scratch.shape[0])
    whole = width - width % u64(8)
    for group in range(u64(0), whole, u64(8)):
        for row in range(rows):
            # A fixed count, so that the compiler unrolls it.
            for lane in range(8):
                place = u64(group) + u64(lane)
                out[first_row + row, start + place] = scratch[place, row]
    for place in range(whole, width):
        for row in range(rows):
            out[first_row + row, start + place] = scratch[place, row]
