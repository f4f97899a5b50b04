"""The gate between names in stored files and code from outside ccjax. It never imports for them.

A name in a stored file may only reach what the user has brought in: by naming it in this command,
or by importing it. Python and ccjax import modules of their own, such as `os`, so being imported is
not enough for a function. Its module must also build on ccjax, which none of those does.
"""

import importlib
import sys
from collections.abc import Iterable
from typing import Any

from ccjax.base.errors import InputError

_named: set[str] = set()


def import_named(modules: Iterable[str]) -> None:
    """Import modules that the user named, and let stored files use what they define."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise InputError(f"imports=[{module}]: {error}") from error
        _named.add(module)


def _package(value: Any) -> str:
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _builds_on_ccjax(module: str) -> bool:
    values = vars(sys.modules[module]).values()
    names = [vars(x)["__name__"] if isinstance(x, type(sys)) else _package(x) for x in values]
    return any(name.partition(".")[0] == "ccjax" for name in names)


def _refusal(module: str, name: str) -> InputError:
    return InputError(
        f"it names {module}.{name}, which is code from outside ccjax. If you trust that module, "
        f"add imports=[{module}] to the command, or import it first in Python"
    )


def _member(module: str, name: str) -> Any:
    # `vars`, since a module's own `__getattr__` may import something.
    if name not in vars(sys.modules[module]):
        raise InputError(f"it names {module}.{name}, which that module does not define")
    return vars(sys.modules[module])[name]


def stored_class(module: str, name: str, kinds: tuple[type, ...]) -> type:
    """A class of one of the `kinds` of plain data, from a module that is already imported."""
    if sys.modules.get(module) is None:
        raise _refusal(module, name)
    kind = _member(module, name)
    if not (isinstance(kind, type) and issubclass(kind, kinds)):
        raise InputError(f"{module}.{name} is no part of a model")
    return kind


def stored_function(path: str) -> Any:
    """A function or class that the user's own module defines."""
    module, _, name = path.rpartition(".")
    package = module.partition(".")[0]
    if package == "ccjax":
        raise InputError(f"it names {path}, which is no tracker, feature or loss")
    if module not in _named and not (sys.modules.get(module) and _builds_on_ccjax(module)):
        raise _refusal(module, name)
    if _package(function := _member(module, name)) != package:
        raise InputError(
            f"it names {path}, which {package} only imports. If you trust it, give that _target_ "
            "on the command line"
        )
    return function
