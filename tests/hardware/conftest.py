import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from filelock import FileLock


class Bundles:
    """`bundles / name` is exported when it is first asked for, once for all workers."""

    def __init__(self, request, cli, folder):
        self.request, self.cli, self.folder = request, cli, folder

    def __truediv__(self, name):
        folder = self.folder / f"bundle-{name}"
        source = ["beams=[16,4]", "target_accuracy=0.95"]
        if name != "adaptive":
            source = [f"run={self.request.getfixturevalue('run')}"]
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                self.cli("export", f"tracker={name}", *source, f"out={folder}")
        return folder


@pytest.fixture
def bundles(request, cli, shared):
    return Bundles(request, cli, shared)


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
