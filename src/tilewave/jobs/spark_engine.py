"""Jobs on Spark, which schedules and retries the tasks. Rows of files never pass through the JVM."""

import contextlib
import logging
import os
import shutil
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from tilewave.errors import EngineError, MissingInputError, SpecError, shorten
from tilewave.jobs.engine import Progress, Tasks, encode_splits
from tilewave.jobs.profile import Profile, under_spark_submit
from tilewave.pipeline import Pipeline
from tilewave.spec.location import Location
from tilewave.storage.reading.source import Reading
from tilewave.storage.task import Receipt, Rules
from tilewave.udfs.shipping import engine_failure

# Spark Connect does not tell its clients the size of the cluster.
_CONNECT_WORKERS = 8
_QUIET_LOG = Path(__file__).with_name("log4j2.properties")


class SparkEngine:
    def __init__(self, profile: Profile) -> None:
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        try:
            from pyspark.sql import SparkSession
        except ImportError:
            raise EngineError('Spark is not installed. Install Tilewave\'s "spark" extra.') from None
        address = profile.address or os.environ.get("SPARK_REMOTE", "")
        self._is_remote = address.startswith("sc://")
        builder = SparkSession.builder
        if self._is_remote:
            builder = builder.remote(address)
        elif not under_spark_submit():
            builder = builder.config(map=_own_settings(address or f"local[{profile.workers or '*'},4]"))
        elif address:
            builder = builder.master(address)
        # PySpark logs each failed query whole, and we report it ourselves.
        for logger in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(logger).disabled = True
        try:
            self.session: Any = builder.config(map=profile.settings).getOrCreate()
        except Exception as error:
            raise engine_failure("Spark", error) from error
        cores = _CONNECT_WORKERS if self._is_remote else self.session.sparkContext.defaultParallelism
        self.workers: int = profile.workers or cores

    def run(
        self, reading: Reading, rules: Rules, staging: Location, tasks: Tasks, progress: Progress
    ) -> list[Receipt]:
        from tilewave.udfs.spark_frames import collect_receipts

        with self.reporting(progress):
            numbers = self.session.range(0, len(tasks), 1, len(tasks))
            return collect_receipts(
                numbers, reading.pipeline, _encode_partition, reading, rules, staging, tasks
            )

    def frame(self, table: str | None, query: str | None, origin: str) -> Any:
        from pyspark.errors import AnalysisException, ParseException

        try:
            # As a subquery, so that a statement which changes something is refused and not run.
            text = f"SELECT * FROM (\n{(query or '').strip().rstrip(';')}\n)"
            frame = self.session.table(table) if table else self.session.sql(text)
            frame.schema  # noqa: B018 - Spark Connect resolves a name only when asked.
        except (AnalysisException, ParseException) as error:
            cause = shorten(str(error).strip().splitlines()[0], 400)
            message = f"{origin}input.{'table' if table else 'query'}: {cause}"
            raise (MissingInputError if "TABLE_OR_VIEW_NOT_FOUND" in message else SpecError)(
                message
            ) from None
        except Exception as error:
            raise engine_failure("Spark", error) from error
        return frame

    @contextlib.contextmanager
    def reporting(self, progress: Progress) -> Iterator[None]:
        if self._is_remote:

            def handler(stages: Any, **_: Any) -> None:
                if stages:
                    progress(sum(s.num_completed_tasks for s in stages), sum(s.num_tasks for s in stages))

            self.session.registerProgressHandler(handler)
            try:
                yield
            finally:
                self.session.clearProgressHandlers()
            return
        ended, tracker = threading.Event(), self.session.sparkContext.statusTracker()

        def watch() -> None:
            with contextlib.suppress(Exception):
                while not ended.wait(0.5):
                    for stage in filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())):
                        progress(stage.numCompletedTasks, stage.numTasks)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self.session.stop()


def _own_settings(master: str) -> dict[str, str]:
    """For a JVM that Tilewave starts itself. Under spark-submit, its flags decide instead."""
    if not shutil.which(
        "java", path=os.path.join(os.environ["JAVA_HOME"], "bin") if os.getenv("JAVA_HOME") else None
    ):
        raise EngineError("Spark needs Java 17 or later. Install it, set JAVA_HOME, or use --engine dask.")
    settings = {
        "spark.master": master,
        "spark.app.name": "tilewave",
        "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={_QUIET_LOG.as_uri()}",
        "spark.ui.showConsoleProgress": "false",
    }
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        settings |= {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    return settings


def _encode_partition(
    pipeline: Pipeline,
    reading: Reading,
    rules: Rules,
    staging: Location,
    tasks: Tasks,
    batches: Iterable[pa.RecordBatch],
) -> list[Receipt]:
    numbers = [number for batch in batches for number in batch.column(0).to_pylist()]
    return [encode_splits(pipeline, reading, rules, staging, tasks[number]) for number in numbers]
