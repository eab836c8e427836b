"""Tilewave's jobs, by the code behind `tilewave run`, and the floor under them."""

import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.workloads import Workload
from tilewave import Pipeline


def job_on(
    engine: str, workers: int, pipeline: Pipeline, source: dict, scratch: Path, storage: str = "expanded"
) -> Callable[[str], object]:
    from tilewave.engines.profile import Profile
    from tilewave.jobs.definition import Job
    from tilewave.jobs.runner import Runner

    path = scratch / "job.yaml"
    path.write_text(
        json.dumps(
            {
                "pipeline": pipeline.to_dict(),
                "input": source,
                "output": {"path": "unused", "storage": storage},
            }
        )
    )
    runner = Runner(Job.from_file(path), Profile(engine=engine, workers=workers))

    def job(output: str) -> None:
        runner.job = Job.from_file(path, output=output)
        (outcome,) = runner.run([None])
        if outcome.error:
            raise outcome.error

    return job


def _job(engine: str, workload: Workload, workers: int, path: Path | None = None) -> Callable[[str], object]:
    source = {"path": str(path or workload.folder), "types": {"id": "int64"}}
    return job_on(engine, workers, workload.pipeline, source, workload.scratch)


def on_spark(workload: Workload, workers: int) -> Callable[[str], object]:
    return _job("spark", workload, workers)


def on_dask(workload: Workload, workers: int) -> Callable[[str], object]:
    return _job("dask", workload, workers)


def from_gzip(workload: Workload, workers: int) -> Callable[[str], object]:
    return _job("dask", workload, workers, workload.gzip_file)


def only_split(file: str, width: int) -> None:
    from tilewave.fs import Location
    from tilewave.inputs.formats.csv.unquoted import split_unquoted
    from tilewave.inputs.streams import line_blocks

    for block in line_blocks(Location.parse(file), "utf-8"):
        assert split_unquoted(block, block.count(b"\n"), "\t", width, range(width))


def floor(workload: Workload, workers: int) -> Callable[[str], object]:
    """Reads the input as jobs do, and writes as many ready-made rows with their writer."""
    import tilewave
    from tilewave.outputs.parquet.writer import write_parquet
    from tilewave.pipeline.batches import batch_rows

    table, group_rows = workload.table(0), batch_rows(workload.pipeline)
    ready, width = tilewave.encode(table, workload.pipeline).combine_chunks(), table.num_columns

    def batches(files: list[str]) -> Iterator[pa.RecordBatch]:
        for file in files:
            if workload.categories:
                only_split(file, width)
            else:
                pq.ParquetFile(file).read(use_threads=False)
            yield from ready.to_batches()

    def job(output: str) -> None:
        def write(worker: int) -> None:
            with open(f"{output}/{worker}.parquet", "wb") as file:
                write_parquet(batches(workload.files[worker::workers]), ready.schema, file, group_rows)

        os.makedirs(output)
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(write, range(workers)))

    return job
