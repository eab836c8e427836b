"""The rows to train on: a bounded sample in memory, and all of them by way of an engine."""

import contextlib
import os
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, repeat
from typing import Any, Protocol

import numpy as np

from tilewave.columns.rebatching import slice_evenly
from tilewave.fs import Location
from tilewave.kernels.compiler import Integers
from tilewave.loading.batch import as_packed
from tilewave.loading.blocks import Block
from tilewave.loading.dataset import Dataset
from tilewave.model.holdout import Holdout, Parts
from tilewave.model.passes import (
    Examples,
    Numbering,
    Share,
    Sums,
    Work,
    added,
    blocks_of,
    rows_per_block,
)
from tilewave.model.products import Wiring
from tilewave.model.spool import Spool, room
from tilewave.pipeline import Pipeline
from tilewave.pipeline.batches import row_values
from tilewave.tasks.shuffle.messages import Feed, Kind, Message

_SAMPLED_VALUES, _MOST_SAMPLED_ROWS, _SAMPLED_PIECES = 32_000_000, 300_000, 40
_RUN_ROWS, _ROWS_FOR_REPEATS = 512, 65_536
# Sums are made in as many shares on any machine of up to this many cores, and so have the same bits.
_SHARES = 8


class Rows(Protocol):
    def sums(self, work: Work) -> Sums: ...


@dataclass(frozen=True)
class Sample:
    examples: Sequence[Examples]
    share: float
    """Of all rows."""
    pool: ThreadPoolExecutor
    folds: Sequence[Sequence[Parts]]
    """For each fold, the `parts` of each of the examples."""

    @classmethod
    def drawn(
        cls, dataset: Dataset, is_dated: bool, seed: int, pool: ThreadPoolExecutor
    ) -> tuple["Sample", Holdout]:
        """Runs of neighbouring rows, from pieces all over the data set."""
        pipeline, pieces, random = dataset.pipeline, dataset.pieces, np.random.default_rng(seed)
        wanted, firsts = (
            min(_MOST_SAMPLED_ROWS, _SAMPLED_VALUES // row_values(pipeline)),
            [0, *accumulate(pieces.counts)],
        )
        count = min(len(pieces), max(_SAMPLED_PIECES, -(-len(pieces) * wanted // dataset.rows)))
        chosen = np.linspace(0, len(pieces) - 1, count).round().astype(int).tolist()
        share = wanted / sum(pieces.counts[at] for at in chosen)

        run_rows = min(_RUN_ROWS, 1 + wanted // 200, rows_per_block(pipeline))
        # Even a small sample has a block for each thread.
        block_runs = max(1, min(rows_per_block(pipeline), max(4096, dataset.rows // _SHARES)) // run_rows)

        def runs(at: int, offset: float) -> Iterator[tuple[Block, Integers]]:
            first = firsts[at]
            for number, run in enumerate(slice_evenly(blocks_of(pieces, at, pipeline), run_rows)):
                if int((number + 1) * share + offset) > int(number * share + offset):
                    yield run, np.arange(first, first + run.num_rows)
                first += run.num_rows

        def blocks(at: int, offset: float) -> list[tuple[Block, Integers]]:
            found = list(runs(at, offset))
            groups = (found[first : first + block_runs] for first in range(0, len(found), block_runs))
            # Two blocks are always copied, and so keep no piece's memory alive.
            return [
                (
                    Block.joined([*(run for run, _ in each), each[0][0].slice(0, 0)]),
                    np.concatenate([at for _, at in each]),
                )
                for each in groups
            ]

        drawn = [each for own in pool.map(blocks, chosen, random.random(count)) for each in own]
        holdout = Holdout.of(pipeline, [block.others for block, _ in drawn], dataset.rows, is_dated, seed)
        wiring, sizes = Wiring(pipeline), [block.num_rows for block, _ in drawn]
        batches = list(pool.map(lambda each: each[0].to_batch(pipeline), drawn))
        first = batches[: 1 + np.searchsorted(np.cumsum(sizes), _ROWS_FOR_REPEATS)]
        labels = np.concatenate([np.nan_to_num(each.label) for each in first])
        holdout = holdout.with_key(wiring, list(map(as_packed, first)), labels)
        folds = [
            [
                fold.parts(block.others, at, partial(wiring.digests, as_packed(batch)))
                for (block, at), batch in zip(drawn, batches, strict=True)
            ]
            for fold in holdout.folds()
        ]
        examples = list(pool.map(Examples.of, batches, repeat(wiring), folds[0]))
        return cls(examples, sum(sizes) / dataset.rows, pool, folds), holdout

    def bytes_of_all(self) -> float:
        """About what the examples of all rows take."""
        return sum(len(pickle.dumps(each, protocol=5)) for each in self.examples) / self.share

    def in_each_fold(self) -> list["Sample"]:
        return [
            replace(
                self,
                examples=[each._replace(parts=own) for each, own in zip(self.examples, parts, strict=True)],
            )
            for parts in self.folds
        ]

    def renumbered(self, numbering: Numbering) -> "Sample":
        return replace(self, examples=[each.renumbered(numbering) for each in self.examples])

    def sums(self, work: Work) -> Sums:
        shares = min(_SHARES // 2, len(self.examples))
        return added(list(self.pool.map(work, (self.examples[at::shares] for at in range(shares)))))


@dataclass(frozen=True)
class AllRows:
    pipeline: Pipeline
    shares: Sequence[Share]
    holdout: Holdout
    engine: Any
    on_pass: Callable[[], None]
    numbering: Numbering | None = None

    @classmethod
    @contextlib.contextmanager
    def opened(
        cls, dataset: Dataset, holdout: Holdout, size: float, engine: Any, on_pass: Callable[[], None]
    ) -> Iterator["AllRows"]:
        """`size` estimates the bytes of all examples. As many shares as fit are spooled."""
        pieces, firsts = dataset.pieces, [0, *accumulate(dataset.pieces.counts)]
        shares, start, fitting_rows = [], 0, dataset.rows * room() / size
        with contextlib.ExitStack() as stack:
            for own in pieces.divided(-(-engine.workers // _SHARES) * _SHARES):
                spool = Spool(has_room=firsts[start + len(own)] <= fitting_rows)
                shares.append(Share(own, firsts[start], stack.enter_context(contextlib.closing(spool))))
                start += len(own)
            yield cls(dataset.pipeline, shares, holdout, engine, on_pass)

    def renumbered(self, numbering: Numbering) -> "AllRows":
        return replace(self, numbering=numbering)

    def sums(self, work: Work) -> Sums:
        feed = Feed(self.shares, partial(_sums_of_share, self.pipeline, self.holdout, self.numbering, work))
        with tempfile.TemporaryDirectory(prefix="tilewave-") as scratch:
            sent = self.engine.exchange(self.pipeline, Location.parse(scratch), lambda *_: None, [feed], [])
        self.on_pass()
        return added([each.content() for each in sorted(sent, key=lambda each: each.task)])


def _sums_of_share(
    pipeline: Pipeline,
    holdout: Holdout,
    numbering: Numbering | None,
    work: Work,
    task: int,
    shares: Iterable[Share],
) -> Iterator[Message]:
    for share in shares:
        examples = share.examples(pipeline, holdout)
        sums = work((each.renumbered(numbering) for each in examples) if numbering else examples)
        yield Message.of(0, task, 0, Kind.RESULT, sums)


def new_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(_SHARES // 2, os.cpu_count() or 1))
