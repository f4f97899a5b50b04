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
from ccjax.base.trees import choose
from ccjax.chart.layers import on_one
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.trackers import reference, step
from ccjax.trackers.contract import Knobs, Ladders, Link, Tracker, Verdict
from ccjax.trackers.recurrent import features
from ccjax.trackers.recurrent.network import PLACE_AXES, Network, Observation
from ccjax.trackers.votes import likeliest, total_weight

THRESHOLDS = np.r_[np.geomspace(0.3, 0.002, 18), 1e-3, 5e-4, 2e-4, 1e-4, 3e-5].round(5).tolist()
"""The ladder of θ₀. It is finest where the usual targets fall."""
LINK_LOSS_KEPT = 0.9  # a slot, so that s remembers about ten
URGENCY = 3.0  # at s = 1, when one miss is expected to have happened, θ falls to a quarter
FIRST_WAIT = 16  # slots without a usable signal before a sweep, whatever the network thinks
NEXT_WAIT = 128  # the same once a sweep has confirmed that the signal is weak
UNKNOWN_STEP_DB = 20.0  # `step_db` of a model that has no `levels`


class Memory(NamedTuple):
    state: Float[Array, " hidden"]  # h
    point: Float[Array, " axis"]  # z
    miss_logit: Float[Array, ""]  # of p_better: some pair beats the strongest so far by over 1 dB
    link_loss: Float[Array, ""]  # s: the fading sum, over slots, of the chance that it is far off
    sweep_in: Int[Array, ""]  # slots of weak signal that are left until a sweep
    latest: features.Latest
    place: Float[Array, " place_axis"]  # where on the chart the slot began


class Levels(NamedTuple):
    """What the survey's powers were, by which another power reference is told."""

    usual_db: Float[Array, " pair"]  # of each pair when it is the best
    step_db: Float[Array, ""]  # a power further than this from that is hardly ever chance


def _threshold(knobs: Knobs, memory: Memory) -> Float[Array, ""]:
    """θ. A link that has seemed lost for a while will stay lost, so a probe is then worth more."""
    return knobs["probe_threshold"] / (1 + URGENCY * memory.link_loss**2)


class Recurrent(Tracker):
    """Its site state is the power reference, against the survey's."""

    params: dict[str, Any]
    known: Int[Array, " known"]  # the site's likely pairs
    known_as: Int[Array, " pair_or_none"]  # at pair + 1, its place among them, or their number
    level_db: Float[Array, ""]  # the usual best power
    weak_db: Float[Array, ""]  # hardly any usable sweep of the survey peaked under this
    hidden: int = struct.field(pytree_node=False)
    axes: int = struct.field(pytree_node=False)
    history: bool = struct.field(pytree_node=False)
    learns: bool = struct.field(pytree_node=False)  # the reference, which training leaves at 0
    levels: Levels | None = struct.field(default=None, kw_only=True)

    acquires_by_sweep: ClassVar[bool] = False
    wants_audits: ClassVar[bool] = True

    @property
    def network(self) -> Network:
        window = features.windows(self.grid).shape[1]
        return Network(known=len(self.known), window=window, hidden=self.hidden, axes=self.axes)

    def net(self, method: str, *inputs: Any) -> Any:
        """Call a method of the network on a batch."""
        return self.network.apply(self.params, *inputs, method=method)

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
            point=on_one(self.net, "point", state),
            miss_logit=jnp.float32(0),
            link_loss=jnp.float32(0),
            sweep_in=jnp.int32(FIRST_WAIT),
            latest=features.nothing_read(self.grid),
            place=jnp.zeros(min(self.axes, PLACE_AXES)),
        )

    def new_site(self) -> reference.Reference | None:
        """With no drift to outweigh, the very first slot can show a step."""
        return reference.new_reference(reference.LEVEL_SLOTS, 0.0) if self.learns else None

    @property
    def reference_db(self) -> Float[Array, ""]:
        return jnp.float32(0) if self.site is None else self.site.level.mean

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
        q = jax.nn.softmax(on_one(self.net, "candidate_logits", memory.point, second, recency))
        place = jnp.where(second, memory.place, memory.point[:PLACE_AXES])
        needed = jnp.where(second, jax.nn.sigmoid(memory.miss_logit), 1)
        chance = total_weight(self.grid.pairs, (pairs, q)) * needed
        factor = jnp.where(second | (link.pair < 0), 1, knobs["first_round_factor"])
        probes = likeliest(chance, factor * _threshold(knobs, memory), self.width, ~second)
        return memory._replace(place=place), probes

    def observation(
        self, knobs: Knobs, link: Link, latest: features.Latest, seen: Readings
    ) -> Observation:
        level_db = self.level_db + self.reference_db
        return features.observation(
            self.grid, self.known_as, level_db, self.history, knobs, link, latest, seen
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
        encoded = on_one(self.net, "encode", self.observation(knobs, link, latest, seen))
        state = self.advance(memory.state[None], encoded[None], heard[None], first[None])[0]
        point = on_one(self.net, "point", state)
        logits = on_one(self.net, "miss_logits", point)
        p_better, p_lost = jax.nn.sigmoid(logits)
        round_left = (link.round < knobs["max_rounds"]) & ~seen.swept
        again = (p_better > 2 * _threshold(knobs, memory)) & round_left
        served = ~again & (link.power_db > UNHEARD_DB)
        link_loss = jnp.where(served, LINK_LOSS_KEPT * memory.link_loss + p_lost, memory.link_loss)
        link_loss = jnp.where(seen.swept, 0, link_loss)
        sweep_in = jnp.where(seen.swept, NEXT_WAIT, memory.sweep_in - served)
        sweep_in = jnp.where(self._is_strong(link), FIRST_WAIT, sweep_in)
        memory = memory._replace(
            state=state,
            point=point,
            miss_logit=logits[0],
            link_loss=link_loss,
            sweep_in=sweep_in,
            latest=latest,
        )
        sweep = (link_loss > knobs["sweep_threshold"]) | (sweep_in <= 0)
        return memory, Verdict(again=again, sweep=sweep)

    def _is_strong(self, link: Link) -> Bool[Array, ""]:
        return link.power_db - self.reference_db > self.weak_db

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Memory, served: Bool[Array, ""]
    ) -> tuple[Memory, reference.Reference | None]:
        """A weak power counts towards the reference only once a sweep has shown it to be signal."""
        if self.site is None:
            return memory, None
        usual_db, step_db = self.level_db, jnp.float32(UNKNOWN_STEP_DB)
        if self.levels is not None:
            usual_db, step_db = get(self.levels.usual_db, link.pair.clip(0)), self.levels.step_db
        signal = self._is_strong(link) | (link.clear & (memory.sweep_in > FIRST_WAIT))
        off_db = link.power_db - self.reference_db - usual_db
        after = reference.updated(self.site, off_db, jnp.float32(1), step_db)
        return memory, choose(served & signal, after, self.site)

    def miss_logit(self, memory: Memory) -> Float[Array, ""]:
        return memory.miss_logit

    def info(self, memory: Memory) -> dict[str, Array]:
        return {"point": memory.place}
