import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest


@pytest.fixture(scope="session")
def bundles(cli, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    for name in ("recurrent", "paper"):
        cli("export", f"run={run}", f"tracker={name}", f"out={folder / name}")
    return folder


@pytest.fixture(scope="session")
def background():
    """Run a command in its own process until `ready()`, and press Ctrl-C on leaving."""

    @contextmanager
    def start(name, *arguments, ready):
        process = subprocess.Popen([sys.executable, "-m", f"ccjax.{name}", *map(str, arguments)])
        try:
            deadline = time.monotonic() + 120
            while not ready():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            yield
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()
            process.wait()

    return start
