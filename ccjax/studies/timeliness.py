"""How the errors of a chart that is trained once grow with time (V-B, Fig. 7 and 8)."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.optimize import isotonic_regression

from ccjax.base.errors import InputError
from ccjax.evaluation.episodes import HeldOut
from ccjax.evaluation.paper_counting import errors, try_knobs
from ccjax.report import style
from ccjax.report.text import percent, print_table
from ccjax.run_folder import save_metrics
from ccjax.runs.folder import Work
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.studies.common import fit_candidate_sets, require_paper, swept
from ccjax.survey.survey import Survey
from ccjax.trackers.contract import CandidateSets
from ccjax.trackers.registry import recipes

METHODS = "triplet", "pca"  # of charting, as in Fig. 8
ERRORS = "positioning_error", "prediction_error"
RISE = 1.25  # of the prediction error over a fresh chart's, at which retraining is due


def due_after(fresh: float, later: list[float]) -> int | None:
    """The paths that pass before the rising trend of an error is RISE times the `fresh` one."""
    over = np.flatnonzero(isotonic_regression(later).x > RISE * fresh)
    return int(over[0]) if len(over) else None


def _follow(tracker: CandidateSets, episodes: HeldOut) -> dict[str, Any]:
    validation, test = episodes
    tried, route = try_knobs(tracker, validation), test.sweeps.route
    paths = [
        errors(tracker, tried, replace(test, rows=route == number))
        for number in np.unique(route[test.spans[0]])
    ]
    fresh = errors(tracker, tried, validation)["prediction_error"]
    by_path = {name: [path[name] for path in paths] for name in (*ERRORS, "scans")}
    due = due_after(fresh, by_path["prediction_error"])
    means = {name: float(np.mean(values)) for name, values in by_path.items()}
    return means | {"fresh_prediction_error": fresh, "due_after_paths": due, "by_path": by_path}


def _scene(survey: Survey) -> Figure:
    """Fig. 7: the last path, and where it has line of sight."""
    assert survey.position_m is not None and survey.line_of_sight is not None
    figure, (ax,) = style.panels(size=(5, 4.4))
    last = survey.route == survey.route[-1]
    for sight, label in ((True, "line of sight"), (False, "none")):
        ax.plot(
            *survey.position_m[last & (survey.line_of_sight == sight), :2].T, ".", ms=2, label=label
        )
    ax.plot(*np.asarray(survey.site_m)[:2], "k^", label="base station")
    ax.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _errors(metrics: dict[str, Any], sizes: tuple[int, ...]) -> Figure:
    """Fig. 8."""
    figure, axes = style.panels(1, 2, (10, 3.6))
    for ax, error in zip(axes, ERRORS, strict=True):
        for index, size in enumerate(sizes):
            for method, line in zip(METHODS, ("-", ":"), strict=True):
                name = f"{method}-{size}"
                values = metrics[name]["by_path"][error]
                ax.plot(range(1, len(values) + 1), values, f"C{index}{line}", label=name)
        ax.set(xlabel="Paths since training", ylabel=error.replace("_", " ").capitalize(), ylim=0)
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def run(job: Job, work: Work) -> str:
    """For each codebook and kind of chart, train once and follow the test paths in order."""
    require_paper(job.tracker)
    paper, stages = job.trackers.get("paper", {}), Stages(work.stages)
    by_method = {m: recipes(["paper"], {"paper": paper | {"method": m}})["paper"] for m in METHODS}
    survey, metrics = load_survey(job), {}
    if survey.simulation is None:
        raise InputError("data.path: this study changes the codebook, so it needs paths")
    for size in job.study.codebooks:
        tx = job.radio.tx.model_copy(update={"columns": size})
        resized = survey.with_radio(job.radio.model_copy(update={"tx": tx}))
        sweeps, episodes = swept(resized, job.data, job.condition, job.scoring)
        scores = stages.given(episodes.validation, episodes.test.rows)
        for method, recipe in by_method.items():
            tracker = fit_candidate_sets(stages, recipe, sweeps, job.seed)
            follow = partial(_follow, tracker, episodes)
            metrics[f"{method}-{size}"] = scores.given(tracker).once("followed", follow)
    save_metrics(work.draft, metrics)
    if survey.line_of_sight is not None:
        style.save(_scene(survey), work.draft / "figures" / "scene")
    style.save(_errors(metrics, job.study.codebooks), work.draft / "figures" / "timeliness")
    rows = [
        {
            "Chart": name,
            "Positioning error": percent(figures["positioning_error"]),
            "Prediction error": percent(figures["prediction_error"]),
            "When fresh": percent(figures["fresh_prediction_error"]),
            "Retraining due": "not yet" if due is None else f"after {due} paths",
        }
        for name, figures in metrics.items()
        for due in [figures["due_after_paths"]]
    ]
    print_table(pd.DataFrame(rows), "By the paper's counting, at three scans a side")
    return "figures/timeliness.png"
