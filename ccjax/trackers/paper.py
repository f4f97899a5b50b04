"""The paper's tracker (Algorithm 1): chart the served pair, look up candidates, scan them."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int
from scipy.spatial import KDTree

from ccjax.chart.autoencoder import Chart, pca_chart
from ccjax.chart.features import COLUMNS
from ccjax.survey.sweeps import Sweeps
from ccjax.table import table as tables
from ccjax.trackers.charted import Charted, fit_chart, inputs, merged, remember
from ccjax.trackers.contract import (
    RECOVERY,
    UNHEARD_DB,
    CandidateSets,
    Knobs,
    Ladders,
    Link,
    Readings,
    Verdict,
    basics,
    recovery_due,
)
from ccjax.trackers.options import PaperOptions
from ccjax.trackers.votes import CHANCES, likeliest, total_weight
from ccjax.training import History

NEIGHBOURS = 9  # the located pair and those beside it, which stand in where the table has nothing
LANDMARKS = 2048  # locating measures the distance to each, so their number is bounded
REACH_POINTS = 12  # the widest δ-ball holds about this many distinct chart points
REACH_SHARE = 1 / 6  # and no more than this share of them, or it would span a small survey's chart
SPACING_SAMPLE = 2000  # rows from which that radius is estimated
MOST_RX_BEAMS = 6  # of a per-side set, which leaves a round room for ten transmit beams


class Place(NamedTuple):
    """Where a history falls on the chart."""

    point: Float[Array, " axis"]
    located: Int[Array, ""]  # the pair at the nearest labelled point
    searched: Bool[Array, ""]  # the δ-ball was empty: ζ of eq. 39
    error: Float[Array, ""]  # of the reconstruction, a sign of the chart's health


class Memory(NamedTuple):
    served: Int[Array, " history"]
    place: Place
    before_db: Float[Array, ""]  # the strongest reading of the slot's scan


class Paper(Charted):
    """Table entries hold the next slot's best pair; landmarks hold the present one.

    Its site state is a second table, of what recovery found in service.
    """

    table: tables.Table
    landmarks: Float[Array, "axis landmark"]
    landmark_pairs: Int[Array, " landmark"]
    sets: str = struct.field(pytree_node=False)
    next_input: str = struct.field(pytree_node=False)

    width: ClassVar[int] = 64
    bisected_knob: ClassVar[str] = "delta"

    def ladders(self) -> Ladders:
        """δ is in units of the table's reach. `neighbours` is their weight, in training slots."""
        return RECOVERY | {
            "delta": (0.01, 0.1, 0.25, 0.5, 0.75, 1),
            "share": CHANCES,
            "neighbours": (0.1, 0.3, 1, 3, 10, 30, 100),
        }

    def start(self) -> Memory:
        place = Place(
            point=jnp.zeros(self.chart.axes),
            located=jnp.int32(-1),
            searched=jnp.bool(False),
            error=jnp.float32(0),
        )
        served = jnp.full(self.history, -1, jnp.int32)
        return Memory(served=served, place=place, before_db=jnp.float32(UNHEARD_DB))

    def new_site(self) -> tables.Table:
        return tables.empty(self.chart.axes, 1.0).replace(reach=self.table.reach)

    def shares(
        self, knobs: Knobs, served: Int[Array, " history"], dwell: Int[Array, ""]
    ) -> tuple[Place, Float[Array, " pair"]]:
        """Locate a history, and give each pair its share of the votes for the next slot."""
        x = self.input(served, dwell)
        point = self.chart.encode(x)
        located = self.landmark_pairs[((self.landmarks - point[:, None]) ** 2).sum(0).argmin()]
        pairs, counts = tables.lookup(self.table, point, knobs["delta"] * self.table.reach)
        offsets = self.grid.nearest_offsets(NEIGHBOURS)
        closeness = 1 / (1 + (offsets**2).sum(axis=1))
        around = self.grid.move(located, offsets), knobs["neighbours"] * closeness / closeness.sum()
        votes = total_weight(self.grid.pairs, (pairs, counts), around)
        place = Place(
            point=point,
            located=located,
            searched=counts.sum() == 0,
            error=self.chart.error(x, point),
        )
        return place, votes / (counts.sum() + knobs["neighbours"])

    def _decoded(self, pair: Int[Array, ""], dwell: Int[Array, ""]) -> Int[Array, ""]:
        x = self.input(jnp.full(self.history, pair), dwell)
        columns = np.array(COLUMNS[self.features.angles])
        angles = self.chart.decode(self.chart.encode(x))[: len(columns)]
        return ((self.angles[:, columns] - angles) ** 2).sum(axis=1).argmin()

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        pair = link.last_pair
        if self.next_input == "decoder":
            pair = jnp.where(pair < 0, pair, self._decoded(pair, link.dwell))
        served = remember(memory.served, link, pair)
        place, share = self.shares(knobs, served, link.dwell)
        learnt, _ = tables.lookup(self.site, place.point, knobs["delta"] * self.table.reach)
        share += total_weight(self.grid.pairs, (learnt, 1.0))
        if self.sets == "joint":
            pairs = likeliest(share, knobs["share"], self.width, at_least=1)
        else:
            across = min(
                self.grid.rx_beams, MOST_RX_BEAMS if self.grid.tx_beams > 1 else self.width
            )
            tx, rx = self.grid.side_sums(share)
            tx = likeliest(tx, knobs["share"], self.width // across, at_least=1)[:, None]
            rx = likeliest(rx, knobs["share"], across, at_least=1)
            pairs = jnp.where((tx >= 0) & (rx >= 0), tx * self.grid.rx_beams + rx, -1).ravel()
        return memory._replace(served=served, place=place), pairs

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Any, Verdict]:
        return memory._replace(before_db=link.power_db), Verdict(sweep=recovery_due(knobs, link))

    def learn(self, link: Link, memory: Memory, seen: Readings) -> tables.Table:
        """Keep a pair that recovery found, if it beats all that the scan did."""
        found = seen.swept & (link.power_db > memory.before_db) & (link.pause == 0)
        found &= (link.last_pair >= 0) & (memory.before_db > UNHEARD_DB)
        return tables.insert_if(found, self.site, memory.place.point, link.pair)

    def info(self, memory: Memory) -> dict[str, Array]:
        return memory.place._asdict()

    def candidate_sets(self) -> CandidateSets:
        return self

    def baseline_charts(
        self, sweeps: Sweeps, row: Int[np.ndarray, " slot"]
    ) -> dict[str, Float[np.ndarray, "slot axis"]]:
        x = inputs(sweeps, self.features, self.angles)[row - 1]
        return {"pca": np.asarray(pca_chart(x).encode(x))}


