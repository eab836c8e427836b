"""The first step of a round: reading a task's rows as events, and sending them to the buckets."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tilewave import fs
from tilewave.columns.buffers import from_numpy, null_mask
from tilewave.errors import BadValuesError, DataError, MissingInputError, SpecError
from tilewave.fs import Location
from tilewave.inputs.chunks import Chunk, Reject, regrouped
from tilewave.kernels.compiler import Integers
from tilewave.outputs.publish import RUN_MARKER
from tilewave.past.cells import Cells
from tilewave.past.events import Definition, Events, read_times
from tilewave.past.ordering import stable_order
from tilewave.past.records import Group
from tilewave.past.spans import Span, spans_of, union
from tilewave.past.windows import Window
from tilewave.pipeline import Pipeline
from tilewave.tasks.budget import over_budget
from tilewave.tasks.rules import RowRules
from tilewave.tasks.shuffle.completing import REJECT, Completer, Inbox, Piece, with_columns
from tilewave.tasks.shuffle.messages import Kind, Message, Report

_CHUNK_ROWS = 65_536
_PIECE_ROWS, _PIECE_VALUES = 1 << 18, 1 << 23
_SAMPLED_ROWS, _SAMPLED_RECORDS = 16_384, 256


def piece_rows(windows: Sequence[Window]) -> int:
    """Rows to sort at once, and half of those that a task or a bucket should have."""
    return min(_PIECE_ROWS, _PIECE_VALUES // sum((max(1, 4 * each.series[0].length) for each in windows), 1))


class Rows(NamedTuple):
    """How a task's rows are read."""

    pipeline: Pipeline
    rules: RowRules
    read: Callable[[Any], Iterable[Chunk]]
    """Of what a `Kind.ROWS` message carries."""

    def chunks(self, carried: Iterable[Any]) -> Iterator[Chunk]:
        return (chunk for each in carried for chunk in self.read(each))


class Route(NamedTuple):
    """Where the records of one definition go."""

    subject: str
    definition: Definition
    cuts: Mapping[tuple[str, ...], Cells]


class _Scanned(NamedTuple):
    known: dict[str, pa.Array]
    good: Integers
    events: list[Events]


