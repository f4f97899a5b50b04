"""Closed-loop evaluation on the Munich test routes, for each slot."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from harness import Row, main, row, timed
from inputs import JOB, fitted, munich

from ccjax.evaluation.course import Course, Setting
from ccjax.evaluation.loop import sweep_report
from ccjax.evaluation.tuning import operating_point, tune
from ccjax.experiment import courses
from ccjax.survey.splits import split
from ccjax.trackers import step
from ccjax.trackers.contract import Tracker

TRACKERS = {"neighbour": {}, "markov": {}, "paper": {}, "recurrent": {"steps": 800}}


def stepper(tracker: Tracker, course: Course, setting: Setting) -> Any:
    """Stepping from Python at its best: one compiled call a round, with the weights built in."""
    knobs = {name: values[0] for name, values in course.lanes([setting]).knobs.items()}
    fresh = step.start(tracker, True)

    @jax.jit
    def one_round(state: step.State, data: Any, row: int) -> tuple[step.State, jax.Array]:
        state, probes = step.propose(tracker, knobs, state, jnp.zeros(2))
        pair = jnp.where(probes.sweep, sweep_report(data, row, tracker.width), probes.pair)
        seen = step.readings(pair, data.power_db(row, pair), probes.sweep)
        state, over = step.observe(tracker, knobs, state, seen)
        return state, jnp.stack([over, state.link.last_pair])

    def run() -> np.ndarray:
        served = []
        for start, length in zip(*course.spans, strict=True):
            state = fresh
            for at in range(start, start + length):
                over = False
                while not over:
                    state, control = one_round(state, course.sweeps.data, at)
                    over, pair = np.asarray(control).tolist()
                served += [] if at == start else [pair]
        return np.array(served)

    return run


def rows() -> Iterator[Row]:
    survey = munich()[0]
    job = JOB.model_copy(update={"tuning_trials": 6})
    validation, test = courses(job, survey, split(survey, JOB.data))
    few = replace(test, rows=test.rows & (test.rows.cumsum() <= 8 * JOB.scene.slots))
    for name, options in TRACKERS.items():
        tracker = fitted(name, **options)
        setting = operating_point(tune(tracker, validation), 0.95).setting
        theirs = timed(stepper(tracker, few, setting), 1)
        peer = {"Python steps": theirs._replace(seconds=theirs.seconds / len(theirs.result))}
        for course, routes in ((few, 8), (test, 200)):
            mine = timed(partial(course.records, tracker, setting), 3)
            served = mine.result[1].served
            assert (served[: len(theirs.result)] == theirs.result).mean() > 0.99
            yield row(
                f"{name}_{routes}_routes", mine._replace(seconds=mine.seconds / len(served)), peer
            )


if __name__ == "__main__":
    main(rows, __doc__)
