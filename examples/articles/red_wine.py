"""Red wine quality by softmax regression: 10 buckets against 10 tilings, on a step budget and converged."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from article_tools import encode_to_array, read_arguments, read_data, save
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, StratifiedGroupKFold

from tilewave import Buckets, Pipeline

CLASSES = 10
BATCH = 32
RATE = 0.001
STEPS_PER_CHECK = 500


def one_hot_tiles(wines, train, tilings):
    """Every wine as a row of zeros and ones, over the ranges of the training rows."""
    ranges = wines.iloc[train].agg(["min", "max"])
    pipeline = Pipeline(
        features=[
            Buckets(columns=name, range=list(ranges[name]), buckets=10, tilings=tilings) for name in wines
        ]
    )
    inputs = np.zeros((len(wines), pipeline.sparse_size), np.float32)
    np.put_along_axis(inputs, encode_to_array(wines, pipeline, "sparse"), 1, axis=1)
    return inputs


def adagrad_losses(inputs, quality, train, test, steps, seed):
    """The test cross-entropy along the way, with the article's optimizer."""
    inputs = np.pad(inputs, ((0, 0), (0, 1)), constant_values=1)  # The bias.
    targets = np.eye(CLASSES, dtype=np.float32)[quality]
    weights = np.zeros((inputs.shape[1], CLASSES), np.float32)
    squares = np.full_like(weights, 0.1)  # Where TensorFlow's Adagrad starts.
    losses = {}
    for step, rows in enumerate(np.random.default_rng(seed).choice(train, (steps, BATCH)), start=1):
        batch = inputs[rows]
        gradient = batch.T @ (softmax(batch @ weights, axis=1) - targets[rows]) / BATCH
        squares += gradient**2
        weights -= RATE * gradient / np.sqrt(squares)
        if step % STEPS_PER_CHECK == 0:
            losses[step] = -log_softmax(inputs[test] @ weights, axis=1)[targets[test] == 1].mean()
    return pd.Series(losses)


def converged_loss(inputs, quality, groups, train, test, folds):
    """The test cross-entropy at the optimum, with the L2 penalty chosen within the training rows."""
    search = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": np.logspace(-2.5, 0, 6)},
        scoring="neg_log_loss",
        cv=StratifiedGroupKFold(folds),
    ).fit(csr_array(inputs[train]), quality[train], groups=groups[train])
    return log_loss(quality[test], search.predict_proba(inputs[test]), labels=search.classes_)


arguments = read_arguments(__doc__)
splits, steps, folds = (1, 5000, 2) if arguments.quick else (5, 40_000, 4)
wines = read_data("winequality-red.csv", separator=";")
quality = wines.pop("quality").to_numpy()
# 240 rows repeat another. A random split tests some wines that it also trains on, which rewards memory.
GROUPINGS = {
    "random rows": np.arange(len(wines)),
    "copies together": wines.groupby(list(wines)).ngroup().to_numpy(),
}
ENCODINGS = {"10 buckets": 1, "10 tilings": 10}
splitter = GroupShuffleSplit(splits, test_size=0.3, random_state=0)
figure, panels = plt.subplots(1, 2, figsize=(10, 3.4), sharey=True, layout="constrained")

records = []
for axes, (grouping, groups) in zip(panels, GROUPINGS.items(), strict=True):
    for encoding, tilings in ENCODINGS.items():
        curves, optima = [], []
        for split, (train, test) in enumerate(splitter.split(wines, groups=groups)):
            inputs = one_hot_tiles(wines, train, tilings)
            curves.append(adagrad_losses(inputs, quality, train, test, steps, seed=split))
            optima.append(converged_loss(inputs, quality, groups, train, test, folds))
            run = {"grouping": grouping, "encoding": encoding, "split": split}
            records.append({**run, "training": "Adagrad", "loss": curves[-1][steps]})
            records.append({**run, "training": "converged", "loss": optima[-1]})
        (line,) = axes.plot(sum(curves) / splits, label=f"{encoding}, Adagrad")
        axes.axhline(np.mean(optima), color=line.get_color(), linestyle=":", label=f"{encoding}, converged")
    axes.set(title=f"split: {grouping}", xlabel="steps", xticks=np.linspace(0, steps, 5))
runs = pd.DataFrame(records)

print("Test cross-entropy")
print(runs.groupby(["training", "grouping", "encoding"]).loss.agg(["mean", "std", "count"]).round(3))
losses = runs.pivot(index=["training", "grouping", "split"], columns="encoding", values="loss")
gain = 100 * (1 - losses["10 tilings"] / losses["10 buckets"])
print("\nGain from tilings within a split, in percent")
print(gain.groupby(["training", "grouping"]).agg(["mean", "min", "max"]).round(1))

panels[0].set(ylabel="test cross-entropy", ylim=(0.85, 1.5))
panels[0].legend(frameon=False)
save(arguments.output / "red_wine", runs, figure)
