"""The Polars query that a user would write."""

import os
from collections.abc import Callable

from benchmarks.speed.by_hand import MULTIPLIER, SLOTS
from benchmarks.speed.workloads import COUNTS, HASH_IDS, SCALES, TILE_IDS, TILINGS, WIDTH, Workload


def expressions(workload: Workload, workers: int) -> Callable[[str], object]:
    os.environ["POLARS_MAX_THREADS"] = str(workers)
    import polars as pl

    logs = [(pl.col(c).sign() * (1 + pl.col(c).abs()).log(2)).alias(c) for c in COUNTS]
    steps = [(pl.col(c) * TILINGS / WIDTH).floor().cast(pl.Int64).alias(f"step_{c}") for c in COUNTS]
    dense = [
        wave(pl.col(column) / scale).fill_null(0).cast(pl.Float32)
        for column in COUNTS
        for wave in (pl.Expr.sin, pl.Expr.cos)
        for scale in SCALES
    ]
    sparse = []
    for index, column in enumerate(COUNTS):
        for tiling in range(TILINGS):
            cell = (pl.col(f"step_{column}") + tiling) // TILINGS
            slot = (1 + (cell * MULTIPLIER + tiling) % (SLOTS - 1)).fill_null(0)
            sparse.append((slot + index * TILE_IDS + tiling * SLOTS).cast(pl.Int32))
    for index, column in enumerate(workload.categories):
        slot = pl.when(pl.col(column).is_null()).then(0).otherwise(1 + pl.col(column).hash() % (HASH_IDS - 1))
        sparse.append((slot + len(COUNTS) * TILE_IDS + index * HASH_IDS).cast(pl.Int32))

    def job(output: str) -> None:
        if workload.categories:
            types = dict.fromkeys(["id", "label", *COUNTS], pl.Int64) | dict.fromkeys(
                workload.categories, pl.String
            )
            frame = pl.scan_csv(workload.files, separator="\t", schema=types)
        else:
            frame = pl.scan_parquet(workload.files)
        frame = frame.with_columns(logs).with_columns(steps)
        frame = frame.select(
            "id", pl.col("label").cast(pl.Float32), dense=pl.concat_arr(dense), sparse=pl.concat_arr(sparse)
        )
        frame.sink_parquet(f"{output}/part.parquet", compression="zstd", compression_level=1, mkdir=True)

    return job
