"""What every tracker is: start, propose probes, observe their powers."""

from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Real

from ccjax.base.trees import AnyArray
from ccjax.environment import UNHEARD_DB as UNHEARD_DB
from ccjax.environment import Readings
from ccjax.radio.beams import Grid
from ccjax.survey.sweeps import REPORTED, Sweeps
from ccjax.trackers.reasons import Reason
from ccjax.trackers.search import Search, fit_search, outage_limit

NEVER = 1e6
"""As a threshold or a period, a value that is never reached."""
WAKE_DB = 2.0  # a probe this far over a dark sweep's peak is signal

Knobs = dict[str, Real[AnyArray, ""]]
"""The hyperparameters of a run: a value from each ladder, `max_rounds` and `feedback_delay`."""
Ladders = dict[str, tuple[float, ...]]
"""The search space: the values of each knob, from the one that probes least to most."""


class Link(NamedTuple):
    """What the step remembers for every tracker. A pair is -1 until there is one."""

    pair: Int[Array, ""]  # the strongest of this slot so far; before any reading, the last served
    power_db: Float[Array, ""]  # its reading, or UNHEARD_DB
    last_pair: Int[Array, ""]  # served in the previous slot
    last_db: Float[Array, ""]
    earlier_pair: Int[Array, ""]  # served in the slot before that
    change_db: Float[Array, ""]  # from that slot to the previous one
    peak_db: Float[Array, ""]  # the strongest served since the last sweep, fading by `fade_db`
    slot: Int[Array, ""]
    round: Int[Array, ""]  # rounds observed in this slot
    dwell: Int[Array, ""]  # slots since the served pair changed
    age: Int[Array, ""]  # slots since the last sweep
    pause: Int[Array, ""]  # slots between sweeps in the present outage, or 0 outside one
    awaited: Int[Array, ""]  # sweeps whose reports have yet to arrive
    floor_db: Float[Array, ""]  # the last sweep's peak, if that may have been noise; or UNHEARD_DB

    @property
    def clear(self) -> Bool[Array, ""]:
        """Whether `power_db` is a signal, as far as sweeps have shown."""
        return self.power_db > self.floor_db + WAKE_DB


class Verdict(NamedTuple):
    """What a tracker asks for after a round. The step grants what the rules allow."""

    again: Bool[ArrayLike, ""] = False  # a second round
    sweep: Bool[ArrayLike, ""] = False  # a sweep, partial or full, if no second round follows
    sweep_next: Bool[ArrayLike, ""] = False  # a full sweep to open the next slot, if this one ends


@runtime_checkable
class CandidateSets(Protocol):
    """What the paper's counting needs: candidates from the pairs served, with no closed loop."""

    @property
    def grid(self) -> Grid: ...

    @property
    def history(self) -> int:
        """How many served pairs `shares` is given."""

    def shares(
        self, knobs: Knobs, served: Int[Array, " history"], dwell: Int[Array, ""]
    ) -> tuple[Any, Float[Array, " pair"]]:
        """Where the history falls on the chart, and each pair's chance of being best next."""


