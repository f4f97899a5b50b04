"""The tracker at run time: locate, look up, rank, probe, and update the table.

With the network's chances q, the audits' threshold θ₀, and the link-loss score s:

    θ = θ₀ / (1 + `urgency` s²)
    round one probes the likeliest pair, and each with q ≥ `first_round_factor` θ
    round two probes each pair with q ≥ θ

A sweep may follow, by the rule in `sweeps.py`.
"""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.chart.layers import on_one
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.trackers import audit, votes
from ccjax.trackers.adaptive import learning, observation, site
from ccjax.trackers.adaptive.candidates import TABLE_WEIGHTS, candidates
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import (
    LEADING,
    Memory,
    after_serving,
    new_memory,
    new_slot,
    with_readings,
)
from ccjax.trackers.adaptive.network import Candidates, Judgement, Network
from ccjax.trackers.adaptive.sweeps import audited, ranked_pairs, recovery_size
from ccjax.trackers.contract import Knobs, Ladders, Link, Tracker, Verdict
from ccjax.trackers.reasons import Reason

KNOBS = {
    "first_round_factor": 25.0,
    "sweep_worth": 0.7,
    "loss_worth": 3.0,
    "acquisition_worth": 6.0,
    "opening_sweep": 256.0,
    "youth_worth": 2.0,
    "urgency": 6.0,
    "patience": 0.0,
}
"""They were chosen on the tuning sites of `ccjax.pretraining.sites`, and serve every link."""
TARGETS = 0.7, 0.8, 0.87, 0.92, 0.95, 0.965, 0.975, 0.982, 0.987, 0.991, 0.995, 0.998
"""The ladder of the accuracy that it steers to, where a survey has validation routes."""
PARTS = "table", "chart", "history", "audits"
"""The entries of the hash table, the chart's learnt axes, h from slot to slot, and `audit.py`'s
sweeps and corrections."""
PARTIAL_SWEEP_KEPT = 0.5  # of s, since a partial sweep may have passed the better pair by


