import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.encoding import lists, matrix
from support.reference_values import category

import tilewave
from tilewave import Hash, Pipeline, SpecError

ONE = Hash(columns="x", size=2**30)
LIST = Hash(columns="x", size=2**30, max_length=3)


def ids(*texts):
    return matrix(ONE, x=texts).ravel().tolist()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (7, "7"),
        (7.0, "7"),
        (-0.0, "0"),
        (1e22, "10000000000000000000000"),
        (1e-7, "0.0000001"),
        (Decimal("7.50"), "7.5"),
        (Decimal("70.00"), "70"),
        (True, "true"),
        (datetime.date(2024, 2, 29), "2024-02-29"),
        ("año".encode(), "año"),
    ],
)
def test_a_value_hashes_as_its_text(value, text):
    assert ids(value) == ids(text)


@pytest.mark.parametrize("power", range(-24, 70, 3))
def test_floats_of_every_size_hash_as_their_digits(power):
    draw = np.random.default_rng(power + 24)
    # Few bits give ties between two shortest spellings, and a power of two has uneven neighbours.
    mantissas = np.concatenate([[1, 2, 4], draw.uniform(1, 8, 300), draw.integers(2**20, 2**23, 300) / 2**20])
    values = [*np.ldexp(mantissas, power).tolist(), -0.0, -0.5, np.nan, None]
    assert ids(*values) == ids(*map(category, values))


@pytest.mark.parametrize("scale", [-2, 0, 2, 6, 7, 18])
@pytest.mark.parametrize("digits", [[0, 1, -10, 100], [10**19, -(10**19) - 10, 10**30 + 1]])
def test_decimals_of_every_scale_hash_as_their_digits(scale, digits):
    values = [*(Decimal(f"{number}e{-scale}") for number in digits), None]
    assert matrix(ONE, x=pa.array(values, pa.decimal128(38, scale))).ravel().tolist() == ids(
        *map(category, values)
    )


def test_text_is_taken_as_written():
    texts = ["7", "7.0", "07", " 7", "NA", "null", "nan", "a", "A", "\0"]
    assert len(set(ids(*texts)) - {0}) == len(texts)


def test_only_missing_has_id_zero():
    assert ids(None, "") == [0, 0]
    assert set(matrix(Hash(columns="x", size=3), x=range(100)).ravel()) == {1, 2}


def test_ids_spread_evenly():
    counts = np.bincount(matrix(Hash(columns="x", size=101), x=np.arange(100_000)).ravel())[1:]
    # The 99.9th percentile of chi-squared with 99 degrees of freedom.
    assert ((counts - 1000) ** 2 / 1000).sum() < 148.2


def test_columns_differ_unless_they_share_a_salt():
    row = {"a": "same", "b": "same"}
    apart = Pipeline([Hash(columns=["a", "b"])], layout="columns").encode_row(row)
    alike = Pipeline([Hash(columns=["a", "b"], salt="item")], layout="columns").encode_row(row)
    assert apart["a_hash"] != apart["b_hash"] and alike["a_hash"] == alike["b_hash"]


def test_a_list_keeps_order_and_repeats_up_to_its_limit():
    a, b = ids("a", "b")
    rows = [["b", "a", "b", "a"], ["a"], [None, "", "a"], [], None]
    assert lists(LIST, x=rows) == [[b, a, b], [a], [0, 0, a], [0], [0]]


def test_delimited_text_is_its_list():
    delimited = Hash(columns="x", size=2**30, max_length=3, delimiter=", ")
    assert lists(delimited, x=["1, 2, 3, 4", "5", "", None]) == lists(LIST, x=[[1, 2, 3, 4], [5], [], None])


def test_a_fixed_size_list_is_a_list():
    rows = [[1, 2], None, [3, None]]
    assert lists(LIST, x=pa.array(rows, pa.list_(pa.int8(), 2))[1:]) == lists(LIST, x=rows[1:])


def test_a_packed_list_has_its_own_column_and_its_place_among_the_ids():
    features = [Hash(columns="a", size=10), Hash(columns="tags", size=100, max_length=5), Hash(columns="b")]
    encoded = Pipeline(features).encode_row({"tags": []})
    assert {name: out.tolist() for name, out in encoded.items()} == {"sparse": [0, 110], "tags_hash": [10]}


@pytest.mark.parametrize(
    ("encoder", "value", "message"),
    [
        (ONE, datetime.datetime(2024, 1, 1), "timestamp|datetime"),
        (ONE, datetime.timedelta(1), "duration|timedelta"),
        (ONE, uuid.UUID(int=1), "(?i)uuid"),
        (ONE, {"a": 1}, "struct|dict"),
        (ONE, ["a"], "list"),
        (LIST, "a,b", "set `delimiter`"),
        (LIST, {"a", "b"}, "has type set"),
    ],
)
def test_other_types_are_refused_by_name(encoder, value, message):
    with pytest.raises(SpecError, match=message):
        tilewave.encode(pd.DataFrame({"x": [value]}), Pipeline([encoder]))
    with pytest.raises(SpecError, match=message):
        Pipeline([encoder]).encode_row({"x": value})
