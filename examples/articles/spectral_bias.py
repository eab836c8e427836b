"""Spectral bias: an MLP memorizes a photograph from pixel coordinates, with and without random_fourier."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from article_tools import encode_to_array, read_arguments, save
from sklearn.datasets import load_sample_image
from torch import nn

from tilewave import Numeric, Pipeline, RandomFourier

BATCH = 512
HIDDEN = 128
RATE = 0.03


def photograph(side):
    """A square of china.jpg (danielbuechele, CC BY 2.0), which ships with scikit-learn."""
    square = load_sample_image("china.jpg")[40:296, 60:316] / 255
    return square.reshape(side, 256 // side, side, 256 // side, 3).mean(axis=(1, 3))


def memorize(inputs, image, steps, seed):
    """The picture as a network gives it back after training on all its pixels."""
    torch.manual_seed(seed)
    inputs, colors = torch.from_numpy(inputs), torch.from_numpy(image).float().reshape(-1, 3)
    layers = []
    for size in (inputs.shape[1], HIDDEN, HIDDEN):
        layers += [nn.Linear(size, HIDDEN), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Linear(HIDDEN, 3), nn.Sigmoid())
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=steps)
    for pixels in torch.randint(len(inputs), (steps, BATCH)):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs[pixels]), colors[pixels]).backward()
        optimizer.step()
        schedule.step()
    return model(inputs).detach().numpy().reshape(image.shape)


arguments = read_arguments(__doc__)
side, steps, seeds = (32, 200, 1) if arguments.quick else (128, 2000, 3)
image = photograph(side)
y, x = np.indices((side, side)).reshape(2, -1) / side
coordinates = pd.DataFrame({"x": x, "y": y})

records, pictures = [], {"original": image}
for seed in range(seeds):
    encoders = {
        "coordinates": Numeric(columns=["x", "y"], center=0.5, scale=0.25),
        "random_fourier": RandomFourier(columns=["x", "y"], frequencies=64, sigma=10, seed=seed),
    }
    for encoding, encoder in encoders.items():
        inputs = encode_to_array(coordinates, Pipeline(features=[encoder]), "dense")
        picture = memorize(inputs, image, steps, seed)
        psnr = -10 * np.log10(((picture - image) ** 2).mean())
        records.append({"encoding": encoding, "seed": seed, "psnr": psnr})
        if seed == 0:
            pictures[f"{encoding}: {psnr:.1f} dB"] = picture
runs = pd.DataFrame(records)

print("PSNR in dB (higher is better)")
print(runs.groupby("encoding").psnr.agg(["mean", "std", "count"]).round(1))

figure, panels = plt.subplots(1, 3, figsize=(8, 2.9), layout="constrained")
for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
    axes.imshow(picture, interpolation="nearest")
    axes.set_title(title)
    axes.axis("off")
save(arguments.output / "spectral_bias", runs, figure)
