"""Writes that a kill cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ccjax.base.errors import InputError


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}")


def check_writable(path: Path) -> None:
    """Refuse a path that `atomic_write` would fail on, before there is anything to lose."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _draft(path).open("xb") as file:
            Path(file.name).unlink()
    except OSError as error:
        raise InputError(f"{path}: it cannot be written: {error.strerror}") from error
    if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"{path}: it cannot be written: it is a folder, or is read-only")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft(path)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())
