"""California housing: tiles and pair crosses, into a linear model and into hidden layers."""

import matplotlib.pyplot as plt
import pandas as pd
import torch
from article_tools import encode_to_array, read_arguments, read_data, save
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from tilewave import Axis, Cross, Pipeline, Tiles

BATCH = 256
EMBEDDING = 16
HIDDEN = 32
PATIENCE = 2

# Widths come from the units, not from the rows: half a degree, ten years, a doubling of a count.
COUNTS = ["total_rooms", "total_bedrooms", "population", "households"]
GRIDS = {
    "longitude": {"width": 0.5},
    "latitude": {"width": 0.5},
    "housing_median_age": {"width": 10},
    "median_income": {"width": 0.5, "transform": "log"},
    **{column: {"width": 1, "transform": "log"} for column in COUNTS},
}
TILES = [Tiles(columns=column, size=512, **grid) for column, grid in GRIDS.items()]
PAIRS = Cross(of=[Axis(column=column, **grid) for column, grid in GRIDS.items()], pairs=True, size=4096)
PIPELINES = {"tiles": Pipeline(features=TILES), "tiles and pairs": Pipeline(features=[*TILES, PAIRS])}


def summed_embedding(ids, dimensions):
    table = nn.EmbeddingBag(ids, dimensions, mode="sum")
    nn.init.normal_(table.weight, std=0.01)
    return table


def linear(ids):
    # Every row has one id in each tiling, so the weights can hold the bias too.
    return summed_embedding(ids, 1)


def hidden_layers(ids):
    return nn.Sequential(
        summed_embedding(ids, EMBEDDING),
        *(nn.Linear(EMBEDDING, HIDDEN), nn.ReLU()),
        *(nn.Linear(HIDDEN, HIDDEN), nn.ReLU()),
        nn.Linear(HIDDEN, 1),
    )


def train_epochs(model, rate, epochs, ids, labels, rows):
    """Yields the validation and test loss after each epoch, until validation stops improving."""
    train, validation, test = rows
    optimizer = torch.optim.Adagrad(model.parameters(), rate, fused=True)
    history = []
    for epoch in range(1, epochs + 1):
        for batch in train[torch.randperm(len(train))].split(BATCH):
            optimizer.zero_grad()
            log_loss(model(ids[batch]), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            losses = [log_loss(model(ids[part]), labels[part]).item() for part in (validation, test)]
        yield {"rate": rate, "epoch": epoch, "validation": losses[0], "test": losses[1]}
        history.append(losses[0])
        if min(history) not in history[-PATIENCE:]:
            break


arguments = read_arguments(__doc__)
splits, rates, epochs = (1, [0.03], 1) if arguments.quick else (3, [0.01, 0.03, 0.1], 30)
districts = read_data("housing.csv")
labels = torch.tensor((districts.median_house_value > 180_000).to_numpy()).float()[:, None]

records = []
for encoding, pipeline in PIPELINES.items():
    ids = torch.from_numpy(encode_to_array(districts, pipeline, "sparse"))
    for name, build in [("linear", linear), ("hidden layers", hidden_layers)]:
        for split in range(splits):
            torch.manual_seed(split)
            rows = torch.randperm(len(ids)).tensor_split([int(0.6 * len(ids)), int(0.8 * len(ids))])
            checks = []
            for rate in rates:
                model = build(pipeline.sparse_size)
                checks += train_epochs(model, rate, epochs, ids, labels, rows)
            best = min(checks, key=lambda check: check["validation"])
            size = sum(weights.numel() for weights in model.parameters())
            records.append({"encoding": encoding, "model": name, "parameters": size, "split": split, **best})
runs = pd.DataFrame(records)

print("Test log loss, at the learning rate and epoch that were best on the validation rows")
by_contender = runs.groupby(["encoding", "model", "parameters"], sort=False)
print(by_contender.test.agg(["mean", "std", "count"]).round(3))

figure, axes = plt.subplots(figsize=(6, 2.4))
for split, rows in runs.groupby("split"):
    axes.scatter(rows.test, rows.encoding + ", " + rows.model, label=f"split {split}")
axes.set(xlabel="test log loss (lower is better)", ylim=(3.5, -0.5))
axes.legend(frameon=False, loc="lower right")
save(arguments.output / "embeddings", runs, figure)
