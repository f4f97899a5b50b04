"""The pairs that a round may probe, and what the table and the link know of each.

The constants here only nominate candidates and bring features to about unit size. The network
does the ranking.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.base.indexing import add, get, put
from ccjax.chart.layers import squash
from ccjax.table import entries
from ccjax.trackers.adaptive.layout import WINDOW, Layout
from ccjax.trackers.adaptive.memory import Memory
from ccjax.trackers.adaptive.network import Candidates
from ccjax.trackers.adaptive.site import (
    LEARNT_SCALE,
    Field,
    Site,
    Trait,
    at_pair,
    chart_point,
)
from ccjax.trackers.contract import Knobs, Link

CANDIDATES = 40  # a few more than a round can probe
TABLE_WEIGHTS = slice(4, 6)  # the part of the situation that says how much the lookup found
NEAR_OTHERS = 4  # pairs around each of the other paths, which move with the terminal too
BESIDE_WEIGHT = 0.3  # of an entry that was made at a neighbouring pair


def _recency(age: Int[Array, "*pair"], slots: float) -> Float[Array, "*pair"]:
    return slots / (slots + jnp.abs(age))


def _nominated(
    layout: Layout, site: Site, link: Link, memory: Memory, votes: Float[Array, " pair_or_none"]
) -> Int[Array, " candidate"]:
    """The served pair and its window, the table's, recent peaks, and likely pairs in turn."""
    trail, weights = memory.trail, site.tally.weights
    age = link.slot - trail.read_in[1:]
    lately = _recency(age, 16)
    merit = 0.5 * (trail.strength[1:] * lately + _recency(link.slot - trail.served_in[1:], 32))
    merit += (1 - lately) * (1e-3 + 0.3 * jnp.sqrt(weights / (weights.max() + 1)))
    window = get(layout.window, link.pair + 1)
    near = 4 * site.window.mean[0] + np.float32(0.6 / (1 + np.arange(WINDOW) / 3))
    others = get(layout.window, memory.others + 1)[:, :NEAR_OTHERS].ravel()
    pair = jnp.concatenate([window, jnp.stack([link.pair, memory.anchor]), others])
    bonus = jnp.concatenate([near, np.array([1e3, 1] + [0.2] * len(others), "f4")])
    merit += add(votes, pair + 1, bonus)[1:]
    free = (age != 0) & (np.arange(layout.places) < layout.pairs)
    merit, pair = jax.lax.top_k(jnp.where(free, merit, -1), min(CANDIDATES, layout.places))
    return jnp.where(merit > 0, pair, -1)


def _from_link(
    layout: Layout, site: Site, link: Link, memory: Memory, pair: Int[Array, " candidate"]
) -> list[Float[Array, " candidate"]]:
    trail, at = memory.trail, pair + 1
    now_db = jnp.where(link.round > 0, link.power_db, link.last_db)
    age = link.slot - get(trail.read_in, at)
    just, lately = _recency(age, 2), _recency(age, 16)
    over_now, strength = squash((get(trail.power_db, at) - now_db) / 2), get(trail.strength, at)
    beside = get(layout.beside, at) + 1
    beside_lately = _recency(link.slot - get(trail.read_in, beside), 4)
    beside_strength = get(trail.strength, beside) * beside_lately
    offset, window = layout.offset(link.pair, pair), get(layout.window, link.pair + 1)
    in_window = (pair[:, None] == window).astype(float)
    won, relative_db = site.window.mean @ in_window.T
    along = squash(offset.clip(-3, 3) * memory.heading)
    known = get(site.level_db.weight, pair.clip(0))
    known /= known + 2
    usual_db = get(site.level_db.mean, pair.clip(0)) + site.reference_db
    return [
        just,
        lately,
        _recency(age, 128),
        over_now * just,
        over_now * lately,
        2 * strength * lately,
        2 * strength * _recency(age, 128),
        _recency(link.slot - get(trail.served_in, at), 4),
        _recency(link.slot - get(trail.served_in, at), 64),
        2 * beside_strength.max(axis=1),
        beside_lately.max(axis=1),
        (pair == link.pair).astype(float),
        (pair == link.last_pair).astype(float),
        (pair == memory.anchor).astype(float),
        *squash(offset.clip(-3, 3)).T,
        *squash(jnp.abs(offset).reshape(-1, 2, 2).sum(axis=-1)).T,
        *along.reshape(-1, 2, 2).sum(axis=-1).T,
        *((other >= 0) / (1 + layout.distance(other, pair)) for other in memory.others),
        in_window.sum(axis=1),
        2 * jnp.sqrt(won.clip(0)),
        squash(relative_db / 2),
        known,
        known * (link.pair >= 0) * squash((usual_db - now_db) / 4),
    ]


