"""The driver's side: which steps run in which order, and what their reports add up to."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from tilewave.errors import EngineError
from tilewave.fs import InputFile, Location
from tilewave.outputs.manifest import PastRecord, Summary
from tilewave.outputs.summaries import StoredBlock
from tilewave.past.events import Definition
from tilewave.past.records import Group
from tilewave.past.spans import Span, union
from tilewave.past.windows import Window
from tilewave.pipeline.layout import fingerprint_of
from tilewave.tasks.budget import over_budget
from tilewave.tasks.shuffle.buckets import Bucket
from tilewave.tasks.shuffle.completing import Inbox
from tilewave.tasks.shuffle.messages import Feed, Kind, Message, Report, Stage
from tilewave.tasks.shuffle.scanning import Route, Rows, Scan, piece_rows
from tilewave.tasks.task import Receipt, run_task

PAST = "past"
# Runs the feeds and then each stage on an engine, and returns what the last one sends.
Exchange = Callable[[Sequence[Feed], Sequence[Stage]], Iterable[Message]]
# What a task does at last, given its number and its completed rows.
Finish = Callable[[int, Inbox], object]
_FEWEST_BUCKET_ROWS = 25_000
# With no more buckets than this, a frequent key fits in one.
_BUCKETS_WITHOUT_SURVEY = 4


class Log(NamedTuple):
    rows: Rows
    feed: Any
    """As `Feed.rows`."""
    tasks: int
    """0 if only Spark knows."""
    size: int = 0
    """An estimate of its rows, or 0."""


class OutcomeLogs(NamedTuple):
    definition: Definition
    """As the job's own rows are read."""
    theirs: Definition
    logs: Sequence[Log]


