"""The tracker at run time: it probes each pair whose chance of a gain is worth a probe.

With the network's q, p_better and p_lost, and the knobs θ₀ (`probe_threshold`),
κ (`first_round_factor`) and λ (`sweep_threshold`):

    θ = θ₀ / (1 + URGENCY s²)
    round one probes the likeliest pair, and each with q ≥ κ θ
    round two follows if p_better > 2 θ, and probes each pair with p_better q ≥ θ
    s ← LINK_LOSS_KEPT s + p_lost as a slot ends; a sweep follows if s > λ, and clears s
"""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ccjax import environment
from ccjax.base.indexing import get
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.settings import TOLERANCE_DB
from ccjax.table import table as tables
from ccjax.trackers import step
from ccjax.trackers.contract import Knobs, Ladders, Link, Tracker, Verdict
from ccjax.trackers.recurrent import features
from ccjax.trackers.recurrent.network import PLACE_AXES, Network, Observation
from ccjax.trackers.votes import likeliest, total_weight

THRESHOLDS = np.r_[np.geomspace(0.3, 0.002, 18), 1e-3, 5e-4, 2e-4, 1e-4, 3e-5].round(5).tolist()
"""The ladder of θ₀. It is finest where the usual targets fall."""
DELTA = 0.6  # of the table's lookups: under the triplet margin of 1, which parts other places
TABLE_WEIGHT = 0.5  # the chance given to a pair from the table, if some pair is better
LINK_LOSS_KEPT = 0.9  # a slot, so that s remembers about ten
URGENCY = 3.0  # at s = 1, when one miss is expected to have happened, θ falls to a quarter
FIRST_AUDIT = 16  # slots without a usable signal before a sweep, whatever the network thinks
NEXT_AUDIT = 128  # the same once a sweep has confirmed that the signal is weak


class Memory(NamedTuple):
    state: Float[Array, " hidden"]  # h
    point: Float[Array, " axis"]  # z
    p_better: Float[Array, ""]  # that some pair beats the strongest so far by over 1 dB
    link_loss: Float[Array, ""]  # s: the fading sum, over slots, of the chance that it is far off
    audit_in: Int[Array, ""]  # slots of weak signal that are left until a sweep
    latest: features.Latest
    place: Float[Array, " place_axis"]  # where on the chart the slot began
    before_db: Float[Array, ""]  # the strongest reading up to the previous round


def _threshold(knobs: Knobs, memory: Memory) -> Float[Array, ""]:
    """θ. A link that has seemed lost for a while will stay lost, so a probe is then worth more."""
    return knobs["probe_threshold"] / (1 + URGENCY * memory.link_loss**2)


