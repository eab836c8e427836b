"""What a job needs of an engine, and the task that all engines run."""

import os
from collections.abc import Callable, Sequence
from typing import Protocol

from tilewave.jobs.profile import Profile
from tilewave.pipeline import Pipeline
from tilewave.spec.location import Location
from tilewave.storage.reading.source import Reading
from tilewave.storage.reading.splits import Split
from tilewave.storage.task import Receipt, Rules, run_task

Tasks = Sequence[Sequence[Split]]
# Called with the tasks done, and the tasks in all.
Progress = Callable[[int, int], None]


class Engine(Protocol):
    workers: int

    def run(
        self, reading: Reading, rules: Rules, staging: Location, tasks: Tasks, progress: Progress
    ) -> list[Receipt]:
        """One receipt per task, in order."""

    def close(self) -> None: ...


def start_engine(profile: Profile) -> Engine:
    if profile.engine == "spark":
        from tilewave.jobs.spark_engine import SparkEngine

        return SparkEngine(profile)
    from tilewave.jobs.dask_engine import DaskCluster, DaskThreads

    return DaskCluster(profile) if profile.address else DaskThreads(profile)


def size_writer_pool(threads: int) -> None:
    """Polars would otherwise size its pool for the whole machine, in each process."""
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads))


def encode_splits(
    pipeline: Pipeline, reading: Reading, rules: Rules, staging: Location, splits: Sequence[Split]
) -> Receipt:
    return run_task(pipeline, rules, staging, reading.chunks(splits))
