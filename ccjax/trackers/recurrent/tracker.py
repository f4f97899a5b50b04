"""The tracker at run time: it probes each pair whose chance of a gain is worth a probe."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array

from ccjax.indexing import get
from ccjax.settings import TOLERANCE_DB
from ccjax.table import table as tables
from ccjax.trackers import step
from ccjax.trackers.contract import (
    UNHEARD_DB,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
)
from ccjax.trackers.recurrent import senses
from ccjax.trackers.recurrent.network import PLACE_AXES, Cue, Network
from ccjax.trackers.votes import likeliest, tally

PRICES = tuple(np.r_[np.geomspace(0.3, 0.002, 18), 1e-3, 5e-4, 2e-4, 1e-4, 3e-5].round(5).tolist())
REACH = 0.6
TRUST = 0.5  # the share of the doubt that is laid on the table's pairs
SUSPICION_KEPT = 0.9
URGENCY = 3.0
FIRST_AUDIT = 16  # slots without a usable signal before a sweep, whatever the network thinks
NEXT_AUDIT = 128


class Memory(NamedTuple):
    state: Array
    point: Array
    doubt: Array  # the chance that some pair beats the strongest so far by over 1 dB
    suspicion: Array  # the fading sum, over past slots, of the chance that it is far off
    dark: Array  # slots left until an audit
    notes: senses.Notes
    place: Array  # where on the chart the slot began
    before_db: Array  # the strongest reading up to the previous round
    table: Any  # what sweeps found in service, or None


def _price(knobs: Knobs, memory: Memory) -> Array:
    """A link that has seemed lost for a while will stay lost, so a probe is then worth more."""
    return knobs["price"] / (1 + URGENCY * memory.suspicion**2)


class Recurrent(Tracker):
    """`price` is the least chance that is worth a probe. Round one asks `thrift` times as much,
    since round two can mend its misses. `lost` is the suspicion that is worth a sweep; no rung of
    its ladder rules sweeps out."""

    params: dict[str, Any]
    known: Array  # the site's likely pairs
    known_as: Array  # [pair + 1]: its place among them, or their number
    level_db: Array  # the usual best power
    weak_db: Array  # hardly any usable sweep of the survey peaked under this
    hidden: int = struct.field(pytree_node=False)
    axes: int = struct.field(pytree_node=False)
    history: bool = struct.field(pytree_node=False, default=True)
    learns: bool = struct.field(pytree_node=False, default=True)

    acquires_by_sweep: ClassVar[bool] = False

    @property
    def network(self) -> Network:
        return Network(len(self.known), senses.windows(self.grid).shape[1], self.hidden, self.axes)

    def net(self, method: str, *inputs: Any) -> Any:
        """Call a method of the network on a batch."""
        return self.network.apply(self.params, *inputs, method=method)

    def _one(self, method: str, *inputs: Any) -> Array:
        """The same on one sample. As a batch of one, it exports to ONNX's fast matrix product."""
        return self.net(method, *jax.tree.map(lambda x: x[None], inputs))[0]

    def random_params(self, key: Array) -> Any:
        """Weights to start training from."""
        seen = step.readings(jnp.zeros(self.width, int), jnp.zeros(self.width), jnp.bool(False))
        rules = dict.fromkeys(("max_rounds", "feedback_delay"), jnp.int32(0))
        return self.network.init(
            key, self.cue(rules, step.new_link(), senses.blank_notes(self.grid), seen)
        )

    def ladders(self) -> Ladders:
        return {
            "price": PRICES,
            "thrift": (100, 30, 15, 10, 6, 4, 2, 1, 0.5),
            "lost": (7, 5, 4, 3, 2.2, 1.6, 1.2, 0.9, 0.6, 0.4, 0.2, 0.1, 0.03, 0),
        }

    def start(self) -> Memory:
        state, place = jnp.zeros(self.hidden), jnp.zeros(min(self.axes, PLACE_AXES))
        table = tables.empty(len(place), REACH, 64, 4) if self.learns else None
        doubts = jnp.float32(1), jnp.float32(0), jnp.int32(FIRST_AUDIT)
        notes = senses.blank_notes(self.grid)
        return Memory(
            state, self._one("point", state), *doubts, notes, place, jnp.float32(UNHEARD_DB), table
        )

    def candidates(self, link: Link, memory: Memory) -> tuple[Array, Array]:
        """The pair of each of the network's outputs, and how recently it was read."""
        window = get(senses.windows(self.grid), link.pair + 1)
        pairs = jnp.concatenate([self.known, window, np.full(1, -1, "i4")])
        age = (link.slot - get(memory.notes.slot, pairs + 1)).astype(float)
        recency = 4 / (4 + age) if self.history else jnp.where(age == 0, 1.0, 0)
        return pairs, jnp.where(
            pairs >= 0, recency, np.float32(np.arange(len(pairs)) < len(pairs) - 1)
        )

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Array
    ) -> tuple[Any, Array]:
        second = link.round > 0
        pairs, recency = self.candidates(link, memory)
        ballots = [(pairs, jax.nn.softmax(self._one("logits", memory.point, second, recency)))]
        place = jnp.where(second, memory.place, memory.point[:PLACE_AXES])
        if self.learns:
            # With one round a slot there is no second look, so the last slot's doubt stands in.
            trust = TRUST * jnp.where(second, 1, jnp.maximum(memory.doubt, 0.1))
            learnt, _ = tables.lookup_if(
                second | (knobs["max_rounds"] < 2), memory.table, place, REACH
            )
            ballots.append((learnt, trust))
        chance = tally(self.grid.pairs, *ballots) * jnp.where(second, memory.doubt, 1)
        threshold = jnp.where(second | (link.pair < 0), 1, knobs["thrift"]) * _price(knobs, memory)
        return memory._replace(place=place), likeliest(chance, threshold, self.width, ~second)

    def cue(self, knobs: Knobs, link: Link, notes: senses.Notes, seen: Readings) -> Cue:
        return senses.cue(
            self.grid, self.known_as, self.level_db, self.history, knobs, link, notes, seen
        )

    def advance(self, state: Array, perceived: Array, heard: Array, first: Array) -> Array:
        """Recurrent states after a round. One without a good reading changes nothing."""
        before = state if self.history else state * ~first[..., None]
        return jnp.where(heard[..., None], self.net("update", before, perceived), state)

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Any, Verdict]:
        notes, heard, first = senses.note(memory.notes, link, seen), seen.ok.any(), link.round == 1
        perceived = self._one("perceive", self.cue(knobs, link, notes, seen))
        state = self.advance(memory.state[None], perceived[None], heard[None], first[None])[0]
        point = self._one("point", state)
        doubt, lost = jax.nn.sigmoid(self._one("doubts", point))
        again = (
            (doubt > 2 * _price(knobs, memory)) & (link.round < knobs["max_rounds"]) & ~seen.swept
        )
        counts = ~again & (link.power_db > UNHEARD_DB)
        suspicion = jnp.where(counts, SUSPICION_KEPT * memory.suspicion + lost, memory.suspicion)
        suspicion = jnp.where(seen.swept, 0, suspicion)
        dark = jnp.where(seen.swept, NEXT_AUDIT, memory.dark - counts)
        dark = jnp.where(link.power_db > self.weak_db, FIRST_AUDIT, dark)
        table = memory.table
        if self.learns:
            found = seen.swept & (link.power_db > memory.before_db + TOLERANCE_DB)
            found &= (memory.before_db > UNHEARD_DB) & (link.pause == 0)
            table = tables.insert_if(found, table, memory.place, link.pair)
        memory = Memory(
            state, point, doubt, suspicion, dark, notes, memory.place, link.power_db, table
        )
        return memory, Verdict(again, (suspicion > knobs["lost"]) | (dark <= 0))

    def info(self, memory: Memory) -> dict[str, Array]:
        return {"point": memory.place}
