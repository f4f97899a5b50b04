"""The training loop that all networks share, with its log and its checkpoints."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from ccjax.base.files import atomic_write
from ccjax.base.parallel import stop_if_cancelled
from ccjax.base.progress import progress

History = dict[str, list[float]]
"""Training curves: the number of steps done under "step", and the mean of each loss term."""
Loss = Callable[[Any, Array, Any], dict[str, Array]]
"""From parameters, a random key and the data to the terms whose sum is minimised."""
LOGGED = 50  # points on a training curve
CHECKPOINT_S = 15.0  # the most work that a kill loses; a save takes a small fraction of it
MUON_FROM = 16  # Muon orthogonalises its updates, which does not suit a narrower matrix
_checkpoints: ContextVar[Iterator[Path] | None] = ContextVar("checkpoints", default=None)


def muon(rate: Any, decay: Any) -> Any:
    """Muon for the hidden layers, where it needs half of Adam's steps; AdamW for the rest."""

    def is_hidden(path: Any, weights: Float[Array, "..."]) -> Any:
        layer, name = path[1].key, path[-1].key
        wide = name == "kernel" and layer != "score" and min(weights.shape) >= MUON_FROM
        return optax.contrib.MuonDimensionNumbers(0, 1) if wide else None

    optimiser = optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=decay,
        adam_b2=0.98,
        adam_weight_decay=decay,
        muon_weight_dimension_numbers=partial(jax.tree.map_with_path, is_hidden),
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(1.0), optimiser)


def learning_rates(peak: float, steps: int) -> Float[np.ndarray, " step"]:
    """A short warm-up, the peak for the first third of training, and a linear decay to zero."""
    warm_up = optax.linear_schedule(0.02 * peak, peak, 49 * steps)
    decay = optax.linear_schedule(1.5 * peak, 0.0, 1000 * steps)
    # Counting in thousandths of a step, in double precision, rounds each rate only once.
    count = 1000 * np.arange(steps)
    with jax.enable_x64():
        return np.minimum(warm_up(count), decay(count)).astype("f4")


def descend(
    terms: Callable[[Any], dict[str, Array]], optimiser: Any, params: Any, state: Any
) -> tuple[tuple[Any, Any], dict[str, Array]]:
    """One optimiser step on the sum of `terms(params)`."""

    def total(params: Any) -> tuple[Array, dict[str, Array]]:
        parts = terms(params)
        return sum(parts.values()), parts  # type: ignore[return-value]

    gradient, parts = jax.grad(total, has_aux=True)(params)
    updates, state = optimiser.update(gradient, state, params)
    return (optax.apply_updates(params, updates), state), parts


@contextmanager
def checkpoints(stem: Path) -> Iterator[None]:
    """Within this, each training saves its progress beside `stem`, and resumes from that file."""
    token = _checkpoints.set(Path(f"{stem}-checkpoint-{n}.npz") for n in itertools.count())
    try:
        yield
    finally:
        _checkpoints.reset(token)


def in_blocks(
    run: Callable[[Any, int], tuple[Any, dict[str, Any]]],
    carry: Any,
    blocks: int,
    steps: int,
    label: str,
) -> tuple[Any, History]:
    """Call `run(carry, index)` for each block of `steps` steps, logging the terms it returns."""
    paths, saved_at = _checkpoints.get(), time.monotonic()
    path = next(paths) if paths else None
    history: History = {"step": []}
    if path and path.exists():
        with np.load(path) as file:
            history = json.loads(str(file["history"]))
            leaves = [file[f"arr_{i}"] for i in range(len(file.files) - 1)]
        carry = jax.tree.unflatten(jax.tree.structure(carry), jax.device_put(leaves))
    for index in progress(range(len(history["step"]), blocks), label):
        stop_if_cancelled()
        carry, terms = run(carry, index)
        for name, value in {"step": (index + 1) * steps, **terms}.items():
            history.setdefault(name, []).append(float(np.mean(value)))
        if path and (time.monotonic() - saved_at >= CHECKPOINT_S or index == blocks - 1):
            with atomic_write(path) as out:
                np.savez(out, *jax.tree.leaves(carry), history=json.dumps(history))
            saved_at = time.monotonic()
    return carry, history


def minimise(
    loss: Loss, params: Any, data: Any, optimiser: Any, steps: int, key: Array, label: str
) -> tuple[Any, History]:
    """Train for `steps` steps, rounded up to a whole number of logged blocks."""
    block = -(-steps // LOGGED)

    @jax.jit
    def run(carry: tuple[Any, Any], key: Array, data: Any) -> tuple[Any, dict[str, Array]]:
        def one(carry: tuple[Any, Any], key: Array) -> Any:
            return descend(lambda params: loss(params, key, data), optimiser, *carry)

        return jax.lax.scan(one, carry, jax.random.split(key, block))

    def run_block(carry: tuple[Any, Any], index: int) -> Any:
        return run(carry, jax.random.fold_in(key, index), data)

    carry, history = in_blocks(
        run_block, (params, optimiser.init(params)), -(-steps // block), block, label
    )
    return carry[0], history
