import numpy as np
import pytest
from support.encoding import lists, matrix, shared

from tilewave import Buckets, Pipeline

SHIFTED = Buckets(columns="x", range=[1, 5], buckets=4, tilings=3)


@pytest.mark.parametrize(
    ("keys", "edges"),
    [
        ({"range": [0, 0.5], "buckets": 5}, [0.1, 0.2, 0.3, 0.4]),
        ({"range": [1, 10_000], "buckets": 4, "spacing": "log"}, [10, 100, 1000]),
        ({"boundaries": [-1, 0, 2.5]}, [-1, 0, 2.5]),
        ({"boundaries": [18]}, [18]),
    ],
)
def test_one_tiling_is_plain_bucketization(keys, edges):
    x = np.concatenate([edges, np.nextafter(edges, -np.inf), [-1e308, 1e308]])
    assert (matrix(Buckets(columns="x", **keys), x=x).ravel() == 1 + np.digitize(x, edges)).all()


def test_tilings_share_no_id():
    assert shared(*lists(SHIFTED, x=[0.9, 4.5])) == 0
    ids = matrix(SHIFTED, x=[None, *np.linspace(-5, 10, 1000)])
    assert (ids // 6 == [0, 1, 2]).all() and Pipeline([SHIFTED]).sparse_size == 18


def test_shifted_tilings_cover_the_whole_range_at_full_resolution():
    steps = lists(SHIFTED, x=1 + (np.arange(12) + 0.5) / 3)
    for first in range(12):
        assert [shared(steps[first], other) for other in steps] == [
            max(0, 3 - abs(first - k)) for k in range(12)
        ]


def test_values_outside_clamp():
    assert lists(SHIFTED, x=[-1e308, 0.9, 5.0, 1e308]) == lists(SHIFTED, x=[1.0, 1.0, 4.99, 4.99])


def test_missing_has_ids_of_its_own():
    assert lists(SHIFTED, x=[None, np.nan, np.inf]) == [[0, 6, 12]] * 3
    assert (matrix(SHIFTED, x=np.linspace(-5, 10, 100)) % 6 != 0).all()


def test_shifts_follow_the_widths_of_uneven_boundaries():
    ids = lists(Buckets(columns="x", boundaries=[0, 1, 101], tilings=2), x=[0.4, 0.5, 50.0, 51.0, 100.0])
    assert [shared(ids[k], ids[k + 1]) for k in range(4)] == [1, 1, 1, 2]
