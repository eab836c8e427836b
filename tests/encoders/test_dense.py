"""The dense encoders against their textbook formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.encoding import lists, matrix

from tilewave import Fourier, Numeric, Positional, RandomFourier

X = np.array([-3.0, 0.0, 0.7, 41.5, 2000.0])
KINDS = [Fourier, Numeric, Positional, RandomFourier]


@pytest.mark.parametrize(
    ("keys", "z", "scales"),
    [
        ({}, X, 2.0 ** np.arange(-1, 7)),
        ({"base": 3, "exponents": [0, 0.5, 2]}, X, [1, 3**0.5, 9]),
        ({"scales": [5, 0.1], "transform": "log", "unit": 2}, np.sign(X) * np.log2(1 + abs(X) / 2), [5, 0.1]),
    ],
)
def test_fourier_is_sines_then_cosines(keys, z, scales):
    angles = z[:, None] / scales
    wanted = np.hstack([np.sin(angles), np.cos(angles)])
    assert_allclose(matrix(Fourier(columns="x", **keys), x=X), wanted, atol=1e-6, rtol=0)


def test_epoch_seconds_a_minute_apart_differ():
    first, second = matrix(Fourier(columns="x"), x=[1700000000, 1700000060])
    assert np.abs(first - second).max() > 1


def test_positional_is_the_transformers_encoding():
    positions = np.arange(200)
    angles = positions[:, None] / 10_000 ** (np.arange(0, 32, 2) / 32)
    found = matrix(Positional(columns="x", dimensions=32), x=positions)
    assert_allclose(found[:, 0::2], np.sin(angles), atol=1e-6, rtol=0)
    assert_allclose(found[:, 1::2], np.cos(angles), atol=1e-6, rtol=0)


def test_random_fourier_approaches_the_gaussian_kernel():
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 20))
    found = matrix(RandomFourier(columns=["x", "y"], frequencies=2048, sigma=[0.5, 0.2]), x=x, y=y)
    squared = (0.5 * (x - x[:, None])) ** 2 + (0.2 * (y - y[:, None])) ** 2
    assert_allclose(found @ found.T / 2048, np.exp(-2 * np.pi**2 * squared), atol=0.06)


def test_random_fourier_is_fixed_by_its_seed_alone():
    first = lists(RandomFourier(columns="x", seed=1), x=X)
    assert lists(RandomFourier(columns="y", seed=1, name="other"), y=X) == first
    assert lists(RandomFourier(columns="x", seed=2), x=X) != first


def test_random_fourier_is_missing_if_any_column_is():
    assert not matrix(RandomFourier(columns=["x", "y"]), x=[1, None], y=[None, 1]).any()


def test_numeric_is_the_value_and_a_flag():
    assert lists(Numeric(columns="x", transform="log"), x=[7, 0, -1, None]) == [
        [3, 0],
        [0, 0],
        [-1, 0],
        [0, 1],
    ]
    assert lists(Numeric(columns="x", center=10, scale=4), x=[12, None]) == [[0.5, 0], [0, 1]]


@pytest.mark.parametrize("transform", ["none", "log"])
@pytest.mark.parametrize("kind", KINDS)
def test_extremes_are_finite_and_missing_is_not_zero(kind, transform):
    x = [0.0, -0.0, None, np.nan, np.inf, -np.inf, -3.0, 1e308, -1e308, 5e-324]
    found = matrix(kind(columns="x", transform=transform), x=x)
    assert np.isfinite(found).all()
    assert found[0].tobytes() == found[1].tobytes() != found[2].tobytes()
    assert (found[3:6] == found[2]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_weight_multiplies(kind):
    x = [*X, None]
    assert (matrix(kind(columns="x", weight=0.25), x=x) == matrix(kind(columns="x"), x=x) / 4).all()
