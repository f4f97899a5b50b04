"""The episodes that a tracker is scored on, and how each is counted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from ccjax.base.errors import InputError
from ccjax.base.trees import AnyArray, take
from ccjax.evaluation.loop import Batch, Records, closed_loop, in_batches
from ccjax.settings import TOLERANCE_DB, Condition, Scoring
from ccjax.survey.splits import Splits
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps, Truth, take_sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.step import UNTUNED

Setting = dict[str, float]
"""A value for each knob."""


class Counts(NamedTuple):
    """What each setting did on each route."""

    hits: Float[np.ndarray, "*setting route"]
    scored: Float[np.ndarray, "*setting route"]  # the slots that accuracy is over
    probes: Float[np.ndarray, "*setting route"]
    slots: Float[np.ndarray, "*setting route"]  # the slots that cost is over

    @property
    def accuracy(self) -> Float[AnyArray, "*setting"]:
        return self.hits.sum(-1) / self.scored.sum(-1).clip(1)

    @property
    def cost(self) -> Float[AnyArray, "*setting"]:
        return self.probes.sum(-1) / self.slots.sum(-1).clip(1)


@dataclass(frozen=True, eq=False)
class Episodes:
    """Stretches of some rows, each opened by a free sweep; or, `all_in`, their uncut routes."""

    sweeps: Sweeps
    truth: Truth
    rows: Bool[np.ndarray, " row"]
    scoring: Scoring
    all_in: bool = False
    site: Any = None  # what the tracker has learnt in earlier service

    @property
    def spans(self) -> tuple[Int[np.ndarray, " episode"], Int[np.ndarray, " episode"]]:
        """The first row and the length of each episode."""
        start, length = self.sweeps.spans(self.rows & (self.truth.covered | self.all_in))
        return start[length > 1], length[length > 1]

    @property
    def longest(self) -> int:
        """The longest route, so that all episodes of these sweeps share one compiled loop."""
        return int(self.sweeps.spans()[1].max())

    def counted(
        self, start: Int[np.ndarray, " episode"], length: Int[np.ndarray, " episode"], slots: int
    ) -> tuple[Int[np.ndarray, "episode slot"], Bool[np.ndarray, "episode slot"]]:
        """The rows of some episodes, and which of them count."""
        slot = np.arange(slots)
        counts = (slot < length[:, None]) & (slot >= (not self.all_in))
        return np.where(counts, start[:, None] + slot, 0), counts

    def batch(self, settings: Sequence[Setting]) -> Batch:
        """Every episode at every setting."""
        start, length = (np.tile(x.astype("i4"), len(settings)) for x in self.spans)
        full = [UNTUNED | setting | self.scoring.rules for setting in settings]
        each = len(start) // len(settings)
        knobs = {key: np.repeat(np.array([s[key] for s in full], "f4"), each) for key in full[0]}
        opens = np.full(len(start), not self.all_in)
        return Batch(start=start, length=length, opens_with_sweep=opens, knobs=knobs)

    def count(self, tracker: Tracker, settings: Sequence[Setting]) -> Counts:
        """Count hits and probes at each setting."""
        batch, slots = self.batch(settings), self.longest
        can_score = self.truth.scored
        counts = np.zeros((len(Counts._fields), len(batch.start)))
        for at, records in self._independently(tracker, batch):
            row, counted = self.counted(batch.start[at], batch.length[at], slots)
            loss_db = self.truth.loss_db(row, records.served)
            scored = counted & can_score[row]
            hits, probes = scored & (loss_db <= TOLERANCE_DB), counted * records.probes
            by_slot = Counts(hits=hits, scored=scored, probes=probes, slots=counted)
            counts[:, at] = np.sum(by_slot, axis=-1)
        _, first = np.unique(self.sweeps.route[self.spans[0]], return_index=True)
        return Counts._make(np.add.reduceat(counts.reshape(4, len(settings), -1), first, axis=-1))

    def records(
        self, tracker: Tracker, setting: Setting, in_service: bool = False
    ) -> tuple[Int[np.ndarray, " slot"], Records]:
        """The rows that count, in order, and their records.

        With `in_service`, each episode starts from the site state that the previous one left.
        """
        batch, slots = self.batch([setting]), self.longest
        run = self._in_turn if in_service else self._independently
        parts = []
        for at, records, *_ in run(tracker, batch):
            row, counted = self.counted(batch.start[at], batch.length[at], slots)
            parts.append(take((row, records), counted))
        row, records = jax.tree.map(lambda *x: np.concatenate(x), *parts)
        return take((row, records), np.argsort(row))

    def site_after(self, tracker: Tracker, setting: Setting) -> Any:
        """The site state that a tracker has after serving every episode in turn."""
        *_, (_, _, site) = self._in_turn(tracker, self.batch([setting]))
        return site

    def _independently(self, tracker: Tracker, batch: Batch) -> Iterator[Any]:
        delay = self.scoring.feedback_delay
        return in_batches(tracker, self.sweeps.data, batch, self.longest, delay, self.site)

    def _in_turn(self, tracker: Tracker, batch: Batch) -> Iterator[Any]:
        site, shape = tracker.new_site(), (self.longest, self.scoring.feedback_delay)
        for index in np.arange(len(batch.start))[:, None]:
            records, state = closed_loop(
                tracker, self.sweeps.data, take(batch, index), *shape, site
            )
            site = take(jax.device_get(state.site), 0)
            yield index, jax.device_get(records), site


class HeldOut(NamedTuple):
    """The episodes that training never saw. Without test routes, the validation ones are both."""

    validation: Episodes
    test: Episodes


def held_out(
    survey: Survey, splits: Splits, condition: Condition, scoring: Scoring, wide: bool = False
) -> HeldOut:
    """Sweep the validation and test routes. With `wide`, the wide beams can be probed too."""
    slots = np.union1d(splits.validation, splits.test)
    sweeps, truth = take_sweeps(
        survey, slots, condition, scoring.seed, route=splits.route, wide=wide
    )

    def episodes(name: str, part: Int[np.ndarray, " slot"]) -> Episodes:
        rows = np.isin(slots, part)
        if not (sweeps.spans(rows & truth.scored)[1] > 1).any():
            raise InputError(
                f"{survey.name}: the {name} routes have no two slots in a row with a signal"
            )
        return Episodes(sweeps=sweeps, truth=truth, rows=rows, scoring=scoring)

    return HeldOut(
        validation=episodes("validation", splits.validation), test=episodes("test", splits.scored)
    )
