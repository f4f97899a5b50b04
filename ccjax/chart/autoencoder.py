"""The triplet autoencoder (eq. 19–24, Table III), and PCA in the same form."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import struct
from jaxtyping import Array, Float, Int

from ccjax.chart.losses import triplet
from ccjax.training import History, minimise

NEAR_SLOTS = 3  # a positive lies within this: a few metres, over which the channel changes little
FAR_SLOTS = 16  # and a negative beyond this, where it has seldom stayed the same


class Mlp(nn.Module):
    """Dense layers of the given sizes, with ReLU between them."""

    sizes: Sequence[int]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for size in self.sizes[:-1]:
            x = nn.relu(nn.Dense(size)(x))
        return nn.Dense(self.sizes[-1])(x)


class Chart(struct.PyTreeNode):
    """G and its mirror G⁻¹. Inputs are centred, and share one scale so that ratios survive."""

    params: dict[str, Any]
    mean: Float[Array, " feature"]
    scale: Float[Array, ""]
    hidden: tuple[int, ...] = struct.field(pytree_node=False)
    axes: int = struct.field(pytree_node=False)

    @property
    def encoder(self) -> Mlp:
        return Mlp((*self.hidden, self.axes))

    @property
    def decoder(self) -> Mlp:
        return Mlp((*self.hidden[::-1], len(self.mean)))

    def encode(self, x: Float[Array, "*batch feature"]) -> Float[Array, "*batch axis"]:
        return self.encoder.apply(self.params["encoder"], (x - self.mean) / self.scale)  # type: ignore[return-value]

    def decode(self, y: Float[Array, "*batch axis"]) -> Float[Array, "*batch feature"]:
        return self.decoder.apply(self.params["decoder"], y) * self.scale + self.mean  # type: ignore[operator]

    def error(self, x: Float[Array, "*batch feature"], y: Array) -> Float[Array, "*batch"]:
        """The reconstruction error of eq. 19, for `y` = G(x)."""
        return (((self.decode(y) - x) / self.scale) ** 2).sum(axis=-1)


def _untrained(x: Array, hidden: tuple[int, ...], axes: int) -> Chart:
    mean, scale = np.mean(np.asarray(x), axis=0), np.std(np.asarray(x), axis=0).max()
    return Chart(
        params={},
        mean=jnp.asarray(mean),
        scale=jnp.float32(max(scale, 1e-6)),
        hidden=hidden,
        axes=axes,
    )


def new_chart(
    key: Array, x: Float[Array, "row feature"], hidden: tuple[int, ...], axes: int
) -> Chart:
    """A chart with random weights, scaled for `x`."""
    chart = _untrained(x, hidden, axes)

    @jax.jit
    def init(key: Array) -> dict[str, Any]:
        one, other = jax.random.split(key)
        encoder = chart.encoder.init(one, chart.mean)
        return {"encoder": encoder, "decoder": chart.decoder.init(other, jnp.zeros(axes))}

    return chart.replace(params=init(key))


def pca_chart(x: Float[Array, "row feature"], axes: int = 2) -> Chart:
    """The linear chart with the least reconstruction error."""
    chart = _untrained(x, (), axes)
    basis = np.linalg.eigh(np.cov(np.asarray(x).T))[1][:, : -axes - 1 : -1].astype("f4")

    def layer(kernel: np.ndarray) -> dict[str, Any]:
        dense = {"kernel": jnp.asarray(kernel), "bias": jnp.zeros(kernel.shape[1])}
        return {"params": {"Dense_0": dense}}

    return chart.replace(params={"encoder": layer(basis), "decoder": layer(basis.T)})


def draw_triplets(
    key: Array, first: Int[Array, " row"], last: Int[Array, " row"], count: int
) -> Int[Array, "3 count"]:
    """Anchors, positives near them in time, and negatives far in time or on another route.

    `first` and `last` bound each row's stretch. No position is used.
    """
    keys, rows = jax.random.split(key, 4), len(first)
    anchor = jax.random.randint(keys[0], (count,), 0, rows)
    gap = jax.random.randint(keys[1], (count,), 1, NEAR_SLOTS + 1)
    gap *= jax.random.rademacher(keys[2], (count,))
    far = min(FAR_SLOTS, rows // 3)
    negative = (anchor + jax.random.randint(keys[3], (count,), far, rows - far + 1)) % rows
    return jnp.stack([anchor, jnp.clip(anchor + gap, first[anchor], last[anchor]), negative])


def train_chart(
    key: Array,
    chart: Chart,
    x: Float[Array, "row feature"],
    stretch: tuple[np.ndarray, np.ndarray],
    learning_rate: Any,
    steps: int,
    batch: int,
    loss: Callable[..., Array] = triplet,
) -> tuple[Chart, History]:
    """Minimise eq. 24 with Adam."""

    def terms(params: Any, key: Array, data: Any) -> dict[str, Array]:
        x, (first, last) = data
        now, inputs = chart.replace(params=params), x[draw_triplets(key, first, last, batch)]
        y = now.encode(inputs)
        return {"triplet": loss(*y).mean(), "reconstruction": now.error(inputs[0], y[0]).mean()}

    data, adam = (x, jax.device_put(stretch)), optax.adam(learning_rate)
    params, history = minimise(terms, chart.params, data, adam, steps, key, "Training the chart")
    return chart.replace(params=params), history
