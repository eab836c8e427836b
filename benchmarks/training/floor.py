"""What no path can spare: splitting the TSV once, and writing each epoch's tensors to memory once."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.speed.ours import only_split
from benchmarks.speed.workloads import Workload
from benchmarks.training.contenders import BATCH_SIZE, CORES, EPOCHS
from tilewave.ml import open_logs
from tilewave.ml.torch import FeatureDataset


def time_floor(workload: Workload) -> float:
    ready = next(iter(FeatureDataset(open_logs(workload.files[0], workload.pipeline), BATCH_SIZE)))
    arrays, width = list(map(np.asarray, ready.values())), workload.table(0).num_columns

    def work(worker: int) -> None:
        for file in workload.files[worker::CORES]:
            only_split(file, width)
        copies = list(map(np.empty_like, arrays))
        for _ in range(EPOCHS * workload.rows // BATCH_SIZE // CORES):
            for copy, array in zip(copies, arrays, strict=True):
                copy[:] = array

    seconds = []
    with ThreadPoolExecutor(CORES) as pool:
        for _ in range(3):
            started = time.perf_counter()
            list(pool.map(work, range(CORES)))
            seconds.append(time.perf_counter() - started)
    return min(seconds)
