"""The middle step of a round: one bucket's records, sorted, summarized and answered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tilewave import fs
from tilewave.errors import DataError, MissingInputError
from tilewave.fs import Location
from tilewave.outputs.publish import RUN_MARKER
from tilewave.outputs.summaries import StoredBlock, SummaryWriter
from tilewave.past.cells import Cells, Series
from tilewave.past.records import Group
from tilewave.past.windows import Window
from tilewave.tasks.shuffle.messages import Kind, Message, Report


@dataclass(frozen=True)
class Bucket:
    groups: Sequence[Sequence[Window]]
    staging: Location | None
    earlier: Sequence[StoredBlock] = ()
    """Of the summaries of earlier dates. They are sorted by key, so a bucket reads its own share of them."""
    summarizes: bool = False
    is_dated: bool = False

    def run(self, bucket: int, messages: Iterator[Message]) -> Iterator[Message]:
        senders, shares = [], []
        for message in messages:
            if message.kind == Kind.RECORDS:
                senders.append((message.task, message.order))
                shares.append(message.content())
            else:
                yield message._replace(to=message.task)
        report, answers = Report("bucket"), [dict[str, Any]() for _ in shares]
        try:
            if self.staging and not fs.exists(self.staging / RUN_MARKER):
                report.stopped = True
            elif shares:
                self._answer(shares, answers if any(order >= 0 for _, order in senders) else [], report)
        except (DataError, MissingInputError) as error:
            if not self.staging:
                raise
            report.failure = error
            fs.remove(self.staging / RUN_MARKER)
        for task, order in reversed(senders):
            if (answer := answers.pop()) and order >= 0:
                yield Message.of(task, task, order, Kind.ANSWERS, (bucket, answer))
        yield Message.of(0, 0, -1, Kind.REPORT, report)

    def _answer(self, shares: list[dict[str, Any]], answers: list[dict[str, Any]], report: Report) -> None:
        writer = SummaryWriter(self.staging, self.is_dated) if self.staging and self.summarizes else None
        for windows in self.groups:
            # An outcome's log sends records of that outcome alone.
            senders = [at for at, share in enumerate(shares) if windows[0].name in share]
            if not (own := [shares[at].pop(windows[0].name) for at in senders]):
                continue
            group = Group(windows)
            rows, cells = group.merged(own)
            for name, series in group.series.items() if writer else ():
                writer.add(series, cells[name])  # type: ignore[union-attr]
            if answers:
                for at, found in zip(senders, group.answers(own, rows, cells, self._earlier), strict=True):
                    answers[at] |= found
        report.summary = writer.finish() if writer else None

    def _earlier(self, window: Window, series: Series, rows: Cells) -> Iterator[Cells]:
        oldest = rows.times.min() if self.earlier and rows.count else 0
        for stored in (each for each in self.earlier if each.block.series == series.name):
            (low, high), (first, last) = stored.block.keys, stored.block.times
            times = rows.times[rows.keys.searchsorted(low) : rows.keys.searchsorted(high, "right")]
            earliest, after = (window.first_to_pass(each) for each in (first, last + window.width))
            if oldest < after and ((times >= earliest) & (times < after)).any():
                yield stored.read(series)
