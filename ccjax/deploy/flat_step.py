"""The tracker's step over a few flat arrays, in the user's beam numbers: what ONNX carries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax import environment
from ccjax.base.indexing import get
from ccjax.hardware.bundle import Sweep
from ccjax.radio.beams import BeamBook
from ccjax.trackers import step
from ccjax.trackers.contract import Knobs, Tracker


class FlatStep(NamedTuple):
    """`function` maps the bundle's INPUTS to its OUTPUTS; `start` is OUTPUTS for a new link."""

    function: Callable[..., tuple[Array, ...]]
    start: tuple[np.ndarray, ...]


def _vectors(tracker: Tracker, knobs: Knobs) -> list[int | None]:
    """Which of the bundle's four state vectors holds each leaf of the state.

    The link's leaves come first, floats before integers, and then the site's. A leaf of the site
    that the step hands back as it is has None: it is built into the graph.
    """
    vectors: list[int | None] = []

    def place(state: step.State) -> None:
        seen = environment.no_readings(tracker.width)
        learnt = step.observe(tracker, knobs, state, seen)[0].site
        for name, part in state._asdict().items():
            leaves = jax.tree.leaves(part)
            if name != "site":
                vectors.extend(int(x.dtype != np.float32) for x in leaves)
                continue
            for x, after in zip(leaves, jax.tree.leaves(learnt), strict=True):
                vectors.append(None if x is after else 2 + (x.dtype != np.float32))

    jax.eval_shape(place, step.start(tracker))
    return vectors


def flat_step(tracker: Tracker, book: BeamBook, setting: dict[str, float]) -> FlatStep:
    """Observe a round, then propose the next, with the knobs fixed at `setting`."""
    knobs: Any = {name: np.float32(value) for name, value in setting.items()}
    leaves, structure = jax.tree.flatten(step.start(tracker))
    vector = _vectors(tracker, knobs)
    dtypes = np.float32, np.int32, np.float32, np.int32
    # Each lookup has a first row for pair -1.
    users = book.indices(np.arange(-1, tracker.grid.pairs)).astype("i4")
    beams = tracker.grid.tx_beams, tracker.grid.rx_beams
    ours = np.r_[-1, book.pairs(*np.indices(beams)).ravel()].astype("i4")

    def unpack(vectors: tuple[Array, ...]) -> step.State:
        parts = []
        for index, flat in enumerate(vectors):
            sizes = [leaf.size for leaf, at in zip(leaves, vector, strict=True) if at == index]
            parts.append(iter(jax.lax.split(flat, sizes) if sizes else ()))
        pieces = [
            np.asarray(x) if at is None else next(parts[at]).reshape(x.shape).astype(x.dtype)
            for x, at in zip(leaves, vector, strict=True)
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
        named = probes.named if len(probes.named) else jnp.full(1, -1, jnp.int32)
        sweep = probes.sweep * jnp.where(named.max() >= 0, Sweep.PARTIAL, Sweep.FULL)
        control = jnp.concatenate([jnp.stack([sweep, over]).astype(jnp.int32), served])
        estimate = tracker.at_site(state.site).estimated_accuracy()
        estimate = jnp.full(1, jnp.nan if estimate is None else estimate)
        return *vectors, get(users, probes.pair + 1), control, get(users, named + 1), estimate

    def function(*inputs: Array) -> tuple[Array, ...]:
        pairs, power_db, swept = inputs[4:]
        pair = get(
            ours, (pairs[:, 0] * tracker.grid.rx_beams + pairs[:, 1] + 1).clip(0, len(ours) - 1)
        )
        seen = environment.readings(pair, power_db, swept[0] > 0)
        state, decided = step.observe(tracker, knobs, unpack(inputs[:4]), seen)
        return propose(state, decided.over)

    start = jax.jit(lambda: propose(step.start(tracker), jnp.bool(False)))()
    return FlatStep(function=function, start=tuple(map(np.asarray, start)))
