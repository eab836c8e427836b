"""The encoders as a user would write them: vectorized NumPy, with a cheap multiplicative hash."""

import numpy as np
import pandas as pd

from benchmarks.speed.workloads import HASH_IDS, SCALES, TILE_IDS, TILINGS, WIDTH

SLOTS = TILE_IDS // TILINGS
MULTIPLIER = 2_654_435_761


def signed_log(x: np.ndarray) -> np.ndarray:
    return np.sign(x) * np.log2(1 + np.abs(x))


def fourier(z: np.ndarray) -> np.ndarray:
    angles = z[:, None] / SCALES
    out = np.empty((len(z), 2 * len(SCALES)), np.float32)
    out[:, : len(SCALES)], out[:, len(SCALES) :] = np.sin(angles), np.cos(angles)
    out[np.isnan(z)] = 0
    return out


def tiles(z: np.ndarray, first_id: int) -> np.ndarray:
    missing, tilings = np.isnan(z), np.arange(TILINGS)
    steps = np.floor(np.where(missing, 0, z) * TILINGS / WIDTH).astype(np.int64)
    cells = (steps[:, None] + tilings) // TILINGS
    slots = 1 + (cells * MULTIPLIER + tilings) % (SLOTS - 1)
    slots[missing] = 0
    return (slots + (first_id + tilings * SLOTS)).astype(np.int32)


def hashed(values: pd.Series, first_id: int) -> np.ndarray:
    slots = 1 + pd.util.hash_pandas_object(values, index=False).to_numpy() % (HASH_IDS - 1)
    return (first_id + np.where(values.isna(), 0, slots)).astype(np.int32)
