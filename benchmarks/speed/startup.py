"""The command from a cold shell."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIBRARIES = """
import click, dask.bag, fsspec, numba, os, pyarrow.compute, pyarrow.parquet, pydantic.main, yaml
os._exit(0)
"""


def _seconds(*arguments: str, **environment: str) -> float:
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - started


def time_startup(scratch: Path, rounds: int) -> dict[str, float]:
    _seconds("-m", "tilewave", "demo", str(scratch / "demo"), "--rows", "1000")
    run = ("-m", "tilewave", "run", str(scratch / "demo" / "job.yaml"))

    def uncompiled() -> float:
        with tempfile.TemporaryDirectory() as empty:
            return _seconds(*run, NUMBA_CACHE_DIR=empty)

    commands = {
        "`tilewave --help`": lambda: _seconds("-m", "tilewave", "--help"),
        "`tilewave run` on 1,000 rows": lambda: _seconds(*run),
        "Only importing the libraries that it uses": lambda: _seconds("-c", LIBRARIES),
        "The run for the first time, compiling the kernels": uncompiled,
    }
    return {title: statistics.median(command() for _ in range(rounds)) for title, command in commands.items()}