@dataclass
class Rounds:
    exchange: Exchange
    log: Log
    staging: Location | None
    workers: int
    outcomes: Sequence[OutcomeLogs] = ()
    earlier: Sequence[StoredBlock] = ()
    period: Span | None = None
    """That of the log's date, if it has one."""
    reports: list[Report] = field(default_factory=list, init=False)
    _surveyed: list[Report] = field(default_factory=list, init=False)

    @property
    def past(self) -> Definition | None:
        pipeline = self.log.rows.pipeline
        return Definition.of(pipeline) if pipeline.spec.past else None

    def survey(self, sought: Sequence[Definition], is_whole: bool) -> list[Span]:
        """Samples the keys. If `is_whole`, it also counts the rows and returns when they are."""
        routes = [Route(each.windows[0].name, each, {}) for each in [*sought, *filter(None, [self.past])]]
        start = partial(
            Scan(self.log.rows, routes, 1, self.staging).survey, is_whole=is_whole, period=self.period
        )
        self._surveyed = self._exchanged([Feed(self.log.feed, start)], [])[0]
        first = [each for each in self._surveyed if each.subject == routes[0].subject]
        size = sum(each.rows for each in first) if is_whole else self.log.size
        self.log = self.log._replace(size=size, tasks=self.log.tasks or len(first))
        return union(span for each in first for span in each.spans)

    def survey_if_large(self) -> None:
        if not self._surveyed and (not self.log.size or self._buckets > _BUCKETS_WITHOUT_SURVEY):
            self.survey(
                [each.definition for each in self.outcomes], is_whole=bool(self.log.rows.rules.explode)
            )

    @property
    def _buckets(self) -> int:
        past, log = self.past, self.log
        if not log.size:
            return max(log.tasks, self.workers)
        # Totals of earlier dates are added up block by block, but their texts are gathered.
        gathered = {each.name for each in past.series.values() if each.kind == "last"} if past else ()
        rows = log.size + sum(one.size for each in self.outcomes for one in each.logs)
        rows += sum(each.block.cells for each in self.earlier if each.block.series in gathered) // 20
        most = 2 * piece_rows(past.windows if past else self.outcomes[0].definition.windows)
        return max(
            1, min(-(-rows // (most * self.workers)) * self.workers, rows // min(most, _FEWEST_BUCKET_ROWS))
        )

    def _route(self, subject: str, definition: Definition) -> Route:
        surveyed = [each.samples for each in self._surveyed if each.subject == definition.windows[0].name]
        # A few buckets get fixed cuts. Every date then has the same ones, and a stored block is read once.
        surveyed = surveyed if self._buckets > _BUCKETS_WITHOUT_SURVEY else []
        cuts = {
            by: Group(windows).cuts([one for each in surveyed for one in each.get(by, ())], self._buckets)
            for by, windows in definition.by_keys.items()
        }
        return Route(subject, definition, cuts)

    def steps(self, wants_answers: bool = True) -> tuple[list[Feed], list[Stage], Sequence[Window]]:
        """Up to the last round's buckets, and the windows that those answer."""
        log, buckets, feeds, stages = self.log, self._buckets, list[Feed](), list[Stage]()
        windows: Sequence[Window] = [each.definition.windows[0] for each in self.outcomes]
        if self.outcomes:
            routes = [self._route("outcomes", each.definition) for each in self.outcomes]
            feeds.append(Feed(log.feed, Scan(log.rows, routes, buckets, self.staging).start))
            for route, (_, theirs, logs) in zip(routes, self.outcomes, strict=True):
                own = Route(
                    f"outcomes.{theirs.windows[0].name}",
                    theirs,
                    {theirs.windows[0].by: route.cuts[route.definition.windows[0].by]},
                )
                scans = (Scan(each.rows, [own], buckets, self.staging, wants_answers=False) for each in logs)
                feeds += [Feed(each.feed, scan.start) for each, scan in zip(logs, scans, strict=True)]
            stages.append(Stage(buckets, Bucket([[each] for each in windows], self.staging).run))
        if past := self.past:
            scan = Scan(log.rows, [self._route(PAST, past)], buckets, self.staging, windows, wants_answers)
            if self.outcomes:
                stages.append(Stage(log.tasks, scan.resume))
            else:
                feeds.append(Feed(log.feed, scan.start))
            bucket = Bucket(list(past.by_keys.values()), self.staging, self.earlier, True, bool(self.period))
            stages.append(Stage(buckets, bucket.run))
        return feeds, stages, past.windows if past else windows

    def run(self, finish: Finish | None) -> list[Any]:
        """What `finish` gives for each task. With none, the rows are only summarized."""
        feeds, stages, windows = self.steps(wants_answers=bool(finish))
        if finish:
            stages.append(Stage(self.log.tasks, partial(_finished, finish, windows)))
        self.reports, results = self._exchanged(feeds, stages)
        for subject in {each.subject for each in self.reports}:
            bad = [each for each in self.reports if each.subject == subject and each.first_bad]
            if sum(each.bad_rows for each in bad) > (budget := self.log.rows.rules.max_bad_rows):
                raise over_budget(bad[0].first_bad, budget)  # type: ignore[arg-type]
        # A task that stopped says why in its receipt.
        if any(each.stopped for each in self.reports) and not any(
            getattr(each, "failure", None) for each in results
        ):
            raise EngineError(
                "a worker cannot see this run's folder. On a cluster, the output must be a folder or a "
                "bucket that the driver and all workers share."
            )
        return results

    def _exchanged(self, feeds: Sequence[Feed], stages: Sequence[Stage]) -> tuple[list[Report], list[Any]]:
        """The reports, and the results in the order of their tasks. Raises a report's failure."""
        has_rows = not isinstance(self.log.feed, list) or self.log.feed
        found = sorted(self.exchange(feeds, stages), key=lambda each: each.task) if has_rows else []
        reports = [each.content() for each in found if each.kind == Kind.REPORT]
        for report in (report for report in reports if report.failure):
            raise report.failure
        return reports, [each.content() for each in found if each.kind == Kind.RESULT]

    def encode(self) -> list[Receipt]:
        assert self.staging
        return self.run(partial(_encoded, self.log.rows, self.staging))

    def total(self, subject: str) -> Report:
        own = [each for each in self.reports if each.subject == subject]
        spans = union(span for each in own for span in each.spans)
        rows, bad_rows = sum(each.rows for each in own), sum(each.bad_rows for each in own)
        return Report(subject, rows=rows, bad_rows=bad_rows, spans=spans)

    def summary(
        self, date: str | None = None, inputs: Sequence[InputFile] = (), settings: Any = None
    ) -> Summary:
        """Of the last run. Its files are still staged."""
        assert self.past
        files = [each.summary for each in self.reports if each.summary]
        sources: Any = [list(vars(each).values()) for each in inputs] or sorted(file.crc32 for file in files)
        return Summary(
            date=date,
            period=self.period,
            rows_outside=sum(each.rows_outside for each in self._surveyed),
            digest=fingerprint_of([sources, settings]),
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds"),
            inputs=list(inputs),
            series=list(self.past.series),
            spans=self.total(PAST).spans,
            files=files,
        )


def encode_as_its_own_history(rounds: Rounds) -> list[Receipt]:
    rounds.survey_if_large()
    receipts = rounds.encode()
    record = PastRecord(summaries=[rounds.summary()], earlier={}, log_start=None, reaches_before_start=True)
    return [*receipts, Receipt(past=record)]


def _finished(
    finish: Finish, windows: Sequence[Window], task: int, messages: Iterator[Message]
) -> list[Message]:
    inbox = Inbox.of(messages, windows)
    return [*inbox.reports, Message.of(0, task, 0, Kind.RESULT, finish(task, inbox))]


def _encoded(rows: Rows, staging: Location, task: int, inbox: Inbox) -> Receipt:
    chunks = rows.chunks(inbox.rows)
    return run_task(rows.pipeline, rows.rules, staging, chunks, f"task {task}", inbox.columns.chunk)
