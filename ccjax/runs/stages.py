"""Finished stages of a job, kept on disk so that a job that is started again goes on from them."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from ccjax.base.errors import InputError
from ccjax.runs.outline import decode, encode, read_outline, write_outline
from ccjax.settings import Settings
from ccjax.training import checkpoints


def _source(code: Any) -> bytes:
    """The file that defines a function or a class, so that mending it counts as a change."""
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(inspect.unwrap(code))).read_bytes()
    return b""


def _feed(digest: Any, value: Any) -> None:
    digest.update(b"array" if hasattr(value, "dtype") else type(value).__name__.encode())
    if inspect.isroutine(value) or inspect.isclass(value):
        digest.update(value.__qualname__.encode() + _source(value))
    elif is_dataclass(value):
        _feed(digest, [type(value), *(getattr(value, field.name) for field in fields(value))])
    elif isinstance(value, Settings | dict):
        _feed(digest, sorted(dict(value).items()))
    elif isinstance(value, tuple | list):
        digest.update(b"%d" % len(value))
        for item in value:
            _feed(digest, item)
    elif hasattr(value, "dtype"):
        digest.update(f"{value.dtype}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    else:
        digest.update(repr(value).encode())


@dataclass(frozen=True)
class Stages:
    """Keeps results in `folder`, under a stamp of all that they depend on. None keeps nothing."""

    folder: Path | None = None
    stamp: str = ""

    def given(self, *inputs: Any) -> "Stages":
        """The stages that also depend on `inputs`: any trees of settings, arrays and code."""
        if self.folder is None:
            return self
        digest = hashlib.sha256((self.stamp or version("ccjax")).encode())
        _feed(digest, inputs)
        return Stages(self.folder, digest.hexdigest())

    def once[T](self, name: str, compute: Callable[[], T], resume: bool = True) -> T:
        """The kept result of `compute`, or else a new one.

        With `resume`, any training within it keeps checkpoints too.
        """
        if self.folder is None:
            return compute()
        stem = self.folder / f"{name}-{self.stamp[:16]}"
        path = stem.with_suffix(".safetensors")
        with suppress(FileNotFoundError, SafetensorError, InputError):
            header, arrays = read_outline(path)
            return decode(header["result"], arrays)
        with checkpoints(stem) if resume else nullcontext():
            result = compute()
        arrays = {}
        write_outline(path, {"result": encode(result, name, arrays)}, arrays)
        return result
