"""The tracker's step as four functions over flat arrays, in the user's beam numbers.

A link is two vectors, of floats and of integers. The site is given array by array, and is only
read: `end_slot` returns what the host must write into it. `ccjax.hardware.bundle` names the parts.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax import environment
from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.deploy.lowering import Write, writes_of
from ccjax.hardware.bundle import Sweep
from ccjax.radio.beams import BeamBook
from ccjax.trackers import step
from ccjax.trackers.contract import Knobs, Tracker

KINDS = np.float32, np.int32  # of the two vectors


class Changed(Enum):
    """When a leaf of the site can change."""

    NEVER = auto()  # so it is built into the graphs
    AS_SLOTS_END = auto()
    IN_ROUNDS = auto()  # so the link carries a draft of it until the slot ends


def _kind(leaf: Any) -> Any:
    return KINDS[not jnp.issubdtype(leaf.dtype, jnp.floating)]


def _joined(parts: Sequence[Any], kind: Any) -> Array:
    """One vector. C has no empty arrays, so it has at least one place."""
    mine = [jnp.ravel(x).astype(kind) for x in parts if x.size]
    return jnp.concatenate(mine) if mine else jnp.zeros(1, kind)


def _packed(leaves: Sequence[Any]) -> list[Array]:
    return [_joined([x for x in leaves if _kind(x) == kind], kind) for kind in KINDS]


def _offsets(leaves: Sequence[Any]) -> list[int]:
    """Where each leaf begins in its vector."""
    return [sum(y.size for y in leaves[:n] if _kind(y) == _kind(x)) for n, x in enumerate(leaves)]


def _unpacked(vectors: Sequence[Array], like: Sequence[Any]) -> list[Array]:
    return [
        vectors[KINDS.index(_kind(x))][at : at + x.size].reshape(x.shape).astype(x.dtype)
        for x, at in zip(like, _offsets(like), strict=True)
    ]


def _changes(tracker: Tracker, knobs: Knobs) -> list[Changed]:
    changes: list[Changed] = []

    def follow(state: step.State) -> None:
        heard, decided = step.decide(tracker, knobs, state, environment.no_readings(tracker.width))
        ended = step.end_slot(tracker, knobs, heard, decided)
        for old, middle, new in zip(*(jax.tree.leaves(x.site) for x in (state, heard, ended))):  # noqa: B905
            later = Changed.NEVER if new is old or not old.size else Changed.AS_SLOTS_END
            changes.append(later if middle is old else Changed.IN_ROUNDS)

    jax.eval_shape(follow, step.start(tracker))
    return changes


class FlatStep:
    """The knobs are fixed at `setting`."""

    def __init__(self, tracker: Tracker, book: BeamBook, setting: dict[str, float]) -> None:
        self.tracker, grid = tracker, tracker.grid
        self.knobs: Any = {name: np.float32(value) for name, value in setting.items()}
        self._start = jax.device_get(step.start(tracker))
        changes = _changes(tracker, self.knobs)
        self._kept = [n for n, when in enumerate(changes) if when != Changed.NEVER]
        self._drafted = [n for n, when in enumerate(changes) if when == Changed.IN_ROUNDS]
        self._site = [jax.tree.leaves(self._start.site)[n] for n in self._kept]
        # Each lookup has a first row for pair -1.
        self._users = book.indices(np.arange(-1, grid.pairs)).astype("i4")
        ours = book.pairs(*np.indices((grid.tx_beams, grid.rx_beams)))
        self._ours = np.r_[-1, ours.ravel()].astype("i4")

    def _carried(self, state: step.State) -> tuple[step.State, list[Array]]:
        site = jax.tree.leaves(state.site)
        return state._replace(site=None), [site[n] for n in self._drafted]

    def _link(self, state: step.State) -> list[Array]:
        return _packed(jax.tree.leaves(self._carried(state)))

    def _state(self, link: Sequence[Array], site: Sequence[Array]) -> step.State:
        like, structure = jax.tree.flatten(self._carried(self._start))
        state, drafts = jax.tree.unflatten(structure, _unpacked(link, like))
        leaves, structure = jax.tree.flatten(self._start.site)
        for n, array in zip(self._kept, site, strict=True):
            leaves[n] = array.astype(leaves[n].dtype)
        for n, draft in zip(self._drafted, drafts, strict=True):
            leaves[n] = choose(state.link.round > 0, draft, leaves[n])
        state = state._replace(site=jax.tree.unflatten(structure, leaves))
        return jax.tree.map(jnp.asarray, state)

    def state(self, link: Sequence[Array], site: Sequence[Array]) -> step.State:
        """The step's own state, from the two vectors of a link and the two of a site."""
        return self._state(link, _unpacked(site, self._site))

    def start(self) -> list[np.ndarray]:
        """The vectors of a new link, and those of the site before any service."""
        return jax.device_get(jax.jit(lambda: [*self._link(self._start), *_packed(self._site)])())

    def readings(
        self, pairs: Int[Array, "width 2"], power_db: Float[Array, " width"], swept: Int[Array, "1"]
    ) -> environment.Readings:
        """A pair that the arrays do not have counts as not probed."""
        tx, rx, grid = pairs[:, 0], pairs[:, 1], self.tracker.grid
        inside = (tx >= 0) & (tx < grid.tx_beams) & (rx >= 0) & (rx < grid.rx_beams)
        pair = get(self._ours, jnp.where(inside, tx * grid.rx_beams + rx + 1, 0))
        return environment.readings(pair, power_db, swept[0] > 0)

    def _decide(self, floats: Array, ints: Array, *others: Array) -> list[Array]:
        state, seen = self._state((floats, ints), others[3:]), self.readings(*others[:3])
        state, decided = step.decide(self.tracker, self.knobs, state, seen)
        flags = jnp.stack([state.sweep, decided.over, decided.transition]).astype(jnp.int32)
        return [*self._link(state), flags]

    def _plan_sweep(self, floats: Array, ints: Array, *site: Array) -> list[Array]:
        state = self._state((floats, ints), site)
        return self._link(step.plan_sweep(self.tracker, self.knobs, state))

    def _end_slot(self, floats: Array, ints: Array, flags: Array, *site: Array) -> list[Array]:
        def ended(*site: Array) -> tuple[list[Array], list[Array]]:
            decided = step.Info(transition=flags[2], over=jnp.bool(True))
            state = self._state((floats, ints), site)
            state = step.end_slot(self.tracker, self.knobs, state, decided)
            return [jax.tree.leaves(state.site)[n] for n in self._kept], self._link(state)

        writes, outputs = writes_of(ended, *site)
        for kind in KINDS:
            mine = [
                Write(write.start + at, write.values)
                for leaf, at, some in zip(self._site, _offsets(self._site), writes, strict=True)
                if _kind(leaf) == kind
                for write in some
            ]
            spans = [jnp.stack([jnp.int32(x.start), jnp.int32(x.values.size)]) for x in mine]
            outputs.append(jnp.stack(spans or [jnp.zeros(2, jnp.int32)]))
            outputs.append(_joined([x.values for x in mine], kind))
        return outputs

    def asked(self, state: step.State) -> tuple[step.State, list[Array]]:
        """The state once it has proposed, and the outputs that the host acts on."""
        served = get(self._users, state.link.last_pair + 1)
        state, probes = step.propose(self.tracker, self.knobs, state, jnp.zeros(2))
        named = probes.named if len(probes.named) else jnp.full(1, -1, jnp.int32)
        sweep = probes.sweep * jnp.where(named.max() >= 0, Sweep.PARTIAL, Sweep.FULL)
        estimate = self.tracker.at_site(state.site).estimated_accuracy()
        return state, [
            jnp.concatenate([sweep[None].astype(jnp.int32), served]),
            get(self._users, probes.pair + 1),
            get(self._users, named + 1),
            jnp.full(1, jnp.nan if estimate is None else estimate),
        ]

    def _propose(self, floats: Array, ints: Array, *site: Array) -> list[Array]:
        state, outputs = self.asked(self._state((floats, ints), site))
        return [*self._link(state), *outputs]

    def parts(self) -> dict[str, tuple[Callable[..., list[Array]], list[jax.ShapeDtypeStruct]]]:
        """Each function, and the shapes of its inputs."""
        width, shaped = self.tracker.width, jax.ShapeDtypeStruct
        link = jax.eval_shape(self._link, self._start)
        site = [shaped(x.shape, _kind(x)) for x in self._site]
        heard = shaped((width, 2), "i4"), shaped((width,), "f4"), shaped((1,), "i4")
        return {
            "decide": (self._decide, [*link, *heard, *site]),
            "plan_sweep": (self._plan_sweep, [*link, *site]),
            "end_slot": (self._end_slot, [*link, shaped((3,), "i4"), *site]),
            "propose": (self._propose, [*link, *site]),
        }
