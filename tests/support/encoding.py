"""Short ways to ask for one feature's output."""

import numpy as np
import pyarrow as pa
from hypothesis import HealthCheck, settings

import tilewave


def seeded(examples):
    """Settings for a property test that tries the same examples on every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def lists(encoder, **columns):
    """The feature's list for each row of these columns."""
    pipeline = tilewave.Pipeline([encoder], layout="columns")
    return tilewave.encode(pa.table(columns), pipeline).column(0).to_pylist()


def matrix(encoder, **columns):
    return np.array(lists(encoder, **columns))


def shared(first, second):
    return len(set(first) & set(second))
