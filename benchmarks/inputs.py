"""Inputs for the benchmarks: synthetic charts, and the shipped Munich trace."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.episodes import Episodes
from ccjax.runs.fitting import fit
from ccjax.runs.source import load_survey
from ccjax.settings import Data, Job
from ccjax.survey.splits import split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps, take_sweeps, training_sweeps
from ccjax.trackers.charted import encode_rows, inputs
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import recipes

NEIGHBOURS = 4  # about the size of the paper's candidate sets
QUERIES = 10_000
JOB = Job(data=Data(validation_share=0.125, test_share=0.25))


class Entries(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    delta: float
    queries: np.ndarray


def uniform_chart(entries: int) -> Entries:
    """Points in the unit square, with δ such that a query has NEIGHBOURS on average."""
    rng = np.random.default_rng(entries)
    points, queries = (rng.random((count, 2), "f4") for count in (entries, QUERIES))
    delta = float(np.sqrt(NEIGHBOURS / np.pi / entries))
    return Entries(points, rng.integers(1024, size=entries, dtype="i4"), delta, queries)


@cache
def munich() -> tuple[Survey, Sweeps]:
    """The survey and its training sweeps."""
    survey = load_survey(JOB)
    return survey, training_sweeps(survey, split(survey, JOB.data), JOB.condition, JOB.seed)


def fitted(name: str, **options: int) -> Tracker:
    """A tracker trained in Munich."""
    return fit(recipes([name], {name: options})[name], munich()[1], JOB.seed)[0]


def munich_chart() -> Entries:
    """The table of the paper's tracker, and the chart points of random slots."""
    tracker, sweeps = fitted("paper"), munich()[1]
    table = tracker.table
    entries = np.unique(np.column_stack([table.points.T, table.labels])[table.labels >= 0], axis=0)
    points = encode_rows(tracker.chart, inputs(sweeps, tracker.features, tracker.angles))
    queries = np.random.default_rng(0).choice(points[sweeps.usable], QUERIES)
    return Entries(
        entries[:, :2].astype("f4"), entries[:, 2].astype("i4"), float(table.reach), queries
    )


def whole_site(survey: Survey) -> Episodes:
    """Every route, for a tracker that trains on none of them."""
    sweeps, truth = take_sweeps(survey, np.arange(survey.slots), JOB.condition, JOB.seed)
    return Episodes(sweeps, truth, rows=np.full(survey.slots, True), scoring=JOB.scoring)
