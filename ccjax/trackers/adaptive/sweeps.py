"""When the tracker sweeps, to recover or to audit itself, and over which pairs.

With the audits' threshold θ₀, a sweep of n pairs is made if P(it mends a miss) w > n θ₀. The worth
w is the slots that mending a miss is expected to save: `sweep_worth` + `loss_worth` s, with
`acquisition_worth` more for a link that is coming up. It is greater at a young site, where a sweep
also fills the table.

A new link always gets a sweep, of up to `opening_sweep` pairs. One that starts on the wrong path
shows no sign of it, and stays there for longer than the network expects.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.trackers import audit
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import LEADING, Memory
from ccjax.trackers.adaptive.network import SWEEP_SIZES
from ccjax.trackers.adaptive.site import Site, Trait
from ccjax.trackers.contract import Knobs, Link
from ccjax.trackers.search import first_and_some_others

UNKNOWN_WEIGHT = 0.1  # in the tally, of a pair that no link has moved to
STALE_SLOTS = 24.0  # after this many, a pair that was read is half as worth reading again
NEAR_STEPS = 4.0  # a pair this near the served one is twice as likely as a far one
YOUTH_SLOTS = 1000.0  # a site that has served this many values what a sweep teaches half as much


def recovery_size(
    layout: Layout, site: Site, knobs: Knobs, link: Link, memory: Memory
) -> Float[Array, ""]:
    """The size of the sweep that is worth most, or 0 if none is worth its probes."""
    sizes = jnp.append(np.array(SWEEP_SIZES, "f4"), layout.pairs)
    mends = audit.chance(site.audit, jnp.append(memory.judgement.found_by, memory.judgement.miss))
    young = YOUTH_SLOTS / (YOUTH_SLOTS + site.traits.weight[Trait.AGE])
    acquiring = (memory.anchor < 0) | (memory.anchor != link.last_pair)
    worth = knobs["sweep_worth"] + knobs["loss_worth"] * memory.link_loss
    worth += knobs["acquisition_worth"] * acquiring
    worth *= 1 + knobs["youth_worth"] * young
    gain = mends * worth - sizes * audit.threshold(site.audit, knobs["target_accuracy"])
    partial = 2 * sizes <= layout.pairs
    gain = jnp.where(partial | (sizes == layout.pairs), gain, -1)
    widest = jnp.where(partial.any(), (sizes * partial).max(), layout.pairs)
    opening = (link.last_pair < 0) * jnp.minimum(widest, knobs["opening_sweep"])
    return jnp.maximum(jnp.where(gain.max() > 0, sizes[gain.argmax()], 0), opening)


def ranked_pairs(layout: Layout, site: Site, link: Link, memory: Memory) -> Int[Array, " named"]:
    """The pairs of a partial sweep of any size, in the order in which it would take them.

    After the likeliest candidates come the pairs that links have most often moved to, as far as
    they have not been read lately. So sweeps in a row go round the site's pairs.
    """
    places, tally = len(memory.named), site.tally
    turn = link.slot + site.traits.weight[Trait.AGE].astype(jnp.int32)
    listed = first_and_some_others(tally.order, layout.pairs, places - 1, turn, places)
    listed = jnp.where(layout.pairs <= places, tally.order[:places], listed)
    pair = jnp.concatenate([memory.leading, listed])
    age = link.slot - get(memory.trail.read_in, pair + 1)
    merit = jnp.sqrt(get(tally.weights, pair.clip(0)) + UNKNOWN_WEIGHT) * age / (age + STALE_SLOTS)
    merit *= 1 + 2 / (1 + layout.distance(link.pair, pair) / NEAR_STEPS)
    leads = np.arange(len(pair)) < LEADING
    repeated = (pair[:, None] == memory.leading).any(axis=1) & ~leads
    wanted = (pair >= 0) & (pair < layout.pairs) & (age != 0) & ~repeated
    merit = jnp.where(wanted, merit + np.float32(1e6 * leads), 0)
    merit, index = jax.lax.top_k(merit, places)
    return jnp.where(merit > 0, get(pair, index), -1)


def audited(
    layout: Layout, site: Site, knobs: Knobs, link: Link, memory: Memory, covered: Float[Array, ""]
) -> tuple[audit.Audit, audit.Watch]:
    """Count a slot, and learn from its sweep. A recovery says as much as an audit does."""
    judged, slot, state = memory.judgement, memory.slot, site.audit
    before, after = jax.nn.sigmoid(jnp.stack([slot.before_sweep, judged.was_miss]))
    checked = audit.weighed_for_bias(state, before, after)
    reach = audit.reach_of(slot.swept, layout.pairs)
    checked = audit.weighed_for_losses(checked, memory.watch, before, after, reach)
    state = choose((slot.swept > 0) & (link.last_pair >= 0), checked, state)
    state = choose(slot.audited, audit.after_audit(state, slot.swept, layout.pairs), state)
    watch = audit.watched_sweep(memory.watch, link.slot, slot.swept, layout.pairs)
    target = knobs["target_accuracy"]
    return audit.after_slot(state, watch, target, judged.miss, covered, layout.pairs), watch
