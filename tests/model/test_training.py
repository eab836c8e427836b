"""What `tilewave train` learns, and what it refuses."""

import contextlib
import json
import shutil
from collections import Counter
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from support.clicks import FEATURES, clicks, job_on
from support.event_logs import DAY, NEW_YEAR, events, job_file, save, spec_of
from support.jobs import cli, run, write_job

import tilewave
from tilewave import DataError, Model, Pipeline, SpecError
from tilewave.inputs import splits
from tilewave.model import rows as model_rows
from tilewave.model import spool
from tilewave.model.passes import Share, blocks_of

SITES = [{"kind": "hash", "columns": ["site", "device"], "size": 256}]


def trained(source, out, **options):
    tilewave.train(source, out, **options)
    return Model.load(out)


def scores(model, log):
    return model.score(log)["score"].to_numpy()


def test_it_finds_the_optimum_that_scikit_learn_does(folder, model, log):
    batch = tilewave.open(folder / "out").read()
    matrix = batch.to_csr().astype(float)
    theirs = LogisticRegression(C=1 / model.training["penalty"], solver="newton-cg", tol=1e-8)
    wanted = theirs.fit(matrix, batch.label).predict_proba(matrix)[:, 1]
    assert scores(model, log) == pytest.approx(wanted, abs=0.004)
    assert model.training["metrics"]["auc"] > 0.8


def test_a_numeric_label_gets_least_squares_with_its_weights(tmp_path):
    log = clicks(2000)
    log["click"], log["worth"] = 1e4 + 30 * log["x"] + 5 * log["noise"], 1 + log["id"] % 3
    run(job_on(tmp_path, log, FEATURES[:1], {"sample_weight": "worth"}))
    model, batch = trained(tmp_path / "out", tmp_path / "m"), tilewave.open(tmp_path / "out").read()
    matrix = batch.to_csr().astype(float)
    theirs = Ridge(model.training["penalty"], tol=1e-10).fit(
        matrix, batch.label.astype(float), batch.sample_weight
    )
    assert scores(model, log) == pytest.approx(theirs.predict(matrix), abs=0.5)
    assert model.training["loss"] == "squared_error" and model.training["metrics"]["r_squared"] > 0.95


def test_splits_and_dropped_negatives_give_calibrated_scores(tmp_path):
    log = clicks(20_000)
    sample = {"key": ["id"], "splits": {"train": 0.6, "validation": 0.2, "test": 0.2}, "negatives": 0.2}
    run(job_on(tmp_path, log, SITES, {"keep": ["id"]}, job={"sample": sample}))
    model, stored = trained(tmp_path / "out", tmp_path / "m"), pd.read_parquet(tmp_path / "out")
    assert scores(model, log).mean() == pytest.approx(log["click"].mean(), abs=0.02)
    test = log.iloc[stored["id"][stored["split"] == "test"].astype(int)]
    found = model.training["metrics"]
    assert model.training["rows"] == stored["split"].value_counts().to_dict()
    assert found["log_loss"] == pytest.approx(log_loss(test["click"], scores(model, test)))
    assert found["auc"] == pytest.approx(roc_auc_score(test["click"], scores(model, test)), abs=0.003)

    # The test rows' labels play no part.
    log.loc[test.index, "click"] ^= 1
    other = trained(job_on(tmp_path, log, SITES, {"keep": ["id"]}, job={"sample": sample}), tmp_path / "m")
    assert scores(other, test) == pytest.approx(scores(model, test), abs=1e-6)


def test_the_same_input_gives_the_same_weights_from_any_storage(folder, model, log, tmp_path):
    for source in (folder / "out", folder / "job.yaml"):
        assert scores(trained(source, tmp_path / "m"), log) == pytest.approx(scores(model, log), abs=1e-9)
    assert np.array_equal(trained(folder / "out", tmp_path / "m").scorer.values, model.scorer.values)
    tilewave.write(log, model.pipeline, tmp_path / "table", format="delta")
    assert scores(trained(tmp_path / "table", tmp_path / "m"), log) == pytest.approx(
        scores(model, log), abs=0.03
    )


