"""The contract's columns with enough drawn rows to fill the kernels' blocks and vector lanes."""

import hashlib

import numpy as np
import pyarrow as pa
from support.contract import TABLE


def _many_rows(count):
    draw = np.random.RandomState(0)
    columns = {name: TABLE[name].take(draw.randint(0, len(TABLE), count)) for name in TABLE.column_names}

    def with_gaps(values):
        return pa.array(values, mask=draw.rand(count) < 0.1)

    columns["x"] = with_gaps(np.ldexp(draw.uniform(-1, 1, count), draw.randint(-20, 70, count)))
    columns["count"] = with_gaps(draw.randint(-5, 2 ** draw.randint(1, 24, count)))
    columns["single"] = with_gaps(draw.uniform(-50, 50, count).astype(np.float32))
    columns["a.b"] = pa.array([draw.bytes(length).hex() for length in draw.randint(0, 40, count)])
    columns["at"] = with_gaps(draw.randint(0, 2 * 10**15, count)).view(pa.timestamp("us", "UTC"))
    return pa.table(columns).combine_chunks()


MANY_ROWS = _many_rows(3001)


def digest(encoded):
    """Of every bit of a table of features, however it is chunked."""
    result = hashlib.sha256()
    for column in encoded.columns:
        lists = column.combine_chunks()
        result.update(lists.value_lengths().to_numpy().tobytes() + lists.flatten().to_numpy().tobytes())
    return result.hexdigest()
