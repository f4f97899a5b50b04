"""A course: the runs of slots that a tracker is put through, and how each is counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np

from ccjax.evaluation.loop import Lanes, Records, closed_loop, in_batches
from ccjax.settings import TOLERANCE_DB, Scoring
from ccjax.survey.sweeps import Sweeps, Truth
from ccjax.trackers.contract import Tracker

Setting = dict[str, float]


class Tally(NamedTuple):
    """Counts [setting, route]."""

    hits: np.ndarray
    scored: np.ndarray
    probes: np.ndarray
    slots: np.ndarray

    @property
    def accuracy(self) -> np.ndarray:
        return self.hits.sum(-1) / self.scored.sum(-1).clip(1)

    @property
    def cost(self) -> np.ndarray:
        return self.probes.sum(-1) / self.slots.sum(-1).clip(1)


@dataclass(frozen=True, eq=False)
class Course:
    """Stretches of some rows, each opened by a free sweep; or, `all_in`, their uncut routes."""

    sweeps: Sweeps
    truth: Truth
    rows: np.ndarray  # a mask
    scoring: Scoring
    all_in: bool = False
    table: Any = None  # what the tracker has learnt in service before

    @property
    def spans(self) -> tuple[np.ndarray, np.ndarray]:
        start, length = self.sweeps.spans(self.rows & (self.sweeps.covered | self.all_in))
        return start[length > 1], length[length > 1]

    def counted(self, start: np.ndarray, length: np.ndarray, slots: int) -> tuple[Any, Any]:
        """Rows [lane, slots] of some lanes, and which of them count."""
        slot = np.arange(slots)
        counts = (slot < length[:, None]) & (slot >= (not self.all_in))
        return np.where(counts, start[:, None] + slot, 0), counts

    def lanes(self, settings: Sequence[Setting]) -> Lanes:
        """Every span at every setting."""
        start, length = (np.tile(x.astype("i4"), len(settings)) for x in self.spans)
        delay = self.scoring.feedback_delay
        rules = {"max_rounds": 1 if delay else self.scoring.max_rounds, "feedback_delay": delay}
        full = [setting | rules for setting in settings]
        each = len(start) // len(settings)
        knobs = {key: np.repeat(np.array([s[key] for s in full], "f4"), each) for key in full[0]}
        return Lanes(start, length, np.full(len(start), not self.all_in), knobs)  # type: ignore[arg-type]

    @property
    def longest(self) -> int:
        """The longest route, so that all courses over these sweeps share one compiled loop."""
        return int(self.sweeps.spans()[1].max())

    def tally(self, tracker: Tracker, settings: Sequence[Setting]) -> Tally:
        """Count hits and probes at each setting."""
        lanes, slots = self.lanes(settings), self.longest
        counts = np.zeros((4, len(lanes.start)))
        for at, records in self._side_by_side(tracker, lanes):
            row, counted = self.counted(lanes.start[at], lanes.length[at], slots)
            loss_db = self.truth.loss_db(row, records.served)
            scored = counted & self.sweeps.covered[row] & ~np.isnan(loss_db)
            parts = scored & (loss_db <= TOLERANCE_DB), scored, counted * records.probes, counted
            counts[:, at] = np.sum(parts, axis=-1)
        _, first = np.unique(self.sweeps.route[self.spans[0]], return_index=True)
        return Tally(*np.add.reduceat(counts.reshape(4, len(settings), -1), first, axis=-1))

    def records(
        self, tracker: Tracker, setting: Setting, in_service: bool = False
    ) -> tuple[np.ndarray, Records]:
        """The rows that count, in order, and their records.

        With `in_service`, each span starts from the table that the previous one left.
        """
        lanes, slots = self.lanes([setting]), self.longest
        run = self._one_after_another if in_service else self._side_by_side
        parts = []
        for at, records, *_ in run(tracker, lanes):
            row, counted = self.counted(lanes.start[at], lanes.length[at], slots)
            parts.append(jax.tree.map(lambda x, keep=counted: np.asarray(x)[keep], (row, records)))
        row, records = jax.tree.map(lambda *x: np.concatenate(x), *parts)
        order = np.argsort(row)
        return jax.tree.map(lambda x: x[order], (row, records))

    def learnt(self, tracker: Tracker, setting: Setting) -> Any:
        """The table that a tracker has after serving the whole course."""
        *_, (_, _, table) = self._one_after_another(tracker, self.lanes([setting]))
        return table

    def _side_by_side(self, tracker: Tracker, lanes: Lanes) -> Iterator[Any]:
        delay = self.scoring.feedback_delay
        return in_batches(tracker, self.sweeps.data, lanes, self.longest, delay, self.table)

    def _one_after_another(self, tracker: Tracker, lanes: Lanes) -> Iterator[Any]:
        table, shape = tracker.start().table, (self.longest, self.scoring.feedback_delay)
        for index in np.arange(len(lanes.start))[:, None]:
            lane = jax.tree.map(itemgetter(index), lanes)
            records, state = closed_loop(tracker, self.sweeps.data, lane, *shape, table)
            table = jax.tree.map(itemgetter(0), jax.device_get(state.memory.table))
            yield index, records, table
