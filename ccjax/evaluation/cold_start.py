"""Cold start: every episode in order, from an empty site state, with nothing tuned on the site."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from ccjax.base.trees import take
from ccjax.evaluation.curve_metrics import curve_metrics, point_metrics
from ccjax.evaluation.episodes import Counts, Episodes, Setting
from ccjax.settings import TOLERANCE_DB
from ccjax.trackers.contract import Tracker
from ccjax.trackers.service import Served, playlist, serve

MARKS = 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000
"""Slots served, which part a learning curve."""
SHORTEST_PART = 1.3  # the last part ends at this multiple of its start, at least


class ColdStart(NamedTuple):
    """The slots that count, in order, at each setting."""

    route: Int[np.ndarray, " slot"]
    scored: Bool[np.ndarray, " slot"]
    hit: Bool[np.ndarray, "setting slot"]
    served: Served

    def counts(self, slots: slice = slice(None)) -> Counts:
        """What each setting did on each route, over some of the slots."""
        first = np.unique(self.route[slots], return_index=True)[1]
        by_slot = np.broadcast_arrays(self.hit, self.scored, self.served.probes, 1)
        return Counts._make(np.add.reduceat(np.array(by_slot, float)[..., slots], first, axis=-1))


def cold_start(tracker: Tracker, episodes: Episodes, settings: Sequence[Setting]) -> ColdStart:
    """Serve the episodes in order at each setting. The probes of learning and of audits count."""
    slots, scoring = playlist(*episodes.spans, with_sweep=not episodes.all_in), episodes.scoring
    ruled = [setting | scoring.rules for setting in settings]
    served, _ = serve(tracker, episodes.sweeps.data, slots, ruled, scoring.feedback_delay)
    counted = ~(slots.opens & slots.with_sweep)
    row, served = slots.row[counted], Served._make(np.asarray(x)[:, counted] for x in served)
    scored = episodes.truth.scored[row]
    hit = scored & (episodes.truth.loss_db(row, served.pair) <= TOLERANCE_DB)
    return ColdStart(route=episodes.sweeps.route[row], scored=scored, hit=hit, served=served)


def _figures(found: ColdStart, index: int, slots: slice, pairs: int) -> dict[str, Any]:
    counts, served = take(found.counts(slots), index), take(found.served, (index, slots))
    estimates = served.estimate[found.scored[slots] & np.isfinite(served.estimate)]
    return point_metrics(counts, pairs) | {
        "estimated_accuracy": float(estimates.mean()) if len(estimates) else None,
        "sweeps_per_slot": float(served.swept.mean()),
    }


def cold_start_metrics(
    tracker: Tracker, episodes: Episodes, chosen: dict[float, Setting], curve: list[Setting]
) -> dict[str, Any]:
    """The figures along a curve of settings, and at those of them `chosen` for some targets.

    For each target, "learning" has the figures of each part of the run.
    """
    found, target = cold_start(tracker, episodes, curve), episodes.scoring.target_accuracy
    slots, pairs = len(found.route), tracker.grid.pairs
    marks = [0, *(mark for mark in MARKS if SHORTEST_PART * mark < slots), slots]
    set_to = {}
    for level, setting in chosen.items():
        over = partial(_figures, found, curve.index(setting), pairs=pairs)
        parts = [{"from": a, "until": b} | over(slice(a, b)) for a, b in pairwise(marks)]
        set_to[str(level)] = over(slice(None)) | {"setting": setting, "learning": parts}
    own, along = set_to[str(target)], curve_metrics(found.counts(), pairs, target)
    headline = {name: own[name] for name in ("accuracy", "probes_per_slot")}
    intervals = along["intervals"] | own["intervals"]
    return headline | along | {"intervals": intervals, "pairs": pairs, "set_to": set_to}
