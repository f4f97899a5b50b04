"""What every tracker is: start, propose probes, observe their powers."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from ccjax.radio.beams import Grid
from ccjax.survey.sweeps import REPORTED, Sweeps

UNHEARD_DB = -1000.0
NEVER = 1e6

Knobs = dict[str, Array]
"""One value from each ladder, and the rules `max_rounds` and `feedback_delay`."""
Ladders = dict[str, tuple[float, ...]]
"""The values that tuning may give each knob, from the one that probes least to most."""


class Readings(NamedTuple):
    """The answer to a round, or the strongest readings of a full sweep."""

    pair: Int[Array, " width"]  # -1 where nothing was probed
    power_db: Float[Array, " width"]  # UNHEARD_DB wherever `ok` is false
    ok: Bool[Array, " width"]  # false if nothing was probed, or the reading failed
    swept: Bool[Array, ""]


class Link(NamedTuple):
    """What the step remembers for every tracker. A pair is -1 until there is one."""

    pair: Array  # the strongest of this slot so far; before any reading, the last one served
    power_db: Array  # its reading, or UNHEARD_DB
    last_pair: Array  # served in the previous slot
    last_db: Array
    earlier_pair: Array  # served in the slot before that
    change_db: Array  # from that slot to the previous one
    peak_db: Array  # the strongest served since the last sweep, fading by the knob `fade_db`
    slot: Array
    round: Array  # rounds observed in this slot
    dwell: Array  # slots since the served pair changed
    age: Array  # slots since the last sweep
    pause: Array  # slots between sweeps in the present outage, or 0 outside one


class Verdict(NamedTuple):
    """What a tracker wants after a round. The step grants what the rules allow."""

    again: Any = False  # a second round
    sweep: Any = False  # a full sweep, if no second round follows
    sweep_next: Any = False  # a full sweep to open the next slot, if this one ends here


class Tracker(struct.PyTreeNode):
    """A fitted tracker: a pytree with pure methods. Subclasses add fields and override methods.

    Memory is any pytree. If it has a field `table`, that outlives a link.
    """

    grid: Grid = struct.field(pytree_node=False)
    outage_db: Array  # a sweep whose reported readings span less than this found only noise

    width: ClassVar[int] = REPORTED  # the most probes in a round; at least REPORTED
    uses_position: ClassVar[bool] = False
    uses_wide_beams: ClassVar[bool] = False
    acquires_by_sweep: ClassVar[bool] = True
    dial: ClassVar[str | None] = None  # a knob to bisect for the target accuracy

    def ladders(self) -> Ladders:
        """The knobs to tune."""
        return RECOVERY

    def start(self) -> Any:
        """The memory of a new link."""
        return ()

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Array
    ) -> tuple[Any, Array]:
        """The new memory, and up to `width` pairs to probe, likeliest first, padded with -1."""
        raise NotImplementedError

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        """The new memory and what to do next. `link` already takes account of `seen`."""
        return memory, Verdict(sweep=recovery_due(knobs, link))

    def info(self, memory: Any) -> dict[str, Array]:
        """Anything to record about each slot's first round."""
        return {}


RECOVERY: Ladders = {
    "drop_db": (NEVER, 30, 20, 15, 12, 10, 8, 6, 5, 4, 3, 2, 1.5, 1, 0.5),
    "fade_db": (NEVER, 3, 1, 0.3, 0.1, 0),
    "period": (NEVER, 128, 64, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1),
}
SECOND_LOOK: Ladders = {"look_db": (NEVER, 10, 6, 4, 3, 2, 1.5, 1, 0.5, 0.25, 0, -1, -NEVER)}


def recovery_due(knobs: Knobs, link: Link) -> Array:
    """The recovery that all rivals share: after a drop, periodically, and in outage."""
    dropped = link.power_db < link.peak_db - knobs["drop_db"]
    return dropped | (link.age >= knobs["period"]) | (link.pause > 0)


def second_look(knobs: Knobs, link: Link) -> Verdict:
    """A second round if the power fell by `look_db` since the last slot; then the recovery."""
    return Verdict(link.power_db < link.last_db - knobs["look_db"], recovery_due(knobs, link))


def basics(sweeps: Sweeps) -> dict[str, Any]:
    """The fields that every tracker has, from its training sweeps."""
    top_db = sweeps.power_db(np.arange(len(sweeps.slot))[:, None], np.asarray(sweeps.data.top))
    span_db = top_db[:, 0] - np.fmin.reduce(top_db, axis=1)
    dark = span_db[~sweeps.covered]
    limit = np.quantile(dark, 0.9) if len(dark) >= 20 else 0.8 * np.nanmin(span_db)
    return {"grid": sweeps.grid, "outage_db": jnp.float32(limit)}
