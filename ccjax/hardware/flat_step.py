"""The tracker's step over a few flat arrays, in the user's beam numbers: what ONNX carries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.indexing import get
from ccjax.model import Model
from ccjax.trackers import step


class FlatStep(NamedTuple):
    """`function` maps the bundle's INPUTS to its OUTPUTS; `start` is OUTPUTS for a new link."""

    function: Callable[..., tuple[Array, ...]]
    start: tuple[np.ndarray, ...]


def _vector_of(path: tuple[Any, ...], leaf: Any) -> int | None:
    """Which of the bundle's four state vectors holds a leaf of the state. None if it is fixed."""
    name = jax.tree_util.keystr(path)
    if name in (".memory.table.start", ".memory.table.reach"):
        return None
    return 2 * name.startswith(".memory.table") + (leaf.dtype != np.float32)


def flat_step(model: Model, setting: dict[str, float]) -> FlatStep:
    """Observe a round, then propose the next, with the knobs fixed at `setting`."""
    tracker, book = model.tracker, model.book
    knobs: Any = {name: np.float32(value) for name, value in setting.items()}
    leaves, structure = jax.tree.flatten_with_path(step.start(tracker))
    vector = [_vector_of(path, leaf) for path, leaf in leaves]
    dtypes = np.float32, np.int32, np.float32, np.int32
    # Each lookup has a first row for pair -1.
    users = book.indices(np.arange(-1, tracker.grid.pairs)).astype("i4")
    beams = np.array([tracker.grid.rx_beams, 1], "i4")
    ours = np.r_[-1, np.argsort(users[1:] @ beams)].astype("i4")

    def unpack(vectors: tuple[Array, ...]) -> step.State:
        parts = []
        for index, flat in enumerate(vectors):
            sizes = [leaf.size for (_, leaf), at in zip(leaves, vector, strict=True) if at == index]
            parts.append(iter(jax.lax.split(flat, sizes) if sizes else ()))
        pieces = [
            np.asarray(x) if at is None else next(parts[at]).reshape(x.shape).astype(x.dtype)
            for (_, x), at in zip(leaves, vector, strict=True)
        ]
        return jax.tree.unflatten(structure, pieces)

    def propose(state: step.State, over: Array) -> tuple[Array, ...]:
        served = get(users, state.link.last_pair + 1)
        state, probes = step.propose(tracker, knobs, state, jnp.zeros(2))
        vectors = []
        for index, dtype in enumerate(dtypes):
            mine = [
                x.ravel().astype(dtype)
                for x, at in zip(jax.tree.leaves(state), vector, strict=True)
                if at == index
            ]
            vectors.append(jnp.concatenate(mine) if mine else jnp.zeros(1, dtype))
        flags = jnp.stack([probes.sweep, over]).astype(jnp.int32)
        return *vectors, get(users, probes.pair + 1), jnp.concatenate([flags, served])

    def function(*inputs: Array) -> tuple[Array, ...]:
        pairs, power_db, swept = inputs[4:]
        pair = get(
            ours, (pairs[:, 0] * tracker.grid.rx_beams + pairs[:, 1] + 1).clip(0, len(ours) - 1)
        )
        seen = step.readings(pair, power_db, swept[0] > 0)
        return propose(*step.observe(tracker, knobs, unpack(inputs[:4]), seen))

    start = jax.jit(lambda: propose(step.start(tracker), jnp.bool(False)))()
    return FlatStep(function, tuple(map(np.asarray, start)))
