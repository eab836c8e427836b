"""The shipped jobs on the public data: the same bits from every engine, readable by every default call."""

import subprocess

import dask.dataframe as dd
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support.jobs import run

from tilewave import Pipeline

FILES = {
    "criteo": ("criteo.tsv", 54_875),
    "avazu": ("avazu.csv", 9_999),
    "wine": ("winequality-red.csv", 1_599),
}


@pytest.fixture(scope="module", params=FILES)
def on_dask(request, root, data, tmp_path_factory):
    """The job's name, its arguments up to the output, and what Dask wrote."""
    name, output = request.param, tmp_path_factory.mktemp("dask") / "features"
    arguments = [root / "jobs" / f"{name}.yaml", "--input", data / FILES[name][0], "--output"]
    run(*arguments, output, "--conf", root / "conf" / "dask-local.yaml")
    return name, arguments, output


def test_spark_writes_the_same_bits(on_dask, spark, root, tmp_path):
    name, arguments, output = on_dask
    run("--engine", "spark", *arguments, tmp_path / "run")
    if name == "criteo":
        submit = ["spark-submit", "--master", "local[1]", "--conf", "spark.ui.enabled=false"]
        subprocess.run([*submit, root / "jobs" / "submit.py", *arguments, tmp_path / "submit"], check=True)
    for folder in tmp_path.iterdir():
        ours, theirs = pq.read_table(output), pq.read_table(folder)
        assert ours.equals(theirs)
        dense = [table["dense"].combine_chunks().flatten().to_numpy().tobytes() for table in (ours, theirs)]
        assert dense[0] == dense[1]


def test_default_readers_agree(on_dask, spark):
    name, _, output = on_dask
    table = pq.read_table(output)
    assert table.num_rows == FILES[name][1]
    for frame in (pd.read_parquet(output), dd.read_parquet(output).compute()):
        assert len(frame) == table.num_rows
        assert [list(frame[c].iloc[-1]) for c in ("dense", "sparse")] == [
            table[c][-1].as_py() for c in ("dense", "sparse")
        ]
    frame = spark.read.parquet(str(output))
    assert (dict(frame.dtypes)["dense"], dict(frame.dtypes)["sparse"]) == ("array<float>", "array<int>")
    totals = frame.selectExpr("count(*)", "sum(element_at(sparse, -1))").first()
    assert tuple(totals) == (table.num_rows, sum(ids[-1] for ids in table["sparse"].to_pylist()))


def test_a_served_row_equals_its_stored_row(on_dask, root, data):
    name, _, output = on_dask
    names = ["label", *(f"I{n}" for n in range(1, 14)), *(f"C{n}" for n in range(1, 27))]
    options = {"criteo": {"sep": "\t", "names": names}, "wine": {"sep": ";"}}.get(name, {})
    raw = pd.read_csv(data / FILES[name][0], dtype=str, keep_default_na=False, **options)
    pipeline, stored = Pipeline.from_file(root / "pipelines" / f"{name}.yaml"), pq.read_table(output)
    for row in range(0, len(raw), 397):
        for column, values in pipeline.encode_row(raw.iloc[row].to_dict()).items():
            assert values.tolist() == stored[column][row].as_py()
