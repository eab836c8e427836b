"""Partitioning, batch size and the type that holds a value never change a bit."""

import datetime
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal, localcontext
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support.contract import ROWS, TABLE, bits, whole_spec
from support.encoding import seeded
from support.many_rows import MANY_ROWS, digest

import tilewave
from tilewave import Cyclic, Fourier, Hash, Pipeline, Tiles
from tilewave.pipeline import batches

EVERYTHING = Pipeline.from_dict(whole_spec("packed"))
# Fine enough that one ulp changes the output.
AS_NUMBER = [Tiles(columns="x", width=1e-17), Tiles(columns="x", name="coarse"), Fourier(columns="x")]
AS_CATEGORY = [Hash(columns="x", size=2**30)]
AS_TIME = [Cyclic(columns="x", zone="Europe/Paris", naive_zone="UTC"), Fourier(columns="x", format="iso")]


def assert_alike(features, holders):
    """Each holder has the same value first: an Arrow array, a pandas Series or a Python value."""
    pipeline, outputs = Pipeline(features), []
    for holder in holders:
        if isinstance(holder, pa.Array | pa.ChunkedArray):
            row = tilewave.encode(pa.table({"x": holder}), pipeline).to_pylist()[0]
        elif isinstance(holder, pd.Series):
            row = tilewave.encode(holder.to_frame("x"), pipeline).to_dict("records")[0]
        else:
            row = pipeline.encode_row({"x": holder})
        outputs.append({name: bits(values) for name, values in row.items()})
    assert [holder for holder, out in zip(holders, outputs, strict=True) if out != outputs[0]] == []


@pytest.fixture(scope="module")
def whole():
    return digest(tilewave.encode(MANY_ROWS, EVERYTHING))


@seeded(12)
@given(st.lists(st.integers(0, len(MANY_ROWS)), max_size=6))
@example([1, 128, 129, 384, 385, 385])
def test_partitioning(whole, cuts):
    parts = [MANY_ROWS[a:b] for a, b in pairwise([0, *sorted(cuts), len(MANY_ROWS)])]
    assert digest(pa.concat_tables(tilewave.encode(part, EVERYTHING) for part in parts)) == whole
    assert digest(tilewave.encode(pa.concat_tables(parts), EVERYTHING)) == whole


@pytest.mark.parametrize("rows", [61, 256, 1000])
def test_batch_size(whole, rows, monkeypatch):
    monkeypatch.setattr(batches, "_MAX_BATCH_ROWS", rows)
    encoded = tilewave.encode(MANY_ROWS, EVERYTHING)
    assert max(map(len, encoded.to_batches())) <= rows
    assert digest(encoded) == whole


def test_row_order(whole):
    order = np.random.default_rng(0).permutation(len(MANY_ROWS))
    assert digest(tilewave.encode(MANY_ROWS.take(order), EVERYTHING).take(np.argsort(order))) == whole


def test_threads_share_a_pipeline(whole):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: digest(tilewave.encode(MANY_ROWS, EVERYTHING)), range(8))) == {whole}


def test_the_callers_decimal_context(whole):
    with localcontext(prec=3):
        assert digest(tilewave.encode(MANY_ROWS, Pipeline.from_dict(whole_spec("packed")))) == whole


def test_a_row_alone_is_the_row_in_its_batch():
    sample = MANY_ROWS[::40]
    for row, encoded in zip(sample.to_pylist(), tilewave.encode(sample, EVERYTHING).to_pylist(), strict=True):
        assert {name: bits(out) for name, out in EVERYTHING.encode_row(row).items()} == {
            name: bits(out) for name, out in encoded.items()
        }


def relaid(array, layout):
    kind = array.type
    if layout == "chunked":
        return pa.chunked_array([array[:5], array[:0], array[5:]])
    if layout == "sliced":
        return pa.concat_arrays([array[-3:], array, array[:2]])[3:-2]
    if pa.types.is_list(kind):
        item = kind.value_type
        kinds = {"large": pa.large_list(item), "view": pa.list_view(item)}
        return pa.array(array.to_pylist(), kinds.get(layout, kind))
    if layout == "dictionary":
        return array.dictionary_encode()
    if layout == "run_end":
        return pc.run_end_encode(array)
    other = {
        "large": {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()},
        "view": {pa.string(): pa.string_view(), pa.binary(): pa.binary_view()},
    }
    return array.cast(other[layout].get(kind, kind))


@pytest.mark.parametrize("layout", ["chunked", "sliced", "dictionary", "run_end", "large", "view"])
def test_arrow_layouts(layout):
    table = pa.table({name: relaid(TABLE[name].chunk(0), layout) for name in TABLE.column_names})
    wanted = tilewave.encode(TABLE, EVERYTHING)
    assert digest(tilewave.encode(table, EVERYTHING)) == digest(wanted)
    assert digest(tilewave.encode(table[3:11], EVERYTHING)) == digest(wanted[3:11])


