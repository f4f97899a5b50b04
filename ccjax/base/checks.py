"""Turn a configuration into settings, or into one line that says what is wrong with it."""

from typing import Any

from pydantic import BaseModel, ValidationError

from ccjax.base.errors import InputError


def checked[T: BaseModel](kind: type[T], values: Any, prefix: str = "") -> T:
    """`values` as a `kind`. The error names each bad key, its value, and what it may be."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        faults = [
            f"{prefix}{'.'.join(map(str, fault['loc']))}={fault['input']}: "
            + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
            .removeprefix("Input ")
            .removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise InputError("; ".join(faults)) from None
