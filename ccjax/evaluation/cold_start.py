"""Cold start: every episode in order, from an empty site state, with nothing tuned on the site."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from ccjax.base.trees import take
from ccjax.evaluation.episodes import Counts, Episodes, Setting
from ccjax.evaluation.intervals import mean_interval, share_interval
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
    least, most = mean_interval(counts.probes, counts.slots, pairs)
    return {
        "accuracy": float(counts.accuracy),
        "probes_per_slot": float(counts.cost),
        "estimated_accuracy": float(estimates.mean()) if len(estimates) else None,
        "sweeps_per_slot": float(served.swept.mean()),
        "intervals": {
            "accuracy": [float(end) for end in share_interval(counts.hits, counts.scored)],
            "probes_per_slot": [max(float(least), 1.0), float(most)],
        },
    }


def cold_start_metrics(
    tracker: Tracker, episodes: Episodes, targets: Sequence[float]
) -> dict[str, dict[str, Any]]:
    """For each target, the figures of the whole run, and under "learning" those of its parts."""
    found = cold_start(tracker, episodes, [tracker.setting_for(target) for target in targets])
    slots, pairs = len(found.route), tracker.grid.pairs
    marks = [0, *(mark for mark in MARKS if SHORTEST_PART * mark < slots), slots]
    return {
        str(target): _figures(found, index, slice(None), pairs)
        | {
            "learning": [
                {"from": first, "until": last} | _figures(found, index, slice(first, last), pairs)
                for first, last in pairwise(marks)
            ]
        }
        for index, target in enumerate(targets)
    }
