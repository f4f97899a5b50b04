"""What a table keeps of each label wherever on the chart it was seen, and of the site at large."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Num, Shaped

from ccjax.base.indexing import get


class Tally(NamedTuple):
    """A fading weight for each label, and the labels in falling order of it."""

    order: Int[Array, " label"]
    weights: Float[Array, " label"]

    def raised(
        self, label: Int[Array, ""], weight: Num[ArrayLike, ""], kept: Float[ArrayLike, ""]
    ) -> "Tally":
        """Add to one label's weight, move it up to its new rank, and then fade all by `kept`."""
        place = np.arange(len(self.order), dtype="i4")
        new = (self.weights >= get(self.weights, label.clip(0)) + weight).sum()
        moves = (place >= new) & (place <= (self.order == label).argmax()) & (label >= 0)
        shifted = jnp.where(place == new, label, jnp.roll(self.order, 1))
        return Tally(
            order=jnp.where(moves, shifted, self.order),
            weights=kept * (self.weights + weight * (place == label)),
        )


def scattered(labels: int, places: int) -> Tally:
    """No weights yet, and an order whose first few span the labels. Spare places come last."""
    golden = (np.arange(labels) * (np.sqrt(5) - 1) / 2) % 1
    order = np.r_[np.argsort(golden), labels:places]
    return Tally(order=jnp.asarray(order, jnp.int32), weights=jnp.zeros(places))


class Means(NamedTuple):
    """Running means that rest on about the latest `span` of weight."""

    mean: Float[Array, "..."]
    weight: Float[Array, "..."]

    def updated(
        self,
        value: Shaped[ArrayLike, "..."],
        weight: Shaped[ArrayLike, "..."],
        span: Num[ArrayLike, "..."],
    ) -> "Means":
        """Take in one value of each quantity. A weight of 0 leaves that quantity as it is."""
        total = jnp.minimum(self.weight + weight, span)
        mean = self.mean + weight / total.clip(1e-9) * (value - self.mean)
        return Means(mean=mean, weight=total)


def means(prior: ArrayLike, weight: float = 0.0) -> Means:
    """Means that start at a `prior`, which counts as `weight` values."""
    mean = jnp.asarray(prior, jnp.float32)
    return Means(mean=mean, weight=jnp.full_like(mean, weight))
