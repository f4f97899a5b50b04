"""What the recurrent network is told after a round. Every power is relative to another.

The scale factors only bring each input to about unit size.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ccjax.base.indexing import get
from ccjax.chart.layers import squash
from ccjax.environment import Readings
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import Memory
from ccjax.trackers.adaptive.site import Site, Trait, reference_db
from ccjax.trackers.contract import Knobs, Link

MOST_BEAMS = 64  # along an axis in pretraining; a longer one is described as this long


def context(site: Site, link: Link, memory: Memory) -> Float[Array, " axis"]:
    """Where along a path the link is: the power that it had, its fall, and its heading."""
    linked = link.last_pair >= 0
    level_db = jnp.where(linked, link.last_db, link.power_db) - reference_db(site, link)
    fall = squash(linked * (link.power_db - link.last_db) / 2)
    heading = jnp.tanh(memory.heading.reshape(2, 2).sum(axis=1))
    return jnp.concatenate([jnp.stack([(level_db / 8).clip(-8, 8), fall]), heading])


def _of_site(layout: Layout, site: Site) -> list[Float[Array, " _"]]:
    mean, sizes = site.traits.mean, layout.sizes.clip(max=MOST_BEAMS)
    shares = jnp.sqrt(mean[: Trait.BACKGROUND_DB].clip(0))
    age = jnp.log(site.traits.weight[Trait.AGE, None].clip(max=30_000) / 1000)
    return [2 * shares - 1, 0.4 * age, 0.4 * jnp.log(sizes), squash(site.window.mean[1, :4] / 2)]


def observation(
    layout: Layout, site: Site, knobs: Knobs, link: Link, memory: Memory, seen: Readings
) -> Float[Array, " feature"]:
    """Describe a round that `memory` already holds, relative to the strongest pair of the slot."""
    trail, slot, now_db, linked = memory.trail, memory.slot, link.power_db, link.last_pair >= 0
    level_db, pair = now_db - reference_db(site, link), link.pair.clip(0)
    known = get(site.level_db.weight, pair)
    read = seen.ok.astype(float)
    under_db = read * (seen.power_db - now_db)
    changes = [
        linked * (now_db - link.last_db),
        link.change_db,
        linked * (now_db - link.peak_db),
        (link.round > 1) * (now_db - slot.strongest_db),
        under_db.min() / 4,
        (slot.runner >= 0) * (slot.runner_db - now_db) / 2,
    ]
    levels = [
        level_db - site.traits.mean[Trait.LEVEL_DB],
        level_db - site.traits.mean[Trait.BACKGROUND_DB] - 20,
        (level_db - get(site.level_db.mean, pair)) * known / (known + 2),
        (now_db - memory.background.mean - 20) * memory.background.weight.clip(max=1),
        site.reference.drift.mean,
    ]
    near_top = [(read * (under_db > -gap_db)).sum() for gap_db in (1.5, 4, 10)]
    counts = [
        read.sum(),
        *near_top,
        link.dwell,
        link.age / 8,
        (link.slot - memory.watch.full_in).clip(0, 512) / 8,
        link.slot.clip(0, 64) / 4,
        seen.swept * memory.sweep_size.clip(max=1024) / 16,
        known / 4,
        get(site.tally.weights, pair),
        4 * memory.link_loss,
    ]
    flags = (
        link.round == 1,
        seen.swept,
        seen.swept & (memory.sweep_size >= layout.pairs),
        linked,
        link.pair == link.last_pair,
        link.pair == memory.anchor,
        slot.runner >= 0,
        knobs["max_rounds"] < 2,
        knobs["feedback_delay"] > 0,
    )
    beside = get(layout.beside, link.pair + 1) + 1
    recency = 1 / (1 + jnp.abs(link.slot - get(trail.read_in, beside)))
    move = layout.offset(link.last_pair, link.pair)
    parts = [
        squash(2 * jnp.stack(changes)),
        (jnp.stack(levels) / 12).clip(-5, 5),
        squash(jnp.array(counts, np.float32)),
        jnp.stack(flags).astype(float),
        recency,
        recency * squash(get(trail.power_db, beside) - now_db),
        squash(
            jnp.concatenate([move.clip(-3, 3), jnp.abs(move).sum(keepdims=True), memory.heading])
        ),
        memory.outlook,
        *_of_site(layout, site),
    ]
    return jnp.concatenate(parts)
