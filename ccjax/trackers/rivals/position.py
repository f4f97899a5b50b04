"""The paper's position-aided rivals, as published: position in, top K pairs out, in one round.

Each model is evaluated once on a raster of the site, which the tracker then reads.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy.spatial import KDTree

from ccjax.base.errors import NotApplicable
from ccjax.chart.autoencoder import Mlp
from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import RECOVERY, Knobs, Ladders, Link, Tracker, basics
from ccjax.trackers.votes import CHANCES, COUNTS, commonest, first, likely_pairs
from ccjax.training import History, minimise

CELLS = 2**16  # of the raster: about a metre a side in a city, finer than the position error
MOST_SAMPLES = 120_000  # bounds the forest's time and memory
Ranked = tuple[Int[np.ndarray, "at probe"], Float[np.ndarray, "at probe"]]
Model = Callable[[Float[np.ndarray, "at 2"]], Ranked]
"""From positions to pairs and their chances, likeliest first."""


class Raster(struct.PyTreeNode):
    """Square cells over a site. Each reads the row of its nearest cell on a surveyed street."""

    corner_m: Float[Array, "2"]
    cell_m: Float[Array, ""]
    row: Int[Array, "x y"]

    def at(self, position_m: Float[Array, "2"]) -> Int[Array, ""]:
        cell = jnp.floor((position_m - self.corner_m) / self.cell_m).astype(int)
        return self.row[tuple(cell.clip(0, np.array(self.row.shape) - 1))]


def rasterise(
    position_m: Float[np.ndarray, "row 2"], margin_m: float
) -> tuple[Raster, Float[np.ndarray, "raster_row 2"]]:
    """A raster around some positions, and the centre of each of its rows."""
    corner = position_m.min(axis=0) - margin_m
    extent = position_m.max(axis=0) + margin_m - corner
    cell_m = np.sqrt(extent.prod() / CELLS)
    centres = (
        corner
        + (np.moveaxis(np.indices(np.ceil(extent / cell_m).astype(int)), 0, -1) + 0.5) * cell_m
    )
    reach = margin_m + cell_m
    kept = centres[KDTree(position_m).query(centres, distance_upper_bound=reach)[0] < reach]
    row = KDTree(kept).query(centres)[1].astype("i4")
    return Raster(
        corner_m=jnp.float32(corner), cell_m=jnp.float32(cell_m), row=jnp.asarray(row)
    ), kept


def surveyed(sweeps: Sweeps) -> tuple[Int[np.ndarray, " row"], Float[np.ndarray, "row 2"]]:
    """The usable rows and their positions."""
    if sweeps.position_m is None:
        raise NotApplicable("position-aided trackers need positions, and the survey has none")
    return np.flatnonzero(sweeps.usable), sweeps.position_m[sweeps.usable]


class Options(Settings):
    model: Literal["mlp", "forest", "fingerprint"]


class PositionAided(Tracker):
    """It probes at most `top` pairs, and none but the first whose chance is under `share`."""

    raster: Raster
    pairs: Int[Array, "raster_row probe"]
    chances: Float[Array, "raster_row probe"]

    uses_position: ClassVar[bool] = True
    acquires_by_sweep: ClassVar[bool] = False

    def ladders(self) -> Ladders:
        return RECOVERY | {"top": COUNTS, "share": CHANCES}

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        row = self.raster.at(position_m)
        count = jnp.clip((self.chances[row] >= knobs["share"]).sum(), 1, knobs["top"])
        return memory, first(self.pairs[row], count)


def _ranked(classes: Int[np.ndarray, " label"], chance: Float[np.ndarray, "at label"]) -> Ranked:
    top, index = jax.lax.top_k(chance.astype("f4"), min(Tracker.width, len(classes)))
    return classes[index], np.asarray(top)


def _fingerprint(x: Float[np.ndarray, "sample 2"], label: Int[np.ndarray, " sample"]) -> Model:
    tree, count = KDTree(x), int(np.clip(np.sqrt(len(x)), 1, 300))

    def model(at: Float[np.ndarray, "at 2"]) -> Ranked:
        near = tree.query(at, range(1, count + 1))[1]
        weight = np.tile(1 / np.sqrt(np.arange(count) + count / 16), len(at))
        pairs, votes = commonest(
            np.arange(len(at)).repeat(count), label[near].ravel(), len(at), Tracker.width, weight
        )
        return pairs, votes / weight[:count].sum()

    return model


def _forest(
    x: Float[np.ndarray, "sample 2"], label: Int[np.ndarray, " sample"], seed: int
) -> Model:
    from sklearn.ensemble import RandomForestClassifier

    leaf = int(np.clip(np.sqrt(len(x)) / 10, 1, 40))
    forest = RandomForestClassifier(
        32, min_samples_leaf=leaf, max_samples=0.5, random_state=seed, n_jobs=2
    )
    forest.fit(x, label).set_params(n_jobs=1)  # threads would sum the trees in any order
    return lambda at: _ranked(forest.classes_, forest.predict_proba(at))


def _mlp(
    sweeps: Sweeps, x: Float[np.ndarray, "sample 2"], label: Int[np.ndarray, " sample"], seed: int
) -> tuple[Model, History]:
    known, known_as = likely_pairs(sweeps)
    network, key = Mlp((128, 128, len(known))), jax.random.key(seed)
    centre, scale = x.mean(axis=0), x.std(axis=0).max() + 1e-6
    waves = np.random.default_rng(seed).normal(size=(2, 32)) * np.geomspace(1, 16, 32)

    def logits(params: Any, at: Any) -> Any:
        """Sines of the position let a small network draw sharp borders between beams."""
        at = (at - centre) / scale
        return network.apply(
            params, jnp.concatenate([at, jnp.sin(at @ waves), jnp.cos(at @ waves)], axis=1)
        )

    def terms(params: Any, key: PRNGKeyArray, data: Any) -> dict[str, Float[Array, ""]]:
        row = jax.random.randint(key, (256,), 0, len(data[0]))
        return {
            "beam": optax.softmax_cross_entropy_with_integer_labels(
                logits(params, data[0][row]), data[1][row]
            ).mean()
        }

    listed = known_as[label] < len(known)
    steps, data = (
        int(np.clip(8 * np.sqrt(len(x)), 200, 2500)),
        jax.device_put((x[listed], known_as[label][listed])),
    )
    adam = optax.adam(optax.cosine_decay_schedule(5e-3, steps))
    params = jax.jit(network.init)(key, jnp.zeros(2 + 2 * waves.shape[1]))
    params, history = minimise(terms, params, data, adam, steps, key, "Training the MLP")
    return lambda at: _ranked(known, np.asarray(jax.nn.softmax(logits(params, at)))), history


def fit(sweeps: Sweeps, seed: int, options: Options) -> tuple[PositionAided, History]:
    """Learn the best pair from positions that carry the error that they will have in use."""
    rows, position = surveyed(sweeps)
    rng, error_m = np.random.default_rng(seed), sweeps.position_error_m
    drawn = rng.permutation(np.tile(np.arange(len(rows)), 4 if error_m else 1))[:MOST_SAMPLES]
    x, label = position[drawn] + rng.normal(0, error_m, (len(drawn), 2)), sweeps.best[rows[drawn]]
    history: History = {}
    if options.model == "mlp":
        model, history = _mlp(sweeps, x, label, seed)
    else:
        model = _forest(x, label, seed) if options.model == "forest" else _fingerprint(x, label)
    raster, centres = rasterise(position, 2 * error_m + 1)
    parts = [model(part) for part in np.split(centres, range(4096, len(centres), 4096))]
    pairs, chances = (jnp.asarray(np.concatenate(part)) for part in zip(*parts, strict=True))
    return PositionAided(**basics(sweeps), raster=raster, pairs=pairs, chances=chances), history
