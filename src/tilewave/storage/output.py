"""Writing one feature folder, from the check of its mode to its manifest."""

import contextlib
import datetime
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tilewave.errors import DataError, EngineError, MissingInputError, OutputError, StorageError
from tilewave.pipeline import Pipeline
from tilewave.spec.location import Location
from tilewave.storage import files
from tilewave.storage.health import Health
from tilewave.storage.manifest import FORMAT_VERSION, MANIFEST, SUCCESS, InputFile, Manifest, Rows
from tilewave.storage.parts import write_part
from tilewave.storage.publish import Publication
from tilewave.storage.rejects import in_input_order, over_budget, stage_rejects
from tilewave.storage.task import Receipt, Rules
from tilewave.storage.verify import listing_problems
from tilewave.storage.zone_rules import zone_rules
from tilewave.version import __version__

Mode = Literal["error", "overwrite", "update"]


class Written(NamedTuple):
    manifest: Manifest
    skipped: bool


@dataclass(frozen=True)
class Output:
    folder: Location
    mode: Mode
    pipeline: Pipeline
    rules: Rules
    inputs: list[InputFile] = field(default_factory=list)
    """Empty for a frame or a table, which is therefore never current."""
    settings: dict[str, Any] = field(default_factory=dict)

    def write(self, run_tasks: Callable[[Location], Sequence[Receipt]]) -> Written:
        """`run_tasks` gets the staging folder, and returns one receipt per task, in row order."""
        refuse_overlap(self.folder, (Location.parse(file.path) for file in self.inputs))
        _refuse_nesting(self.folder)
        with Publication(self.folder) as publication:
            if previous := publication.previous:
                if (self.mode == "update" or publication.restored) and self._is_current(previous):
                    return Written(previous, skipped=True)
                if self.mode == "error":
                    update = ", or to `update` to do so only if something changed" if self.inputs else ""
                    raise OutputError(
                        f"{self.folder}: features are already there. "
                        f"To replace them, set the mode to `overwrite`{update}."
                    )
            receipts = run_tasks(publication.open_staging())
            publication.confirm()
            manifest, staged = self._conclude(receipts, publication)
            self._refuse_emptying(publication.previous, manifest.rows)
            publication.publish(manifest, staged)
        return Written(manifest, skipped=False)

    def _refuse_emptying(self, previous: Manifest | None, rows: Rows) -> None:
        """A failed export must not wipe out the features of a good one."""
        if self.inputs and previous and previous.rows.written and rows.read == rows.rejected:
            kind, cause = (
                (DataError, "every row of the input is bad")
                if rows.read
                else (MissingInputError, "the input has no rows")
            )
            raise kind(
                f"{self.folder}: {cause}, so the {previous.rows.written:,} already there were left alone. "
                "If none is right, remove the folder first."
            )

    def _is_current(self, previous: Manifest) -> bool:
        return (
            bool(self.inputs)
            and (previous.inputs, previous.settings) == (self.inputs, self.settings)
            and previous.load_pipeline() == self.pipeline
            and not listing_problems(self.folder, previous)
        )

    def _conclude(
        self, receipts: Sequence[Receipt], publication: Publication
    ) -> tuple[Manifest, dict[str, str]]:
        rejects = in_input_order(receipts)
        for receipt in receipts:
            if receipt.failure:
                raise receipt.failure
        if len(rejects) > self.rules.max_bad_rows:
            raise over_budget(rejects[0], self.rules.max_bad_rows, in_job=bool(self.settings))
        if any(receipt.stopped for receipt in receipts):
            raise EngineError(
                f"{self.folder}: a worker cannot see this run's folder. On a cluster, the output must be a "
                "folder or a bucket that the driver and all workers share."
            )
        parts = [part for receipt in receipts for part in receipt.parts]
        # With no rows there is still a schema for readers to find.
        parts = parts or [write_part([], self.rules.schema(self.pipeline), publication.staging, 1)]
        digits = max(5, len(str(len(parts))))
        named = {
            f"part-{index:0{digits}}-{publication.run}.parquet": part for index, part in enumerate(parts)
        }
        if rejects:
            named[f"_rejected-{publication.run}.jsonl"] = stage_rejects(
                rejects, receipts, publication.staging
            )
        published = [part.model_copy(update={"name": name}) for name, part in named.items()]
        health = Health(self.pipeline)
        for receipt in receipts:
            if receipt.counts:
                health.merge(receipt.counts)
        rows = Rows(
            read=sum(receipt.rows_read for receipt in receipts),
            written=sum(part.rows for part in parts),
            rejected=len(rejects),
            sampled_out=sum(receipt.sampled_out for receipt in receipts),
        )
        if rows.read != rows.written + rows.rejected + rows.sampled_out:
            raise EngineError(f"{self.folder}: rows went missing ({rows}), so nothing was published.")
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            tilewave_version=__version__,
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            fingerprint=self.pipeline.fingerprint,
            time_zone_rules=zone_rules(self.pipeline),
            pipeline=self.pipeline.to_dict(),
            features=[feature.to_dict() for feature in self.pipeline.features],
            settings=self.settings,
            inputs=self.inputs,
            rows=rows,
            parts=published[: len(parts)],
            rejected=published[-1] if rejects else None,
            health=health.to_dict(),
        )
        return manifest, {name: part.name for name, part in named.items()}


def _refuse_nesting(output: Location) -> None:
    """Readers of a feature folder would take one inside it for part of it."""
    above = output.parent
    # The run may have no right to look that far up.
    with contextlib.suppress(StorageError):
        while above.name:
            if files.exists(above / MANIFEST) and files.exists(above / SUCCESS):
                raise OutputError(
                    f"{output}: this is inside the feature folder {above}. Choose a folder outside it."
                )
            above = above.parent


def refuse_overlap(output: Location, inputs: Iterable[Location]) -> None:
    """Refuse an output that is, holds or lies in an input, also by way of a link."""

    def real(location: Location) -> str:
        return (os.path.realpath(location.path) if location.is_local else location.url).rstrip("/") + "/"

    target = real(output)
    for location in inputs:
        source = real(location)
        if source.startswith(target) or target.startswith(source):
            raise OutputError(
                f"{output}: the output overlaps the input {location}. Choose a folder outside it."
            )
