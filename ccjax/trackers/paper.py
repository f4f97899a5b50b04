"""The paper's tracker (Algorithm 1): chart the served pair, look up candidates, scan them."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array
from scipy.spatial import KDTree

from ccjax.chart.autoencoder import Chart
from ccjax.chart.features import COLUMNS
from ccjax.survey.sweeps import Sweeps
from ccjax.table import table as tables
from ccjax.trackers.charted import Charted, ChartOptions, fit_chart, merged, remember
from ccjax.trackers.contract import (
    RECOVERY,
    UNHEARD_DB,
    Knobs,
    Ladders,
    Link,
    Readings,
    Verdict,
    basics,
    recovery_due,
)
from ccjax.trackers.votes import CHANCES, likeliest, tally
from ccjax.training import History

NEIGHBOURS = 9
LANDMARKS = 2048
REACH_POINTS = 12


class Options(ChartOptions):
    """`sets`: probe the likeliest pairs, or the product of each side's likeliest beams (eq. 8).

    `next_input`: chart the served pair, or the pair nearest to the decoder's output for it.
    """

    sets: Literal["joint", "per_side"] = "joint"
    next_input: Literal["served", "decoder"] = "served"


class Place(NamedTuple):
    """Where a history falls on the chart."""

    point: Array
    located: Array  # the pair at the nearest labelled point
    searched: Array  # the δ-ball was empty: ζ of eq. 39
    error: Array  # of the reconstruction, a sign of the chart's health


class Memory(NamedTuple):
    served: Array
    place: Place
    before_db: Array  # the strongest reading of the slot's scan
    table: tables.Table  # what recovery found in service


class Paper(Charted):
    """Table entries hold the next slot's best pair; landmarks hold the present one."""

    table: tables.Table
    landmarks: Array
    landmark_pairs: Array
    sets: str = struct.field(pytree_node=False)
    next_input: str = struct.field(pytree_node=False)

    width: ClassVar[int] = 64
    dial: ClassVar[str] = "delta"

    def ladders(self) -> Ladders:
        """δ is in units of the table's reach. `neighbours` is their weight, in training slots."""
        return RECOVERY | {
            "delta": (0.01, 0.1, 0.25, 0.5, 0.75, 1),
            "share": CHANCES,
            "neighbours": (0.1, 0.3, 1, 3, 10, 30, 100),
        }

    def start(self) -> Memory:
        place = Place(jnp.zeros(self.chart.axes), jnp.int32(-1), jnp.bool(False), jnp.float32(0))
        table = tables.empty(self.chart.axes, 1.0, 64, 4).replace(reach=self.table.reach)
        return Memory(jnp.full(self.history, -1, jnp.int32), place, jnp.float32(UNHEARD_DB), table)

    def shares(self, knobs: Knobs, served: Array, dwell: Array) -> tuple[Place, Array]:
        """Locate a history, and give each pair its share of the votes for the next slot."""
        x = self.input(served, dwell)
        point = self.chart.encode(x)
        located = self.landmark_pairs[((self.landmarks - point[:, None]) ** 2).sum(0).argmin()]
        pairs, counts = tables.lookup(self.table, point, knobs["delta"] * self.table.reach)
        offsets = self.grid.nearest_offsets(NEIGHBOURS)
        closeness = 1 / (1 + (offsets**2).sum(axis=1))
        around = self.grid.move(located, offsets), knobs["neighbours"] * closeness / closeness.sum()
        votes = tally(self.grid.pairs, (pairs, counts), around)
        place = Place(point, located, counts.sum() == 0, self.chart.error(x, point))
        return place, votes / (counts.sum() + knobs["neighbours"])

    def sides(self, share: Array) -> tuple[Array, Array]:
        """Each transmit beam's share, and each receive beam's."""
        share = share.reshape(self.grid.tx_beams, self.grid.rx_beams)
        return share.sum(axis=1), share.sum(axis=0)

    def _decoded(self, pair: Array, dwell: Array) -> Array:
        x = self.input(jnp.full(self.history, pair), dwell)
        columns = np.array(COLUMNS[self.features.angles])
        angles = self.chart.decode(self.chart.encode(x))[: len(columns)]
        return ((self.angles[:, columns] - angles) ** 2).sum(axis=1).argmin()

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Array
    ) -> tuple[Any, Array]:
        pair = link.last_pair
        if self.next_input == "decoder":
            pair = jnp.where(pair < 0, pair, self._decoded(pair, link.dwell))
        served = remember(memory.served, link, pair)
        place, share = self.shares(knobs, served, link.dwell)
        learnt, _ = tables.lookup(memory.table, place.point, knobs["delta"] * self.table.reach)
        share += tally(self.grid.pairs, (learnt, 1.0))
        if self.sets == "joint":
            pairs = likeliest(share, knobs["share"], self.width, at_least=1)
        else:
            across = min(self.grid.rx_beams, 6 if self.grid.tx_beams > 1 else self.width)
            tx, rx = self.sides(share)
            tx = likeliest(tx, knobs["share"], self.width // across, at_least=1)[:, None]
            rx = likeliest(rx, knobs["share"], across, at_least=1)
            pairs = jnp.where((tx >= 0) & (rx >= 0), tx * self.grid.rx_beams + rx, -1).ravel()
        return memory._replace(served=served, place=place), pairs

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Any, Verdict]:
        found = seen.swept & (link.power_db > memory.before_db) & (link.pause == 0)
        found &= (link.last_pair >= 0) & (memory.before_db > UNHEARD_DB)
        table = tables.insert_if(found, memory.table, memory.place.point, link.pair)
        memory = memory._replace(table=table, before_db=link.power_db)
        return memory, Verdict(sweep=recovery_due(knobs, link))

    def info(self, memory: Memory) -> dict[str, Array]:
        return memory.place._asdict()


