"""Which days or hours a run covers."""

from tilewave.errors import SpecError
from tilewave.jobs.definition import Job
from tilewave.spec.dates import Period, is_dated, is_hourly, parse_period, periods


def periods_of(job: Job, date: str | None, first: str | None, last: str | None) -> list[Period | None]:
    """`[None]` for a job without dates."""
    source, target = job.source_text, job.output_template.text
    if date and (first or last):
        raise SpecError("give either --date, or --from and --to.")
    if bool(first) != bool(last):
        raise SpecError("a range needs both --from and --to.")
    if not (date or first):
        if is_dated(source) or is_dated(target):
            key = "input" if is_dated(source) else "output"
            raise SpecError(f"{job.origin}{key}: it holds a date. Pass --date, or --from and --to.")
        return [None]
    if not (is_dated(source) or is_dated(target)):
        raise SpecError(f"{job.origin}output.path: a date was given, but no path holds {{date}}. Add it.")
    start = parse_period(date or str(first), "--date" if date else "--from")
    end = start if date else parse_period(str(last), "--to")
    chosen = periods(start, end, is_hourly(source) or is_hourly(target))
    hours_collide = is_hourly(source) and is_dated(target) and not is_hourly(target)
    if hours_collide or len({period.fill(target) for period in chosen}) < len(chosen):
        remedy = (
            "Add {hour} to it, or put * for {hour} in the input."
            if is_hourly(source)
            else "Add {date} to it."
        )
        raise SpecError(f"{job.origin}output.path: several periods would replace each other there. {remedy}")
    if len({period.fill(source) for period in chosen}) < len(chosen):
        raise SpecError(
            f"{job.origin}input: several periods would get the same rows. "
            f"Add {'{hour}' if is_hourly(target) and is_dated(source) else '{date}'} to it."
        )
    return list(chosen)
