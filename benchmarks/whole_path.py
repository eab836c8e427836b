"""From a raw log to a trained model, with and without the past, beside three hand-written paths.

    python -m benchmarks.whole_path [--rows 2000000] [--rounds 3] [--only Tilewave,Vowpal,scikit,MLlib]

It needs `pip install vowpalwabbit`. The last tenth of the log tests. The peers' settings were chosen on the
tenth before it, and that search is not timed. `train` chooses its penalty in its own time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.clicks_in_time import DAY, FIRST_SECOND, KEYS, OWN_FEATURES, PAST, PIPELINE, write_log
from benchmarks.past import own_status, polars_frame, run_job, session, spark_frame

CATEGORIES, BITS = [*KEYS, "device"], 20


def with_tilewave(logs: Path, has_past: bool, end: int):
    """Each contender yields when it has its features, then its model, and last the scores from `end` on."""
    import pyarrow.parquet as pq

    import tilewave

    pipeline = PIPELINE if has_past else PIPELINE | {"past": None, "features": OWN_FEATURES}
    out = {"path": f"{logs}-features", "storage": "compact", "mode": "overwrite"}
    run_job({"pipeline": pipeline, "input": {"path": str(logs)}, "output": out, "where": f"ts < {end}"}, logs)
    yield
    tilewave.train(out["path"], f"{logs}.tw")
    yield
    scored = tilewave.Model.load(f"{logs}.tw").score(pq.read_table(logs), keep=["ts", "y"]).to_pandas()
    yield scored.query(f"ts >= {end}")[["y", "score"]].to_numpy().T


def floor(logs: Path, has_past: bool, end: int):
    """Only reading the log, and then one pass over the features that Tilewave has stored."""
    import pyarrow.parquet as pq

    import tilewave

    pq.read_table(logs)
    yield
    for _ in tilewave.open(f"{logs}-features").batches(65_536):
        pass
    yield
    yield None


def binned(logs: Path, has_past: bool):
    """Numbers as categories, three to each doubling."""
    import polars as pl

    rows = polars_frame(logs) if has_past else pl.read_parquet(logs / "*.parquet")
    numbers = ["price", *(PAST if has_past else ())]
    return rows.select("ts", "y", *CATEGORIES, (pl.col(numbers).log1p() * 4.33).cast(pl.Int32))


def with_vowpal_wabbit(logs: Path, has_past: bool, end: int):
    import polars as pl
    from vowpalwabbit import Workspace

    rows = binned(logs, has_past)
    words = [pl.format(f"f{at}_{{}}", name) for at, name in enumerate(rows.columns[2:])]
    line = pl.concat_str(pl.col("y") * 2 - 1, pl.lit("|"), *words, separator=" ")

    def run(part, arguments: str) -> None:
        Workspace(f"-d {logs}.{part} --loss_function logistic {arguments}", quiet=True).finish()

    rows.lazy().filter(pl.col("ts") < end).select(line).sink_csv(f"{logs}.train", include_header=False)
    yield
    run("train", f"-b {BITS} -f {logs}.vw -l {0.1 if has_past else 0.05}")
    yield
    (test := rows.filter(pl.col("ts") >= end)).select(line).write_csv(f"{logs}.test", include_header=False)
    run("test", f"-t -i {logs}.vw -r {logs}.scores")
    yield test["y"].to_numpy(), 1 / (1 + np.exp(-np.loadtxt(f"{logs}.scores")))


def with_scikit_learn(logs: Path, has_past: bool, end: int, alpha: float = 1e-4):
    import polars as pl
    from scipy import sparse
    from sklearn.linear_model import SGDClassifier

    def matrix(rows):
        hashed = (
            (pl.col(name).hash(at) % (1 << BITS)).cast(pl.Int32) for at, name in enumerate(rows.columns[2:])
        )
        ids = rows.select(hashed).to_numpy(order="c")
        starts = np.arange(len(ids) + 1, dtype=np.int32) * ids.shape[1]
        return sparse.csr_array((np.ones(ids.size, np.float32), ids.ravel(), starts), (len(ids), 1 << BITS))

    rows = binned(logs, has_past)
    train, test = rows.filter(pl.col("ts") < end), rows.filter(pl.col("ts") >= end)
    features = matrix(train)
    yield
    model = SGDClassifier("log_loss", alpha=alpha, max_iter=2, tol=None, random_state=0).fit(
        features, train["y"]
    )
    yield
    yield test["y"].to_numpy(), model.predict_proba(matrix(test))[:, 1]


def with_mllib(logs: Path, has_past: bool, end: int):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import FeatureHasher
    from pyspark.ml.functions import vector_to_array

    rows = spark_frame(logs) if has_past else session().read.parquet(str(logs))
    numbers = ["price", *(PAST if has_past else ())]
    rows = rows.selectExpr(
        "ts", "y", *CATEGORIES, *(f"int(log1p({name}) * 4.33) AS {name}" for name in numbers)
    )
    columns = rows.columns[2:]
    rows = FeatureHasher(
        numFeatures=1 << BITS, inputCols=columns, categoricalCols=columns, outputCol="features"
    ).transform(rows)
    (train := rows.where(f"ts < {end}").select("y", "features").cache()).count()
    yield
    model = LogisticRegression(labelCol="y", regParam=1e-4, standardization=False, maxIter=30).fit(train)
    yield
    scored = model.transform(rows.where(f"ts >= {end}")).select("y", vector_to_array("probability")[1])
    yield scored.toPandas().to_numpy().T


CONTENDERS = {
    "Tilewave": with_tilewave,
    "Tilewave's floor": floor,
    "Polars, Vowpal Wabbit": with_vowpal_wabbit,
    "Polars, scikit-learn": with_scikit_learn,
    "Spark SQL, MLlib": with_mllib,
}


def log_loss(labels: np.ndarray, chances: np.ndarray) -> float:
    return float(-np.log(np.where(labels, chances, 1 - chances)).mean())


def trial(name: str, past: str, *logs: str) -> dict:
    """Of the last log. The first warms up."""
    for each in logs:
        stages = CONTENDERS[name](Path(each), past == "with", FIRST_SECOND + 27 * DAY)
        times = [time.perf_counter()]
        for _ in range(2):
            next(stages)
            times.append(time.perf_counter())
    peak, scored = own_status("status", "VmHWM") / 1000, next(stages)
    loss = "" if scored is None else f"{log_loss(*scored):.4f}"
    return {"seconds": np.diff(times).tolist(), "MB": peak, "loss": loss}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="the median counts; Spark runs once")
    parser.add_argument("--only", default="Tilewave,Vowpal,scikit,MLlib")
    parser.add_argument("--trial", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.trial:
        return print(json.dumps(trial(*options.trial)))
    print("| the past | contender | features, s | training, s | ratio of both | peak MB | log loss |")
    print("|---|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        write_log(Path(scratch, "small"), 30_000)
        write_log(Path(scratch, "all"), options.rows)
        names = [name for name in CONTENDERS if any(word in name for word in options.only.split(","))]
        for past in ("without", "with"):
            trials = {name: [] for name in names}
            for turn in range(options.rounds):
                for name in (name for name in names if not turn or "Spark" not in name):
                    command = [sys.executable, "-m", "benchmarks.whole_path", "--trial", name, past]
                    printed = subprocess.check_output([*command, f"{scratch}/small", f"{scratch}/all"])
                    trials[name].append(json.loads(printed.splitlines()[-1]))
            stages = {
                name: np.median([each["seconds"] for each in own], axis=0) for name, own in trials.items()
            }
            for name, own in trials.items():
                memory = "" if "Spark" in name else f"{max(each['MB'] for each in own):,.0f}"
                cells = [past, name, *(f"{seconds:.1f}" for seconds in stages[name])]
                cells += [f"{stages[name].sum() / stages[names[0]].sum():.2f}x", memory, own[0]["loss"]]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
