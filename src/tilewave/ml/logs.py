"""Raw logs as a data set, encoded as they are loaded, by the reader and the encoder of a job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tilewave.errors import DataError, SpecError, suggest
from tilewave.ml.dataset import Dataset, selection_of
from tilewave.ml.paths import Day, Paths, locations
from tilewave.ml.pieces import Selection
from tilewave.ml.specs import AnyPipeline, as_pipeline
from tilewave.spec.location import Location
from tilewave.storage.reading.listing import list_files
from tilewave.storage.reading.options import InputOptions
from tilewave.storage.reading.source import Reading
from tilewave.storage.reading.splits import Split, plan_tasks
from tilewave.storage.rejects import describe, in_input_order
from tilewave.storage.sampling import Sample
from tilewave.storage.task import Rules, _Stop, _Task

# Pieces are planned as for this many workers, so that they are small and a shuffle mixes many of them.
_READERS = 16_384


def open_logs(
    path: Paths,
    pipeline: AnyPipeline,
    *,
    start: Day | None = None,
    end: Day | None = None,
    sample: Mapping[str, Any] | None = None,
    split: str | None = None,
    labelled_only: bool = False,
    **options: Any,
) -> Dataset:
    """Like `tilewave.open`, for CSV, JSON Lines or Parquet logs whose features are never stored.

    `path` may be a glob. `options` are the keys of a job's `input`, and `sample` is a job's `sample`.
    """
    pipeline = as_pipeline(pipeline)
    reading = Reading(
        pipeline,
        InputOptions.parse(options | {"path": "logs"}, "open_logs"),
        None if sample is None else Sample.parse(sample, "open_logs: sample"),
        origin="open_logs: ",
    )
    _check_sample(reading, split)
    listed = [file for pattern in locations(path, start, end) for file in list_files(pattern)]
    files, rules = reading.inspect(listed)
    schema = rules.schema(pipeline)
    if len(set(schema.names)) < len(schema):
        raise SpecError("open_logs: sample: it adds a column that the pipeline gives too. Rename that.")
    pieces = [LogPiece(reading, rules, splits) for splits in plan_tasks(files, _READERS)]
    return Dataset(pipeline, schema, pieces, selection_of(pipeline, split, labelled_only))


def _check_sample(reading: Reading, split: str | None) -> None:
    splits = (reading.sample.splits if reading.sample else None) or {}
    if split is not None and split not in splits:
        remedy = suggest(split, splits, "splits") if splits else "Give `sample` with `splits`."
        raise SpecError(f'split: there is no split "{split}". {remedy}')
    if reading.sample and reading.sample.negatives and not reading.pipeline.label:
        raise SpecError("open_logs: sample.negatives: the pipeline has no `label` to tell negatives by.")


@dataclass(frozen=True)
class LogPiece:
    reading: Reading
    rules: Rules
    splits: Sequence[Split]

    def read(self, selection: Selection) -> Iterator[pa.Table]:
        task = _UnstagedTask(self.reading.pipeline, self.rules, Location("memory", ""))
        try:
            for batch in task.batches(self.reading.chunks(self.splits)):
                yield selection.apply(pa.table(batch))
        except _Stop:
            first = in_input_order([task.receipt])[0]
            raise DataError(
                f"{describe(first.place)}: {first.reason}\n"
                "To set bad rows aside, store the features by a job with `max_bad_rows`."
            ) from None

    def count(self, selection: Selection) -> int:
        return sum(map(len, self.read(selection)))


class _UnstagedTask(_Task):
    def look_for_run(self) -> None:
        """Nothing is published, so there is no run that could be called off."""
