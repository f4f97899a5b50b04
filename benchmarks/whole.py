"""Running a command as a user does, for its time and its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Row, Timing, row

OUT = Path("outputs/bench").resolve()


def run(name: str, words: str, cache: Path | None = None, fails: bool = False) -> Row:
    """Run `python -m ccjax.<words>` in OUT."""
    OUT.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", *f"ccjax.{words}".split()]
    environment = os.environ | ({"CCJAX_CACHE": str(cache)} if cache else {})
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=OUT, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        log.seek(0)
        assert bool(status) == fails, log.read().decode()
    unit = 1 if sys.platform == "darwin" else 1024
    return row(name, Timing(seconds), {}) | {"peak_gb": usage.ru_maxrss * unit / 1e9}
