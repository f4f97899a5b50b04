"""What the paper's tracker and its predecessor share: a chart of the served pairs."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ccjax.chart.autoencoder import Chart, new_chart, pca_chart, train_chart
from ccjax.chart.features import Vector, pair_angles
from ccjax.chart.losses import triplet
from ccjax.survey.survey import runs
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import Link, Tracker
from ccjax.trackers.options import ChartOptions
from ccjax.training import History


class Charted(Tracker):
    """A tracker that places the latest served pairs on a chart."""

    chart: Chart
    angles: Float[Array, "pair 4"]
    features: Vector = struct.field(pytree_node=False)

    wants_audits: ClassVar[bool] = True

    @property
    def history(self) -> int:
        return self.features.window + self.features.delay

    def input(
        self, served: Int[Array, " history"], dwell: Int[Array, ""]
    ) -> Float[Array, " feature"]:
        """x, from the pairs served lately, latest first."""
        return self.features(self.angles[jnp.maximum(served, 0)], dwell)


def remember(
    served: Int[Array, " history"], link: Link, pair: Int[Array, ""]
) -> Int[Array, " history"]:
    """The history at the start of a slot. Until it has filled, it repeats its oldest pair."""
    shifted = jnp.concatenate([pair[None], served[:-1]])
    return jnp.where(link.round == 0, jnp.where(shifted < 0, pair, shifted), served)


def past(
    sweeps: Sweeps, usable: Bool[np.ndarray, " row"], best: Int[np.ndarray, " row"], history: int
) -> tuple[Int[np.ndarray, "row history"], Int[np.ndarray, " row"]]:
    """Each row's history and dwell, had `best` been served throughout."""
    row, first = np.arange(len(best)), sweeps.around(usable)[0]
    start, length = runs(first * (sweeps.grid.pairs + 1) + best)
    served = best[np.maximum(row[:, None] - np.arange(history), first[:, None])]
    return served, row - np.repeat(start, length)


def inputs(
    sweeps: Sweeps, features: Vector, angles: Float[ArrayLike, "pair 4"]
) -> Float[Array, "row feature"]:
    """x of each row, had the strongest pair of each sweep been served."""
    served, dwell = past(sweeps, sweeps.usable, sweeps.best, features.window + features.delay)
    return jax.jit(jax.vmap(features.__call__))(np.asarray(angles)[served], dwell)


class Charting(NamedTuple):
    """A trained chart, as the fields of a `Charted`, and where it puts each row."""

    fields: dict[str, Any]
    points: Float[np.ndarray, "row axis"]
    history: History


def fit_chart(
    sweeps: Sweeps, seed: int, options: ChartOptions, start: Chart | None = None
) -> Charting:
    """Train a chart on the best pairs of the sweeps, from random weights or from `start`."""
    features, angles = options.features or Vector(), jnp.float32(pair_angles(sweeps.book))
    if not isinstance(features, Vector):
        features = Vector(**dict(features))
    x, usable = inputs(sweeps, features, angles), sweeps.usable
    kept, rank = jnp.asarray(np.asarray(x)[usable]), usable.cumsum() - 1
    history: History = {}
    if options.method == "pca":
        chart = pca_chart(kept, options.axes)
    else:
        init, key = jax.random.split(jax.random.key(seed))
        chart = start or new_chart(init, kept, (options.hidden, options.hidden // 2), options.axes)
        steps = options.epochs * -(-len(kept) // options.batch) if options.epochs else options.steps
        rate = optax.cosine_decay_schedule(
            options.learning_rate, steps, 0.01 if options.decay else 1
        )
        first, last = (rank[bound[usable]] for bound in sweeps.around(usable))
        chart, history = train_chart(
            key, chart, kept, (first, last), rate, steps, options.batch, options.loss or triplet
        )
    fields = {"chart": chart, "angles": angles, "features": features}
    return Charting(fields=fields, points=encode_rows(chart, x), history=history)


def encode_rows(chart: Chart, x: Float[ArrayLike, "row feature"]) -> Float[np.ndarray, "row axis"]:
    """Chart points of many rows. Few of the rows differ, so each is encoded once."""
    x = np.ascontiguousarray(x)
    _, first, inverse = np.unique(x.view(f"V{x[0].nbytes}").ravel(), True, True)
    return np.asarray(jax.jit(Chart.encode)(chart, x[first]))[inverse]


def merged(
    points: Float[np.ndarray, "row axis"], labels: Int[np.ndarray, " row"], grain: float
) -> tuple[Float[np.ndarray, "entry axis"], Int[np.ndarray, " entry"], Float[np.ndarray, " entry"]]:
    """Points, labels and counts, after merging those with one label within a cell of `grain`."""
    keys = np.column_stack([np.floor(points / grain).astype(np.int64), labels])
    _, first, count = np.unique(keys, axis=0, return_index=True, return_counts=True)
    order = np.argsort(-count, kind="stable")
    return points[first[order]], labels[first[order]], count[order].astype("f4")
