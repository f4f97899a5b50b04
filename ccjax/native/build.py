"""Build a step's C into a library for this machine, once."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ccjax.base.caches import cache_dir
from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write, check_writable
from ccjax.native.protocol import Sizes

MEANING = "-std=c99 -fwrapv -fno-strict-aliasing"
"""Integers wrap as they do in JAX, and arrays of different shapes share memory."""
SPEED = (
    "-O3 -fno-math-errno -fno-trapping-math -fno-signed-zeros -fassociative-math "
    "-ffp-contract=fast -D__FAST_MATH__"
)
"""Sums may be reordered, and glibc's vector functions used. NaN and infinity keep their meaning."""
SHARED = "-fPIC -fno-semantic-interposition"


def compiler() -> list[str]:
    """The command in $CC, or else the system's compiler, or else Zig's."""
    if given := os.environ.get("CC"):
        return shlex.split(given)
    if shutil.which("cc"):
        return ["cc"]
    return [sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline"]


def _flags() -> list[str]:
    """They name the instructions used, so a cache that two machines share serves both."""
    simd = np.show_config(mode="dicts").get("SIMD Extensions", {})
    wide = {"X86_V3", "AVX2"} & {*simd.get("baseline", ()), *simd.get("found", ())}
    x86 = "-mavx2 -mfma" * bool(wide)
    machine = x86 if platform.machine() == "x86_64" else ""
    return shlex.split(f"{MEANING} {SPEED} {machine} {SHARED} {os.environ.get('CFLAGS', '')}")


def _run(command: list[str], folder: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise InputError(
            f"the C compiler failed; name another in $CC, or run with native=False: {cause[:300]}"
        )


class Build:
    """The C of a step, from the ONNX graph of each part. Nothing else of a bundle is read."""

    def __init__(self, graphs: dict[str, bytes], sizes: Sizes) -> None:
        self.graphs, self.sizes = graphs, sizes

    @cached_property
    def sources(self) -> dict[str, str]:
        """The text of each file."""
        from ccjax.native.source import step_sources

        return step_sources(self.graphs, self.sizes)

    def _key(self) -> str:
        own = sorted(
            path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".j2")
        )
        machine = platform.system(), platform.machine(), platform.libc_ver()
        digest = hashlib.sha256(
            repr((self.sizes, [*self.graphs], compiler(), _flags(), machine)).encode()
        )
        for content in (*self.graphs.values(), *map(Path.read_bytes, own)):
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()

    def library(self) -> Path:
        """The shared library in the cache. It is compiled if it is not there."""
        path = cache_dir() / "steps" / f"{self._key()}.so"
        if path.exists():
            return path
        check_writable(path)
        command = [*compiler(), *_flags()]
        with TemporaryDirectory() as folder, ThreadPoolExecutor(os.process_cpu_count()) as pool:
            for name, text in self.sources.items():
                Path(folder, name).write_text(text)
            stems = [name.removesuffix(".c") for name in self.sources if name.endswith(".c")]
            jobs = [[*command, "-c", f"{stem}.c", "-o", f"{stem}.o"] for stem in stems]
            list(pool.map(_run, jobs, [folder] * len(jobs)))
            objects = [f"{stem}.o" for stem in stems]
            _run([*command, "-shared", *objects, "-o", "step.so", "-lm"], folder)
            with atomic_write(path) as file:
                file.write(Path(folder, "step.so").read_bytes())
        return path
