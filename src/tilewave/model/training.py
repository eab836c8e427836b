"""`tilewave.train`: from a source to a model's file."""

import contextlib
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any, Literal

import numpy as np

from tilewave import fs
from tilewave.engines.profile import Profile, choose_profile
from tilewave.engines.start import start_engine
from tilewave.errors import SpecError, ending
from tilewave.fs import Location
from tilewave.jobs.definition import Job, PathTemplate, is_job_file
from tilewave.jobs.runner import Runner
from tilewave.jobs.schedule import periods_of
from tilewave.kernels.compiler import Integers
from tilewave.kernels.hashing import seed_of
from tilewave.loading import folders
from tilewave.loading.arguments import check_whole
from tilewave.loading.dataset import Dataset
from tilewave.loading.finding import Day, Paths
from tilewave.model.file import refuse_other_file
from tilewave.model.fitting import fit
from tilewave.model.model import Model, refuse_size
from tilewave.outputs.options import OutputOptions
from tilewave.pipeline import Pipeline
from tilewave.pipeline.diff import changes_outside_features, differences
from tilewave.spec.dates import is_dated, is_hourly

Path = str | os.PathLike[str]


def train(
    source: Paths,
    out: Path,
    *,
    start_from: Path | None = None,
    start: Day | None = None,
    end: Day | None = None,
    engine: Literal["dask", "spark"] | None = None,
    conf: Path | None = None,
    seed: int = 0,
    progress: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """Fit a linear model, write it to `out`, and return what `tilewave train --json` prints.

    `source` is what `tilewave.open` takes, or a job. With `start_from`, it holds only the rows that are new
    to that model. `progress` is called with a line of text at each step.
    """
    started, target, show = time.perf_counter(), Location.parse(out), progress or (lambda line: None)
    check_whole(0, seed=seed)
    refuse_other_file(target)
    earlier = None if start_from is None else Model.load(start_from)
    job = Job.from_file(source) if is_job_file(source) else None  # type: ignore[arg-type]
    profile = choose_profile(None if conf is None else os.fspath(conf), engine, bool(job and job.needs_spark))
    with contextlib.ExitStack() as stack:
        started_engine = cache(lambda: stack.enter_context(contextlib.closing(start_engine(profile))))
        if job:
            _check_pipeline(job.pipeline, earlier)
            scratch = stack.enter_context(_scratch(profile, target))
            source, start, end = _run(job, start, end, scratch, profile, started_engine, show), None, None
        dataset = folders.open(source, start=start, end=end)
        _check_pipeline(dataset.pipeline, earlier)
        new, files = _not_yet_learned(dataset, earlier)
        if earlier and dataset.rows and not new.rows:
            model = earlier
        else:
            outputs = {piece.part.location.parent for piece in new.pieces.items}  # type: ignore[attr-defined]
            model = fit(new, len(outputs) > 1, earlier, seed, started_engine, show)
            model.learned = model.learned and model.learned._replace(files=files)
        known = {"known_rows": dataset.rows - new.rows, "unchanged": model is earlier}
    model.save(target.url)
    own = {"out": target.url, "fingerprint": model.pipeline.fingerprint}
    return ending() | own | known | model.training | {"seconds": round(time.perf_counter() - started, 3)}


def _not_yet_learned(dataset: Dataset, earlier: Model | None) -> tuple[Dataset, Integers]:
    """So a retry learns no row twice. Also gives the digests of the earlier files and of these."""
    known = earlier.learned.files if earlier and earlier.learned else np.zeros(0, np.int64)
    parts = [piece.part for piece in dataset.pieces.items]  # type: ignore[attr-defined]
    # A rerun writes the same bytes under another name. Only another tool's file has no checksum.
    names = [
        str(tuple(each.checksums.checkpoints[-1]) if each.checksums else each.location) for each in parts
    ]
    digests = {name: seed_of(name) for name in set(names)}
    files = np.array([digests[name] for name in names], np.uint64).view(np.int64)
    if (is_known := np.isin(files, known)).any():
        items = list(compress(dataset.pieces.items, ~is_known))
        dataset = Dataset(dataset.pipeline, replace(dataset.pieces, items=items))
    return dataset, np.union1d(known, files)


def _check_pipeline(pipeline: Pipeline, earlier: Model | None) -> None:
    if not pipeline.label:
        raise SpecError(f"{pipeline.origin}label: there is no label to predict. Add this key.")
    refuse_size(pipeline)
    if not earlier:
        return
    theirs = earlier.pipeline
    labels = (str(each) for each in changes_outside_features(theirs, pipeline) if each.name != "keep")
    if changes := [*differences(theirs, pipeline), *labels]:
        listed = "".join(f"\n  {change}" for change in changes[:10])
        raise SpecError(
            f"{theirs.origin}this model has other features or labels. Train a new one on all dates.{listed}"
        )
    if not earlier.learned:
        raise SpecError(
            f"{theirs.origin}this model was fitted elsewhere, so it knows nothing of its rows. Train anew."
        )


@contextlib.contextmanager
def _scratch(profile: Profile, model: Location) -> Iterator[Location]:
    """On a cluster it lies beside the model, where the workers must reach."""
    if not profile.address:
        with tempfile.TemporaryDirectory(prefix="tilewave-") as folder:
            yield Location.parse(folder)
        return
    try:
        yield (beside := model.parent / f".features-{uuid.uuid4().hex[:12]}")
    finally:
        fs.remove_tree(beside)


def _run(
    job: Job,
    start: Day | None,
    end: Day | None,
    scratch: Location,
    profile: Profile,
    engine: Callable[[], Any],
    show: Callable[[str], None],
) -> list[str]:
    """Into compact folders, and never into the job's own output. The time is kept, for holding rows out."""
    name = (
        "{date}T{hour}"
        if is_hourly(job.source_text)
        else "{date}"
        if is_dated(job.source_text)
        else "features"
    )
    spec = job.spec.pipeline
    taken = {*spec.keep, *(label.column for label in spec.all_labels)}
    kept = spec.model_copy(update={"keep": (*spec.keep, *({spec.time.column} - taken if spec.time else ()))})
    keys = {"pipeline": kept, "output": OutputOptions(storage="compact")}
    own = replace(
        job,
        spec=job.spec.model_copy(update=keys),
        pipeline=Pipeline.from_spec(kept, job.pipeline.origin),
        output=PathTemplate(name, scratch),
    )
    first, last = (
        each if each is None or isinstance(each, str) else each.isoformat() for each in (start, end)
    )
    found = []
    for outcome in Runner(own, profile, allow_mixed=True, history=job, engine=engine).run(
        periods_of(own, None, first, last)
    ):
        if outcome.error:
            raise outcome.error
        show(f"Encoded {outcome.period or 'the input'}")
        found.append(outcome.folder.url)
    return found
