"""The scripts in examples/articles, at their quick setting."""

import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from tilewave import Buckets, Fourier, Pipeline


@pytest.fixture
def run_script(root, tmp_path, monkeypatch):
    """Runs a script in this process, which spares each the import of torch, and returns its table of runs."""
    folder = root / "examples" / "articles"
    monkeypatch.syspath_prepend(folder)

    def run(name, output=tmp_path / "new folder"):
        monkeypatch.setattr(sys, "argv", [name, str(output), "--quick"])
        with threadpool_limits(1):
            runpy.run_path(str(folder / f"{name}.py"), run_name="__main__")
        assert plt.imread(output / f"{name}.png").std() > 0
        return pd.read_csv(output / f"{name}.csv")

    return run


@pytest.fixture
def real_data(data, monkeypatch):
    monkeypatch.setenv("TILEWAVE_DATA", str(data))


def test_pima_gives_the_published_accuracies(run_script, real_data):
    accuracy = run_script("pima").query("folds == 'article'").set_index("encoding").accuracy
    assert accuracy["Fourier"] == pytest.approx(0.78, abs=0.015)
    assert accuracy["standardized"] == pytest.approx(0.78, abs=0.015)
    # Training on raw values is chaotic, so its last digits follow the machine's BLAS.
    assert accuracy["raw"] < accuracy["Fourier"] - 0.03


def test_tilings_learn_a_sine_better_than_coarse_or_fine_buckets(run_script):
    rmse = run_script("sine").query("step == 0.1").set_index("encoding").rmse
    assert rmse["20 buckets"] == pytest.approx(0.066, rel=0.1)
    assert rmse["320 buckets"] == pytest.approx(0.036, rel=0.15)
    assert rmse["20 buckets x 16 tilings"] == pytest.approx(0.005, rel=0.1)
    assert rmse["16 hashed tilings, no range"] == pytest.approx(0.005, rel=0.1)


def test_tilings_learn_wine_quality_faster_but_end_about_level(run_script, real_data):
    losses = run_script("red_wine").pivot(index=["training", "grouping"], columns="encoding", values="loss")
    ratio = losses["10 tilings"] / losses["10 buckets"]
    assert (ratio["Adagrad"] < 0.9).all()
    assert ratio["converged"].between(0.95, 1.05).all()


def test_random_fourier_sharpens_the_memorized_image(run_script):
    psnr = run_script("spectral_bias").set_index("encoding").psnr
    assert psnr["random_fourier"] > psnr["coordinates"] + 5


def test_after_one_epoch_pairs_and_hidden_layers_each_beat_linear_tiles(run_script, real_data):
    loss = run_script("embeddings").set_index(["encoding", "model"]).test
    assert len(loss) == 4
    assert loss["tiles", "linear"] < 0.5
    assert (loss.drop(("tiles", "linear")) < 0.9 * loss["tiles", "linear"]).all()


def test_a_missing_data_file_is_named(run_script, tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWAVE_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match=r"diabetes\.csv does not exist\. Set TILEWAVE_DATA"):
        run_script("pima")


def test_a_file_in_place_of_the_output_folder_is_refused_and_kept(run_script, tmp_path, capsys):
    (notes := tmp_path / "notes").write_text("mine")
    with pytest.raises(SystemExit):
        run_script("sine", output=notes)
    assert "cannot make the folder" in capsys.readouterr().err
    assert notes.read_text() == "mine"


def test_base_3_is_the_fourier_articles_formula():
    row = {"glucose": 148, "pedigree": 0.627}
    angles = np.divide.outer(list(row.values()), 3.0 ** np.arange(-1, 7))
    dense = Pipeline(features=[Fourier(columns=list(row), base=3)]).encode_row(row)["dense"]
    np.testing.assert_allclose(dense, np.hstack([np.sin(angles), np.cos(angles)]).ravel(), atol=1e-6)


def test_neighbours_across_a_bucket_edge_share_a_tile_as_in_the_tile_articles_first_figure():
    pipeline = Pipeline(features=[Buckets(columns="x", range=[0, 4], buckets=4, tilings=3)])
    p, q = pipeline.encode_rows([{"x": 0.8}, {"x": 1.4}])["sparse"]
    assert p[0] != q[0]
    assert len(set(p) & set(q)) == 1
