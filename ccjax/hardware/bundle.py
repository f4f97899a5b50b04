"""The bundle's folder and its checksums. It needs neither JAX nor Sionna."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import write_text

VERSION = 2
PARTS = "decide", "plan_sweep", "end_slot", "propose"
OPSET = 21
MANIFEST = "manifest.json"
FILES = "step.onnx", "start.safetensors", "replay.safetensors", "model.safetensors", "beams.csv"
# The step's state: two vectors for the link, and two for the site.
SITE = "table_floats", "table_ints"
STATE = "floats", "ints", *SITE
INPUTS = (*STATE, "pairs", "power_db", "swept")
OUTPUTS = (*(f"next_{name}" for name in STATE), "next_pairs", "control", "next_sweep", "estimate")
"""Version 1 lacks the last two: the pairs of a partial sweep, and the estimated accuracy."""
CONTROL = "sweep", "over", "served_tx", "served_rx"  # the entries of the output `control`


class Sweep(IntEnum):
    """The values of `control[0]`."""

    NONE = 0
    FULL = 1
    PARTIAL = 2


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _seal(manifest: dict[str, Any]) -> str:
    return _digest(
        json.dumps({k: v for k, v in manifest.items() if k != "seal"}, sort_keys=True).encode()
    )


def write_manifest(folder: Path, about: dict[str, Any]) -> None:
    """Describe the files in `folder`, with a checksum for each and one for the description."""
    sums = {name: _digest((folder / name).read_bytes()) for name in FILES}
    manifest = json.loads(json.dumps({**about, "sha256": sums}))
    write_text(folder / MANIFEST, json.dumps(manifest | {"seal": _seal(manifest)}, indent=1))


def read_bundle(folder: str | Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and each file's contents, all checked."""
    folder, name = Path(folder), MANIFEST
    try:
        manifest = json.loads((folder / name).read_bytes())
        if (version := manifest["version"]) > VERSION:
            raise InputError(
                f"{folder}: bundle format {version} needs a newer ccjax; this one reads {VERSION}"
            )
        if manifest["seal"] != _seal(manifest):
            raise ValueError
        contents = {}
        for name in FILES:
            contents[name] = (folder / name).read_bytes()
            if _digest(contents[name]) != manifest["sha256"][name]:
                raise ValueError
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{folder}: not a whole bundle: {name}: {error.strerror}") from None
    except ValueError, KeyError, TypeError:
        raise InputError(
            f"{folder}: the bundle is damaged: {name} fails its checksum; export it again"
        ) from None
    return manifest, contents


def learnt_from_1(
    learnt: dict[str, np.ndarray], start: dict[str, np.ndarray], tracker: str
) -> dict[str, np.ndarray]:
    """The site's vectors of version 1, for a bundle whose own begin as `start`.

    What the audits keep now follows a tracker's table, and `recurrent` no longer has a table.
    """
    if tracker == "recurrent":
        return start
    return {name: np.concatenate([old, start[name][len(old) :]]) for name, old in learnt.items()}


def _was_exported(folder: Path) -> bool:
    """Whether export wrote this folder. It may have been damaged since."""
    if all((folder / name).is_file() for name in FILES):
        return True
    try:
        return set(json.loads((folder / MANIFEST).read_bytes())["sha256"]) >= set(FILES)
    except OSError, ValueError, KeyError, TypeError:
        return False


def check_destination(folder: Path) -> None:
    """Refuse to replace anything but an empty folder or a bundle with nothing else in it."""
    if folder.is_file():
        raise InputError(f"out={folder}: it is a file, and a bundle is a folder")
    ours = {MANIFEST, *FILES} if _was_exported(folder) else set()
    if others := sorted({path.name for path in folder.glob("*")} - ours):
        raise InputError(
            f"out={folder}: it holds {others[0]}, which export did not write; choose another folder"
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft folder that takes the place of `folder` only if the block succeeds."""
    check_destination(folder)
    folder = folder.resolve()
    draft, old = (folder.with_name(f".{folder.name}.{uuid.uuid4().hex}") for _ in range(2))
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder.exists():
            folder.rename(old)
        draft.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
