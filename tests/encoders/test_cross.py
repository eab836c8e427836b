import numpy as np
import pytest
from support.encoding import lists, matrix, shared

from tilewave import Axis, Cross, Pipeline

WORDS = Cross(of=[Axis(column="a", categorical=True), Axis(column="b", categorical=True)])
PLANE = Cross(of=[Axis(column="a"), Axis(column="b")], size=2**30)


def test_order_matters_and_equal_values_do_not_cancel():
    pairs = [
        ("a", "a"),
        ("b", "b"),
        ("a", "b"),
        ("b", "a"),
        ("ab", "c"),
        ("a", "bc"),
        ("a", None),
        (None, "a"),
    ]
    a, b = zip(*pairs, strict=True)
    assert len(np.unique(matrix(WORDS, a=a, b=b))) == len(pairs)
    assert len(np.unique(matrix(PLANE, a=[1, 9, 1, 9], b=[1, 9, 9, 1]))) == 4 * 8


def test_categories_of_any_type_agree():
    assert lists(WORDS, a=[7], b=[True]) == lists(WORDS, a=[7.0], b=["true"])


def test_near_points_share_most_ids_and_far_ones_none():
    here, east, north, far = lists(PLANE, a=[0, 0.125, 0, 0], b=[0, 0, 0.125, 1])
    assert (shared(here, east), shared(here, north), shared(here, far)) == (7, 7, 0)


def test_tilings_are_not_shifted_along_the_diagonal():
    # With equal shifts, a step along the diagonal would cost one id, like a step along an axis.
    here, diagonal = lists(PLANE, a=[0, 0.125], b=[0, 0.125])
    assert shared(here, diagonal) == 6


def test_a_missing_axis_leaves_the_others_counting():
    here, near, far, zero, nothing = lists(PLANE, a=[0, 0.125, 5, 0, None], b=[None, None, None, 0, None])
    assert (shared(here, near), shared(here, far), shared(here, zero)) == (7, 0, 0)
    assert nothing == list(range(0, 2**30, 2**27))


def test_an_axis_wraps_around():
    cross = Cross(of=[Axis(column="angle", period=360, width=40), Axis(column="site", categorical=True)])
    before, after, again, elsewhere = lists(cross, angle=[359, 1, 361, 1], site=list("aaab"))
    assert after == again
    assert (shared(before, after), shared(after, elsewhere)) == (7, 0)


def test_pairs_are_the_crosses_written_out():
    a, b, c = Axis(column="a"), Axis(column="b", categorical=True), Axis(column="c", categorical=True)
    short = Pipeline([Cross(of=[a, b, c], pairs=True)])
    assert [(f.name, f.length) for f in short.features] == [
        ("a_b_cross", 8),
        ("a_c_cross", 8),
        ("b_c_cross", 1),
    ]
    long = Pipeline([Cross(of=[a, b]), Cross(of=[a, c]), Cross(of=[b, c])])
    row = {"a": 1.5, "b": "x", "c": 3}
    assert short.fingerprint == long.fingerprint
    assert short.encode_row(row)["sparse"].tolist() == long.encode_row(row)["sparse"].tolist()


@pytest.mark.parametrize(("tilings", "size"), [(8, 262_144), (12, 262_152)])
def test_the_default_size_is_a_multiple_of_the_tilings(tilings, size):
    assert Cross(of=PLANE.of, tilings=tilings).size == size
