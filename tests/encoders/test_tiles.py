import numpy as np
import pytest
from support.encoding import lists, matrix, shared

from tilewave import Tiles


@pytest.mark.parametrize("start", [0, -3, 1000.5])
def test_shared_ids_fall_evenly_with_distance(start):
    first, *others = lists(Tiles(columns="x", width=2), x=start + np.arange(11) / 4)
    assert [shared(first, other) for other in others] == [7, 6, 5, 4, 3, 2, 1, 0, 0, 0]


def test_values_on_either_side_of_zero_are_in_different_cells():
    below, zero, above = lists(Tiles(columns="x", tilings=1), x=[-0.1, 0.0, 0.1])
    assert below != zero == above


@pytest.mark.parametrize("pair", [(3.2, 514.2), (3.2, 515.2), (1.7e18, -1.7e18), (1700000000, 1700000060)])
def test_distant_values_do_not_wrap_or_overflow(pair):
    assert shared(*lists(Tiles(columns="x"), x=pair)) <= 1


def test_no_two_of_many_distant_values_collide_in_every_tiling():
    ids = matrix(Tiles(columns="x"), x=np.arange(-20_000, 20_000) * 511.0)
    assert len(np.unique(ids, axis=0)) == len(ids)


def test_the_cells_of_the_block_around_zero_never_collide():
    ids = matrix(Tiles(columns="x", tilings=1, size=512), x=np.arange(-255, 256))
    assert sorted(ids.ravel()) == list(range(1, 512))


@pytest.mark.parametrize("transform", ["none", "log"])
def test_each_tiling_keeps_to_its_ids_and_the_first_is_for_missing(transform):
    encoder = Tiles(columns="x", transform=transform, tilings=4, size=40)
    present = matrix(encoder, x=[-3, -0.0, 0.0, 1e308, -1e308, 5e-324])
    assert (present // 10 == [0, 1, 2, 3]).all() and (present % 10 != 0).all()
    assert (present[1] == present[2]).all()
    assert lists(encoder, x=[None, np.nan, np.inf, -np.inf]) == [[0, 10, 20, 30]] * 4


def test_a_period_joins_the_ends():
    hours = Tiles(columns="x", period=24, width=4, tilings=4)
    late, early, tomorrow, yesterday, noon = lists(hours, x=[23.5, 0.5, 24.5, -23.5, 12.0])
    assert early == tomorrow == yesterday
    assert (shared(late, early), shared(noon, early)) == (3, 0)
    assert len(np.unique(matrix(hours, x=np.arange(-100, 100)))) == 6 * 4


def test_the_salt_is_the_name_unless_it_is_set():
    plain = lists(Tiles(columns="x"), x=[1.0])
    assert lists(Tiles(columns="x", name="renamed"), x=[1.0]) != plain
    assert lists(Tiles(columns="y", name="renamed", salt="x_tiles"), y=[1.0]) == plain
