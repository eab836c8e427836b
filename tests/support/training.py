"""A small click log with every shape of feature, and its vectors worked out one value at a time."""

import numpy as np
import pyarrow as pa

from tilewave import Pipeline

FEATURES = [
    {"kind": "hash", "columns": ["site"], "size": 50, "weight": 2},
    {"kind": "fourier", "columns": ["price"], "exponents": [0, 1], "weight": 0.5},
    {"kind": "hash", "columns": ["tags"], "size": 6, "max_length": 4, "weight": 0.25},
    {"kind": "tiles", "columns": ["price", "age"], "tilings": 2, "size": 40, "width": 2},
    {"kind": "numeric", "columns": ["age"], "scale": 10},
    {"kind": "cross", "of": [{"column": "site", "categorical": True}, {"column": "age"}], "size": 64},
]


def pipeline_of(layout="packed", **keys):
    return Pipeline(FEATURES, layout=layout, **{"label": "click", "keep": ["id"]} | keys)


def clicks(rows, first=0):
    random = np.random.default_rng(first)
    price, site = random.uniform(0, 10, rows), random.integers(0, 5, rows)
    return pa.table(
        {
            "id": np.arange(first, first + rows),
            "click": random.random(rows) < np.where((price > 5) ^ (site == 0), 0.9, 0.1),
            "site": [f"site-{number}" for number in site],
            "price": pa.array(price, mask=random.random(rows) < 0.05),
            "age": pa.array(random.integers(0, 9, rows), mask=random.random(rows) < 0.05),
            "tags": pa.array(
                [list(random.choice(list("abc"), length)) for length in random.integers(0, 7, rows)],
                pa.list_(pa.string()),
            ),
        }
    )


def features_by_row(table):
    """For each row, each feature with its own values or ids."""
    pipeline = pipeline_of("columns")
    for row in table.to_pylist():
        encoded = pipeline.encode_row(row)
        yield [(feature, encoded[feature.name]) for feature in pipeline.features]


def expected_matrix(table):
    matrix = np.zeros((len(table), pipeline_of().size), np.float32)
    for vector, features in zip(matrix, features_by_row(table), strict=True):
        for feature, values in features:
            for place, value in enumerate(values):
                if feature.sparse:
                    vector[feature.offset + value] += feature.weight
                else:
                    vector[feature.offset + place] = value
    return matrix


def ids_of(batches):
    return [number for batch in batches for number in batch.kept["id"].to_pylist()]
