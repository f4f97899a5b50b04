"""The count table that learns online, and a bandit over the same counts.

Round one probes the served pair, and round two goes by how its power has changed. Each probes the
pairs whose chance reaches a threshold. With the prior weights k (`prior`) and k' (`pooled_prior`):

    u = r n / (N + k')    the site's rate r of moves, shared out by the n of N moves of this pair
    count table           (wins + k u) / (visits + k)
    bandit                a draw from Gamma(wins + k u, tries + k)

A neighbour adds k' / (N + k') of the chance that its offset has over the whole site.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.trees import take
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.settings import TOLERANCE_DB
from ccjax.trackers.contract import NEVER, RECOVERY, Knobs, Ladders, Link, Verdict, recovery_due
from ccjax.trackers.rivals.online import moves
from ccjax.trackers.rivals.online.base import Online, Site
from ccjax.trackers.votes import CHANCES, likeliest, total_weight

OFFSETS = 12  # the nearest pairs, whose wins are counted wherever they happen
TIE_WEIGHT = 0.2  # of a move that gained under half the tolerance, and so was hardly needed
PRIORS = 1, 2, 4, 8, 16, 32, 64, 256
CERTAIN = 10.0  # over any other pair's chance, so that the served pair is probed first

ByArm = Float[Array, " arm"]


class Memory(NamedTuple):
    """Of the present slot."""

    contexts: Int[Array, "2"]  # of its rounds
    probed: Int[Array, "2 width"]
    held_db: Float[Array, ""]  # the reading of the pair that was served last


class CountTable(Online):
    """`markov` without its survey. A move that it did not find goes uncounted."""

    def ladders(self) -> Ladders:
        chances = {"first": (NEVER, *CHANCES[:-3]), "second": CHANCES}
        return RECOVERY | chances | {"prior": PRIORS, "pooled_prior": PRIORS}

    def start(self) -> Memory:
        probed = jnp.full((2, self.width), -1, jnp.int32)
        return Memory(
            contexts=jnp.full(2, -1, "i4"), probed=probed, held_db=jnp.float32(UNHEARD_DB)
        )

    def _around(self, pair: Int[Array, ""]) -> Int[Array, " offset"]:
        return self.grid.move(pair, self.grid.nearest_offsets(OFFSETS + 1)[1:])

    def new_site(self) -> Site:
        offsets = len(self.grid.nearest_offsets(OFFSETS + 1)) - 1
        return super().new_site()._replace(moves=moves.no_moves(self.grid.pairs, offsets))

    def _chances(self, knobs: Knobs, link: Link, wins: ByArm, tries: ByArm, visits: ByArm) -> ByArm:
        """`wins` already has its prior."""
        return wins / (visits + knobs["prior"])

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Memory, Int[Array, " probe"]]:
        first, known = link.round == 0, self.site.moves
        change_db = jnp.where(first, link.change_db, link.power_db - link.last_db)
        context = moves.context_of(link.round.clip(max=1), change_db)
        row, around = take(known.rows, link.last_pair + 1), self._around(link.pair)
        usual = jnp.concatenate(
            [
                known.rate.mean[context] * row.pooled,
                knobs["pooled_prior"] * known.near.mean[context],
            ]
        ) / (row.pooled.sum() + knobs["pooled_prior"])
        visits = jnp.full(moves.LABELS, row.visits[context])
        counts = jnp.stack([row.wins[context], row.tries[context], visits])
        wins, tries, visits = jnp.pad(counts, ((0, 0), (0, len(around))))
        chances = self._chances(knobs, link, wins + knobs["prior"] * usual, tries, visits)
        threshold = jnp.where(first, knobs["first"], knobs["second"])
        weighted = (jnp.concatenate([row.labels, around]), chances), (link.pair[None], CERTAIN)
        chance = total_weight(self.grid.pairs, *weighted)
        pair = likeliest(chance, threshold, self.width, at_least=1)
        padded = jnp.pad(pair, (0, self.width - len(pair)), constant_values=-1)
        now = np.arange(2) == link.round
        return memory._replace(
            contexts=jnp.where(now, context, memory.contexts),
            probed=jnp.where(now[:, None], padded, memory.probed),
        ), pair

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Memory, Verdict]:
        held_db = jnp.where(seen.pair == link.last_pair, seen.power_db, memory.held_db).max()
        verdict = Verdict(again=True, sweep=recovery_due(knobs, link))
        return memory._replace(held_db=held_db), verdict

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Memory, served: Bool[Array, ""]
    ) -> tuple[Memory, Site]:
        """A move counts in both directions, since a street is travelled in both."""
        site, last = super().end_slot(knobs, link, memory, served)[1], link.last_pair
        counts, probed = served & (last >= 0), memory.probed.ravel()
        clear = link.power_db > memory.held_db + TOLERANCE_DB / 2
        weight = (counts & (link.pair != last)) * jnp.where(clear, 1, TIE_WEIGHT)
        visited = counts & (np.arange(moves.CONTEXTS)[:, None] == memory.contexts).any(axis=1)
        (rows, rate, near), span = site.moves, knobs.get("span", NEVER)
        rows = moves.noted(rows, last, link.pair, weight, visited, probed, span)
        rows = moves.noted(rows, link.pair, last, weight, jnp.zeros_like(visited), probed, span)
        around = self._around(last)
        won = around == link.pair
        tried = (won | (around[:, None] == probed).any(axis=1)) & (around >= 0)
        learnt = moves.Moves(
            rows=rows,
            rate=rate.updated(weight, visited, moves.SITE_SPAN),
            near=near.updated(won * weight, visited[:, None] & tried, moves.SITE_SPAN),
        )
        return self.start(), site._replace(moves=learnt)


class Bandit(CountTable):
    """Thompson sampling with forgetting (Raj and Kalyani, 2017), around a leader.

    As in a unimodal bandit (Paladino et al., 2017), the arms are the served pair's neighbours, and
    here also the pairs that have beaten it. A pull is a probe, and it pays if that pair wins.
    """

    def ladders(self) -> Ladders:
        """Counts fade over `span` visits. `exploration` scales the spread of a draw."""
        return super().ladders() | {
            "span": (NEVER, 1000, 200, 50),
            "exploration": (0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1),
        }

    def _chances(self, knobs: Knobs, link: Link, wins: ByArm, tries: ByArm, visits: ByArm) -> ByArm:
        """The root of a gamma variable is nearly normal, and that is far quicker to draw."""
        # The site's means change with every slot, so no two links get the same draws.
        turn = 2 * link.slot + link.round + jnp.int32(1e6 * self.site.moves.rate.mean.sum())
        normal = jax.random.normal(jax.random.fold_in(jax.random.key(0), turn), wins.shape)
        root = jnp.sqrt(wins) + knobs["exploration"] * normal / 2
        return root.clip(0) ** 2 / (tries + knobs["prior"])
