"""Real processes for tests: starting them, waiting on them, holding them mid-write and ending them."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

HOOKS = Path(__file__).with_name("hooks")
PATIENCE = 480
TILEWAVE = (sys.executable, "-m", "tilewave")


def wait_for(condition, *alive):
    """The first true value of `condition`. Fails at once if one of these processes ends."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        for process in alive:
            assert process.poll() is None, process.output
        assert time.monotonic() < deadline, "\n".join(process.output for process in alive)
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Process(subprocess.Popen):
    """Ended, with all that it started, when its `with` block ends."""

    def __init__(self, *command, env=None, cwd=None):
        self._folder = tempfile.TemporaryDirectory()
        self._logs = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        with self._logs[0].open("w") as stdout, self._logs[1].open("w") as stderr:
            super().__init__(
                list(map(str, command)),
                env=os.environ | {key: str(value) for key, value in (env or {}).items()},
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    @property
    def out(self):
        return self._logs[0].read_text()

    @property
    def err(self):
        return self._logs[1].read_text()

    @property
    def output(self):
        return self.out + self.err

    def ends_with(self, code):
        assert self.wait(PATIENCE) == code, f"exit code {self.returncode}\n{self.output}"
        return self

    def __exit__(self, *_):
        # By session, which also finds those whose parent was killed.
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.NoSuchProcess, OSError):
                if os.getsid(process.pid) == self.pid:
                    process.kill()
        self.wait()
        self._folder.cleanup()


class Gate:
    """Holds the first process that is half way through a write to a part. Give processes its `env`."""

    def __init__(self, folder):
        self._folder = folder
        self.env = {"TEST_GATE": str(folder), "PYTHONPATH": str(HOOKS)}

    def arm(self, output=""):
        (self._folder / "holder").unlink(missing_ok=True)
        (self._folder / "arming").write_text(str(output))
        (self._folder / "arming").rename(self._folder / "armed")

    def holder(self, *alive):
        """Its `pid`, and the file of its Tilewave `code`."""
        wait_for((self._folder / "holder").exists, *alive)
        return json.loads((self._folder / "holder").read_text())

    def release(self):
        for name in ("armed", "held"):
            (self._folder / name).unlink(missing_ok=True)
