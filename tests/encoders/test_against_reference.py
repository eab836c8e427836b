"""Drawn specs and values, read by the package and by the plain-Python reference."""

import datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import reference_spec
from support.contract import bits, expected, rows_of_bits
from support.encoding import seeded

import tilewave
from tilewave import DataError, Pipeline

NUMBERS = st.none() | st.floats() | st.floats(-50, 50) | st.integers(-300, 300).map(lambda n: n / 4)
SIZES = st.sampled_from([0.1, 0.25, 1, 3, 86400, 1e-9]) | st.floats(1e-6, 1e6)
TRANSFORMS = st.just({}) | st.fixed_dictionaries({"transform": st.just("log"), "unit": SIZES})
ZONES = st.sampled_from(["UTC", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"])


def merged(*parts):
    return st.tuples(*parts).map(lambda found: {key: value for part in found for key, value in part.items()})


def keys(**strategies):
    return st.fixed_dictionaries(strategies)


def entries(kind, *parts):
    return merged(st.just({"kind": kind, "columns": ["x", "y"]}), keys(weight=SIZES), *parts)


def ascending(values, fewest, most):
    return st.lists(values, min_size=fewest, max_size=most, unique=True).map(sorted)


GRIDS = st.tuples(st.integers(1, 17), st.integers(2, 600)).map(
    lambda n: {"tilings": n[0], "size": n[0] * n[1]}
)
WIDTHS = merged(TRANSFORMS, keys(width=SIZES)) | st.tuples(SIZES, st.integers(2, 30)).map(
    lambda drawn: {"width": drawn[0], "period": drawn[0] * drawn[1]}
)
EDGES = st.integers(-200, 200).map(lambda n: n / 10)
ENTRIES = {
    "fourier": entries(
        "fourier",
        TRANSFORMS,
        keys(scales=ascending(SIZES, 1, 9)) | keys(base=st.floats(1.1, 10), exponents=ascending(EDGES, 1, 5)),
    ),
    "positional": entries(
        "positional", TRANSFORMS, keys(dimensions=st.sampled_from([2, 8, 18]), base=st.floats(2, 1e5))
    ),
    "random_fourier": entries(
        "random_fourier",
        TRANSFORMS,
        keys(frequencies=st.integers(1, 9), seed=st.integers(0, 2**63 - 1), sigma=SIZES),
    ),
    "numeric": entries("numeric", TRANSFORMS, keys(center=EDGES, scale=SIZES)),
    "hash": entries("hash", keys(size=st.integers(2, 2**30 - 1), salt=st.text(max_size=40))),
    "tiles": entries("tiles", WIDTHS, GRIDS),
    "buckets": entries(
        "buckets",
        keys(tilings=st.integers(1, 5)),
        keys(boundaries=ascending(EDGES, 2, 6))
        | keys(range=ascending(EDGES, 2, 2), buckets=st.integers(1, 9))
        | keys(range=ascending(SIZES, 2, 2), buckets=st.integers(1, 9), spacing=st.just("log")),
    ),
    "cross": merged(
        keys(kind=st.just("cross"), pairs=st.booleans()),
        GRIDS,
        keys(
            of=st.tuples(
                merged(keys(column=st.just("x")), WIDTHS),
                st.just({"column": "y", "categorical": True}),
                merged(keys(column=st.just("z")), WIDTHS),
            ).map(list)
        ),
    ),
}


def assert_agree(spec, rows, kind):
    """Batches and single rows give the reference's bits, or all refuse."""
    pipeline = Pipeline.from_dict(spec)
    table = pa.Table.from_pylist(rows, pa.schema((name, kind) for name in rows[0]))
    try:
        wanted = expected(spec, rows)
    except ValueError:
        with pytest.raises(DataError):
            tilewave.encode(table, pipeline)
        with pytest.raises(DataError):
            pipeline.encode_rows(rows)
        return
    assert rows_of_bits(tilewave.encode(table, pipeline).to_pylist(), wanted[0]) == wanted
    assert [{name: bits(out) for name, out in pipeline.encode_row(row).items()} for row in rows] == wanted
    assert pipeline.fingerprint == reference_spec.fingerprint(spec)


@pytest.mark.parametrize("kind", ENTRIES)
@seeded(40)
@given(st.data(), st.lists(keys(x=NUMBERS, y=NUMBERS, z=NUMBERS), min_size=1, max_size=6))
def test_any_spec_over_any_floats(kind, data, rows):
    assert_agree({"features": [data.draw(ENTRIES[kind])]}, rows, pa.float64())


def one_value(entry, value, kind=None):
    assert_agree({"features": [entry | {"columns": ["x"]}]}, [{"x": value}], kind or pa.string())


@st.composite
def damaged(draw, texts):
    """A text as it is, or with one character dropped, added or changed."""
    text = draw(texts)
    at, cut = draw(st.integers(0, len(text))), draw(st.integers(0, 1))
    slip = draw(st.sampled_from(["", "", "", *"0169 .,:-+/TZe_x\t٣"]))
    return text[:at] + slip + text[at + cut :] if draw(st.booleans()) else text


@seeded(300)
@given(
    damaged(st.floats().map(repr) | st.integers().map(str) | st.sampled_from(["True", "Infinity", "1e999"]))
)
def test_numeric_text(text):
    one_value({"kind": "tiles", "width": 1e-3}, text)


MOMENTS = st.datetimes(datetime.datetime(1890, 1, 1), datetime.datetime(2100, 1, 1)) | st.sampled_from(
    ["2019-03-10 01:00", "2019-11-03 00:30", "2011-12-29 23:00", "2020-04-05 01:00", "2024-02-28 23:00"]
).flatmap(
    lambda text: st.integers(0, 180).map(
        lambda minutes: datetime.datetime.fromisoformat(text) + datetime.timedelta(minutes=minutes)
    )
)
OFFSETS = st.sampled_from(["Z", "UTC", "+05:30", "-0800", "+01"])


@seeded(300)
@given(st.data(), MOMENTS, ZONES, st.sampled_from([" ", "T"]), st.sampled_from([10, 13, 16, 19, 23, 26]))
def test_iso_text(data, moment, zone, separator, length):
    text = moment.isoformat(separator, "microseconds")[:length] + data.draw(st.just("") | OFFSETS)
    one_value({"kind": "cyclic", "zone": zone}, data.draw(damaged(st.just(text))))


@seeded(300)
@given(
    st.data(),
    MOMENTS,
    ZONES,
    st.sampled_from(["%y%m%d%H", "%d/%b/%Y:%H:%M:%S %z", "%m/%d/%Y %I:%M %p", "%Y%m%d %S.%f", "%H%%%M"]),
)
def test_text_in_a_pattern(data, moment, zone, pattern):
    text = moment.strftime(pattern.replace("%z", data.draw(OFFSETS)))
    one_value({"kind": "fourier", "format": pattern, "zone": zone}, data.draw(damaged(st.just(text))))


@seeded(200)
@given(
    damaged(st.decimals(-(10**19), 10**19, places=4).map(str) | st.integers(-(10**12), 10**12).map(str)),
    st.sampled_from(["s", "ms", "us", "ns"]),
)
def test_epoch_text(text, unit):
    one_value({"kind": "fourier", "epoch": unit, "scales": [1e-6, 1000]}, text)


@seeded(100)
@given(st.text("ab|é ", max_size=12), st.sampled_from(["|", "||", "é", "ab"]), st.integers(1, 4))
def test_delimited_text(text, delimiter, max_length):
    one_value({"kind": "hash", "delimiter": delimiter, "max_length": max_length}, text)
