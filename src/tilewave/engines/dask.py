"""Jobs on Dask: one partition of a bag per task. A bag, because a frame would cost a second to import."""

import contextlib
import logging
import pickle
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import dask
import dask.bag
import dask.threaded
from dask.system import CPU_COUNT

from tilewave import fs
from tilewave.engines.base import ASSUMED_WORKERS, Encode, Progress, Tasks, encode_splits
from tilewave.engines.mailboxes import Mailboxes
from tilewave.engines.profile import Profile
from tilewave.engines.shipping import engine_errors, shipped
from tilewave.errors import EngineError, StorageError, shorten
from tilewave.fs import Location
from tilewave.outputs.publish import RUN_MARKER
from tilewave.pipeline import Pipeline
from tilewave.tasks.reader import InputReader
from tilewave.tasks.rules import RowRules
from tilewave.tasks.shuffle.messages import Feed, Message, Stage, Step
from tilewave.tasks.task import Receipt

_RETRIES = 3
_SECONDS_TO_WAIT_FOR_A_WORKER = 300
_POLL_SECONDS = 0.05
_Result = TypeVar("_Result")


def _configure(profile: Profile) -> Any:
    return dask.config.set(
        {key: dask.config.interpret_value(value) for key, value in profile.settings.items()}
    )


@contextlib.contextmanager
def _stopping_tasks_on_failure(staging: Location) -> Iterator[None]:
    try:
        with engine_errors("Dask"):
            yield
    except BaseException:
        with contextlib.suppress(StorageError):
            fs.remove(staging / RUN_MARKER)
        raise


class DaskThreads:
    """This machine's cores. Parsing, the kernels and the writer all release the GIL."""

    def __init__(self, profile: Profile) -> None:
        self.workers: int = profile.workers or CPU_COUNT
        self._profile = profile

    def run(
        self, reader: InputReader, rules: RowRules, staging: Location, tasks: Tasks, progress: Progress
    ) -> list[Receipt]:
        return self._map(
            [partial(encode_splits, reader, rules, staging, each) for each in tasks], staging, progress
        )

    def exchange(
        self,
        pipeline: Pipeline,
        staging: Location,
        progress: Progress,
        feeds: Sequence[Feed],
        stages: Sequence[Stage],
    ) -> list[Message]:
        sources = [
            partial(start, task, [splits]) for rows, start in feeds for task, splits in enumerate(rows)
        ]
        # In the run's own folder, what a kill leaves is cleared by the next run.
        parent = staging.path if staging.is_local else dask.config.get("temporary_directory", None)
        with (
            fs.storage_errors("shuffle", staging),
            tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch,
        ):
            for number, (addresses, step) in enumerate(stages):
                mailboxes = Mailboxes(Path(scratch, str(number)))
                self._map([partial(_send, mailboxes, each) for each in sources], staging, progress)
                sources = [partial(_receive, mailboxes, step, address) for address in range(addresses)]
            sent = self._map([lambda source=each: list(source()) for each in sources], staging, progress)
        return list(chain.from_iterable(sent))

    def _map(
        self, work: Sequence[Callable[..., _Result]], staging: Location, progress: Progress
    ) -> list[_Result]:
        done = count(1)

        def run(number: int) -> list[_Result]:
            result = work[number]()
            progress(next(done), len(work))
            return [result]

        bag = dask.bag.from_sequence(range(len(work)), partition_size=1).map(run)
        # Leaving the block waits for the threads, so none writes after the folder is cleared.
        with (
            _configure(self._profile),
            ThreadPoolExecutor(self.workers) as pool,
            ThreadPoolExecutor(1) as scheduler,
            _stopping_tasks_on_failure(staging),
        ):
            # Given the scheduler's name, Dask would import `distributed`.
            computing = scheduler.submit(bag.compute, scheduler=dask.threaded.get, pool=pool)
            # Once Polars is imported, Ctrl-C no longer ends a wait that has no timeout.
            while not computing.done():
                wait([computing], _POLL_SECONDS)
            return [result for (result,) in computing.result()]

    def close(self) -> None:
        pass