def candidates(
    layout: Layout,
    site: Site,
    knobs: Knobs,
    link: Link,
    memory: Memory,
    point: Float[Array, " learnt"],
) -> tuple[Int[Array, " candidate"], Candidates]:
    """Look up the δ-neighbourhood of the link's chart point, and describe the likeliest pairs."""
    place = chart_point(layout, memory.anchor, point)
    found = entries.neighbourhood(site.table, place)
    own = at_pair(found, place).astype(float)
    beside = (found.labels >= 0) - own
    weight = (own + BESIDE_WEIGHT * beside) * found.weights
    promise = 2 * weight / jnp.sqrt(4 + found.values[Field.TRIED])
    votes = add(jnp.zeros(layout.places + 1), found.labels + 1, promise).at[0].set(0)
    pair = _nominated(layout, site, link, memory, votes)

    counts = found.values[: Field.GAIN_DB]
    gain_db = (own + BESIDE_WEIGHT * beside) * found.values[Field.GAIN_DB]
    by_entry = [own * counts, beside * counts, jnp.stack([weight, gain_db])]
    sums = jnp.concatenate([*by_entry, weight * found.points[2:] / LEARNT_SCALE])
    number = np.arange(len(pair), dtype="i4")
    rank = put(jnp.full(layout.places + 1, len(pair), jnp.int32), pair + 1, number)
    sums = add(jnp.zeros((len(pair) + 1, len(sums))), get(rank, found.labels + 1), sums.T)[:-1].T
    counts, total, gain_db, centre = sums[:8], sums[8], sums[9], sums[10:]
    pooled = counts[:4] + BESIDE_WEIGHT * counts[4:]
    listed, wins = total / (total + 0.5), get(site.tally.weights, pair.clip(0))
    success, tries = (get(x, pair.clip(0)) for x in site.success)
    logs = [
        1 + counts,
        (pooled[Field.MOVED_TO, None] + 0.1) / (pooled[Field.TRIED] + 2) * 20,
        (total[None] + 0.1) / (weight.sum() + 2) * 20,
        1 + 4 * get(votes, get(layout.beside, pair + 1) + 1).sum(axis=1)[None],
        1 + wins[None],
        (wins[None] + 0.05) / (site.tally.weights.sum() + 5) * 200,
        (success * tries + 0.05)[None] / (tries + 5) * 100,
    ]
    features = [listed, squash(gain_db / (total + 0.2) / 2)]
    features += _from_link(layout, site, link, memory, pair)
    visits = get(site.level_db.weight, memory.anchor.clip(0)) * (memory.anchor >= 0)
    amounts = jnp.stack([weight.sum(), (own * found.weights).sum(), visits, promise.sum()])
    flags = link.round > 0, link.pair < 0, knobs["max_rounds"] < 2, knobs["feedback_delay"] > 0
    situation = [jnp.stack(flags), 0.4 * jnp.log1p(amounts), site.traits.mean[Trait.NOVELTY, None]]
    return pair, Candidates(
        features=jnp.concatenate([0.6 * jnp.log(jnp.concatenate(logs)), jnp.stack(features)]).T,
        centre=(centre / total.clip(1e-6)).T,
        listed=listed,
        open=pair >= 0,
        situation=jnp.concatenate(situation),
    )
