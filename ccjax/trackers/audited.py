"""A tuned tracker in service: audits measure its misses, and steer it along its tuned curve.

It starts at the point that validation chose. While it misses more than its target allows, it moves
to dearer points, and it comes back when they are no longer needed. It never goes under that point.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.radio.beams import FAR
from ccjax.survey.sweeps import REPORTED
from ccjax.table.tally import scattered
from ccjax.trackers import audit
from ccjax.trackers.contract import Knobs, Link, Tracker, Verdict
from ccjax.trackers.reasons import Reason

CLEAN_SLOTS = 1000.0  # that validation counts as, against the link's being lost with no sign
MOST_CREDIT = 0.5  # of ln θ, so that a good spell does not excuse a long bad one
LEAST_SHARE = 0.12  # of the tracker's own probes goes on audits, which have little to go on
AROUND = 5  # of a partial audit's pairs are the served one and those beside it
AMONG = 80  # of the site's likeliest pairs are where the others look
DARK_PROBES = 2  # a slot go on full sweeps in outage, which a lost link's partial sweeps can feign
FAR_SHARE = 0.4  # of the misses that a tracker expects lie on another path, on the tuning sites
LATE_SHARE = 0.5  # with late feedback, the other misses fall while the tracker waits for a sweep


class Curve(NamedTuple):
    """The tuned settings, by rising cost."""

    knobs: dict[str, Float[Array, " point"]]
    cost: Float[Array, " point"]
    miss_logit: Float[Array, " point"]  # on validation
    unbeaten: Bool[Array, " point"]  # no cheaper point was more accurate


class Site(NamedTuple):
    own: Any  # the tuned tracker's
    audit: audit.Audit


class Memory(NamedTuple):
    own: Any
    watch: audit.Watch
    miss_logit: Float[Array, ""]  # l, after the last round
    size: Float[Array, ""]  # of the audit that has been asked for, or 0
    asked_in: Int[Array, ""]
    sampled: Float[Array, ""]  # the share of misses that audits like it can come upon
    checked: Int[Array, " width"]  # the slot is a miss unless one of these pairs is good enough


def _of_tuned(name: str) -> Any:
    return property(lambda self: getattr(self.tuned, name))


class Audited(Tracker):
    """Its knobs are `point`, an index into the curve, and `target_accuracy`."""

    tuned: Tracker
    curve: Curve

    width = _of_tuned("width")
    uses_position = _of_tuned("uses_position")
    uses_wide_beams = _of_tuned("uses_wide_beams")
    acquires_by_sweep = _of_tuned("acquires_by_sweep")

    @classmethod
    def around(cls, tuned: Tracker, curve: Curve) -> "Audited":
        return cls(
            grid=tuned.grid,
            outage_db=tuned.outage_db,
            search=tuned.search,
            tuned=tuned,
            curve=curve,
        )

    def at_site(self, site: Site) -> "Audited":
        return self.replace(site=site, tuned=self.tuned.at_site(site.own))

    def new_site(self) -> Site:
        return Site(own=self.tuned.new_site(), audit=audit.new_audit(CLEAN_SLOTS))

    def start(self) -> Memory:
        return Memory(
            own=self.tuned.start(),
            watch=audit.new_watch(),
            miss_logit=jnp.float32(0),
            size=jnp.float32(0),
            asked_in=jnp.int32(0),
            sampled=jnp.float32(0),
            checked=jnp.full(self.width, -1, jnp.int32),
        )

    def steered(self, knobs: Knobs) -> Knobs:
        """Those of the dearest point that θ allows. Misses fall about as the root of the cost."""
        curve, first = self.curve, jnp.int32(knobs["point"])
        affordable = curve.cost <= get(curve.cost, first) * jnp.exp(-2 * self.site.audit.steer)
        index = np.arange(len(curve.cost), dtype="i4")
        point = jnp.maximum(first, (index * (affordable & curve.unbeaten)).max())
        tuned = {name: get(values, point) for name, values in curve.knobs.items()}
        return knobs | tuned | {"point": point}

    def _apart(self, pair: Int[Array, ""], other: Int[Array, "*other"]) -> Bool[Array, "*other"]:
        return self.grid.distance(pair, other) > FAR

    def _only(self, pair: Int[Array, " _"]) -> Int[Array, " width"]:
        return jnp.pad(pair.astype(jnp.int32), (0, self.width - len(pair)), constant_values=-1)

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Memory, Int[Array, " probe"]]:
        own, pair = self.tuned.propose(knobs, link, memory.own, position_m)
        # An audit that takes the place of a slot's only round checks the pairs of that round.
        replaced = (link.round == 0) & (link.awaited == 0)
        checked = jnp.where(replaced, self._only(pair), memory.checked)
        return memory._replace(own=own, checked=checked), pair

    def plan_sweep(self, knobs: Knobs, link: Link, memory: Memory) -> Memory:
        return memory._replace(own=self.tuned.plan_sweep(knobs, link, memory.own))

    def partial_sweep(
        self, knobs: Knobs, link: Link, memory: Memory, sweeps: Int[Array, ""]
    ) -> Int[Array, " named"]:
        own, pairs = self.tuned.partial_sweep(knobs, link, memory.own, sweeps), self.grid.pairs
        if pairs < 2 * audit.SIZE:
            return jnp.where(memory.size > 0, -1, own)
        order = self.search.order if self.search else scattered(pairs, pairs).order
        count = audit.SIZE - AROUND
        around = self.grid.move(link.pair, self.grid.nearest_offsets(AROUND))
        # The tracker watches the commonest pairs itself, so audits go round a longer list.
        among = min(AMONG, pairs)
        likely = get(order, (sweeps * count + np.arange(count, dtype="i4")) % among)
        named = jnp.concatenate([memory.checked, around, likely])
        repeated = ((named[:, None] == named) & np.tri(len(named), k=-1, dtype=bool)).any(axis=1)
        named = jnp.where(repeated | (memory.size >= pairs), -1, named)
        size = max(len(own), len(named))
        named, own = (jnp.pad(x, (0, size - len(x)), constant_values=-1) for x in (named, own))
        return jnp.where(memory.size > 0, named, own)

    def sweep_reason(self, knobs: Knobs, link: Link, memory: Memory) -> Int[Array, ""]:
        own = self.tuned.sweep_reason(knobs, link, memory.own)
        return jnp.where((memory.size > 0) & (link.pause == 0), Reason.AUDIT, own)

    def _miss_logit(self, knobs: Knobs, own: Any) -> Float[Array, ""]:
        """A tracker's own odds are about its readings, and so leave out what being late costs."""
        usual, judged = get(self.curve.miss_logit, knobs["point"]), self.tuned.miss_logit(own)
        return usual if judged is None else jnp.where(knobs["feedback_delay"] > 0, usual, judged)

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Memory, Verdict]:
        own, verdict = self.tuned.observe(knobs, link, memory.own, seen)
        pairs, wanted = self.grid.pairs, jnp.asarray(verdict.sweep)
        size = jnp.where(memory.size > 0, memory.size, knobs.get("sweep_size", pairs))
        swept = seen.swept & seen.ok.any()
        watch = audit.watched_sweep(memory.watch, link.slot, swept * size, pairs)
        memory = memory._replace(own=own, watch=watch, miss_logit=self._miss_logit(knobs, own))
        due = audit.size_due(
            self.site.audit, watch, link.slot, link.clear, pairs, pairs / DARK_PROBES
        )
        asks = (due > 0) & ~seen.swept & (~wanted | (due >= pairs))
        # A sweep that the tracker wanted anyway is no fair sample of its slots.
        asked = memory._replace(
            size=asks * due,
            asked_in=link.slot,
            sampled=~wanted * jnp.where(knobs["feedback_delay"] > 0, LATE_SHARE, 1),
            checked=self._only(link.pair[None]),
        )
        return choose(link.awaited > 0, memory, asked), verdict._replace(sweep=wanted | asks)

    def learn(self, link: Link, memory: Memory, seen: Readings) -> Site:
        """Weigh what an audit found. A pair that it left out of a full report is weaker still."""
        state, pairs, done = self.site.audit, self.grid.pairs, seen.swept & (memory.size > 0)
        listed = seen.ok & (seen.pair[:, None] == memory.checked).any(axis=1)
        weakest_db = jnp.where(seen.ok, seen.power_db, -UNHEARD_DB).min()
        gap_db = seen.power_db.max() - jnp.where(listed, seen.power_db, weakest_db).max()
        telling = (listed.any() | (seen.ok.sum() >= REPORTED)) & (memory.sampled > 0) & link.clear
        before, after = memory.sampled * jax.nn.sigmoid(memory.miss_logit), audit.beaten(gap_db)
        reach, found = audit.reach_of(memory.size, pairs), get(seen.pair, seen.power_db.argmax())
        far = self._apart(get(seen.pair, (listed * (seen.power_db - UNHEARD_DB)).argmax()), found)
        far, before_far = far | ~listed.any(), before * FAR_SHARE * reach
        weighed = audit.weighed_for_bias(state, before * (1 - FAR_SHARE) + before_far, after)
        weighed = audit.weighed_for_losses(weighed, memory.watch, before_far, after * far, reach)
        state = choose(done & telling, weighed, state)
        state = choose(done & seen.ok.any(), audit.after_audit(state, memory.size, pairs), state)
        return Site(own=self.tuned.learn(link, memory.own, seen), audit=state)

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Memory, served: Bool[Array, ""]
    ) -> tuple[Memory, Site]:
        own, learnt = self.tuned.end_slot(knobs, link, memory.own, served)
        covered, watch, state = served & link.clear, memory.watch, self.site.audit
        target, pairs = knobs["target_accuracy"], self.grid.pairs
        spare = LEAST_SHARE * get(self.curve.cost, knobs["point"])
        longest = (min(2 * audit.SIZE, pairs) / spare).clip(max=audit.GAPS[1])
        # A slot that read every pair owes nothing to the survey, so it needs no correction.
        complete = (watch.full_in == link.slot) & (knobs["feedback_delay"] == 0)
        logit, whole = memory.miss_logit - complete * state.bias, jnp.float32(1)
        counted = audit.after_slot(state, watch, target, logit, whole, pairs, longest)
        counted = counted._replace(steer=counted.steer.clip(max=MOST_CREDIT))
        apart = self._apart(link.pair, watch.places)
        # With late feedback, an audit checks the pair that was served while it was measured.
        measured = (knobs["feedback_delay"] > 0) & (link.slot == memory.asked_in + 1)
        memory = memory._replace(
            own=own,
            watch=choose(covered, audit.watched_slot(watch, link.slot, link.pair, apart), watch),
            checked=jnp.where(measured, self._only(link.pair[None]), memory.checked),
        )
        return memory, Site(own=learnt, audit=choose(covered, counted, state))

    def estimated_accuracy(self) -> Float[Array, ""]:
        return self.site.audit.accuracy

    def info(self, memory: Memory) -> dict[str, Array]:
        return self.tuned.info(memory.own)
