import io
import runpy
import sys

import numpy as np
import pytest
from support import contract

import tilewave
from tilewave import Fourier, Pipeline, SpecError, Tiles


def similarity(figure, panel=0):
    return figure.axes[len(figure.axes) // 2 + panel].lines[0].get_data()


def test_similarity_is_that_of_the_features():
    figure = tilewave.plot([Tiles(columns="x", width=2), Fourier(columns="x", scales=[1, 3])], 0, 9, around=4)
    x, shared = similarity(figure)
    assert (x[0], x[-1]) == (0, 9)
    assert shared == pytest.approx(np.maximum(0, 1 - np.abs(np.floor(x * 4) - 16) / 8))
    x, cosine = similarity(figure, 1)
    assert cosine == pytest.approx((np.cos(x - 4) + np.cos((x - 4) / 3)) / 2, abs=1e-5)
    assert (len(figure.axes[0].collections), len(figure.axes[1].get_yticks())) == (8, 2)


@pytest.mark.parametrize(
    "name",
    [
        "fourier_log",
        "fourier_time",
        "tiles_wrap",
        "cross",
        "buckets_log",
        "cyclic",
        "positional",
        "random_fourier",
    ],
)
def test_each_kind_finds_a_range_over_which_similarity_falls(name):
    _, alike = similarity(tilewave.plot(Pipeline([contract.CASES[name]]).features[0]))
    assert alike.max() > 0.99
    assert alike.min() < 0.7


def test_names_are_not_read_as_formulas():
    figure = tilewave.plot({"kind": "tiles", "columns": r"$\oops$", "since": "start"})
    figure.savefig(io.BytesIO())
    assert figure.axes[1].get_xlabel() == r"$\oops$ since start"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([contract.CASES["hash"]], "neither waves nor tilings"),
        ([Pipeline([Tiles(columns="x")])], "expected an encoder"),
        ([Tiles(columns="x"), 3, 1], "`low` below `high`"),
        ([[]], "1 to 6 encoders"),
    ],
)
def test_what_cannot_be_drawn_is_refused(arguments, words):
    with pytest.raises(SpecError, match=words):
        tilewave.plot(*arguments)


def test_the_script_draws_the_readmes_picture(root, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["plot_encoders.py", str(tmp_path / "new.png")])
    runpy.run_path(str(root / "examples" / "plot_encoders.py"))
    # A PNG's first bytes give its width and height.
    assert (tmp_path / "new.png").read_bytes()[:24] == (root / "docs/images/encoders.png").read_bytes()[:24]
