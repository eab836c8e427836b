"""Pipelines wrapped for each kind of frame. There is no maths here."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("spark", "dask"):
        raise AttributeError(f"module 'tilewave.udfs' has no attribute '{name}'")
    return importlib.import_module(f"tilewave.udfs.{name}")
