"""Where traces and compiled programs are cached."""

import os
from pathlib import Path

from filelock import FileLock

COMPILED_BYTES = 2**31  # some hundred jobs' worth; with a limit, JAX also locks the cache's files
WORTH_CACHING_S = 0.1  # a program that compiles faster is no quicker to read back


def cache_dir() -> Path:
    """The folder for traces and compiled programs."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("CCJAX_CACHE") or shared / "ccjax")


def _cut_off(folder: Path) -> set[str]:
    """Programs without a time of use, which JAX writes once the program is whole."""
    programs = {path.name.removesuffix("-cache") for path in folder.glob("*-cache")}
    return programs - {path.name.removesuffix("-atime") for path in folder.glob("*-atime")}


def mend_compilation_cache(folder: Path) -> None:
    """Drop what a kill left half written. With it there, JAX fails to add any other program."""
    if _cut_off(folder):
        with FileLock(folder / ".lockfile"):  # JAX's own lock, as another job may be in mid-write
            for key in _cut_off(folder):
                (folder / f"{key}-cache").unlink(missing_ok=True)


def use_compilation_cache() -> None:
    """Have JAX cache its programs here, unless the user has chosen a place. Call it before JAX."""
    folder = cache_dir() / "jax"
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", str(WORTH_CACHING_S))
    if os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder)) == str(folder):
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(COMPILED_BYTES))
        mend_compilation_cache(folder)
