"""Trees of trackers, settings and arrays as a JSON outline beside named arrays, in safetensors."""

import dataclasses
import json
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax.struct import PyTreeNode
from safetensors import safe_open
from safetensors.numpy import save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.base.plugins import stored_class
from ccjax.runs.tags import CLASSES
from ccjax.settings import Settings

OUTSIDE_KINDS = PyTreeNode, Settings
"""What a class must be, if it has no tag. Building one of these only stores its fields."""
_TAGS = {path: tag for tag, path in CLASSES.items()}


def _fields(value: Any) -> dict[str, Any]:
    """A field that is None by default is left out while it is None."""
    if isinstance(value, Settings):
        return dict(value)
    if not dataclasses.is_dataclass(value):
        return value._asdict()
    given = [(field, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return {field.name: x for field, x in given if x is not None or field.default is not None}


def encode(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """The outline of `value`, whose arrays go into `arrays` under their dotted names."""

    def each(items: Any) -> dict[str, Any]:
        return {str(key): encode(x, f"{name}.{key}".lstrip("."), arrays) for key, x in items}

    module, kind = type(value).__module__, type(value).__name__
    if tag := _TAGS.get(f"{module}.{kind}"):
        return {"tag": tag, "fields": each(_fields(value).items())}
    if isinstance(value, OUTSIDE_KINDS):
        return {"outside": f"{module}:{kind}", "fields": each(_fields(value).items())}
    if isinstance(value, dict):
        return {"dict": each(value.items())}
    if isinstance(value, tuple | list):
        items = list(each(enumerate(value)).values())
        return {"list" if isinstance(value, list) else "tuple": items}
    if value is None or isinstance(value, str | int | float):
        return value
    if not hasattr(value, "dtype"):
        raise InputError(f"{name} is a {kind}, and only arrays and plain values can be stored")
    arrays[name] = np.array(value, order="C")
    return {"array" if isinstance(value, np.ndarray) else "device_array": name}


def decode(outline: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `encode`. It imports and builds nothing but what the tags name."""
    match outline:
        case {"tag": tag, "fields": fields}:
            return resolve_name(CLASSES[tag])(**decode({"dict": fields}, arrays))
        case {"outside": str(name), "fields": fields}:
            module, _, attribute = name.partition(":")
            kind = stored_class(module, attribute, OUTSIDE_KINDS)
            return kind(**decode({"dict": fields}, arrays))
        case {"dict": items}:
            return {key: decode(item, arrays) for key, item in items.items()}
        case {"list": items}:
            return [decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(decode(item, arrays) for item in items)
        case {"array": name}:
            return arrays[name]
        case {"device_array": name}:
            return jnp.asarray(arrays[name])
    return outline


def write_outline(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Write a JSON header and its arrays atomically."""
    with atomic_write(path) as file:
        file.write(save(arrays, {"ccjax": json.dumps(header)}))


def read_outline(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What `write_outline` wrote."""
    with safe_open(path, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return json.loads(file.metadata()["ccjax"]), arrays