class Recurrent(Tracker):
    """Its site state is a table of the pairs that sweeps found, keyed on the chart."""

    params: dict[str, Any]
    known: Int[Array, " known"]  # the site's likely pairs
    known_as: Int[Array, " pair_or_none"]  # at pair + 1, its place among them, or their number
    level_db: Float[Array, ""]  # the usual best power
    weak_db: Float[Array, ""]  # hardly any usable sweep of the survey peaked under this
    hidden: int = struct.field(pytree_node=False)
    axes: int = struct.field(pytree_node=False)
    history: bool = struct.field(pytree_node=False)
    learns: bool = struct.field(pytree_node=False)

    acquires_by_sweep: ClassVar[bool] = False

    @property
    def network(self) -> Network:
        window = features.windows(self.grid).shape[1]
        return Network(known=len(self.known), window=window, hidden=self.hidden, axes=self.axes)

    def net(self, method: str, *inputs: Any) -> Any:
        """Call a method of the network on a batch."""
        return self.network.apply(self.params, *inputs, method=method)

    def _one(self, method: str, *inputs: Any) -> Float[Array, " output"]:
        """The same on one sample. As a batch of one, it exports to ONNX's fast matrix product."""
        return self.net(method, *jax.tree.map(lambda x: x[None], inputs))[0]

    def random_params(self, key: PRNGKeyArray) -> Any:
        """Weights to start training from."""
        rules: Knobs = dict.fromkeys(("max_rounds", "feedback_delay"), jnp.int32(0))
        latest, seen = features.nothing_read(self.grid), environment.no_readings(self.width)
        return self.network.init(key, self.observation(rules, step.new_link(), latest, seen))

    def ladders(self) -> Ladders:
        """Round one may ask more of a pair than round two, which can mend its misses.

        s stays under 10, so no `sweep_threshold` here rules sweeps out.
        """
        return {
            "probe_threshold": tuple(THRESHOLDS),
            "first_round_factor": (100, 30, 15, 10, 6, 4, 2, 1, 0.5),
            "sweep_threshold": (7, 5, 4, 3, 2.2, 1.6, 1.2, 0.9, 0.6, 0.4, 0.2, 0.1, 0.03, 0),
        }

    def start(self) -> Memory:
        state = jnp.zeros(self.hidden)
        return Memory(
            state=state,
            point=self._one("point", state),
            p_better=jnp.float32(1),
            link_loss=jnp.float32(0),
            audit_in=jnp.int32(FIRST_AUDIT),
            latest=features.nothing_read(self.grid),
            place=jnp.zeros(min(self.axes, PLACE_AXES)),
            before_db=jnp.float32(UNHEARD_DB),
        )

    def new_site(self) -> tables.Table | None:
        return tables.empty(min(self.axes, PLACE_AXES), DELTA) if self.learns else None

    def candidates(
        self, link: Link, memory: Memory
    ) -> tuple[Int[Array, " candidate"], Float[Array, " candidate"]]:
        """The pair of each of the network's outputs, and how recently it was read."""
        window = get(features.windows(self.grid), link.pair + 1)
        pairs = jnp.concatenate([self.known, window, np.full(1, -1, "i4")])
        age = (link.slot - get(memory.latest.slot, pairs + 1)).astype(float)
        recency = 4 / (4 + age) if self.history else jnp.where(age == 0, 1.0, 0)
        # A place with no pair counts as just read, which rules it out; "none of these" never does.
        return pairs, jnp.where(
            pairs >= 0, recency, np.float32(np.arange(len(pairs)) < len(pairs) - 1)
        )

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Memory, Int[Array, " probe"]]:
        second = link.round > 0
        pairs, recency = self.candidates(link, memory)
        q = jax.nn.softmax(self._one("candidate_logits", memory.point, second, recency))
        weighted = [(pairs, q)]
        place = jnp.where(second, memory.place, memory.point[:PLACE_AXES])
        if self.learns:
            # With one round a slot there is no second look, so the last p_better stands in.
            weight = TABLE_WEIGHT * jnp.where(second, 1, jnp.maximum(memory.p_better, 0.1))
            learnt, _ = tables.lookup_if(
                second | (knobs["max_rounds"] < 2), self.site, place, DELTA
            )
            weighted.append((learnt, weight))
        chance = total_weight(self.grid.pairs, *weighted) * jnp.where(second, memory.p_better, 1)
        factor = jnp.where(second | (link.pair < 0), 1, knobs["first_round_factor"])
        probes = likeliest(chance, factor * _threshold(knobs, memory), self.width, ~second)
        return memory._replace(place=place), probes

    def observation(
        self, knobs: Knobs, link: Link, latest: features.Latest, seen: Readings
    ) -> Observation:
        return features.observation(
            self.grid, self.known_as, self.level_db, self.history, knobs, link, latest, seen
        )

    def advance(
        self,
        state: Float[Array, "batch hidden"],
        encoded: Float[Array, "batch gate"],
        heard: Bool[Array, " batch"],
        first: Bool[Array, " batch"],
    ) -> Float[Array, "batch hidden"]:
        """Recurrent states after a round. One without a good reading changes nothing."""
        before = state if self.history else state * ~first[..., None]
        return jnp.where(heard[..., None], self.net("update", before, encoded), state)

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Memory, Verdict]:
        latest, heard, first = (
            features.keep(memory.latest, link, seen),
            seen.ok.any(),
            link.round == 1,
        )
        encoded = self._one("encode", self.observation(knobs, link, latest, seen))
        state = self.advance(memory.state[None], encoded[None], heard[None], first[None])[0]
        point = self._one("point", state)
        p_better, p_lost = jax.nn.sigmoid(self._one("miss_logits", point))
        round_left = (link.round < knobs["max_rounds"]) & ~seen.swept
        again = (p_better > 2 * _threshold(knobs, memory)) & round_left
        served = ~again & (link.power_db > UNHEARD_DB)
        link_loss = jnp.where(served, LINK_LOSS_KEPT * memory.link_loss + p_lost, memory.link_loss)
        link_loss = jnp.where(seen.swept, 0, link_loss)
        audit_in = jnp.where(seen.swept, NEXT_AUDIT, memory.audit_in - served)
        audit_in = jnp.where(link.power_db > self.weak_db, FIRST_AUDIT, audit_in)
        memory = memory._replace(
            state=state,
            point=point,
            p_better=p_better,
            link_loss=link_loss,
            audit_in=audit_in,
            latest=latest,
            before_db=link.power_db,
        )
        sweep = (link_loss > knobs["sweep_threshold"]) | (audit_in <= 0)
        return memory, Verdict(again=again, sweep=sweep)

    def learn(self, link: Link, memory: Memory, seen: Readings) -> tables.Table:
        """Keep a pair that a sweep found, if it beats all that the slot's rounds did."""
        found = seen.swept & (link.power_db > memory.before_db + TOLERANCE_DB)
        found &= (memory.before_db > UNHEARD_DB) & (link.pause == 0)
        return tables.insert_if(found, self.site, memory.place, link.pair)

    def info(self, memory: Memory) -> dict[str, Array]:
        return {"point": memory.place}
