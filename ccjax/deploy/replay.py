"""Check an exported step against JAX, call by call, and record the calls for other hosts."""

from collections import Counter
from typing import Any, NamedTuple

import jax
import numpy as np

from ccjax.base.errors import InputError
from ccjax.deploy.flat_step import Buffers, FlatStep
from ccjax.driver import Driver
from ccjax.hardware.onnx_engines import report
from ccjax.native.protocol import LINK, SITE, Asked, Engine, Sweep
from ccjax.survey.sweeps import REPORTED

FAILED_SHARE = 0.02  # of the replayed readings, so that the check covers failures too
NUDGES = 24  # tries to reproduce a tie; a true tie falls either way about as often
RARE_SHARE = 0.05  # of the calls, at most, may rank tied pairs otherwise than JAX does
RECORDED = 200  # calls that a bundle keeps: enough to hold sweeps and both rounds


class Call(NamedTuple):
    """One call of the step, and what came of it."""

    opens: bool  # it is the first of a link
    measured: Asked
    places: np.ndarray  # where the tracker listed each pair of a round
    power_db: np.ndarray
    heard: Buffers
    over: bool
    served: list[int]
    asked: Asked


def _apart(ours: list[Any], theirs: list[Any]) -> int:
    """How many items only one of two lists has, whatever their order."""
    first, second = Counter(ours), Counter(theirs)
    return (first - second).total() + (second - first).total()


def _pairs(rows: np.ndarray) -> list[tuple[int, int]]:
    return [(tx, rx) for tx, rx in rows.reshape(-1, 2).tolist() if tx >= 0]


def _agree(engine: Engine, expected: Buffers, reordered: bool = False) -> bool:
    """Equal decisions and close states. If `reordered`, a link's lists may differ by one swap."""
    asked, sweep, swapped = engine.asked(), expected["sweep"][0], 2 * reordered
    same = (asked.sweep, asked.reason) == (sweep, expected["reason"][0])
    if sweep != Sweep.FULL:
        pairs = expected["next_sweep" if sweep else "next_pairs"]
        same = same and _apart(_pairs(asked.pairs), _pairs(pairs)) <= swapped
    for name in (*LINK, *SITE, "over", "served", "estimate"):
        differs = engine.buffers[name] != expected[name]
        got, wanted = engine.buffers[name][differs], expected[name][differs]
        if reordered and name == "ints":
            same = same and _apart(got.tolist(), wanted.tolist()) <= swapped
        else:
            slack = 1e-3 * (got.dtype.kind == "f")
            same = same and np.allclose(got, wanted, slack, slack, equal_nan=True)
    return bool(same)


class Checked:
    """An `Engine` that repeats each call of another in JAX.

    A call that differs is a tie if JAX gives the same answer once its inputs are nudged by rounding
    error. Pairs may also tie in a ranking by constants, which cannot be nudged, so a few calls
    may differ in that alone. Calls are recorded up to the first tie, which another
    compiler may settle otherwise.
    """

    def __init__(self, engine: Engine, flat: FlatStep) -> None:
        self._engine, self._whole, self._width = engine, jax.jit(flat.whole), flat.tracker.width
        self._rng, self._opens = np.random.default_rng(0), True
        self.buffers, self.places = engine.buffers, engine.places
        self.mark, self.undo = engine.mark, engine.undo
        self.steps = self.ties = 0
        self.calls: list[Call] = []

    def new_link(self) -> None:
        self._engine.new_link()
        self._opens = True

    def asked(self) -> Asked:
        asked = self._engine.asked()
        return asked._replace(token=(asked, self.places()))

    def _nudged(self, x: np.ndarray) -> np.ndarray:
        noise = self._rng.standard_normal(x.shape, np.float32)
        return x * (1 + 2e-5 * noise) if x.dtype.kind == "f" else x

    def _tied(self, inputs: Buffers) -> bool:
        nudged = (self._whole(jax.tree.map(self._nudged, inputs)) for _ in range(NUDGES))
        return any(_agree(self._engine, jax.device_get(each)) for each in nudged)

    def take(self, measured: Asked | None, power_db: np.ndarray) -> bool:
        nothing = Asked(Sweep.NONE, 0, np.zeros((0, 2), "i4"), None)
        own, places = measured.token if measured else (None, np.zeros(0, "i4"))
        heard = report(own, places, power_db, self._width, REPORTED)
        inputs = {name: self.buffers[name].copy() for name in (*LINK, *SITE)} | heard
        over = self._engine.take(own, power_db)
        if not _agree(self._engine, expected := jax.device_get(self._whole(inputs))):
            self.ties += 1
            rare = self.ties <= 1 + RARE_SHARE * self.steps
            if not (
                (rare and _agree(self._engine, expected, reordered=True)) or self._tied(inputs)
            ):
                raise InputError(
                    f"the bundle and JAX disagree at step {self.steps} of the replay, so "
                    "nothing was written"
                )
        if not self.calls or (self.steps < RECORDED and not self.ties):
            call = Call(
                opens=self._opens,
                measured=own or nothing,
                places=places,
                power_db=power_db,
                heard=heard,
                over=over,
                served=self.buffers["served"].tolist(),
                asked=self._engine.asked(),
            )
            self.calls.append(call)
        self.steps, self._opens = self.steps + 1, False
        return over


def replay(
    about: dict[str, Any], engine: Engine, flat: FlatStep, routes: list[np.ndarray]
) -> Checked:
    """Drive routes of readings [slot, tx, rx], some of them failed, and check each call."""
    rng, checked = np.random.default_rng(0), Checked(engine, flat)
    driver = Driver(about, checked)
    for route in routes:
        driver.reset()
        for power_db in np.where(rng.random(route.shape) < FAILED_SHARE, np.nan, route):
            driver.step(lambda pairs, now=power_db: now[*pairs.T])  # type: ignore[misc]
    return checked


def recorded_arrays(calls: list[Call]) -> Buffers:
    """A row for each call: the buffers that the host filled, and the decisions that followed."""
    rows = [
        call.heard
        | {"opens": [call.opens], "over": [call.over], "served": call.served}
        | {"sweep": [call.asked.sweep], "count": [len(call.asked.pairs)]}
        for call in calls
    ]
    arrays = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return {name: x if name == "power_db" else x.astype("i4") for name, x in arrays.items()}
