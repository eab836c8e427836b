"""Integers as text. Arrow's cast takes four times as long, and ids are often integers."""

import numpy as np
import pyarrow as pa
from numba.cpython.unsafe.numbers import trailing_zeros

from tilewave.columns.buffers import view
from tilewave.kernels.compiler import Bytes, Ids, Integers, helper, i64, kernel, u64
from tilewave.kernels.memory import store64

_LONGEST, _ZEROS, _EIGHT_PLACES = len(str(-(2**63))), u64(0x3030303030303030), u64(10**8)
# Fewer do not repay compiling the kernel, and the text of more might pass Arrow's 32-bit offsets.
_KERNEL_ROWS = range(4096, 2**31 // _LONGEST)


def integer_digits(array: pa.Array) -> pa.Array:
    """As `array.cast(pa.string())`."""
    if len(array) not in _KERNEL_ROWS or array.null_count or array.type == pa.uint64():
        return array.cast(pa.string())
    (values := view(array.cast(pa.int64()), np.int64)).setflags(write=False)
    offsets, data = np.zeros(len(array) + 1, np.int32), pa.allocate_buffer(len(array) * _LONGEST + 8)
    _write_all(values, offsets, np.frombuffer(data, np.uint8))
    return pa.Array.from_buffers(pa.string(), len(array), [None, pa.py_buffer(offsets), data[: offsets[-1]]])


@helper
def _eight_digits(value: int) -> int:
    """One in each byte, the first in the lowest. Each line halves all groups at once."""
    high = value // u64(10_000)
    word = high | (value - high * u64(10_000)) << u64(32)
    high = word * u64(10_486) >> u64(20) & u64(0x0000007F0000007F)
    word = high | (word - high * u64(100)) << u64(16)
    high = word * u64(103) >> u64(10) & u64(0x000F000F000F000F)
    return high | (word - high * u64(10)) << u64(8)


@kernel
def _write_all(values: Integers, offsets: Ids, data: Bytes) -> None:
    end = 0
    for row in range(len(values)):
        data[u64(end)] = ord("-")
        end += values[row] < 0
        rest = u64(-values[row] if values[row] < 0 else values[row])
        unit, first = u64(1), rest
        while first >= _EIGHT_PLACES:
            unit, first = unit * _EIGHT_PLACES, first // _EIGHT_PLACES
        word = _eight_digits(first)
        # The last digit stays, even if it is 0.
        zeros = trailing_zeros(word | u64(1 << 56)) >> u64(3)
        store64(data, end, (word | _ZEROS) >> zeros * u64(8))
        end += 8 - i64(zeros)
        while unit > u64(1):
            rest, unit = rest - first * unit, unit // _EIGHT_PLACES
            first = rest // unit
            store64(data, end, _eight_digits(first) | _ZEROS)
            end += 8
        offsets[row + 1] = end