class Tracker(struct.PyTreeNode):
    """A fitted tracker: a pytree with pure methods. Subclasses add fields and override methods.

    Its state has two parts, each any pytree. The `memory` belongs to one link, and a new link
    starts without it. The `site` is what is learnt in service: it outlives a link, and can be
    saved. The step sets it with `at_site` before it calls a method, and only `learn` and `end_slot`
    change it.
    """

    grid: Grid = struct.field(pytree_node=False)
    outage_db: Float[Array, ""]  # a sweep whose reported readings span less found only noise
    search: Search | None = struct.field(default=None, kw_only=True)  # without it, sweeps are full
    site: Any = struct.field(default=None, kw_only=True)

    width: ClassVar[int] = REPORTED  # the most probes in a round; at least REPORTED
    uses_position: ClassVar[bool] = False
    uses_wide_beams: ClassVar[bool] = False
    acquires_by_sweep: ClassVar[bool] = True
    wants_audits: ClassVar[bool] = False  # once it is tuned, `Audited` holds it to its target
    bisected_knob: ClassVar[str | None] = None  # tuning ends by bisecting it for the target

    def ladders(self) -> Ladders:
        """The knobs to tune."""
        return RECOVERY

    def setting_for(self, target_accuracy: float) -> dict[str, float]:
        """The knobs to run at, if the tracker steers itself to a target. Otherwise it is empty."""
        return {}

    def start(self) -> Any:
        """The memory of a new link."""
        return ()

    def new_site(self) -> Any:
        """The site state before any service, or None if nothing is learnt in service."""
        return None

    def at_site(self, site: Any) -> "Tracker":
        """The tracker with a site state."""
        return self.replace(site=site)

    def steered(self, knobs: Knobs) -> Knobs:
        """The knobs that the step runs at, if the site state has a say in them."""
        return knobs

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        """The new memory, and up to `width` pairs to probe, likeliest first, padded with -1."""
        raise NotImplementedError

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        """The new memory and what to do next. `link` already takes account of `seen`."""
        return memory, Verdict(sweep=recovery_due(knobs, link))

    def plan_sweep(self, knobs: Knobs, link: Link, memory: Any) -> Any:
        """The memory once a sweep is to come next. Work that only a sweep needs belongs here."""
        return memory

    def partial_sweep(
        self, knobs: Knobs, link: Link, memory: Any, sweeps: Int[Array, ""]
    ) -> Int[Array, " named"]:
        """The pairs of the link's next sweep, padded with -1. If there are none, it is full.

        `sweeps` counts the partial ones before it. By default they are the site's likeliest pairs.
        """
        if self.search is None or "sweep_size" not in knobs:
            return jnp.zeros(0, jnp.int32)
        return self.search.sweep(knobs["sweep_size"], sweeps)

    def sweep_reason(self, knobs: Knobs, link: Link, memory: Any) -> Int[Array, ""]:
        """The `Reason` to show for a sweep that it has asked for. It changes no decision."""
        periodic = link.age >= knobs.get("period", NEVER)
        usual = jnp.where(periodic, Reason.PERIODIC, Reason.LOSS)
        return jnp.where(link.pause > 0, Reason.OUTAGE, usual)

    def learn(self, link: Link, memory: Any, seen: Readings) -> Any:
        """The site state after a sweep, which ends its slot. It is called before `observe`."""
        return self.site

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Any, served: Bool[Array, ""]
    ) -> tuple[Any, Any]:
        """The memory and the site state once `link.pair` has been `served`.

        It is called after every round, and must leave the site as it is unless `served` is true.
        """
        return memory, self.site

    def miss_logit(self, memory: Any) -> Float[Array, ""] | None:
        """The log-odds that the slot's strongest pair so far is a miss, if it can judge that."""
        return None

    def estimated_accuracy(self) -> Float[Array, ""] | None:
        """The tracker's own estimate over its recent slots, if it keeps one in its site state."""
        return None

    def info(self, memory: Any) -> dict[str, Array]:
        """Anything to record about each slot's first round."""
        return {}

    def candidate_sets(self) -> CandidateSets | None:
        """What the paper's counting scores, if it applies to this tracker."""
        return None

    def baseline_charts(
        self, sweeps: Sweeps, row: Int[np.ndarray, " slot"]
    ) -> dict[str, Float[np.ndarray, "slot axis"]]:
        """Charts of some rows by other methods, which the report sets beside the tracker's own."""
        return {}


RECOVERY: Ladders = {
    "drop_db": (NEVER, 30, 20, 15, 12, 10, 8, 6, 5, 4, 3, 2, 1.5, 1, 0.5),
    "fade_db": (NEVER, 3, 1, 0.3, 0.1, 0),
    "period": (NEVER, 128, 64, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1),
}
"""Sweep when the power is `drop_db` under a peak that fades `fade_db` a slot, and each `period`."""
SECOND_LOOK: Ladders = {"look_db": (NEVER, 10, 6, 4, 3, 2, 1.5, 1, 0.5, 0.25, 0, -1, -NEVER)}
"""Take a second round if the power fell by `look_db` since the last slot."""


def recovery_due(knobs: Knobs, link: Link) -> Bool[Array, ""]:
    """The recovery that all rivals share: after a drop, periodically, and in outage."""
    dropped = link.power_db < link.peak_db - knobs["drop_db"]
    return dropped | (link.age >= knobs["period"]) | (link.pause > 0)


def second_look(knobs: Knobs, link: Link) -> Verdict:
    """A second round after a fall in power; then the recovery."""
    fell = link.power_db < link.last_db - knobs["look_db"]
    return Verdict(again=fell, sweep=recovery_due(knobs, link))


def basics(sweeps: Sweeps) -> dict[str, Any]:
    """The fields that every tracker has, from its training sweeps."""
    top_db = sweeps.power_db(np.arange(len(sweeps.slot))[:, None], np.asarray(sweeps.data.top))
    limit = outage_limit(top_db[:, 0] - np.fmin.reduce(top_db, axis=1), ~sweeps.covered)
    return {"grid": sweeps.grid, "outage_db": jnp.float32(limit), "search": fit_search(sweeps)}