@dataclass(frozen=True)
class Scan:
    rows: Rows
    routes: Sequence[Route]
    buckets: int
    staging: Location | None
    """With none, a failure raises. With one, it goes in the report and cancels the run."""
    earlier: Sequence[Window] = ()
    """Those that the round before has answered."""
    wants_answers: bool = True

    def start(self, task: int, carried: Iterable[Any]) -> Iterator[Message]:
        return self._messages(task, carried, None)

    def resume(self, task: int, messages: Iterator[Message]) -> Iterator[Message]:
        inbox = Inbox.of(messages, self.earlier)
        yield from self._messages(task, inbox.rows, inbox.columns)
        yield from inbox.reports

    def survey(
        self, task: int, carried: Iterable[Any], is_whole: bool, period: Span | None
    ) -> Iterator[Message]:
        """Reports when the rows are, if `is_whole`, and the keys of the first ones."""
        reports = [Report(route.subject) for route in self.routes]
        time = self.routes[0].definition.time.input()
        try:
            for chunk in self._chunks(carried, Report("")):
                times = self._good_rows(chunk, {}, lambda source: read_times(source, time), Report(""))
                spans = spans_of(np.sort(times.events)) if len(times.good) else []
                if period and spans:
                    reports[0].rows_outside += int(
                        np.count_nonzero((times.events < period.first) | (times.events > period.last))
                    )
                for report, route in zip(reports, self.routes, strict=True):
                    report.rows, report.spans = report.rows + chunk.num_rows, union([*report.spans, *spans])
                    report.samples = report.samples or self._samples(chunk, route.definition)
                if not is_whole:
                    break
        except (SpecError, DataError, MissingInputError) as error:
            reports[0].failure = error
        return (Message.of(0, task, 0, Kind.REPORT, report) for report in reports)

    def _samples(self, chunk: Chunk, definition: Definition) -> dict[tuple[str, ...], list[Cells]]:
        _, good, events = self._good_rows(chunk.slice(0, _SAMPLED_ROWS), {}, definition.read_keys, Report(""))
        samples = {}
        for by, windows in definition.by_keys.items() if len(good) else ():
            records = Group(windows).distinct(events)
            samples[by] = [
                records.take(
                    np.linspace(0, records.count - 1, _SAMPLED_RECORDS * bool(records.count), dtype=int)
                )
            ]
        return samples

    def _messages(self, task: int, carried: Iterable[Any], earlier: Completer | None) -> Iterator[Message]:
        report, orders, outbox = Report(self.routes[0].subject), count(), list[Message]()

        def keep(kind: Kind, content: object) -> int:
            order = next(orders)
            if self.wants_answers:
                outbox.append(Message.of((task + order) % self.buckets, task, order, kind, content))
            return order

        def kept() -> Iterator[Any]:
            for each in carried:
                keep(Kind.ROWS, each)
                yield each

        try:
            for scanned in self._pieces(kept(), earlier, report):
                piece, shares = self._divided(scanned, report)
                order = keep(Kind.PIECE, piece)
                yield from _emptied(outbox)
                for bucket, share in enumerate(shares):
                    yield Message.of(bucket, task, order if self.wants_answers else -1, Kind.RECORDS, share)
        except (SpecError, DataError, MissingInputError) as error:
            if not self.staging:
                raise
            report.failure = error
            fs.remove(self.staging / RUN_MARKER)
        yield from outbox
        yield Message.of(0, 0, -1, Kind.REPORT, report)

    def _chunks(self, carried: Iterable[Any], report: Report) -> Iterator[Chunk]:
        def counted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
            for chunk in chunks:
                self._count_bad(chunk.rejects, report)
                yield chunk

        rows = min(_CHUNK_ROWS, self._piece_rows)
        for views in regrouped(counted(self.rows.chunks(carried)), rows):
            exploded = self.rows.rules.exploded(Chunk(views.batch, views.locate), rows)
            yield from (chunk for chunk in counted(exploded) if chunk.num_rows)

    @cached_property
    def _piece_rows(self) -> int:
        return piece_rows([each for route in self.routes for each in route.definition.windows])

    def _pieces(
        self, carried: Iterable[Any], earlier: Completer | None, report: Report
    ) -> Iterator[list[_Scanned]]:
        def read(source: Any) -> list[Events]:
            return [route.definition.read(source) for route in self.routes]

        piece: list[_Scanned] = []
        for chunk in self._chunks(carried, report):
            if not piece and self.staging and not fs.exists(self.staging / RUN_MARKER):
                report.stopped = True
                return
            report.rows += chunk.num_rows
            piece.append(
                self._good_rows(chunk, earlier.next(chunk.num_rows) if earlier else {}, read, report)
            )
            if sum(len(each.known[REJECT]) for each in piece) >= self._piece_rows:
                yield piece
                piece = []
        if piece:
            yield piece

    def _good_rows(
        self, chunk: Chunk, known: dict[str, pa.Array], read: Callable[[Any], Any], report: Report
    ) -> Any:
        bad = known.get(REJECT, pa.nulls(chunk.num_rows, pa.binary()))
        whole, good, found = with_columns(chunk.batch, known), np.flatnonzero(null_mask(bad)), None
        while len(good) and found is None:
            try:
                batch = whole if len(good) == len(whole) else whole.take(from_numpy(good))
                found = read(self.rows.rules.source(self.rows.pipeline, batch))
            except BadValuesError as error:
                if not self.staging:
                    raise
                if report.subject:
                    bad = self._with_rejects(bad, chunk, good[error.rows], error, report)
                good = np.delete(good, error.rows)
        return _Scanned(known | {REJECT: bad}, good, [] if found is None else found)

    def _with_rejects(
        self, bad: pa.Array, chunk: Chunk, rows: Integers, error: BadValuesError, report: Report
    ) -> pa.Array:
        pickled, seen = bad.to_pylist(), set[Reject]()
        for index, row in enumerate(rows.tolist()):
            place, text = chunk.locate(row)
            if (reject := Reject(place, error.reason(index), text, error.column)) not in seen:
                seen.add(reject)
                self._count_bad([reject], report)
            pickled[row] = pickle.dumps(reject)
        return pa.array(pickled, pa.binary())

    def _count_bad(self, rejects: Sequence[Reject], report: Report) -> None:
        if rejects:
            report.bad_rows, report.first_bad = report.bad_rows + len(rejects), report.first_bad or rejects[0]
            if report.bad_rows > self.rows.rules.max_bad_rows:
                raise over_budget(report.first_bad, self.rows.rules.max_bad_rows)

    def _divided(self, scanned: list[_Scanned], report: Report) -> tuple[Piece, list[dict[Any, Any]]]:
        """Each bucket's share has the records of each group, under its first window's name."""
        known = pa.record_batch(
            {name: pa.concat_arrays([each.known[name] for each in scanned]) for name in scanned[0].known}
        )
        good = (
            np.flatnonzero(null_mask(known[REJECT])) if known[REJECT].null_count < len(known) else slice(None)
        )
        places, times = dict[str, Any](), np.zeros(0, np.int64)
        shares: list[dict[Any, Any]] = [{} for _ in range(self.buckets)]
        for at, (_, definition, cuts) in enumerate(self.routes):
            events = Events.joined(
                [each.events[at] for each in scanned if each.events] or [definition.no_events()]
            )
            by_time = stable_order(events.times)
            for by, windows in definition.by_keys.items():
                group, own = Group(windows), np.full(len(known), -1, np.int32)
                records, own[good] = group.records(events, by_time)
                places |= dict.fromkeys((each.name for each in windows), own)
                for share, divided in zip(shares, group.divided(records, cuts[by]), strict=True):
                    share[windows[0].name] = divided
            if any(each.kind == "age" for each in definition.windows):
                times = np.zeros(len(known), np.int64)
                times[good] = events.times
        in_order = events.times[by_time]
        report.spans = union(
            [*report.spans, *spans_of(-in_order[::-1] if definition.is_outcome else in_order)]
        )
        return Piece(known, places, times), shares


def _emptied(messages: list[Message]) -> Iterator[Message]:
    while messages:
        yield messages.pop()
