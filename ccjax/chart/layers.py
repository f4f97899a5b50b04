"""What the recurrent charts share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def squash(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Linear near 0 and logarithmic beyond, so that tenths and tens of dB both show within ±3."""
    return jnp.arcsinh(x.clip(-120, 120)) * 0.55


def gru_step(
    state: Float[Array, "*batch hidden"],
    from_input: Float[Array, "*batch gate"],
    from_state: Float[Array, "*batch gate"],
) -> Float[Array, "*batch hidden"]:
    """A gated recurrent unit's next state, given the two linear parts of its three gates."""
    new, old = jnp.split(from_input, 3, axis=-1), jnp.split(from_state, 3, axis=-1)
    reset, keep = jax.nn.sigmoid(new[0] + old[0]), jax.nn.sigmoid(new[1] + old[1])
    return keep * state + (1 - keep) * jnp.tanh(new[2] + reset * old[2])


def on_one(net: Callable[..., Any], method: str, *inputs: Any) -> Float[Array, " output"]:
    """A network's method on one sample."""
    return net(method, *jax.tree.map(lambda x: x[None], inputs))[0]