@pytest.mark.parametrize("engine", ["threads", "dask cluster", "spark"])
def test_rows_past_the_sample_are_summed_by_the_workers(tmp_path, monkeypatch, request, engine):
    monkeypatch.setattr(model_rows, "_MOST_SAMPLED_ROWS", 1500)
    monkeypatch.setattr(splits, "_FEWEST_ROWS", 500)
    job, keys = job_on(tmp_path, log := clicks(4000), SITES), {"engine": "dask", "workers": 3}
    run(job)
    if engine == "spark":
        keys["engine"] = request.getfixturevalue("spark") and "spark"
    elif engine == "dask cluster":
        keys["address"] = request.getfixturevalue("dask_cluster").scheduler_address
    (tmp_path / "profile.yaml").write_text(json.dumps(keys))
    model = trained(tmp_path / "out", tmp_path / "m", conf=tmp_path / "profile.yaml")
    batch = tilewave.open(tmp_path / "out").read()
    theirs = LogisticRegression(C=1 / model.training["penalty"], tol=1e-8).fit(batch.to_csr(), batch.label)
    assert 0 < model.training["passes"] < 20
    assert scores(model, log) == pytest.approx(theirs.predict_proba(batch.to_csr())[:, 1], abs=0.002)
    assert scores(model, log) == pytest.approx(
        scores(trained(tmp_path / "out", tmp_path / "n"), log), abs=1e-9
    )


@pytest.mark.parametrize("disk", ["empty", "half full", "full", "full without notice"])
def test_examples_are_read_once_if_the_disk_has_room_and_give_the_same_bits(tmp_path, monkeypatch, disk):
    monkeypatch.setattr(model_rows, "_MOST_SAMPLED_ROWS", 1500)
    frame = dd.from_pandas(clicks(4000), npartitions=4)
    tilewave.write(frame, Pipeline(SITES, label="click"), tmp_path / "out")
    wanted, reads, read = trained(tmp_path / "out", tmp_path / "m"), [], Share._read
    monkeypatch.setattr(Share, "_read", lambda own, *rest: reads.append(own.first_row) or read(own, *rest))
    if disk == "full without notice":
        monkeypatch.setattr(spool.tempfile, "TemporaryFile", partial(open, "/dev/full", "r+b"))
    elif disk != "empty":
        monkeypatch.setattr(model_rows.Sample, "bytes_of_all", lambda _: 100)
        monkeypatch.setattr(model_rows, "room", lambda: 0 if disk == "full" else 60)
    model = trained(tmp_path / "out", tmp_path / "m")
    assert np.array_equal(model.scorer.values, wanted.scorer.values)
    every = model.training["passes"]
    assert set(Counter(reads).values()) == {"empty": {1}, "half full": {1, every}}.get(disk, {every})


def test_a_spool_that_was_cut_short_gives_each_item_once():
    with contextlib.closing(spool.Spool(True)) as own:
        next(own.items(lambda: range(5)))
        assert [list(own.items(lambda: range(5))) for _ in range(2)] == [list(range(5))] * 2


def test_training_holds_no_kept_column_but_the_time(tmp_path):
    keys = {"label": "click", "keep": ["id", "x"], "time": {"column": "id", "epoch": "s"}}
    tilewave.write(clicks(100), pipeline := Pipeline.from_dict({"features": SITES} | keys), tmp_path / "out")
    (block,) = blocks_of(tilewave.open(tmp_path / "out").pieces, 0, pipeline)
    assert set(block.others.column_names) == {"id", "click"}


def day_of(number, drift):
    random = np.random.default_rng(number)
    sites = (300 ** random.random(3000)).astype(int)
    logits = 1.5 * np.sin(sites * 1.7 + drift * number) - 1
    return pd.DataFrame({"site": sites, "device": 1, "click": (logits + random.logistic(size=3000) > 0) * 1})


@pytest.mark.parametrize(("drift", "most"), [(0, 1.005), (0.4, 0.98)])
def test_learning_day_by_day_is_as_good_as_all_days_at_once(tmp_path, drift, most):
    job = write_job(tmp_path, {"label": "click", "features": SITES}, "{date}.csv", "out/{date}")
    earlier = None
    for number in range(1, 7):
        day_of(number, drift).to_csv(tmp_path / f"2025-01-0{number}.csv", index=False)
        date = f"2025-01-0{number}"
        daily, earlier = (
            trained(job, tmp_path / "m", start=date, end=date, start_from=earlier),
            tmp_path / "m",
        )
    whole, later = trained(job, tmp_path / "all", start="2025-01-01", end=date), day_of(7, drift)
    assert whole.training["held_out"] == "the latest 20% of the rows"
    ours, theirs = (log_loss(later["click"], scores(each, later)) for each in (daily, whole))
    assert ours < most * theirs
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_retry_learns_no_day_twice(tmp_path, is_stored):
    job = write_job(tmp_path, {"label": "click", "features": SITES}, "{date}.csv", "out/{date}")
    for number in (1, 2, 3):
        day_of(number, 0).to_csv(tmp_path / f"2025-01-0{number}.csv", index=False)
    source, model = tmp_path / "out/{date}" if is_stored else job, tmp_path / "m"

    def learn(first, last, *flags):
        dates = ["--from", f"2025-01-0{first}", "--to", f"2025-01-0{last}"]
        run(job, *dates, "--mode", "overwrite")
        return cli("train", source, *dates, "--out", model, *flags).stdout

    learn(1, 1)
    learn(2, 2, "--start-from", model)
    once = model.read_bytes()
    assert "no row is new" in learn(2, 2, "--start-from", model)
    assert model.read_bytes() == once
    assert "Left out 6,000 rows" in learn(1, 3, "--start-from", model)
    assert sum(Model.load(model).training["rows"].values()) == 3000


