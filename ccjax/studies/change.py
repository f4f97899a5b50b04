"""Obstacles go up after training: what each way of updating wins back (III-B, III-D)."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ccjax.errors import InputError
from ccjax.evaluation.course import Course
from ccjax.evaluation.curve import accuracy_within, probes_at
from ccjax.evaluation.drift import drift_scores
from ccjax.evaluation.metrics import slot_table
from ccjax.evaluation.tuning import Point, operating_point, tune
from ccjax.experiment import makers
from ccjax.report import style
from ccjax.report.text import percent, print_table, probes
from ccjax.run_folder import save_metrics
from ccjax.settings import TOLERANCE_DB, Job
from ccjax.studies.errors import prepared
from ccjax.survey.load import load_survey
from ccjax.trackers.contract import Tracker

PARTS = "all", "changed", "unchanged"
PIECE = 32


def _parts(before: Course, after: Course) -> dict[str, np.ndarray]:
    """Test rows, in pieces of PIECE slots. One has changed if its coverage or a best pair has."""
    row, covered = np.arange(len(after.rows)), before.sweeps.covered
    spoilt = covered & (after.truth.loss_db(row, before.truth.best) > TOLERANCE_DB)
    changed = np.isin(row // PIECE, row[spoilt | (covered != after.sweeps.covered)] // PIECE)
    parts = dict(zip(PARTS, (after.rows, after.rows & changed, after.rows & ~changed), strict=True))
    if not all((rows & after.sweeps.covered).any() for rows in parts.values()):
        raise InputError("scene.obstacles: they should change some of the test slots, and not all")
    return parts


def _timed(make: Callable[[], Any]) -> tuple[Tracker, float]:
    began = time.perf_counter()
    return jax.block_until_ready(make()[0]), time.perf_counter() - began


def _drift(tracker: Tracker, point: Point, fresh: Course, *later: Course) -> list[float]:
    """The drift score of each later course against the fresh one."""
    first, *logs = (slot_table(c, *c.records(tracker, point.setting)) for c in (fresh, *later))
    return [max(signal.score for signal in drift_scores(first, log).values()) for log in logs]


def _draw(metrics: dict[str, Any]) -> Figure:
    figure, axes = style.panels(1, 2, (9, 3.5))
    for ax, part in zip(axes, PARTS[1:], strict=True):
        for (name, figures), line in zip(metrics.items(), ("-", ":", "-", "--"), strict=True):
            accuracy, cost = np.array(figures[part]["curve"])
            budgets = np.geomspace(cost.min(), 200).clip(cost.min())
            ax.semilogx(
                budgets, [accuracy_within(accuracy, cost, b) for b in budgets], line, label=name
            )
        ax.axvline(metrics["frozen"][part]["probes_per_slot"], c="0.5", lw=0.7)
        ax.set(title=f"{part.capitalize()} places", xlabel="Pair probes per slot", xlim=(1, 200))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].set_ylabel("Slots within 1 dB of the best pair")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def run(job: Job, folder: Path) -> None:
    """Compare at equal probes: those that the frozen tracker spends after the change."""
    if job.data.path or not job.scene.obstacles:
        raise InputError("study.name=change: it needs scene.obstacles, and no data.path")
    bare = job.model_copy(update={"scene": job.scene.model_copy(update={"obstacles": ()})})
    old_sweeps, old_validation, old_test = prepared(bare, load_survey(bare))
    sweeps, validation, test = prepared(job, load_survey(job))
    parts, name = _parts(old_test, test), job.tracker
    frozen, _ = _timed(makers(bare, old_sweeps, folder)[name])
    curve = tune(frozen, old_validation)
    point = operating_point(curve, job.target_accuracy)
    learns = getattr(frozen.start(), "table", None) is not None
    table = validation.learnt(frozen, point.setting) if learns else None
    ways = {"frozen": (frozen, curve, None, 0.0), "table": (frozen, curve, table, 0.0)}
    fine_tune = makers(job, sweeps, start={name: frozen})[name]
    fine_tune()  # so that neither of the two times includes compiling
    for way, make in (("fine_tuned", fine_tune), ("retrained", makers(job, sweeps)[name])):
        tracker, seconds = _timed(make)
        ways[way] = tracker, tune(tracker, validation), None, seconds

    metrics: dict[str, Any] = {way: {"training_s": how[-1]} for way, how in ways.items()}
    for part, rows in parts.items():
        before = replace(old_test, rows=rows).tally(frozen, [point.setting])
        budget = replace(test, rows=rows).tally(frozen, [point.setting]).cost[0]
        for way, (tracker, points, table, _) in ways.items():
            tally = replace(test, rows=rows, table=table).tally(
                tracker, [p.setting for p in points]
            )
            accuracy, cost = tally.accuracy, tally.cost
            metrics[way][part] = {
                "accuracy": accuracy_within(accuracy, cost, max(budget, cost.min())),
                "probes_per_slot": max(budget, cost.min()),
                "probes_at_95": probes_at(accuracy, cost, 0.95),
                "accuracy_before": before.accuracy[0],
                "probes_before": before.cost[0],
                "slots": tally.slots[0].sum(),
                "curve": [accuracy.tolist(), cost.tolist()],
            }
    low, high = (metrics[way]["changed"]["accuracy"] for way in ("frozen", "retrained"))
    for figures in metrics.values():
        gain = figures["changed"]["accuracy"] - low
        figures["won_back"] = gain / (high - low) if high > low else None
    quiet, alarmed = _drift(frozen, point, old_validation, old_test, test)
    metrics["frozen"] |= {"drift_before": quiet, "drift_after": alarmed}
    image = style.save(_draw(metrics), folder / "figures" / "change")
    save_metrics(folder, metrics)
    shown = [
        {"Update": way}
        | {part.capitalize(): percent(figures[part]["accuracy"]) for part in PARTS[1:]}
        | {"Probes at 95%": probes(figures["all"]["probes_at_95"])}
        | {"Won back": percent(figures["won_back"]), "Time": f"{figures['training_s']:.1f} s"}
        for way, figures in metrics.items()
    ]
    print_table(pd.DataFrame(shown), "Accuracy at the probes that the frozen tracker spends")
    print(f"Drift score: {quiet:+.1f} before the change and {alarmed:+.1f} after it.")
    print(f"Figure: {image}")
