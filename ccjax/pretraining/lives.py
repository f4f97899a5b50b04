"""Lives: a link served from an empty table on, altered at random, and cut into tapes to play."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from ccjax.base.progress import progress
from ccjax.base.trees import AnyArray
from ccjax.pretraining.links import KINDS, SweptLink, swept_link
from ccjax.pretraining.sites import TRAINING
from ccjax.radio.beams import Grid
from ccjax.survey.survey import runs
from ccjax.survey.sweeps import MISSING, SweepArrays

PLACES = 1024  # pairs that every tape has room for
LOSS_STEP_DB = 0.1  # of a tape's losses, which then fit in a byte
LIFE_SLOTS = {2000: 0.75, 8000: 0.16, 45_000: 0.09}
"""How long a life lasts, and how often. About half of all slots then fall in mature sites."""
KIND_SHARES = {"large": 0.4, "medium": 0.17, "small": 0.13, "sector": 0.15, "faint_sector": 0.15}
CHANGE_SHARE = 0.25  # of lives, in which the gain steps or the beams are renumbered
UNCUT_SHARE = 0.4  # of lives, which acquire by themselves and go through outages
STILL_SHARE = 0.04  # of routes, on which the terminal stops for a while
RULES = {(2, 0): 0.78, (1, 0): 0.13, (1, 1): 0.09}
"""Rounds and feedback delay, and the share of lives under each."""
KNOB_SPANS = {"first_round_factor": (10, 50), "sweep_worth": (0.4, 1.5), "loss_worth": (2, 6)}
"""Each life draws its knobs from these, so that they can be tuned once the weights are made."""


class Recorded(NamedTuple):
    """What pretraining keeps of a swept link."""

    grid: Grid
    reading: Int[np.ndarray, "row pair"]
    top: Int[np.ndarray, "row reported"]
    loss: UInt8[np.ndarray, "row pair"]  # in LOSS_STEP_DB, rounded up
    covered: Bool[np.ndarray, " row"]
    route: Int[np.ndarray, " row"]


def recorded(link: SweptLink) -> Recorded:
    sweeps, truth = link
    return Recorded(
        grid=sweeps.grid,
        reading=np.asarray(sweeps.data.reading),
        top=np.asarray(sweeps.data.top),
        loss=((truth.loss.clip(0, 2550) + 9) // 10).astype("u1"),
        covered=truth.covered,
        route=sweeps.route,
    )


def training_links() -> dict[str, list[Recorded]]:
    """One link of each kind at each training site."""
    return {
        kind: [
            recorded(swept_link(TRAINING[number], kind, number))
            for number in progress(range(len(TRAINING)), f"Sweeping links: {kind}")
        ]
        for kind in KINDS
    }


class Tape(NamedTuple):
    """The next slots of a life, with room for PLACES pairs."""

    sweeps: SweepArrays
    loss: UInt8[AnyArray, "*life slot pair"]
    covered: Bool[AnyArray, "*life slot"]
    opens: Bool[AnyArray, "*life slot"]  # a new link begins
    gain_db: Float[AnyArray, "*life slot"]
    uncut: Bool[AnyArray, "*life"]
    knobs: dict[str, Float[AnyArray, "*life"]]


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _rows(link: Recorded, uncut: bool, slots: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each link of a life. No route is played more than once in each direction."""
    start, length = runs(link.route)
    stride, one_way = rng.choice([1, 2, 0.5], p=[0.8, 0.12, 0.08]), rng.random() < 0.25
    links: list[np.ndarray] = []
    for index in rng.permutation(len(start) * (2 - one_way)):
        backwards, route = divmod(index, len(start))
        row = start[route] + np.arange(0, length[route], stride).astype(int)[:: 1 - 2 * backwards]
        if rng.random() < STILL_SHARE:
            stop = rng.integers(len(row))
            row = np.insert(row, stop, np.full(rng.integers(10, 150), row[stop]))
        parts = np.split(row, runs(link.covered[row] | uncut)[0][1:])
        links += [part for part in parts if len(part) > 1 and (uncut or link.covered[part[0]])]
        if (slots := slots - len(row)) < 0:
            break
    return links


class Life:
    """All that is random in a life is drawn from its number."""

    def __init__(self, links: dict[str, list[Recorded]], seed: int, number: int) -> None:
        rng = np.random.default_rng([seed, number])

        def drawn(shares: dict[Any, float]) -> Any:
            return list(shares)[rng.choice(len(shares), p=list(shares.values()))]

        kind = links[drawn(KIND_SHARES)]
        self.link = link = kind[rng.integers(len(kind))]
        self.uncut = rng.random() < UNCUT_SHARE
        rows = _rows(link, self.uncut, drawn(LIFE_SLOTS), rng)
        self.row = np.concatenate(rows)
        self.opens = np.concatenate([np.arange(len(part)) == 0 for part in rows])
        rounds, delay = drawn(RULES)
        target = 1 - (1 + 2 * delay) * _between(rng, 0.015, 0.1)
        self.knobs = {"max_rounds": rounds, "feedback_delay": delay, "target_accuracy": target}
        self.knobs |= {name: _between(rng, *span) for name, span in KNOB_SPANS.items()}
        self.knobs["opening_sweep"] = rng.choice([0, 256])  # without one, links begin wrongly
        changes = rng.random() < CHANGE_SHARE
        self.changes_at = int(len(self.row) * rng.uniform(0.4, 0.9)) if changes else len(self.row)
        # Mirrored arrays see another site with the same physics.
        pair = np.arange(link.grid.pairs).reshape(link.grid.shape)
        pair = np.flip(pair, tuple(axis for axis in (1, 3) if rng.random() < 0.5))
        how = rng.integers(3)
        self.step_db = rng.uniform(-35, 35) * (how == 0)
        later = [pair, pair[:, ::-1], np.roll(pair, rng.integers(3, 30), 1)][how]
        self.numberings = pair.ravel(), later.ravel()

    def tape(self, first: int, slots: int) -> Tape:
        """Slots from `first` on. Past its end, a life stands still."""
        at, link = np.arange(first, first + slots), self.link
        inside = at.clip(max=len(self.row) - 1)
        row, changed = self.row[inside], at >= self.changes_at
        reading, loss, top = link.reading[row], link.loss[row], link.top[row]
        for part, numbering in zip((~changed, changed), self.numberings, strict=True):
            for array in (reading, loss):
                array[part] = array[part].take(numbering, axis=1)
            top[part] = np.r_[np.argsort(numbering), -1][top[part]]
        spare = (0, 0), (0, PLACES - link.grid.pairs)
        sweeps: dict[str, Any] = {
            "reading": np.pad(reading, spare, constant_values=MISSING),
            "top": top,
            "position_m": np.zeros((slots, 2), "f4"),
        }
        return Tape(
            sweeps=SweepArrays(**sweeps),
            loss=np.pad(loss, spare, constant_values=255),
            covered=link.covered[row],
            opens=self.opens[inside] & (at == inside),
            gain_db=np.float32(self.step_db * changed),
            uncut=np.bool(self.uncut),
            knobs=jax.tree.map(np.float32, self.knobs),
        )