def test_pandas_objects():
    frame = pd.DataFrame({name: pd.Series([row[name] for row in ROWS], dtype=object) for name in ROWS[0]})
    encoded = pa.Table.from_pandas(tilewave.encode(frame, EVERYTHING))
    assert digest(encoded) == digest(tilewave.encode(TABLE, EVERYTHING))


@seeded(40)
@given(st.integers(-128, 127) | st.integers(-(2**63), 2**64 - 1))
@example(7)
@example(-1)
@example(2**53 + 1)
@example(10000169349117863715)
def test_an_integer_in_any_type(n):
    holders = [n, str(n), Decimal(n), pa.array([str(n)]), pa.array([Decimal(n), None], pa.decimal128(25, 2))]
    holders += [pd.Series([n, other], dtype=object) for other in (None, np.nan, pd.NA, "3", 0.5, -1)]
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"):
        if np.iinfo(name).min <= n <= np.iinfo(name).max:
            array = pa.array([n, None], name)
            holders += [
                np.dtype(name).type(n),
                array,
                array[:1],
                pd.Series(array, dtype=pd.ArrowDtype(array.type)),
            ]
            holders.append(pd.Series([n, None], dtype=name.replace("uint", "UInt").replace("int", "Int")))
    if float(n) == n:
        holders += [float(n), pa.array([float(n), 0.5]), pd.Series([float(n), None])]
    holders.append(pd.Series([n, n]).astype("category"))
    assert_alike(AS_NUMBER + AS_CATEGORY, holders)


@seeded(60)
@given(st.decimals(-(10**8) + 1, 10**8 - 1, places=2) | st.decimals(-1, 1, places=6))
@example(Decimal("0.30"))
def test_a_fraction_in_any_type(d):
    numbers = [d, float(d), pa.array([float(d)]), pd.Series([d, None]), pd.Series([d, 1], dtype=object)]
    kinds = (pa.decimal64(18, 6), pa.decimal128(38, 18), pa.decimal256(60, 30))
    numbers += [pa.array([d, None], kind) for kind in kinds]
    assert_alike(AS_NUMBER + AS_CATEGORY, numbers)
    assert_alike(AS_NUMBER, [d, str(d), f"{d:e}", pa.array([str(d)]), pa.array([f" {d} ", ""])])


@seeded(25)
@given(st.integers(-(2**41), 2**42), st.sampled_from(["UTC", "America/Los_Angeles", "+05:30"]))
@example(1700000000100, "UTC")
def test_an_instant_in_any_unit(millis, zone):
    moment = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(milliseconds=millis)
    stamps = [moment, moment.replace(tzinfo=None), np.datetime64(millis, "ms"), pd.Timestamp(moment)]
    stamps += [pd.Series([moment]).dt.tz_convert(zone), pd.Series([moment, None], dtype=object)]
    for unit, per_milli in (("ms", 1), ("us", 10**3), ("ns", 10**6)):
        stamps += [pa.array([millis * per_milli], pa.timestamp(unit, tz)) for tz in (zone, None)]
    assert_alike(AS_NUMBER, stamps)
    local = pd.Timestamp(moment).tz_convert(zone).isoformat()
    assert_alike(AS_TIME, [*stamps, moment.isoformat(), pa.array([local])])

    counts = {"s": Decimal(millis).scaleb(-3), "ms": millis, "us": millis * 10**3, "ns": millis * 10**6}
    for unit, count in counts.items():
        holders = [moment, count, str(count), pa.array([count]), pa.array([str(count)])]
        holders += [float(count), pa.array([float(count)])] if unit != "ns" else []
        assert_alike([Fourier(columns="x", epoch=unit, scales=[1e-5])], holders)


def test_a_missing_value_in_any_type():
    kinds = (pa.null(), pa.int8(), pa.float64(), pa.string(), pa.binary(), pa.date32(), pa.decimal128(5, 2))
    holders = [None, np.nan, np.inf, "", b"", pd.NA, pd.NaT, Decimal("NaN"), np.datetime64("NaT")]
    holders += [pa.nulls(1, kind) for kind in kinds] + [pa.array([""]), pa.array([-np.inf])]
    holders += [pd.Series([None], dtype=kind) for kind in (object, "float32", "Int64", "string", "category")]
    times = [Cyclic(columns="x"), Cyclic(columns="x", epoch="s", name="epoch")]
    assert_alike([*AS_NUMBER, *AS_CATEGORY, *times, Hash(columns="x", max_length=2, name="list")], holders)