def tabulate(sweeps: Sweeps, points: Float[np.ndarray, "row axis"], seed: int) -> dict[str, Any]:
    """The table and the landmarks for the chart points of some sweeps."""
    rows, best = sweeps.steps(), sweeps.best
    distinct = np.unique(points[rows], axis=0)
    within = int(np.clip(REACH_SHARE * len(distinct), 2, REACH_POINTS))
    spacing = KDTree(distinct).query(points[rows[:: 1 + len(rows) // SPACING_SAMPLE]], [within])[0]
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
    sweeps: Sweeps, seed: int, options: PaperOptions, start: Chart | None = None
) -> tuple[Paper, History]:
    """Train the chart and build its table."""
    charting = fit_chart(sweeps, seed, options, start)
    fields = basics(sweeps) | charting.fields | tabulate(sweeps, charting.points, seed)
    fields |= {"search": None} if options.recovery == "full" else {}
    return Paper(**fields, sets=options.sets, next_input=options.next_input), charting.history


def fine_tune(
    tracker: Paper, sweeps: Sweeps, seed: int, options: PaperOptions
) -> tuple[Paper, History]:
    """Move the chart a little, and build the table again at the places where it puts the sweeps."""
    brief = {"steps": 50, "epochs": None, "learning_rate": options.learning_rate / 8}
    changes = brief | {"features": tracker.features}
    return fit(sweeps, seed, options.model_copy(update=changes), tracker.chart)
