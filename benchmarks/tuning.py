"""Whether tuning stops at the right time: what twice as many trials would have gained.

It tunes on Munich's validation routes. A cost is the geometric mean of the probes per slot that
assure 90%, 95% and 98%, as `ccjax.evaluation.search.mean_cost` gives it.
"""

import argparse
from functools import partial

import pandas as pd
from inputs import JOB, fitted, munich

from ccjax.evaluation.episodes import held_out
from ccjax.evaluation.search import search
from ccjax.evaluation.tuning import try_out
from ccjax.report.text import print_table
from ccjax.survey.splits import split
from ccjax.trackers import step


def row(name: str) -> dict[str, str]:
    survey, tracker = munich()[0], fitted(name)
    validation = held_out(survey, split(survey, JOB.data), JOB.condition, JOB.scoring).validation
    ladders = step.ladders(tracker, outages=False)
    trials = partial(try_out, [(tracker, validation)])
    run = partial(search, trials, ladders, JOB.target_accuracy, tracker.grid.pairs, JOB.seed)
    usual, knobs = run()[1], sum(len(ladder) > 1 for ladder in ladders.values())
    longer = run(trials_a_knob=2 * usual.trials[-1] // knobs, patience=float("inf"))[1]
    return {
        "Tracker": name,
        "Trials": str(usual.trials[-1]),
        "Cost": f"{usual.cost[-1]:.3g}",
        "With twice the trials": f"{longer.cost[-1]:.3g}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "trackers", nargs="*", default=["recurrent", "paper", "markov", "neighbour"]
    )
    print_table(pd.DataFrame(map(row, parser.parse_args().trackers)), "Probes per slot")
