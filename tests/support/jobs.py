"""Writing jobs, running them as the command line does, and reading what they wrote."""

import json
import signal

import pyarrow.parquet as pq
from click.testing import CliRunner

from tilewave.cli.main import main

PIPELINE = {
    "label": "click",
    "keep": ["id"],
    "features": [{"kind": "fourier", "columns": ["price"]}, {"kind": "hash", "columns": ["site"]}],
}


def write_job(folder, pipeline=PIPELINE, path="in.csv", output="out", mode="error", job=None, **options):
    """`options` are keys of the input, and `job` holds further keys of the job itself."""
    keys = {
        "pipeline": pipeline,
        "input": {"path": path, **options},
        "output": {"path": output, "mode": mode},
    }
    (folder / "job.yaml").write_text(json.dumps(keys | (job or {})))
    return folder / "job.yaml"


def cli(*arguments):
    """The command, in this process. A traceback fails the test."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    finally:
        signal.signal(signal.SIGTERM, handler)


def run(job, *flags):
    result = cli("run", job, *flags)
    assert result.exit_code == 0, result.output
    return result


def refused(job, *flags, code):
    """The message of a run that fails with this exit code."""
    result = cli("run", job, *flags)
    assert result.exit_code == code, result.output
    return result.stderr


def rows_of(folder):
    return pq.read_table(folder, partitioning=None).to_pylist()


def manifest_of(folder):
    return json.loads((folder / "_manifest.json").read_text())


def rejects_of(folder):
    return [json.loads(line) for file in folder.glob("_rejected-*") for line in file.read_text().splitlines()]
