import dataclasses

import pytest
from jaxtyping import AbstractArray, jaxtyped


def _check(value):
    if not (dataclasses.is_dataclass(value) or hasattr(value, "_fields")):
        return
    for owner in type(value).__mro__:
        for name, declared in vars(owner).get("__annotations__", {}).items():
            field = getattr(value, name, None)
            kinds = getattr(declared, "__args__", [declared])
            if all(isinstance(kind, type) and issubclass(kind, AbstractArray) for kind in kinds):
                assert isinstance(field, tuple(kinds)), f"{owner.__name__}.{name}: {field}"
            else:
                _check(field)


@pytest.fixture(scope="session")
def assert_as_declared():
    """Check tuples and dataclasses against their shaped annotations, with axis names in common."""

    def check(*values):
        with jaxtyped("context"):
            for value in values:
                _check(value)

    return check
