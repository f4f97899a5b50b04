"""No survey: how accuracy and cost go as each tracker serves every route in order."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.base.parallel import in_parallel
from ccjax.evaluation.cold_start import cold_start_metrics
from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.online_rivals import RIVALS, tuned_curve
from ccjax.evaluation.points import operating_point
from ccjax.report import style
from ccjax.report.tables import with_interval
from ccjax.report.text import percent, print_table, probes
from ccjax.run_folder import save_metrics
from ccjax.runs.folder import Work
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import take_sweeps
from ccjax.trackers.adaptive.fit import pretrained
from ccjax.trackers.registry import recipes

DRAWN = 0.95, 0.98  # targets that are served besides the job's own
CURVE = 0.9, 0.93, 0.95, 0.965, 0.98, 0.99  # the targets that make `adaptive`'s curve
ALL_IN = "adaptive, all-in"

Metrics = dict[str, Any]


def _draw(served: dict[str, Metrics], surveyed: dict[str, Metrics]) -> Figure:
    figure, axes = style.panels(2, len(DRAWN), (style.PAGE_IN, 4), sharex=True, sharey="row")
    for target, (above, below) in zip(map(str, DRAWN), axes.reshape(2, -1).T, strict=True):
        for name, found in served.items():
            look = style.look(name.split(",")[0]) | {"ls": "--" if name == ALL_IN else "-"}
            parts = pd.DataFrame(found["set_to"][target]["learning"])
            for ax, key in ((above, "accuracy"), (below, "probes_per_slot")):
                ax.plot(parts.until, parts[key], label=name, **look)
                low, high = np.transpose([each[key] for each in parts.intervals])
                ax.fill_between(parts.until, low, high, color=look["color"], alpha=0.08, lw=0)
        for name, found in surveyed.items():
            line = {"c": style.look(name)["color"], "ls": "-.", "lw": 1.1}
            above.axhline(found["accuracy_for"][target], label=f"{name}, surveyed", **line)
            below.axhline(found["probes_for"][target], **line)
        above.axhline(float(target), c="0.4", lw=0.7, ls=":")
        above.set(title=f"Set to {float(target):.0%}")
        below.set(xscale="log", yscale="log", xlabel="Slots served")
    above, below = axes[0], axes[len(DRAWN)]
    above.set(ylabel="Slots within 1 dB", ylim=(max(above.get_ylim()[0], 0.8), 1.002))
    above.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    below.set(ylabel="Pair probes per slot", ylim=(1, None))
    below.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    below.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
    below.yaxis.set_minor_formatter(NullFormatter())
    style.legend_below(figure, above, 6)
    return figure


def _print(served: dict[str, Metrics], surveyed: dict[str, Metrics], target: float) -> None:
    lines = [
        {
            "Tracker": name,
            "Set to": f"{float(level):.1%}",
            "Accuracy": with_interval(figures, "accuracy", percent),
            "Estimate": percent(figures["estimated_accuracy"]),
            "Probes": with_interval(figures, "probes_per_slot", probes),
        }
        for name, found in served.items()
        for level, figures in found["set_to"].items()
    ]
    print_table(pd.DataFrame(lines), "From an empty table, with learning and audits counted")
    needs = {name: found for name, found in served.items() if name != ALL_IN}
    needs |= {f"{name}, surveyed": found for name, found in surveyed.items()}
    lines = [
        {"Tracker": name, "Probes": with_interval(found, "probes_at_target", probes)}
        for name, found in needs.items()
    ]
    print_table(pd.DataFrame(lines), f"What each needs for {target:.1%}")


def _tasks(job: Job, episodes: Episodes) -> dict[str, partial[Metrics]]:
    """How to serve with each tracker that needs no survey."""
    grid, targets = episodes.sweeps.grid, sorted({*DRAWN, job.target_accuracy})
    adaptive = pretrained(grid)
    chosen = {target: adaptive.setting_for(target) for target in targets}
    ladder = [adaptive.setting_for(target) for target in sorted({*CURVE, *targets})]
    tasks = {job.tracker: partial(cold_start_metrics, adaptive, episodes, chosen, ladder)}
    if job.all_in:
        uncut = replace(episodes, all_in=True)
        tasks[ALL_IN] = partial(cold_start_metrics, adaptive, uncut, chosen, [*chosen.values()])
    for name in (name for name in job.rivals if name in RIVALS):
        curve = tuned_curve(name, grid)
        chosen = {target: operating_point(curve, target).setting for target in targets}
        settings = [point.setting for point in curve]
        tasks[name] = partial(cold_start_metrics, RIVALS[name].on(grid), episodes, chosen, settings)
    return tasks


def _surveyed(job: Job, names: list[str], survey: Survey, work: Work) -> dict[str, Metrics]:
    """The usual figures of the rivals that do need a survey, on the test routes."""
    if not names:
        return {}
    changes = {"tracker": names[0], "rivals": tuple(names), "all_in": False, "in_service": False}
    return experiment.train(job.model_copy(update=changes), survey, work.stages).metrics


def run(job: Job, work: Work) -> str:
    """Every route is scored, as nothing is trained or tuned on the site."""
    if job.tracker != "adaptive":
        raise InputError(f"tracker={job.tracker}: should be adaptive, which needs no survey")
    trained = [name for name in job.tracker_names[1:] if name not in RIVALS]
    recipes([job.tracker, *trained], job.trackers)
    survey = load_survey(job)
    sweeps, truth = take_sweeps(survey, np.arange(survey.slots), job.condition, job.seed)
    episodes = Episodes(
        sweeps=sweeps, truth=truth, rows=np.full(survey.slots, True), scoring=job.scoring
    )
    if not (sweeps.spans(truth.scored)[1] > 1).any():
        raise InputError(f"{survey.name}: the routes have no two slots in a row with a signal")
    stages = Stages(work.stages)
    tasks = {
        name: partial(stages.given(task.args).once, "served", task)
        for name, task in _tasks(job, episodes).items()
    }
    served = in_parallel(tasks, "Serving from an empty table")
    surveyed = _surveyed(job, trained, survey, work)
    metrics = {name: found for name, found in served.items() if name != ALL_IN} | surveyed
    if job.all_in:
        metrics[job.tracker] = metrics[job.tracker] | {"all_in": served[ALL_IN]}
    save_metrics(work.draft, metrics)
    style.save(_draw(served, surveyed), work.draft / "figures" / "cold_start")
    _print(served, surveyed, job.target_accuracy)
    return "figures/cold_start.png"