def test_a_job_with_a_past_learns_from_the_summaries_of_its_output(tmp_path):
    for day in range(3):
        save(events(300, day, NEW_YEAR + day * DAY, DAY), tmp_path / f"logs/2025-01-0{day + 1}.parquet")
    job = job_file(tmp_path, spec_of(keep=["ts"]), "logs/{date}.parquet", {"path": "out/{date}"})
    run(job, "--from", "2025-01-01", "--to", "2025-01-03")
    (tmp_path / "logs/2025-01-01.parquet").unlink()
    dates = {"start": "2025-01-03", "end": "2025-01-03"}
    of_job, stored = (trained(each, tmp_path / "m", **dates) for each in (job, tmp_path / "out/{date}"))
    assert of_job.scorer.values == pytest.approx(stored.scorer.values)
    request = events(1, 9, NEW_YEAR + 3 * DAY, 60)
    assert 0 < of_job.score(request, past=tilewave.Past.load(tmp_path / "out/{date}"))[0] < 1
    with pytest.raises(SpecError, match="past"):
        of_job.score(request)


def test_the_command_shows_progress_and_figures(folder, tmp_path):
    result = cli("train", folder / "job.yaml", "--out", tmp_path / "m", "--json")
    assert json.loads(result.stdout)["metrics"] == Model.load(tmp_path / "m").training["metrics"]
    assert "Trying a penalty" in result.stderr and "held-out rows: log loss 0." in result.stderr


@pytest.mark.parametrize(
    ("change", "keys", "error", "message"),
    [
        (lambda log: log.assign(click=1), {}, DataError, "is 1 in every row"),
        (lambda log: log.assign(click=None), {}, DataError, "no row to train on has a label"),
        (lambda log: log[:0], {}, DataError, "no rows"),
        (lambda log: log, {"label": None}, SpecError, "no label to predict"),
    ],
)
def test_bad_input_leaves_the_earlier_model(folder, tmp_path, change, keys, error, message):
    shutil.copy(folder / "model.tw", tmp_path / "m")
    tilewave.write(change(clicks(200)), Pipeline(SITES, label="click").replace(**keys), tmp_path / "out")
    with pytest.raises(error, match=message):
        tilewave.train(tmp_path / "out", tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == (folder / "model.tw").read_bytes()


def test_other_features_are_refused_by_name(folder, tmp_path):
    tilewave.write(clicks(200), Pipeline(SITES, label="click"), tmp_path / "out")
    with pytest.raises(SpecError, match=r"(?s)other features.*site"):
        tilewave.train(tmp_path / "out", tmp_path / "m", start_from=folder / "model.tw")
    with pytest.raises(tilewave.TilewaveError, match="was not made by the pipeline"):
        tilewave.train([tmp_path / "out", folder / "out"], tmp_path / "m")
    with pytest.raises(tilewave.OutputError, match="not a model, so it is not replaced"):
        tilewave.train(folder / "out", folder / "in.csv")
    assert not (tmp_path / "m").exists()


def test_a_kill_at_any_step_leaves_a_whole_model(folder, tmp_path, killer):
    (models := tmp_path / "models").mkdir()
    Model.from_coefficients(pipeline := Pipeline(SITES), np.ones(pipeline.size), 0).save(models / "m")
    step = 0
    while killer.kills(step := step + 1, models, folder / "out", "--out", models / "m", command="train"):
        assert Model.load(models / "m").pipeline == pipeline
    assert step > 2 and Model.load(models / "m").training


def test_from_criteo_to_a_probability(data, tmp_path):
    lines = (data / "criteo.tsv").read_text().splitlines()[:6000]
    (tmp_path / "criteo.tsv").write_text("\n".join(lines))
    assert not cli("init", tmp_path / "criteo.tsv", "--label", 1, "--out", tmp_path / "job.yaml").exit_code
    model = trained(tmp_path / "job.yaml", tmp_path / "m")
    assert model.training["metrics"]["auc"] > 0.68
    assert 0.05 < model.score([{}])[0] < 0.6
