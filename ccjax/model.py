"""The saved model: a fitted tracker and its tuned settings, as one safetensors file."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax.struct import PyTreeNode
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ccjax.errors import InputError
from ccjax.evaluation.tuning import Point
from ccjax.files import atomic_write
from ccjax.radio.beams import BeamBook, Grid, Side
from ccjax.settings import Settings
from ccjax.trackers.contract import Tracker

VERSION = 1
STORABLE = PyTreeNode, Settings, Grid, BeamBook, Side, Point


class Model(NamedTuple):
    """`curve` and `all_in_curve` are the settings that were best on validation."""

    tracker: Tracker
    book: BeamBook
    curve: list[Point]
    all_in_curve: list[Point]


def _fields(value: Any) -> list[str]:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    return list(type(value).model_fields if isinstance(value, Settings) else value._fields)


def _encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """A JSON outline of `value`, whose arrays go into `arrays` under their dotted names."""

    def each(items: Any) -> dict[str, Any]:
        return {str(key): _encode(item, f"{name}.{key}", arrays) for key, item in items}

    if isinstance(value, STORABLE):
        kind = f"{type(value).__module__}:{type(value).__name__}"
        return {"class": kind, "fields": each((key, getattr(value, key)) for key in _fields(value))}
    if isinstance(value, dict):
        return {"dict": each(value.items())}
    if isinstance(value, tuple | list):
        return {
            "list" if isinstance(value, list) else "tuple": list(each(enumerate(value)).values())
        }
    if hasattr(value, "dtype"):
        arrays[name] = np.array(value, order="C")
        return {"array" if isinstance(value, np.ndarray) else "device_array": name}
    return value


def _decode(outline: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `_encode`. It builds only the STORABLE kinds, and calls nothing else."""
    match outline:
        case {"class": name, "fields": fields}:
            module, _, attribute = name.partition(":")
            kind = getattr(importlib.import_module(module), attribute)
            if not issubclass(kind, STORABLE):
                raise TypeError(f"{name} is no part of a model")
            return kind(**_decode({"dict": fields}, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"list": items}:
            return [_decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
        case {"array": name}:
            return arrays[name]
        case {"device_array": name}:
            return jnp.asarray(arrays[name])
    return outline


def save_model(path: str | Path, model: Model) -> None:
    """Write a model atomically."""
    arrays: dict[str, np.ndarray] = {}
    outline = {key: _encode(value, key, arrays) for key, value in model._asdict().items()}
    with atomic_write(Path(path)) as file:
        file.write(save(arrays, {"ccjax": json.dumps({"version": VERSION, "model": outline})}))


def load_model(path: str | Path) -> Model:
    """Read a model file, or the model of a run folder."""
    path = Path(path) / "model.safetensors" if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no saved model here")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ccjax"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["version"] <= VERSION:
            return Model(**_decode({"dict": header["model"]}, arrays))
    except ImportError as error:
        raise InputError(f"{path}: its tracker needs the module {error.name}") from error
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: damaged, or not a ccjax model ({error})") from error
    raise InputError(f"{path}: model format {header['version']} needs a newer ccjax")
