import numpy as np
import pytest

from tilewave.past.ordering import stable_order


@pytest.mark.parametrize("rows", [0, 1, 2, 255, 256, 5_000])
@pytest.mark.parametrize("distinct", [1, 7, 100_000])
def test_the_order_is_numpys_stable_one(rows, distinct):
    random = np.random.default_rng(rows)
    choices = np.append([0, -(2**63), 2**63 - 1], random.integers(-(2**63), 2**63, distinct))[:distinct]
    keys, times = random.choice(choices, rows), random.integers(-50, 50, rows) * 2**32
    assert np.array_equal(stable_order(keys), np.argsort(keys, kind="stable"))
    assert np.array_equal(stable_order(keys, stable_order(times)), np.lexsort((times, keys)))
