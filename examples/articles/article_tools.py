"""What the five scripts share: their command line, features as arrays, and saving the results."""

import argparse
import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa

import tilewave


def read_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output", type=Path, help="the folder for the plot and the table of runs")
    parser.add_argument("--quick", action="store_true", help="a short run, with rougher figures")
    arguments = parser.parse_args()
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {arguments.output}: {error.strerror}. Name another.")
    return arguments


def read_data(name: str, separator: str = ",") -> pd.DataFrame:
    path = Path(os.environ.get("TILEWAVE_DATA", "../shared/data")) / name
    if not path.is_file():
        sys.exit(f"{path} does not exist. Set TILEWAVE_DATA to the folder that holds it (see docs/data.md).")
    return pd.read_csv(path, sep=separator)


def encode_to_array(frame: pd.DataFrame, pipeline: tilewave.Pipeline, column: str) -> np.ndarray:
    """The `dense` or the `sparse` output as a matrix, one row per input row."""
    lists = tilewave.encode(pa.table(frame), pipeline)[column].combine_chunks()
    return np.array(lists.flatten()).reshape(len(frame), -1)


def save(stem: Path, runs: pd.DataFrame, figure: plt.Figure) -> None:
    runs.to_csv(stem.with_suffix(".csv"), index=False)
    figure.savefig(stem.with_suffix(".png"), dpi=100, bbox_inches="tight")
    plt.close(figure)
    print(f"\nWrote {stem}.csv and {stem}.png")
