"""Features and logs in an S3 bucket, on a local server."""

import io

import pyarrow.parquet as pq
import pytest
import s3fs
from moto.server import ThreadedMotoServer
from support.jobs import cli
from support.training import clicks, pipeline_of
from torch.utils.data import DataLoader

import tilewave
from tilewave.ml import open_logs
from tilewave.ml.torch import FeatureDataset

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|DataLoader will create)")


@pytest.fixture
def store(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    s3fs.S3FileSystem.clear_instance_cache()
    yield s3fs.S3FileSystem()
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def test_loader_workers_read_a_range_of_dates(store):
    pipeline, days = pipeline_of(label="id", keep=[]), {"start": "2025-01-01", "end": "2025-01-02"}
    store.mkdir("clicks")
    for day, table in zip(days.values(), (clicks(30), clicks(20, 30)), strict=True):
        tilewave.write(table, pipeline, f"s3://clicks/features/dt={day}")
        pq.write_table(table, log := io.BytesIO())
        store.pipe_file(f"clicks/logs/{day}.parquet", log.getvalue())
    stored = tilewave.open("s3://clicks/features/dt={date}", **days)
    for dataset in (stored, open_logs("s3://clicks/logs/{date}.parquet", pipeline, **days)):
        loader = DataLoader(FeatureDataset(dataset, 8), batch_size=None, num_workers=2, timeout=120)
        assert sorted(int(label) for batch in loader for label in batch["label"]) == list(range(50))
    compared = cli("diff", *(f"s3://clicks/features/dt={day}" for day in days.values()), "--exit-code")
    assert compared.exit_code == 0
