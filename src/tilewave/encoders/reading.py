"""The keys that say how a column becomes a number: as a time, as a time since another, under a transform."""

import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, model_validator

from tilewave.columns.source import Columns
from tilewave.columns.times import TimeReading
from tilewave.columns.zones import load_zone
from tilewave.encoders.base import ColumnEncoder, ColumnName, Input
from tilewave.kernels.clock import DIRECTIVES
from tilewave.kernels.compiler import Floats
from tilewave.kernels.values import signed_log
from tilewave.spec.model import KeyProblem, Name, Positive, Spec

_SAME_FIELD = {"y": "Y", "b": "m", "I": "H"}


def _check_format(pattern: str) -> str:
    used = re.findall("%(.?)", pattern)
    if pattern != "iso" and (not used or any(not code or code not in DIRECTIVES for code in used)):
        known = " ".join(f"%{code}" for code in DIRECTIVES)
        raise ValueError(f'expected iso, or a pattern such as "%y%m%d%H" made of {known}, got "{pattern}".')
    fields = [_SAME_FIELD.get(code, code) for code in used if code != "%"]
    if len(set(fields)) < len(fields):
        raise ValueError(f'"{pattern}" gives one field twice. Note that %m is the month and %M the minute.')
    if ("I" in used) != ("p" in used):
        raise ValueError("%I and %p go together. Add the other, or use %H.")
    return pattern


Zone = Annotated[Name, AfterValidator(lambda name: load_zone(name).key)]


class TimeKeys(Spec):
    format: Annotated[Name, AfterValidator(_check_format)] | None = None
    """Read text as times: `iso`, or a pattern such as "%y%m%d%H"."""
    epoch: Literal["s", "ms", "us", "ns"] | None = None
    """Read numbers as times, counted in this unit from 1970 UTC."""
    zone: Zone | None = None
    """The time zone of times that carry none. By default UTC."""

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        if self.format and self.epoch:
            raise KeyProblem("epoch", "times are either epoch numbers or text in a `format`. Keep one key.")
        return self

    @property
    def time_reading(self) -> TimeReading:
        return TimeReading(self.format, self.epoch, self.zone)


class Since(TimeKeys):
    """The column of start times. With no keys of its own, it is read like the feature's columns."""

    column: ColumnName


def _since(value: Any) -> Any:
    return {"column": value} if isinstance(value, str) else value


class NumberKeys(TimeKeys):
    since: Annotated[Since, BeforeValidator(_since, json_schema_input_type=str | Since)] | None = None
    """Encode the seconds from this column's time to the feature's."""

    @property
    def log_unit(self) -> float | None:
        return None

    @property
    def reads_time(self) -> bool:
        return bool(self.since or self.format or self.epoch or self.zone)

    def number_inputs(self, key: str, names: tuple[str, ...]) -> list[Input]:
        inputs = [Input(key, name, "time" if self.reads_time else "number") for name in names]
        if self.since:
            inputs.append(Input(re.sub(r"columns?$", "since", key), self.since.column, "time"))
        return inputs

    def read(self, source: Columns, names: tuple[str, ...]) -> Floats:
        """The columns as `(columns, rows)`, transformed, with NaN for missing."""
        if not self.reads_time:
            return source.numbers(names, self.log_unit)
        times = [source.instants(name, self.time_reading) for name in names]
        if self.since:
            own = self.since.time_reading
            start = source.instants(self.since.column, own if any(own) else self.time_reading)
            times = [time.since(start) for time in times]
        seconds = np.stack([time.as_seconds() for time in times])
        return seconds if self.log_unit is None else signed_log(seconds, self.log_unit)


class TransformKeys(NumberKeys):
    transform: Literal["none", "log"] = "none"
    """`log` is sign(x) * log2(1 + |x| / unit)."""
    unit: Positive = 1.0
    """The size below which `log` is nearly linear."""

    @model_validator(mode="after")
    def _unit_needs_log(self) -> Self:
        if self.unit != 1 and self.transform != "log":
            raise KeyProblem("unit", "only `transform: log` has a unit. Add that, or remove this key.")
        return self

    @property
    def log_unit(self) -> float | None:
        return self.unit if self.transform == "log" else None


class NumberEncoder(NumberKeys, ColumnEncoder):
    def inputs(self) -> list[Input]:
        return self.number_inputs("columns", self.columns)


def cells_around(period: float | None, width: float, transform: str) -> int:
    """How many tiles go round a wrap-around axis, or 0 for a straight one."""
    if period is None:
        return 0
    if transform != "none":
        raise KeyProblem("period", "a wrap-around axis takes no transform. Remove one of the two keys.")
    ratio = period / width
    cells = round(min(ratio, 2.0**31))
    if cells < 2 or abs(ratio - cells) > 1e-9 * cells:
        example = period / max(2, cells)
        raise KeyProblem(
            "width", f"`period` must be from 2 to 2**31 whole widths. Use a width such as {example!r}."
        )
    return cells