class Adaptive(Tracker):
    """Its weights are pretrained, and all that it knows of the site is in its site state."""

    params: dict[str, Any]
    layout: Layout
    without: str = struct.field(default="", pytree_node=False, kw_only=True)  # one of PARTS

    acquires_by_sweep: ClassVar[bool] = False

    def net(self, method: str, *inputs: Any) -> Any:
        """Call a method of the network on a batch."""
        return Network().apply(self.params, *inputs, method=method)

    def ladders(self) -> Ladders:
        """With a survey, only the accuracy that it steers to is tuned."""
        return {name: (value,) for name, value in KNOBS.items()} | {"target_accuracy": TARGETS}

    def setting_for(self, target_accuracy: float) -> dict[str, float]:
        return KNOBS | {"target_accuracy": target_accuracy}

    def start(self) -> Memory:
        return new_memory(self.layout)

    def new_site(self) -> site.Site:
        """What a survey has filled in, or else an empty table."""
        return self.site or site.new_site(self.layout, self.grid.pairs)

    def _point(self, memory: Memory) -> Float[Array, " learnt"]:
        return on_one(self.net, "point", memory.state, memory.context)

    def candidates(
        self, knobs: Knobs, link: Link, memory: Memory
    ) -> tuple[Int[Array, " candidate"], Candidates]:
        pair, given = candidates(self.layout, self.site, knobs, link, memory, self._point(memory))
        if self.without == "chart":
            given = given._replace(listed=jnp.zeros_like(given.listed))
        return pair, given

    def _threshold(self, knobs: Knobs, memory: Memory) -> Float[Array, ""]:
        """θ. A link that has seemed lost for a while will stay lost, so a probe is worth more."""
        usual = audit.threshold(self.site.audit, knobs["target_accuracy"])
        return usual / (1 + knobs["urgency"] * memory.link_loss**2)

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Memory, Int[Array, " probe"]]:
        pair, given = self.candidates(knobs, link, memory)
        q = jax.nn.softmax(on_one(self.net, "rank", memory.state, memory.context, given))
        chance, index = jax.lax.top_k(q[:-2], min(self.width, len(pair)))
        pair, first = get(pair, index), link.round == 0
        cautious = first & (link.pair >= 0) & (knobs["max_rounds"] > 1)
        least = self._threshold(knobs, memory) * jnp.exp(-self.site.audit.bias)
        least *= jnp.where(cautious, knobs["first_round_factor"], 1)
        probed = (chance >= least) | (first & (np.arange(len(pair)) == 0))
        spent = (chance * probed).sum()
        # The chances that were probed, that were left, that none is needed, and of another pair.
        shares = jnp.stack([spent, (1 - spent - q[-2:].sum()).clip(0), q[-2], q[-1]])
        outlook = [0.3 * jnp.log(shares + 1e-4) + 1, given.situation[TABLE_WEIGHTS]]
        memory = memory._replace(
            outlook=jnp.concatenate(outlook),
            leading=get(
                jnp.pad(pair, (0, LEADING), constant_values=-1),
                probed.sum() + np.arange(LEADING, dtype="i4"),
            ),
            slot=choose(first, new_slot(), memory.slot),
        )
        return memory, jnp.where(probed, pair, -1)

    def plan_sweep(self, knobs: Knobs, link: Link, memory: Memory) -> Memory:
        ranked, size = ranked_pairs(self.layout, self.site, link, memory), memory.sweep_size
        return memory._replace(named=votes.first(ranked, size * (size < self.layout.pairs)))

    def partial_sweep(
        self, knobs: Knobs, link: Link, memory: Memory, sweeps: Int[Array, ""]
    ) -> Int[Array, " named"]:
        return memory.named

    def sweep_reason(self, knobs: Knobs, link: Link, memory: Memory) -> Int[Array, ""]:
        usual = jnp.where(memory.auditing, Reason.AUDIT, Reason.LOSS)
        return jnp.where(memory.judgement.outage >= 0, Reason.OUTAGE, usual)

    def heard(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Memory, Float[Array, " feature"], Bool[Array, ""]]:
        """The memory with a round's readings, their description, and whether they say anything."""
        memory = with_readings(self.layout, link, memory, seen)
        described = observation.observation(self.layout, self.site, knobs, link, memory, seen)
        # A second round that found nothing worth a probe says that the first was good enough.
        declined = (seen.pair.max() < 0) & (link.power_db > UNHEARD_DB)
        return memory, described, seen.ok.any() | declined

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Memory, Verdict]:
        before = memory
        memory, described, informative = self.heard(knobs, link, memory, seen)
        state = on_one(self.net, "update", memory.state, on_one(self.net, "encode", described))
        memory = memory._replace(
            state=state,
            context=observation.context(self.site, link, memory),
            judgement=Judgement.of(on_one(self.net, "judge", state)),
        )
        full = seen.swept & (memory.sweep_size >= self.layout.pairs)
        slot = memory.slot._replace(
            point=jnp.where(link.round == 1, self._point(memory), memory.slot.point),
            strongest_db=link.power_db,
            audited=seen.swept & memory.auditing,
            before_sweep=before.judgement.miss,
        )
        memory = memory._replace(
            slot=slot,
            link_loss=memory.link_loss * jnp.where(seen.swept, PARTIAL_SWEEP_KEPT * ~full, 1),
        )
        covered = memory.judgement.outage < 0
        to_audit = audit.size_due(
            self.site.audit, memory.watch, link.slot, covered, self.layout.pairs
        )
        to_audit *= self.without != "audits"
        size = jnp.maximum(recovery_size(self.layout, self.site, knobs, link, memory), to_audit)
        asks = informative & (size > 0) & ~seen.swept
        # With late feedback, rounds may pass between asking for a sweep and reading it.
        memory = memory._replace(
            sweep_size=jnp.where(asks, size, memory.sweep_size),
            auditing=jnp.where(asks, to_audit > 0, memory.auditing & ~seen.swept),
        )
        miss = audit.chance(self.site.audit, memory.judgement.miss)
        again = miss > self._threshold(knobs, memory)
        return choose(informative, memory, before), Verdict(again=again, sweep=asks)

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Memory, served: Bool[Array, ""]
    ) -> tuple[Memory, site.Site]:
        covered = served * jax.nn.sigmoid(-memory.judgement.outage)
        point, far = self._point(memory), audit.chance(self.site.audit, memory.judgement.far)
        learnt = learning.after_slot(self.layout, self.site, link, memory, point, served, covered)
        counted, watch = audited(self.layout, self.site, knobs, link, memory, covered)
        learnt = learnt._replace(audit=choose(served, counted, self.site.audit))
        memory = after_serving(self.layout, link, memory._replace(watch=watch), far)
        return self._ablated(memory, learnt)

    def _ablated(self, memory: Memory, learnt: site.Site) -> tuple[Memory, site.Site]:
        """Undo what the part that is left out would have kept of a slot."""
        if self.without == "history":
            memory = memory._replace(state=jnp.zeros_like(memory.state))
        if self.without == "table":
            learnt = learnt._replace(table=self.site.table)
        if self.without == "audits":
            learnt = learnt._replace(audit=audit.uncorrected(learnt.audit))
        return memory, learnt

    def estimated_accuracy(self) -> Float[Array, ""]:
        return self.site.audit.accuracy

    def info(self, memory: Memory) -> dict[str, Array]:
        return {"point": site.chart_point(self.layout, memory.anchor, self._point(memory))}