def tabulate(sweeps: Sweeps, points: np.ndarray, seed: int) -> dict[str, Any]:
    """The table and the landmarks for the chart points of some sweeps."""
    rows, best = sweeps.steps(), sweeps.best
    distinct = np.unique(points[rows], axis=0)
    spacing = KDTree(distinct).query(points[rows[:: 1 + len(rows) // 2000]], [REACH_POINTS])[0]
    reach = float(np.median(np.nan_to_num(spacing, posinf=1.0)).clip(1e-3))
    entries = merged(points[rows], best[rows + 1], reach / 4)
    landmarks, pairs, _ = merged(points[sweeps.usable], best[sweeps.usable], reach / 4)
    # Every pair keeps its commonest point before any pair keeps a second.
    order = np.argsort(~np.isin(np.arange(len(pairs)), np.unique(pairs, True)[1]), stable=True)
    order = order[: max(LANDMARKS, len(np.unique(pairs)))]
    return {
        "table": tables.build(*entries, reach, spread=True, seed=seed),
        "landmarks": jnp.asarray(landmarks[order].T),
        "landmark_pairs": jnp.asarray(pairs[order]),
    }


def fit(
    sweeps: Sweeps, seed: int, options: Options, start: Chart | None = None
) -> tuple[Paper, History]:
    """Train the chart and build its table."""
    charting = fit_chart(sweeps, seed, options, start)
    fields = basics(sweeps) | charting.fields | tabulate(sweeps, charting.points, seed)
    return Paper(**fields, sets=options.sets, next_input=options.next_input), charting.history


def fine_tune(tracker: Paper, sweeps: Sweeps, seed: int, options: Options) -> tuple[Paper, History]:
    """Move the chart a little, and build the table again at the places where it puts the sweeps."""
    brief = {"steps": 50, "epochs": None, "learning_rate": options.learning_rate / 8}
    changes = brief | {"features": tracker.features}
    return fit(sweeps, seed, options.model_copy(update=changes), tracker.chart)
