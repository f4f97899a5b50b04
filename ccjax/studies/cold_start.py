"""No survey: how accuracy and cost go as a tracker serves every route in order."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ccjax.base.errors import InputError
from ccjax.base.parallel import in_parallel
from ccjax.evaluation.cold_start import cold_start_metrics
from ccjax.evaluation.episodes import Episodes
from ccjax.report import style
from ccjax.report.tables import with_interval
from ccjax.report.text import percent, print_table, probes
from ccjax.run_folder import save_metrics
from ccjax.runs.folder import Work
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.survey.sweeps import take_sweeps
from ccjax.trackers.adaptive.fit import pretrained

TARGETS = 0.95, 0.98  # that are served besides the job's own
SCORINGS = {"stretches": "Stretches", "all_in": "All-in"}
LOOKS = ("#d62728", "o"), ("#1f77b4", "s"), ("#2ca02c", "^")  # of the targets


def _draw(figures: dict[str, Any]) -> Figure:
    figure, (above, below) = style.panels(2, 1, (style.COLUMN_IN, 3.8), sharex=True)
    for (scoring, by_target), line in zip(figures.items(), ("-", "--"), strict=False):
        for (target, found), (colour, marker) in zip(by_target.items(), LOOKS, strict=False):
            look = style.look("adaptive") | {"color": colour, "marker": marker, "ls": line}
            parts = pd.DataFrame(found["learning"])
            label = f"{SCORINGS[scoring]}, set to {float(target):.0%}"
            for ax, name in ((above, "accuracy"), (below, "probes_per_slot")):
                ax.plot(parts.until, parts[name], label=label, **look)
                low, high = np.transpose([each[name] for each in parts.intervals])
                ax.fill_between(parts.until, low, high, color=colour, alpha=0.1, lw=0)
            above.axhline(float(target), c="0.5", lw=0.7, ls=":")
    above.set(ylabel="Slots within 1 dB", ylim=(max(above.get_ylim()[0], 0.8), 1.002))
    above.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    below.set(xscale="log", yscale="log", xlabel="Slots served", ylabel="Pair probes per slot")
    below.set_ylim(bottom=1)
    below.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    below.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
    below.yaxis.set_minor_formatter(NullFormatter())
    style.legend_below(figure, above, 2)
    return figure


def _line(scoring: str, target: str, found: dict[str, Any]) -> dict[str, str]:
    return {
        "Scoring": SCORINGS[scoring],
        "Set to": f"{float(target):.1%}",
        "Accuracy": with_interval(found, "accuracy", percent),
        "Its estimate": percent(found["estimated_accuracy"]),
        "Probes": with_interval(found, "probes_per_slot", probes),
    }


def run(job: Job, work: Work) -> str:
    """Nothing is trained or tuned, so every route is scored."""
    if job.tracker != "adaptive":
        raise InputError(f"tracker={job.tracker}: should be adaptive, which needs no survey")
    survey = load_survey(job)
    tracker = pretrained(survey.book.grid)
    sweeps, truth = take_sweeps(survey, np.arange(survey.slots), job.condition, job.seed)
    episodes = Episodes(
        sweeps=sweeps, truth=truth, rows=np.full(survey.slots, True), scoring=job.scoring
    )
    if not (sweeps.spans(truth.scored)[1] > 1).any():
        raise InputError(f"{survey.name}: the routes have no two slots in a row with a signal")
    stages, targets = Stages(work.stages).given(tracker, episodes), {*TARGETS, job.target_accuracy}
    tasks = {}
    for name in list(SCORINGS)[: 1 + job.all_in]:
        scored = replace(episodes, all_in=name == "all_in")
        tasks[name] = partial(
            stages.once, name, partial(cold_start_metrics, tracker, scored, sorted(targets))
        )
    figures = in_parallel(tasks, "Serving from an empty table")
    own = figures["stretches"][str(job.target_accuracy)]
    headline = {name: own[name] for name in ("accuracy", "probes_per_slot", "intervals")}
    save_metrics(work.draft, {job.tracker: headline | {"cold_start": figures}})
    style.save(_draw(figures), work.draft / "figures" / "cold_start")
    lines = [_line(name, *each) for name, found in figures.items() for each in found.items()]
    print_table(pd.DataFrame(lines), "From an empty table, with learning and audits counted")
    return "figures/cold_start.png"
