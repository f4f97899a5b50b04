"""The bundle's folder and its checksums. It needs neither JAX nor Sionna."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load

from ccjax.base.errors import InputError
from ccjax.base.files import write_text
from ccjax.native.build import Build
from ccjax.native.engine import NativeEngine
from ccjax.native.protocol import PARTS, Engine, sizes_of

VERSION = 2
MANIFEST = "manifest.json"
DATA = "start.safetensors", "replay.safetensors", "model.safetensors", "beams.csv"
GRAPHS = "step.onnx", *(f"{part}.onnx" for part in PARTS)
"""Version 1 has the first. Version 2 has those of the others that its tracker needs."""
C_FOLDER = "c"
BUILT = f"{C_FOLDER}/host", f"{C_FOLDER}/*.o"  # what `make` leaves there


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _seal(manifest: dict[str, Any]) -> str:
    return _digest(
        json.dumps({k: v for k, v in manifest.items() if k != "seal"}, sort_keys=True).encode()
    )


def write_manifest(folder: Path, about: dict[str, Any]) -> None:
    """Describe the files in `folder`, with a checksum for each and one for the description."""
    paths = [*(folder / name for name in DATA + GRAPHS), *sorted(folder.glob(f"{C_FOLDER}/*"))]
    sums = {x.relative_to(folder).as_posix(): _digest(x.read_bytes()) for x in paths if x.exists()}
    manifest = json.loads(json.dumps({**about, "sha256": sums}))
    write_text(folder / MANIFEST, json.dumps(manifest | {"seal": _seal(manifest)}, indent=1))


def read_bundle(folder: str | Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest and each file's contents, all checked. The folder of C is never read."""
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
        for name in (*DATA, *(name for name in GRAPHS if name in manifest["sha256"])):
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


def engine_of(manifest: dict[str, Any], contents: dict[str, bytes], native: bool) -> Engine:
    """What runs a bundle's step: C that is built here from its graphs, or else ONNX Runtime."""
    graphs = {part: contents[f"{part}.onnx"] for part in PARTS if f"{part}.onnx" in contents}
    try:
        start, shape = (
            load(contents["start.safetensors"]),
            (manifest["beams"], manifest["reported"]),
        )
        if manifest["version"] == 1:
            from ccjax.hardware.onnx_engines import Version1Engine

            return Version1Engine(contents["step.onnx"], start, *shape)
        sizes, has_c = sizes_of(*shape, start), manifest["native"]
        if not {"decide", "propose"} <= graphs.keys():
            raise ValueError("a part of its step is missing")
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"the bundle cannot be run, so export it again: {error}") from None
    if native and has_c:
        return NativeEngine(Build(graphs, sizes), start)
    from ccjax.hardware.onnx_engines import OnnxEngine

    return OnnxEngine(graphs, start, *shape)


def _exported(folder: Path) -> dict[str, str]:
    """The files that export wrote here, with what checksums are left. It may be damaged."""
    try:
        sums = dict(json.loads((folder / MANIFEST).read_bytes())["sha256"])
    except OSError, ValueError, KeyError, TypeError:
        sums = {}
    if sums.keys() >= {*DATA} or all((folder / name).is_file() for name in DATA):
        return dict.fromkeys((MANIFEST, *DATA, *GRAPHS), "") | sums
    return {}


def check_destination(folder: Path) -> None:
    """Refuse to replace anything but an empty folder, or a bundle with no one's work in it."""
    if folder.is_file():
        raise InputError(f"out={folder}: it is a file, and a bundle is a folder")
    ours = _exported(folder)
    for path in sorted([*folder.glob("*"), *folder.glob(f"{C_FOLDER}/*")]):
        name = (inner := path.relative_to(folder)).as_posix()
        if ours and ((name == C_FOLDER and path.is_dir()) or any(map(inner.full_match, BUILT))):
            continue
        edited = name in ours and path.parent != folder and _digest(path.read_bytes()) != ours[name]
        if edited or name not in ours:
            cause = "has been edited" if edited else "export did not write, as far as it can tell"
            raise InputError(f"out={folder}: it holds {name}, which {cause}; choose another folder")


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
