from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from tilewave.columns.source import Columns
from tilewave.columns.times import NANOS, TimeReading
from tilewave.columns.zones import DAY, to_local
from tilewave.encoders.base import ColumnEncoder, Fill, Input
from tilewave.encoders.reading import TimeKeys, Zone
from tilewave.kernels.compiler import Integers
from tilewave.kernels.waves import waves
from tilewave.spec.model import Count, KeyProblem, OneOrMore


class Cyclic(TimeKeys, ColumnEncoder):
    """For each period, the sines and then the cosines of its harmonics, on the clock of `zone`."""

    kind: Literal["cyclic"] = "cyclic"
    periods: OneOrMore[Literal["day", "week", "year"]] = ("day", "week", "year")
    """A day starts at midnight, a week on Monday and a year on 1 January."""
    harmonics: Count = 2
    """Waves per period: 1, 2, ... cycles in it."""
    zone: Zone = "UTC"
    """The time zone whose clock and calendar are encoded."""
    naive_zone: Zone | None = None
    """The time zone of times that carry none. By default `zone`."""

    @model_validator(mode="after")
    def _check_periods(self) -> Self:
        if len(set(self.periods)) < len(self.periods):
            raise KeyProblem("periods", "a period is listed twice. Remove one.")
        self._default("naive_zone", self.zone)
        return self

    @property
    def length(self) -> int:
        return 2 * self.harmonics * len(self.periods)

    @property
    def time_reading(self) -> TimeReading:
        return TimeReading(self.format, self.epoch, self.naive_zone)

    def inputs(self) -> list[Input]:
        return [Input("columns", column, "time") for column in self.columns]

    def compile(self) -> Fill:
        frequencies = np.arange(1.0, self.harmonics + 1).reshape(-1, 1)

        def fill(source: Columns, out: NDArray[Any], start: int, _: int) -> None:
            phases = []
            for column in self.columns:
                seconds, nanos, missing = source.instants(column, self.time_reading)
                local = seconds if self.zone == "UTC" else to_local(seconds, self.zone)
                for period in self.periods:
                    elapsed, duration = _place_in(period, local)
                    phases.append(np.where(missing, np.nan, (elapsed + nanos / NANOS) / duration))
            waves(np.stack(phases), frequencies, False, self.weight, out, start)

        return fill


def _place_in(period: str, local: Integers) -> tuple[Integers, Integers | int]:
    """Seconds since the period began, and its duration."""
    if period == "day":
        return local % DAY, DAY
    if period == "week":
        # 1970 began on a Thursday.
        return (local + 3 * DAY) % (7 * DAY), 7 * DAY
    years = local.astype("datetime64[s]").astype("datetime64[Y]")
    start, end = ((years + later).astype("datetime64[s]").astype(np.int64) for later in (0, 1))
    return local - start, end - start
