"""Learn sin(x) with a linear model and the LMS rule, from buckets and from shifted tilings."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from article_tools import encode_to_array, read_arguments, save

from tilewave import Buckets, Pipeline, Tiles

SAMPLES = 10_000
SAMPLES_PER_CHECK = 250
PERIOD = 2 * np.pi

ENCODERS = {
    "20 buckets": Buckets(columns="x", range=[0, PERIOD], buckets=20),
    "320 buckets": Buckets(columns="x", range=[0, PERIOD], buckets=320),
    "20 buckets x 16 tilings": Buckets(columns="x", range=[0, PERIOD], buckets=20, tilings=16),
    "16 hashed tilings, no range": Tiles(columns="x", width=PERIOD / 20, tilings=16),
}


def learn(pipeline, train, test, step):
    """The predictions for `test` after each stretch of training samples."""
    train_ids, test_ids = (encode_to_array(rows, pipeline, "sparse") for rows in (train, test))
    tilings = pipeline.features[0].length
    weights, predictions = np.zeros(pipeline.sparse_size), []
    for seen, (ids, target) in enumerate(zip(train_ids, np.sin(train.x), strict=True), start=1):
        weights[ids] += step / tilings * (target - weights[ids].sum())
        if seen % SAMPLES_PER_CHECK == 0:
            predictions.append(weights[test_ids].sum(axis=1))
    return np.array(predictions)


arguments = read_arguments(__doc__)
test = pd.DataFrame({"x": np.sort(np.random.default_rng(1000).uniform(0, PERIOD, 5000))})
truth = np.sin(test.x.to_numpy())
figure, (fit_axes, error_axes) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")

records = []
for encoding, encoder in ENCODERS.items():
    for step in (0.1, 1.0):
        for seed in range(1 if arguments.quick else 10):
            train = pd.DataFrame({"x": np.random.default_rng(seed).uniform(0, PERIOD, SAMPLES)})
            predictions = learn(Pipeline(features=[encoder]), train, test, step)
            errors = np.sqrt(((predictions - truth) ** 2).mean(axis=1))
            records.append({"step": step, "encoding": encoding, "seed": seed, "rmse": errors[-1]})
            if (step, seed) == (0.1, 0):
                style = {"linestyle": ":" if isinstance(encoder, Tiles) else "-", "label": encoding}
                fit_axes.plot(test.x, predictions[-1], **style)
                error_axes.semilogy(SAMPLES_PER_CHECK * np.arange(1, len(errors) + 1), errors, **style)
runs = pd.DataFrame(records)

print(f"Test RMSE after {SAMPLES:,} samples")
print(runs.groupby(["step", "encoding"]).rmse.agg(["mean", "std", "count"]).round(4))

fit_axes.set(xlabel="x", ylabel="learned sin(x)")
error_axes.set(xlabel="training samples", ylabel="test RMSE")
fit_axes.legend(loc="lower left", frameon=False, fontsize="small")
save(arguments.output / "sine", runs, figure)
