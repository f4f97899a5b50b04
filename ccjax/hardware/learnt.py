"""The file in which a driver keeps what it has learnt of its site."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.native.protocol import SITE

VERSION = 2  # a bundle of version 1 writes version 1
Site = dict[str, np.ndarray]


def _tag(manifest: dict[str, Any]) -> np.ndarray:
    """Ties what is learnt to the model that learnt it, whatever the knobs."""
    return np.frombuffer(bytes.fromhex(manifest["chart"]), np.uint8)


def from_version_1(learnt: Site, start: Site, tracker: str) -> Site:
    """The site's vectors of version 1, for a bundle whose own begin as `start`.

    What the audits keep now follows a tracker's table, and `recurrent` no longer has a table.
    """
    if tracker == "recurrent":
        return start
    return {name: np.concatenate([old, start[name][len(old) :]]) for name, old in learnt.items()}


def write_learnt(path: Path, buffers: Site, manifest: dict[str, Any]) -> None:
    """A kill in mid-write leaves the previous file."""
    about = {"chart": _tag(manifest), "version": np.array([min(VERSION, manifest["version"])])}
    with atomic_write(path) as file:
        file.write(save({name: buffers[name] for name in SITE} | about))


def read_learnt(path: Path, buffers: Site, manifest: dict[str, Any]) -> Site:
    """The site in a file, for a bundle whose own is as yet in `buffers`."""
    try:
        arrays = load(path.read_bytes())
        version, chart = arrays["version"].item(), arrays["chart"]
        site = {name: arrays[name].ravel() for name in SITE}
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not written by Driver.save") from error
    if version > VERSION:
        raise InputError(f"{path}: format {version} needs a newer ccjax")
    if not np.array_equal(chart, _tag(manifest)):
        raise InputError(f"{path}: it was learnt with another model; give this one a new file")
    start = {name: buffers[name] for name in SITE}
    if version < min(VERSION, manifest["version"]):
        site = from_version_1(site, start, manifest["tracker"])
    if any(site[name].shape != start[name].shape for name in SITE):
        raise InputError(f"{path}: it was saved from a newer export; use that bundle")
    return site
