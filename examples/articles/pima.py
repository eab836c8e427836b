"""Pima diabetes: does Fourier encoding help an MLP as much as standardizing does?"""

import warnings

import matplotlib.pyplot as plt
import pandas as pd
from article_tools import encode_to_array, read_arguments, read_data, save
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from tilewave import Fourier, Pipeline

arguments = read_arguments(__doc__)
patients = read_data("diabetes.csv")
outcome = patients.pop("Outcome")

pipeline = Pipeline(features=[Fourier(columns=list(patients), base=3)])

# The article's settings. Fewer hidden units make up for the 128 Fourier inputs.
wide = {"hidden_layer_sizes": (100,), "learning_rate_init": 0.005}
narrow = {"hidden_layer_sizes": (6,)}
contenders = {
    "raw": (patients, wide),
    "standardized": (StandardScaler().fit_transform(patients), wide),
    "Fourier": (encode_to_array(patients, pipeline, "dense"), narrow),
}

# The article ran one seed on folds in file order. Further seeds show how much of its result is luck.
trials = [("article", 8, StratifiedKFold(5))]
for seed in range(1 if arguments.quick else 10):
    trials.append(("reshuffled", seed, StratifiedKFold(5, shuffle=True, random_state=seed)))

warnings.simplefilter("ignore", ConvergenceWarning)  # The article stops at 400 epochs.
records = []
for folds_name, seed, folds in trials:
    for encoding, (inputs, settings) in contenders.items():
        model = MLPClassifier(alpha=1, max_iter=400, random_state=seed, **settings)
        accuracy = cross_val_score(model, inputs, outcome, cv=folds).mean()
        records.append({"folds": folds_name, "encoding": encoding, "seed": seed, "accuracy": accuracy})
runs = pd.DataFrame(records)
majority = outcome.value_counts(normalize=True).max()

print("Accuracy over 5 folds")
print(runs.groupby(["folds", "encoding"], sort=False).accuracy.agg(["mean", "std", "count"]).round(3))
print(f"Always answering the larger class: {majority:.3f}")

figure, axes = plt.subplots(figsize=(7, 2.2))
article, reshuffled = runs[runs.folds == "article"], runs[runs.folds == "reshuffled"]
axes.scatter(reshuffled.accuracy, reshuffled.encoding, alpha=0.5, label="other seeds and folds")
axes.scatter(article.accuracy, article.encoding, marker="|", s=300, label="the article's seed and folds")
axes.axvline(majority, color="gray", linestyle=":", label="always the larger class")
axes.set(xlabel="accuracy", ylim=(2.5, -0.5))
axes.legend(loc="lower left", frameon=False)
save(arguments.output / "pima", runs, figure)
