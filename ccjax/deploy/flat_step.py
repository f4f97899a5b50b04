"""The tracker's step as parts over flat buffers, in the user's beam numbers.

`ccjax.native.protocol` names both. A part is given each array of the state where it lies, and
returns only what it changes.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax import environment
from ccjax.base.indexing import get
from ccjax.deploy.writes import Write, writes_of
from ccjax.native.protocol import FLOATS, LINK, PARTS, SITE, Place, Sweep
from ccjax.radio.beams import BeamBook
from ccjax.trackers import step
from ccjax.trackers.contract import Tracker

Buffers = dict[str, Any]


class Part(NamedTuple):
    """`function` takes the `inputs` in order, and returns its outputs by name."""

    function: Callable[..., dict[str, Array]]
    inputs: dict[str, jax.ShapeDtypeStruct]


def _kind(buffer: str) -> Any:
    return np.float32 if buffer in FLOATS else np.int32


def _named(writes: dict[Place, list[Write]]) -> dict[str, Array]:
    outputs, shifts = dict[str, Array](), dict[int, str]()
    for place, some in writes.items():
        for offset, shift, values in some:
            at = place._replace(offset=place.offset + offset)
            if shift is not None:
                at = at._replace(shift=shifts.setdefault(id(shift), f"shift{len(shifts)}"))
                outputs[at.shift] = shift
            outputs[str(at)] = values.astype(_kind(place.buffer))
    return outputs


class FlatStep:
    """The knobs are fixed at `setting`."""

    def __init__(self, tracker: Tracker, book: BeamBook, setting: dict[str, float]) -> None:
        self.tracker, grid = tracker, tracker.grid
        self.knobs: Any = {name: np.float32(value) for name, value in setting.items()}
        start = jax.device_get(jax.jit(step.start)(tracker))
        self._leaves, self._structure = jax.tree.flatten(start)
        self._places = self._laid_out(start)
        # Each lookup has a first row for pair -1.
        self._users = book.indices(np.arange(-1, grid.pairs)).astype("i4")
        ours = book.pairs(*np.indices((grid.tx_beams, grid.rx_beams)))
        self._ours = np.r_[-1, ours.ravel()].astype("i4")

    def _laid_out(self, start: step.State) -> dict[int, Place]:
        """The place of each leaf. One of the site that never changes is built into the graphs."""
        owners: list[tuple[str, str] | None] = []

        def follow(state: step.State) -> None:
            seen = environment.no_readings(self.tracker.width)
            learnt = step.learn(self.tracker, self.knobs, state, seen)
            served = step.Info(transition=state.held, over=state.sweep)
            after = step.end_slot(self.tracker, self.knobs, learnt, served).site
            kept = jax.tree.map(lambda old, new: old is not new, state.site, after)
            marks = jax.tree.map(lambda _: "link", state)._replace(site=kept)
            owners.extend({"link": LINK, True: SITE}.get(x) for x in jax.tree.leaves(marks))

        jax.eval_shape(follow, start)
        places, ends = {}, Counter[str]()
        for index, (leaf, owner) in enumerate(zip(self._leaves, owners, strict=True)):
            if owner and leaf.size:
                buffer = owner[not jnp.issubdtype(leaf.dtype, jnp.floating)]
                places[index] = Place(buffer, ends[buffer])
                ends[buffer] += leaf.size
        return places

    def _state(self, arrays: list[Array]) -> step.State:
        given = dict(zip(self._places, arrays, strict=True))
        leaves = [given.get(n, jnp.asarray(x)) for n, x in enumerate(self._leaves)]
        return jax.tree.unflatten(self._structure, leaves)

    def _arrays(self, state: step.State) -> list[Array]:
        leaves = jax.tree.leaves(state)
        return [leaves[index] for index in self._places]

    def _joined(self, arrays: list[Any], xp: Any) -> Buffers:
        """C has no empty arrays, so each vector has at least one place."""
        placed, joined = list(zip(self._places.values(), arrays, strict=True)), {}
        for name in (*LINK, *SITE):
            mine = [x.ravel().astype(_kind(name)) for at, x in placed if at.buffer == name]
            joined[name] = xp.concatenate(mine or [np.zeros(1, _kind(name))])
        return joined

    def _heard(self, given: Buffers) -> environment.Readings:
        """A pair that the arrays do not have counts as not probed."""
        (tx, rx), grid = given["pairs"].reshape(-1, 2).T, self.tracker.grid
        inside = (tx >= 0) & (tx < grid.tx_beams) & (rx >= 0) & (rx < grid.rx_beams)
        pair = get(self._ours, jnp.where(inside, tx * grid.rx_beams + rx + 1, 0))
        return environment.readings(pair, given["power_db"], given["swept"][0] != 0)

    def _learn(self, state: step.State, given: Buffers) -> tuple[step.State, Buffers]:
        return step.learn(self.tracker, self.knobs, state, self._heard(given)), {}

    def _decide(self, state: step.State, given: Buffers) -> tuple[step.State, Buffers]:
        state, decided = step.decide(self.tracker, self.knobs, state, self._heard(given))
        return state, decided._asdict() | {"sweeping": state.sweep}

    def _plan_sweep(self, state: step.State, given: Buffers) -> tuple[step.State, Buffers]:
        return step.plan_sweep(self.tracker, self.knobs, state), {}

    def _end_slot(self, state: step.State, given: Buffers) -> tuple[step.State, Buffers]:
        decided = step.Info(transition=given["transition"][0], over=jnp.bool(True))
        return step.end_slot(self.tracker, self.knobs, state, decided), {}

    def _propose(self, state: step.State, given: Buffers) -> tuple[step.State, Buffers]:
        reason = step.sweep_reason(self.tracker, self.knobs, state)
        state, probes = step.propose(self.tracker, self.knobs, state, jnp.zeros(2))
        named = probes.named if len(probes.named) else jnp.full(1, -1, jnp.int32)
        estimate = self.tracker.at_site(state.site).estimated_accuracy()
        return state, {
            "next_pairs": get(self._users, probes.pair + 1),
            "next_sweep": get(self._users, named + 1),
            "sweep": probes.sweep * jnp.where(named.max() >= 0, Sweep.PARTIAL, Sweep.FULL),
            "reason": probes.sweep * reason,
            "served": get(self._users, state.link.last_pair + 1),
            "estimate": jnp.float32(jnp.nan) if estimate is None else estimate,
        }

    def _from_host(self) -> Buffers:
        width = self.tracker.width
        sizes = {"pairs": 2 * width, "power_db": width, "swept": 1, "transition": 1}
        return {name: np.zeros(size, _kind(name)) for name, size in sizes.items()}

    def _outputs(self, name: str, *inputs: Array) -> dict[str, Array]:
        arrays = [x.astype(self._leaves[n].dtype) for n, x in zip(self._places, inputs)]  # noqa: B905
        given = dict(zip(self._from_host(), inputs[len(arrays) :], strict=True))

        def run(*arrays: Array) -> tuple[list[Array], Buffers]:
            state, results = getattr(self, f"_{name}")(self._state([*arrays]), given)
            return self._arrays(state), results

        writes, results = writes_of(run, *arrays)
        whole = {Place(buffer): [Write(0, None, x)] for buffer, x in results.items()}
        return _named(dict(zip(self._places.values(), writes, strict=True)) | whole)

    def parts(self) -> dict[str, Part]:
        """Every part, by name. One that the tracker does not need has no outputs."""
        arrays = {at: self._leaves[index] for index, at in self._places.items()}
        arrays |= {Place(name): x for name, x in self._from_host().items()}
        inputs = {
            str(at): jax.ShapeDtypeStruct(x.shape, _kind(at.buffer)) for at, x in arrays.items()
        }
        return {name: Part(partial(self._outputs, name), inputs) for name in PARTS}

    def start(self) -> Buffers:
        """Every buffer, for a new link at a site that has seen no service."""
        state = self._joined([self._leaves[index] for index in self._places], np)
        buffers = state | self._from_host()
        shapes = jax.eval_shape(self.whole, buffers)
        return {name: np.zeros(x.shape, x.dtype) for name, x in shapes.items()} | buffers

    def whole(self, buffers: Buffers) -> Buffers:
        """The buffers after a round of the step as it is scored, which the parts must match."""
        arrays = []
        for index, (buffer, offset, _) in self._places.items():
            like = self._leaves[index]
            flat = buffers[buffer][offset : offset + like.size]
            arrays.append(flat.reshape(like.shape).astype(like.dtype))
        seen = self._heard(buffers)
        state, decided = step.observe(self.tracker, self.knobs, self._state(arrays), seen)
        results = decided._asdict() | {"sweeping": state.sweep}
        state, asked = self._propose(state, buffers)
        flat = {name: jnp.ravel(x).astype(_kind(name)) for name, x in (results | asked).items()}
        return self._joined(self._arrays(state), jnp) | flat
