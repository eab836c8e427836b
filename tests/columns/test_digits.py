import numpy as np
import pyarrow as pa
import pytest

from tilewave.columns.digits import integer_digits

EDGES = [sign * 10**power + near for sign in (1, -1) for power in range(20) for near in (-1, 0, 1)]


@pytest.mark.parametrize("kind", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_integers_are_spelled_as_python_spells_them(kind):
    low, high, random = np.iinfo(kind).min, np.iinfo(kind).max, np.random.default_rng(0)
    drawn = random.integers(low, high, 9_000, kind) >> random.integers(0, np.iinfo(kind).bits, 9_000, kind)
    values = [0, low, high, *(each for each in EDGES if low <= each <= high), *drawn.tolist()]
    for own in (values, [*values, None], [low] * 5_000):
        (texts := integer_digits(pa.array([0, *own], kind)[1:])).validate(full=True)
        assert texts.to_pylist() == [None if each is None else str(each) for each in own]