def _send(mailboxes: Mailboxes, source: Callable[[], Iterable[Message]]) -> None:
    mailboxes.send(source())


def _receive(mailboxes: Mailboxes, step: Step, address: int) -> Iterable[Message]:
    return step(address, mailboxes.receive(address))


class DaskCluster:
    def __init__(self, profile: Profile) -> None:
        from distributed import Client

        # They log whole tracebacks of failures that Tilewave reports itself.
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        with contextlib.ExitStack() as stack:
            stack.enter_context(_configure(profile))
            try:
                self._client = stack.enter_context(Client(profile.address, set_as_default=False))
                # No wait for a worker here: an adaptive cluster starts none until it has tasks.
                threads = sum(self._client.nthreads().values())
                self.workers: int = profile.workers or threads or ASSUMED_WORKERS
            except Exception as error:
                raise EngineError(
                    f"Dask cannot start: {shorten(str(error), 300)}. Check the profile's `address`."
                ) from None
            self._stack = stack.pop_all()

    def run(
        self, reader: InputReader, rules: RowRules, staging: Location, tasks: Tasks, progress: Progress
    ) -> list[Receipt]:
        # As bytes both ways, so that the scheduler needs no Tilewave.
        bag = dask.bag.from_sequence([pickle.dumps(task) for task in tasks], partition_size=1)
        encode = partial(encode_splits, reader, rules, staging)
        bag = bag.map_partitions(shipped(_encode_partition, reader.pipeline, encode))
        return [
            pickle.loads(each) for part in self._compute(bag.to_delayed(), staging, progress) for each in part
        ]

    def exchange(
        self,
        pipeline: Pipeline,
        staging: Location,
        progress: Progress,
        feeds: Sequence[Feed],
        stages: Sequence[Stage],
    ) -> list[Message]:
        from tilewave.engines.dask_shuffle import messages_in, started, through

        parts = [
            part
            for rows, start in feeds
            for part in started(pipeline, partial(_start_pickled, start), list(map(pickle.dumps, rows)))
        ]
        frames = self._compute(through(pipeline, parts, stages, "p2p"), staging, progress)
        return [message for frame in frames for message in messages_in(frame)]

    def _compute(self, parts: list[Any], staging: Location, progress: Progress) -> list[Any]:
        futures = []
        try:
            with _stopping_tasks_on_failure(staging):
                futures = self._client.compute(parts, retries=_RETRIES)
                results = self._gather(futures, progress)
                return [results[future.key] for future in futures]
        except BaseException:
            with contextlib.suppress(Exception):
                self._client.cancel(futures)
            raise

    def _gather(self, futures: list[Any], progress: Progress) -> dict[Any, Any]:
        """Not `as_completed`, which waits for ever on a cluster that has lost all its workers."""
        results: dict[Any, Any] = {}
        for poll in count(1):
            for future in futures:
                if future.key not in results and future.done():
                    with contextlib.suppress(TimeoutError):
                        results[future.key] = future.result(timeout=_SECONDS_TO_WAIT_FOR_A_WORKER)
                        progress(len(results), len(futures))
            if len(results) == len(futures):
                break
            time.sleep(_POLL_SECONDS)
            if poll % 100 == 0:
                self._wait_for_a_worker()
        return results

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_SECONDS_TO_WAIT_FOR_A_WORKER)
        except TimeoutError:
            raise EngineError(
                f"Dask has had no worker for {_SECONDS_TO_WAIT_FOR_A_WORKER} seconds. "
                "Start one with `dask worker`."
            ) from None

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._stack.close()


def _start_pickled(start: Callable[..., Iterable[Message]], task: int, splits: bytes) -> Iterable[Message]:
    return start(task, [pickle.loads(splits)])


def _encode_partition(_: Pipeline, encode: Encode, tasks: list[bytes]) -> list[bytes]:
    return [pickle.dumps(encode(pickle.loads(task))) for task in tasks]
