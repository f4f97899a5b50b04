"""Small operations over whole pytrees."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool

# An array that is on the device in some uses and on the host in others. Tests check its shape;
# mypy cannot follow which it is.
if TYPE_CHECKING:
    AnyArray = Any
else:
    AnyArray = ArrayLike


def choose(condition: Bool[Array, ""], yes: Any, no: Any) -> Any:
    """`where` over pytrees. A leaf that both share is passed on untouched."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), yes, no)


def repeat(tree: Any, count: int) -> Any:
    """`count` copies of each leaf, along a new first axis."""
    return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *jnp.shape(x))), tree)


def take(tree: Any, index: Any) -> Any:
    """Each leaf at `index`."""
    return jax.tree.map(lambda x: x[index], tree)
