import socket

import pytest
from support.killer import Killer
from support.processes import Gate


@pytest.fixture(scope="module")
def shared_gate(tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("gate"))


@pytest.fixture
def gate(shared_gate):
    yield shared_gate
    shared_gate.release()


@pytest.fixture(scope="module")
def killer():
    with Killer() as process:
        yield process


@pytest.fixture
def deaf_port():
    """A port that the test holds, and where nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="session")
def two_workers(root):
    return "--conf", root / "conf" / "dask-local.yaml"
