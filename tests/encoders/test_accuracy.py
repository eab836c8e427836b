"""The arithmetic against independent implementations, within the bounds that docs/encoding.md states."""

import random
from decimal import Context, Decimal

import numpy as np
import pytest
from support.encoding import matrix
from xxhash import xxh64_intdigest

from tilewave import Fourier
from tilewave.columns.buffers import Texts
from tilewave.kernels.hashing import digests
from tilewave.kernels.values import signed_log


def log_of(values, unit=1.0):
    return signed_log(np.array([values], np.float64), unit)[0]


@pytest.mark.parametrize("seed", [0, 1, 2**32, 2**63, 2**64 - 1])
def test_xxh64_is_that_of_the_xxhash_package(seed):
    draw = random.Random(seed)
    texts = [draw.randbytes(length) for length in [*range(200), 1023, 1024, 100_001]]
    found = digests(*Texts.of(texts), np.uint64(seed))
    assert found.tolist() == [xxh64_intdigest(text, seed) for text in texts]


@pytest.mark.parametrize("unit", [1.0, 0.001, 86400.0])
def test_log_is_within_1e_12(unit):
    draw, exact = np.random.default_rng(1), Context(prec=40)
    values = np.concatenate([10.0 ** draw.uniform(-30, 300, 1000), draw.uniform(0, 4, 1000) * unit])
    wanted = [
        float(exact.divide(exact.ln(exact.fma(Decimal(x), 1 / Decimal(unit), 1)), exact.ln(2)))
        for x in values
    ]
    assert np.abs(log_of(values, unit) - wanted).max() <= 1e-12
    assert (log_of(-values, unit) == -log_of(values, unit)).all()


def test_log_is_exact_at_powers_of_two():
    powers = np.arange(54)
    assert (log_of(2.0**powers - 1) == powers).all()
    assert (log_of((2.0 ** powers[:40] - 1) * 60, 60.0) == powers[:40]).all()


def test_log_keeps_the_order_of_counts():
    assert (np.diff(log_of(np.arange(-200_000, 200_000))) > 0).all()


@pytest.mark.parametrize("reach", [1e-3, 7.0, 1e4, 1e9])
@pytest.mark.parametrize("scale", [0.5, 3.0, 1e-7])
def test_waves_are_within_1e_6(reach, scale):
    x = np.random.default_rng(2).uniform(-reach, reach, 50_000) * scale
    angles = x.astype(np.longdouble) / scale
    found = matrix(Fourier(columns="x", scales=[scale]), x=x)
    assert np.abs(found - np.stack([np.sin(angles), np.cos(angles)], axis=1)).max() <= 1e-6


def test_waves_stay_within_one_for_any_float():
    draw = np.random.default_rng(3)
    peaks = np.pi / 2 * draw.integers(-8, 8, 20_000) + draw.normal(0, 1e-3, 20_000)
    x = np.concatenate([draw.integers(0, 2**64, 20_000, np.uint64).view(np.float64), peaks])
    assert (np.abs(matrix(Fourier(columns="x", scales=[1e-300, 1, 1e300]), x=x)) <= 1).all()
