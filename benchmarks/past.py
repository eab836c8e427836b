"""Twelve counts and sums of the past, against Polars, DuckDB and Spark's window functions.

    python -m benchmarks.past [--rows 30000000] [--spark-rows 3000000] [--only alone,job,start,day,spark]

It needs `pip install duckdb`. Each trial is a new process, which warms up on a small log. All must give the
same values.
"""

import argparse
import contextlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.clicks_in_time import FILE_ROWS, OWN_FEATURES, PAST, PIPELINE, write_log

GIVEN = PIPELINE | {"past": None}
LAST_DAY = "2025-01-31"


def run_job(keys: dict, out: Path, *flags: str) -> None:
    from tilewave.cli.main import main

    out.parent.joinpath("job.yaml").write_text(json.dumps(keys))
    try:
        main(["run", str(out.parent / "job.yaml"), *flags])
    except SystemExit as ending:
        assert not ending.code


def job(logs: Path, out: Path, engine: str = "dask") -> None:
    if engine == "spark":
        session()
    keys = {"pipeline": PIPELINE, "input": {"path": str(logs)}, "output": {"path": str(out)}}
    run_job(keys, out, "--engine", engine)


def sizes(entry: dict) -> tuple[int, int, int]:
    from tilewave.pipeline.entries import seconds

    return seconds(entry["window"]), seconds(entry["delay"]), seconds(entry["window"]) // 60


