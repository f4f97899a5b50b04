"""How the errors of a chart that is trained once grow with time (V-B, Fig. 7 and 8)."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.optimize import isotonic_regression

from ccjax.errors import InputError
from ccjax.evaluation.course import Course
from ccjax.evaluation.paper_counting import errors, try_knobs
from ccjax.report import style
from ccjax.report.text import percent, print_table
from ccjax.run_folder import save_metrics
from ccjax.settings import Job
from ccjax.studies.errors import fit_paper, prepared
from ccjax.survey.load import load_survey
from ccjax.survey.survey import Survey
from ccjax.trackers.paper import Paper

METHODS = "triplet", "pca"
ERRORS = "positioning_error", "prediction_error"
RISE = 1.25


def due_after(fresh: float, later: list[float]) -> int | None:
    """The paths that pass before the rising trend of an error is RISE times the `fresh` one."""
    over = np.flatnonzero(isotonic_regression(later).x > RISE * fresh)
    return int(over[0]) if len(over) else None


def _follow(tracker: Paper, validation: Course, test: Course) -> dict[str, Any]:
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


def run(job: Job, folder: Path) -> None:
    """For each codebook and kind of chart, train once and follow the test paths in order."""
    survey, metrics = load_survey(job), {}
    if survey.simulation is None:
        raise InputError("data.path: this study changes the codebook, so it needs paths")
    for size in job.study.codebooks:
        tx = job.radio.tx.model_copy(update={"columns": size})
        sweeps, *both = prepared(job, survey.with_radio(job.radio.model_copy(update={"tx": tx})))
        for method in METHODS:
            metrics[f"{method}-{size}"] = _follow(fit_paper(job, sweeps, method=method), *both)
    if survey.line_of_sight is not None:
        style.save(_scene(survey), folder / "figures" / "scene")
    image = style.save(_errors(metrics, job.study.codebooks), folder / "figures" / "timeliness")
    save_metrics(folder, metrics)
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
    print(f"Figure: {image}")
