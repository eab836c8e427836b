"""Making sure that a contender did the work."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import tilewave
from benchmarks.speed.workloads import Workload


def _matrix(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.array(lists.to_pylist())


def check_output(output: Path, workload: Workload, same_features: bool) -> int:
    """Returns the output's size in bytes."""
    parts = sorted(output.glob("*.parquet"))
    assert sum(pq.read_metadata(part).num_rows for part in parts) == workload.rows
    file = pq.ParquetFile(parts[0])
    assert file.metadata.row_group(0).column(0).compression == "ZSTD"
    if same_features:
        theirs = next(file.iter_batches(min(1000, workload.rows_per_file)))
        files, rows = np.divmod(theirs["id"].to_numpy(), workload.rows_per_file)
        ours = tilewave.encode(workload.table(int(files[0])).take(rows), workload.pipeline)
        assert [theirs[name].type.value_type for name in ("dense", "sparse")] == [pa.float32(), pa.int32()]
        np.testing.assert_allclose(_matrix(theirs["dense"]), _matrix(ours["dense"]), atol=1e-5)
        # Hashes differ, but rows that share an id in one must share one in the other, collisions aside.
        for own, other in zip(_matrix(ours["sparse"]).T, _matrix(theirs["sparse"]).T, strict=True):
            assert len(set(zip(own, other, strict=True))) <= 1.02 * min(len(set(own)), len(set(other))) + 1
    return sum(part.stat().st_size for part in parts)
