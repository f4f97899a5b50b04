"""When the tracker sweeps, to recover or to audit itself, and over which pairs.

With the audits' threshold θ₀, a sweep of n pairs is made if P(it mends a miss) w > n θ₀. The worth
w is the slots that mending a miss is expected to save: `sweep_worth` + `loss_worth` s, with
`acquisition_worth` more for a link that is coming up. It is greater at a young site, where a sweep
also fills the table.

A new link always gets a sweep, of up to `opening_sweep` pairs. One that starts on the wrong path
shows no sign of it, and stays there for longer than the network expects.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.trackers import audit
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import LEADING, Memory
from ccjax.trackers.adaptive.network import SWEEP_SIZES
from ccjax.trackers.adaptive.site import Site, Trait
from ccjax.trackers.contract import Knobs, Link
from ccjax.trackers.search import first_and_some_others

AUDIT_SIZE = SWEEP_SIZES[0]  # of a partial audit
YOUTH_SLOTS = 1000.0  # a site that has served this many values what a sweep teaches half as much
STILL_SLOTS = 256  # a link that has stood this long, with no full sweep since it stopped, has one
DARK_SLOTS = 512  # between full sweeps in outage, in case the tracker is wrong about that too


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


def audit_size(layout: Layout, site: Site, link: Link, memory: Memory) -> Float[Array, ""]:
    """The size of the audit that is due, or 0. Half of the audits' probes go on full ones."""
    covered = memory.judgement.outage < 0
    due = audit.is_due(site.audit) & covered
    full = (site.partly_audited >= layout.pairs) | (layout.pairs < 2 * AUDIT_SIZE)
    still = (link.slot - memory.still_since >= STILL_SLOTS) & (memory.full_in < memory.still_since)
    dark = ~covered & (link.slot - memory.full_in.clip(0) >= DARK_SLOTS)
    return jnp.where(still | dark | (due & full), layout.pairs, due * jnp.float32(AUDIT_SIZE))


def named_pairs(
    layout: Layout, site: Site, link: Link, memory: Memory, sweeps: Int[Array, ""]
) -> Int[Array, " named"]:
    """The likeliest candidates, and then the pairs that links have most often moved to."""
    places = min(SWEEP_SIZES[-1], layout.places) - LEADING
    if places < LEADING:
        return jnp.zeros(0, jnp.int32)
    size = memory.sweep_size - LEADING
    rest = first_and_some_others(site.tally.order, layout.pairs, size, sweeps, places)
    known = get(memory.trail.read_in, rest + 1) == link.slot
    known |= (rest[:, None] == memory.leading).any(axis=1)
    named = jnp.concatenate([memory.leading, jnp.where(known, -1, rest)])
    return jnp.where(memory.sweep_size < layout.pairs, named, -1)


def audited(
    site: Site,
    knobs: Knobs,
    link: Link,
    memory: Memory,
    served: Bool[Array, ""],
    covered: Float[Array, ""],
) -> Site:
    """The site once its audits have counted a slot that was `served`, and any audit in it."""
    judged, slot, target = memory.judgement, memory.slot, knobs["target_accuracy"]
    miss = served * audit.chance(site.audit, judged.miss)
    counted = audit.after_slot(site.audit, target, miss, covered, slot.probes)
    checked = audit.after_audit(counted, target, slot.before_audit, judged.was_miss)
    partly = (site.partly_audited + AUDIT_SIZE) * (memory.full_in != link.slot)
    return site._replace(
        audit=choose(served & slot.audited, checked, counted),
        partly_audited=jnp.where(served & slot.audited, partly, site.partly_audited),
    )
