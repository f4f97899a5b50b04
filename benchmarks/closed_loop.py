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

from ccjax import environment
from ccjax.evaluation.episodes import Episodes, Setting, held_out
from ccjax.evaluation.points import operating_point
from ccjax.evaluation.tuning import tune
from ccjax.survey.splits import split
from ccjax.trackers import step
from ccjax.trackers.contract import Tracker

TRACKERS = {"neighbour": {}, "markov": {}, "paper": {}, "recurrent": {"steps": 800}}


def stepper(tracker: Tracker, episodes: Episodes, setting: Setting) -> Any:
    """Stepping from Python at its best: one compiled call a round, with the weights built in."""
    knobs = {name: values[0] for name, values in episodes.batch([setting]).knobs.items()}
    fresh, in_flight = step.start(tracker, True), environment.start(tracker.width, delay=0)

    @jax.jit
    def one_round(state: step.State, data: Any, row: jax.Array) -> tuple[step.State, jax.Array]:
        state, probes = step.propose(tracker, knobs, state, jnp.zeros(2))
        _, answer = environment.step(data, in_flight, row, probes, tracker.grid.pairs)
        state, decided = step.observe(tracker, knobs, state, answer.reported)
        return state, jnp.stack([decided.over, state.link.last_pair])

    def run() -> np.ndarray:
        served = []
        for start, length in zip(*episodes.spans, strict=True):
            state = fresh
            for at in range(start, start + length):
                over = False
                while not over:
                    state, control = one_round(state, episodes.sweeps.data, at)
                    over, pair = np.asarray(control).tolist()
                served += [] if at == start else [pair]
        return np.array(served)

    return run


def rows() -> Iterator[Row]:
    survey = munich()[0]
    job = JOB.model_copy(update={"tuning_trials": 6})
    validation, test = held_out(survey, split(survey, JOB.data), job.condition, job.scoring)
    few = replace(test, rows=test.rows & (test.rows.cumsum() <= 8 * JOB.scene.slots))
    for name, options in TRACKERS.items():
        tracker = fitted(name, **options)
        setting = operating_point(tune([(tracker, validation)])[0], 0.95).setting
        theirs = timed(stepper(tracker, few, setting), 1)
        peer = {"Python steps": theirs._replace(seconds=theirs.seconds / len(theirs.result))}
        for episodes, routes in ((few, 8), (test, 200)):
            mine = timed(partial(episodes.records, tracker, setting), 3)
            served = mine.result[1].served
            assert (served[: len(theirs.result)] == theirs.result).mean() > 0.99
            yield row(
                f"{name}_{routes}_routes", mine._replace(seconds=mine.seconds / len(served)), peer
            )


if __name__ == "__main__":
    main(rows, __doc__)
