"""Run with `python -m benchmarks.quality`. Tables go to standard output, and progress to standard error."""

import time
from dataclasses import replace
from pathlib import Path

import click

from benchmarks.quality import datasets, tables
from benchmarks.quality.contenders import CONTENDERS
from benchmarks.quality.runs import DRIFTS, GROWTH, Runs

LEARNERS = {"linear": "Logistic regression", "mlp": "MLP"}
DRIFTING, RESCALED = "criteo_numeric", "wine"


def _some_of(flag: str, names: dict, noun: str):
    return click.option(
        flag, f"{noun}s", multiple=True, default=list(names), type=click.Choice(list(names)),
        help="May be repeated. By default, all.",
    )  # fmt: skip


def _rescaled(runs: Runs) -> tables.Results:
    results = {}
    for title, rescale in datasets.RESCALINGS.items():
        changed = replace(runs, task=replace(runs.task, numbers=rescale(runs.task.numbers)))
        results[title] = {key: changed.encoded(contender, "linear") for key, contender in CONTENDERS.items()}
    return results


@click.command()
@_some_of("--data", datasets.TITLES, "data_set")
@_some_of("--learner", LEARNERS, "learner")
@click.option("--splits", default=datasets.SPLITS, show_default=True, type=click.IntRange(1, datasets.SPLITS))
@click.option("--rows", type=click.IntRange(300), help="Use at most this many rows of each data set.")
@click.option(
    "--cache",
    default="out/quality",
    show_default=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="Finished results, from which a stopped run resumes. Delete it to measure afresh.",
)
def main(data_sets: list[str], learners: list[str], splits: int, rows: int | None, cache: Path) -> None:
    """Compare Tilewave's features with encoders that need a statistics pass."""
    try:
        runs = {name: Runs(datasets.load(name, rows), splits, cache / name) for name in data_sets}
    except FileNotFoundError as error:
        raise click.ClickException(f"{error.filename} is missing. See docs/data.md.") from None

    def column(name: str, learner: str, drift: str | None = None) -> dict:
        results = {}
        for key, contender in CONTENDERS.items():
            results[key] = runs[name].encoded(contender, learner, drift)
            click.echo(f"{time.process_time():5.0f} CPU s  {name} {drift or learner} {key}", err=True)
        return results if drift else results | {tables.TREES: runs[name].trees()}

    by_learner = {
        LEARNERS[learner]: {datasets.TITLES[name]: column(name, learner) for name in runs}
        for learner in learners
    }
    sections = {"Log loss against the best fitted encoder": tables.gaps(by_learner)}
    for learner, results in by_learner.items():
        sections[f"{learner}: log loss"] = tables.losses(results)
        sections[f"{learner}: AUC"] = tables.aucs(results)
        sections[f"{learner}: parameters"] = tables.parameters(results)
    if DRIFTING in runs and "linear" in learners:
        drifted = {title: column(DRIFTING, "linear", drift) for drift, title in DRIFTS.items()}
        sections[f"Log loss after {GROWTH}-fold growth"] = tables.losses(drifted)
    if RESCALED in runs and "linear" in learners:
        sections["White wine in other units"] = tables.gaps({LEARNERS["linear"]: _rescaled(runs[RESCALED])})
    click.echo("\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items()))


if __name__ == "__main__":
    main()
