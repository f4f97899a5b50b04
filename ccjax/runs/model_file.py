"""The saved model: a fitted tracker and its tuned settings, as one safetensors file."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from ccjax.base.errors import InputError
from ccjax.evaluation.model import Model
from ccjax.runs.migrations import model_from_1
from ccjax.runs.outline import decode, encode, read_outline, write_outline

VERSION = 2
_DAMAGE = SafetensorError, KeyError, TypeError, ValueError, AttributeError, RecursionError


def save_model(path: str | Path, model: Model) -> None:
    """Write a model atomically."""
    arrays: dict[str, np.ndarray] = {}
    write_outline(Path(path), {"version": VERSION, "model": encode(model, "", arrays)}, arrays)


def load_model(path: str | Path) -> Model:
    """Read a model file of any version up to this one."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no saved model here")
    try:
        header, arrays = read_outline(Path(path))
        if header["version"] > VERSION:
            raise InputError(f"model format {header['version']} needs a newer ccjax")
        outline = model_from_1(header["model"]) if header["version"] == 1 else header["model"]
        return Model(**decode(outline, arrays)._asdict())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path}: damaged, or not a ccjax model ({error})") from error