def polars_frame(logs: Path):
    """Totals for each key and step, a rolling sum over those, and a join back to the rows.

    With key and step packed into one integer, this takes half the time of `over`.
    """
    import polars as pl

    rows, columns = pl.read_parquet(logs / "*.parquet"), []
    for name, entry in PAST.items():
        (window, delay, step), (first, *others) = sizes(entry), map(pl.col, entry["by"])
        key = (first * 4 + others[0] if others else first) * 2**32
        value = pl.col("y") if entry["kind"] == "sum" else pl.lit(1, pl.Int64)
        events = rows.lazy().select(at=key + pl.col("ts") // step, value=value)
        asked = rows.lazy().select(at=key + (pl.col("ts") - delay) // step)
        steps = pl.concat([events, asked.with_columns(value=pl.lit(0, pl.Int64))])
        totals = steps.group_by("at").agg(pl.col("value").sum()).sort("at")
        rolling = pl.col("value").rolling_sum_by("at", f"{window // step}i", closed="left")
        totals = totals.select("at", rolling.fill_null(0).alias(name))
        columns.append(asked.join(totals, "at", "left", maintain_order="left").collect()[name])
    return rows.hstack(columns)


def duckdb_table(logs: Path):
    """The same plan, in SQL."""
    import duckdb

    database = duckdb.connect()
    database.sql(f"CREATE TABLE log AS FROM '{logs}/*.parquet'")
    table = database.sql("FROM log").to_arrow_table()
    for name, entry in PAST.items():
        (window, delay, step), by = sizes(entry), ", ".join(entry["by"])
        query = f"""
            WITH asked AS (SELECT rowid AS place, {by}, (ts - {delay}) // {step} AS step FROM log),
            steps AS (
                SELECT {by}, ts // {step} AS step, {"y" if entry["kind"] == "sum" else 1} AS value FROM log
                UNION ALL SELECT {by}, step, 0 FROM asked),
            totals AS (
                SELECT {by}, step, sum(sum(value)::BIGINT) OVER (PARTITION BY {by} ORDER BY step
                    RANGE BETWEEN {window // step} PRECEDING AND 1 PRECEDING)::BIGINT AS total
                FROM steps GROUP BY {by}, step)
            SELECT coalesce(total, 0) FROM asked JOIN totals USING ({by}, step) ORDER BY place"""
        table = table.append_column(name, database.sql(query).to_arrow_table()[0])
    return table


def then_write(compute, logs: Path, out: Path) -> None:
    """Through Dask, which encodes on all cores."""
    import dask
    import dask.dataframe as dd
    import pyarrow as pa

    import tilewave

    table = pa.table(compute(logs))
    frame = dd.from_map(
        lambda first: table.slice(first, FILE_ROWS).to_pandas(),
        range(0, len(table), FILE_ROWS),
        meta=table[:0].to_pandas(),
    )
    with dask.config.set(scheduler="threads"):
        tilewave.write(frame, tilewave.Pipeline.from_dict(GIVEN), out)


def aggregates(logs: Path, out: Path) -> list[float]:
    """A job up to where each task has its rows' values. It also writes the summary."""
    from tilewave.engines.profile import Profile
    from tilewave.engines.start import start_engine
    from tilewave.fs import Location
    from tilewave.jobs.definition import Job
    from tilewave.jobs.joining import Joiner
    from tilewave.jobs.sources import source_of_job
    from tilewave.outputs.publish import RUN_MARKER

    out.with_name("job.yaml").write_text(json.dumps({"pipeline": PIPELINE, "input": {"path": str(logs)}}))
    out.mkdir()
    (out / RUN_MARKER).touch()
    own, start = Job.from_file(out.with_name("job.yaml")), partial(start_engine, Profile(engine="dask"))
    source = source_of_job(own)
    run = partial(Joiner(own, source, start, None).run, None, source.open(None, start, {}), None)
    totals, _ = run(
        Location.parse(out), lambda *_: None, finish=lambda _, inbox: totals_of(inbox.columns.pieces)
    )
    return np.sum(totals, axis=0).tolist()


def totals_of(batches) -> list[float]:
    return np.sum([[np.asarray(batch[name]).sum() for name in PAST] for batch in batches], axis=0).tolist()


def session():
    from pyspark.sql import SparkSession

    settings = {"spark.driver.memory": "6g", "spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "8"}
    settings |= {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def spark_frame(logs: Path):
    """Running totals up to both ends of the window. A sliding frame is added up anew for every row."""
    columns = []
    for name, entry in PAST.items():
        window, delay, step = sizes(entry)
        value, by = "y" if entry["kind"] == "sum" else "1", ", ".join(entry["by"])
        over = f"OVER (PARTITION BY {by} ORDER BY ts DIV {step} RANGE BETWEEN UNBOUNDED PRECEDING AND"

        def total(back: int, value: str = value, over: str = over, steps: int = window // step) -> str:
            ends = (f"coalesce(sum({value}) {over} {each} PRECEDING), 0)" for each in (back, back + steps))
            return " - ".join(ends)

        back = 1 + delay // step
        columns.append(
            f"CASE WHEN ts % {step} < {delay % step} THEN {total(back + 1)} ELSE {total(back)} END AS {name}"
            if delay % step
            else f"{total(back)} AS {name}"
        )
    return session().read.parquet(str(logs)).selectExpr("*", *columns)


def with_spark_windows(logs: Path, out: Path) -> None:
    import tilewave

    tilewave.write(spark_frame(logs), tilewave.Pipeline.from_dict(GIVEN), out)


def new_day(logs: Path, out: Path, pipeline: dict) -> None:
    """Into an output that stays, so that the days before it are there."""
    kept = logs.parent / f"{logs.name}-{len(pipeline['past'] or ())}-{len(pipeline['features'])}"
    output = {"path": f"{kept}/{{date}}", "mode": "overwrite"}
    keys = {"pipeline": pipeline, "input": {"path": f"{logs}/{{date}}"}, "output": output}
    is_first = pipeline["past"] and not kept.exists()
    run_job(keys, out, "--from", "2025-01-01" if is_first else LAST_DAY, "--to", LAST_DAY)
    out.symlink_to(kept / LAST_DAY)


def with_values_as_columns(logs: Path) -> Path:
    """The last day's log, with its rows' past beside them."""
    import pyarrow.parquet as pq

    columns, target = (
        [*pq.read_schema(next((logs / LAST_DAY).iterdir())).names, *PAST],
        logs.with_name("given"),
    )
    pipeline = PIPELINE | {"keep": [name for name in columns if name != "y"]}
    keys = {
        "pipeline": pipeline,
        "input": {"path": f"{logs}/{{date}}"},
        "output": {"path": f"{target}/all/{{date}}"},
    }
    with contextlib.redirect_stdout(sys.stderr):
        run_job(keys, target, "--date", LAST_DAY)
    (target / LAST_DAY).mkdir()
    for part in (target / "all" / LAST_DAY).glob("*.parquet"):
        pq.write_table(
            pq.read_table(part, columns=columns), target / LAST_DAY / part.name, row_group_size=125_000
        )
    return target


CONTENDERS = {
    "Tilewave, aggregates alone": aggregates,
    "Polars, aggregates alone": lambda logs, out: totals_of([polars_frame(logs)]),
    "DuckDB, aggregates alone": lambda logs, out: totals_of([duckdb_table(logs)]),
    "Tilewave job on Dask": job,
    "Polars, then `tilewave.write`": partial(then_write, polars_frame),
    "Tilewave job on Spark": partial(job, engine="spark"),
    "Spark's windows, then `tilewave.write`": with_spark_windows,
    "A day with no past": partial(new_day, pipeline=GIVEN | {"time": None, "features": OWN_FEATURES}),
    "That day, with the past's values as columns": partial(new_day, pipeline=GIVEN),
    "That day, with 30 before it": partial(new_day, pipeline=PIPELINE),
}


def trial(name: str, *logs: Path) -> dict:
    """Of the last log. Any before it warm up."""
    for each in logs:
        out = each.parent / "out"
        out.unlink() if out.is_symlink() else shutil.rmtree(out, ignore_errors=True)
        started, cpu, written = time.perf_counter(), time.process_time(), own_status("io", "wchar")
        totals = CONTENDERS[name](each, out)
    found = {"seconds": time.perf_counter() - started, "cpu": time.process_time() - cpu, "values": totals}
    found["MB"] = own_status("status", "VmHWM") / 1000
    if not totals:
        manifest = json.loads((out / "_manifest.json").read_text())
        summaries = [file for each in manifest.get("past", {}).get("summaries", []) for file in each["files"]]
        parts, summary = (sum(file["bytes"] for file in files) for files in (manifest["parts"], summaries))
        shuffled = own_status("io", "wchar") - written - parts - summary
        found |= {"values": manifest["health"], "bytes": [parts, summary, shuffled]}
    return found


def own_status(file: str, key: str) -> int:
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def compare(*trials: tuple[str, int, list[Path]]) -> None:
    """Each against the first, row for row."""
    first, first_rows = None, trials[0][1]
    for name, rows, logs in trials:
        command = [sys.executable, "-m", "benchmarks.past", "--trial", name, *map(str, logs)]
        started = time.perf_counter()
        each = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        if len(logs) == 1:
            name, each["seconds"] = f"{name}, with start-up", time.perf_counter() - started
        first = first or each
        assert rows != first_rows or "day" in name or each["values"] == first["values"], f"{name} differs"
        ratios = [each[key] / rows / (first[key] / first_rows) for key in ("seconds", "cpu")]
        cells = [name, f"{rows:,}", f"{each['seconds']:.1f}", f"{ratios[0]:.2f}x"]
        cells += (
            [""] * 3 if "Spark" in name else [f"{each['cpu']:.1f}", f"{ratios[1]:.2f}x", f"{each['MB']:,.0f}"]
        )
        has_bytes = name == "Tilewave job on Dask" or "30" in name
        cells.append(", ".join(f"{size / rows:.0f}" for size in each["bytes"]) if has_bytes else "")
        print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000_000)
    parser.add_argument("--spark-rows", type=int, default=3_000_000)
    parser.add_argument("--only", default="alone,job,start,day,spark")
    parser.add_argument("--trial", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        return print(json.dumps(trial(options.trial[0], *map(Path, options.trial[1:]))))
    *alone, dask, polars, spark, windows, plain_day, given_day, day = CONTENDERS
    print("| contender | rows | seconds | ratio | CPU s | ratio | peak MB | bytes: out, summary, shuffle |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def log(rows: int) -> Path:
            write_log(folder := Path(scratch, str(rows)), rows)
            return folder

        def warm(name: str, rows: int) -> tuple[str, int, list[Path]]:
            return name, rows, [log(60_000), log(rows)]

        rows, tenth, parts = options.rows, options.rows // 10, options.only.split(",")
        if "alone" in parts:
            compare(*(warm(name, rows) for name in alone))
        if "job" in parts:
            compare(warm(dask, rows), warm(polars, rows), warm(dask, tenth))
        if "start" in parts:
            compare(*((name, tenth, [log(tenth)]) for name in (dask, polars)))
        if "day" in parts:
            days, a_day = Path(scratch, "days"), rows // 30
            for at in range(31):
                write_log(days / f"2025-01-{at + 1:02}", a_day, at, 1)
            given = with_values_as_columns(days)
            compare(
                *(
                    (name, a_day, [logs] * 2)
                    for name, logs in ((plain_day, days), (given_day, given), (day, days))
                )
            )
        if "spark" in parts:
            compare(*(warm(name, options.spark_rows) for name in (spark, windows)))


if __name__ == "__main__":
    main()
