"""The matrix that training multiplies is that of `Batch.to_csr()`."""

import numpy as np
import pytest
from support.clicks import clicks

import tilewave
from tilewave.model.factored import MOST_ROWS
from tilewave.model.passes import Examples, Numbering
from tilewave.model.products import Wiring

FEATURES = [
    {"kind": "tiles", "columns": ["x"], "width": 2, "weight": 0.3},
    {"kind": "fourier", "columns": ["y", "noise"]},
    {"kind": "hash", "columns": ["site", "id"], "size": 64},
    {"kind": "hash", "columns": ["tags"], "delimiter": "|", "max_length": 3, "size": 8},
    {"kind": "numeric", "columns": ["noise"]},
    {"kind": "vector", "columns": ["three"], "dimensions": 3},
]


@pytest.mark.parametrize("features", [FEATURES, FEATURES[:1], FEATURES[1:2], FEATURES[3:4]])
@pytest.mark.parametrize("rows", [1, 203, MOST_ROWS])
def test_its_products_are_those_of_the_sparse_matrix(tmp_path, features, rows):
    log, random = clicks(rows), np.random.default_rng(0)
    log["tags"], log["y"] = log["device"] + "|" + log["site"], log["y"].round(1).where(log["id"] % 5 > 0)
    log["three"] = random.integers(1, 3, (rows, 3)).tolist()
    pipeline = tilewave.Pipeline.from_dict({"label": "click", "features": features})
    tilewave.write(log, pipeline, tmp_path / "out")
    batch = tilewave.open(tmp_path / "out").read()
    examples, wanted = Examples.of(batch, Wiring(pipeline), np.zeros(rows)), batch.to_csr().astype(float)
    coefficients, factors = random.normal(size=pipeline.size), random.normal(size=rows)

    assert np.allclose(examples.matrix.times(coefficients, 2.0), wanted @ coefficients + 2)
    examples.matrix.add_transposed(factors, sums := np.zeros(pipeline.size))
    assert np.allclose(sums, factors @ wanted)
    if not any("max_length" in each for each in features):
        examples.matrix.add_transposed(factors, squares := np.zeros(pipeline.size), squared=True)
        assert np.allclose(squares, factors @ wanted.power(2))

    some, places = np.arange(0, rows, 97), random.permutation(np.unique(wanted.indices))[:40]
    found = examples.renumbered(Numbering(places, pipeline.size)).matrix.to_array(some, len(places) + 1)
    assert np.allclose(found, wanted[some][:, places].toarray())
