"""Whether tuning stops at the right time, and how it compares with Optuna's samplers.

It tunes on Munich's validation routes. Each row is the cost that a search reached, as
`ccjax.evaluation.search.mean_cost` measures it, so less is better.
"""

import argparse
from collections.abc import Callable

import optuna
import pandas as pd
from inputs import JOB, fitted, munich

from ccjax.evaluation.episodes import Setting, held_out
from ccjax.evaluation.points import Point, points_of
from ccjax.evaluation.search import mean_cost, search
from ccjax.report.text import print_table
from ccjax.survey.splits import split
from ccjax.trackers import step
from ccjax.trackers.contract import Ladders

BATCH = 32  # trials that Optuna is asked for at once, as the closed loop runs them together
SAMPLERS = {"NSGA-II": optuna.samplers.NSGAIISampler, "TPE": optuna.samplers.TPESampler}


def with_optuna(
    try_out: Callable[[list[Setting]], list[Point]], ladders: Ladders, sampler: str, trials: int
) -> list[Point]:
    """A search for low cost and high assured accuracy, over the same ladders."""
    study = optuna.create_study(
        directions=["minimize", "maximize"], sampler=SAMPLERS[sampler](seed=0)
    )
    points: list[Point] = []
    while len(points) < trials:
        asked = [study.ask() for _ in range(min(BATCH, trials - len(points)))]
        settings = [
            {name: x[trial.suggest_int(name, 0, len(x) - 1)] for name, x in ladders.items()}
            for trial in asked
        ]
        points += (found := try_out(settings))
        for trial, point in zip(asked, found, strict=True):
            study.tell(trial, [point.cost, point.assured])
    return points


def row(name: str) -> dict[str, str]:
    survey, tracker = munich()[0], fitted(name)
    validation = held_out(survey, split(survey, JOB.data), JOB.condition, JOB.scoring).validation
    ladders, goal = step.ladders(tracker, outages=False), (JOB.target_accuracy, tracker.grid.pairs)

    def try_out(settings: list[Setting]) -> list[Point]:
        return points_of(settings, validation.count(tracker, settings))

    ours, _ = search(try_out, ladders, *goal, JOB.seed)
    longer, _ = search(try_out, ladders, *goal, JOB.seed, most_trials=2 * len(ours), stall=10**6)
    searches = {"ccjax": ours, "Twice the trials": longer}
    searches |= {name: with_optuna(try_out, ladders, name, len(ours)) for name in SAMPLERS}
    costs = {name: f"{mean_cost(points, *goal):.3g}" for name, points in searches.items()}
    return {"Tracker": name, "Trials": str(len(ours))} | costs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trackers", nargs="*", default=["markov", "neighbour"])
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print_table(pd.DataFrame(map(row, parser.parse_args().trackers)), "Probes per slot")
