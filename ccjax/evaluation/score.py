"""Tune a fitted tracker on validation routes, and score it on test routes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ccjax.chart.autoencoder import pca_chart
from ccjax.evaluation.course import Course
from ccjax.evaluation.curve import accuracy_within, intervals, probes_at
from ccjax.evaluation.loop import Records
from ccjax.evaluation.metrics import slot_metrics, slot_table
from ccjax.evaluation.paper_counting import paper_counting
from ccjax.evaluation.tuning import Point, operating_point, tune
from ccjax.model import Model
from ccjax.trackers.charted import inputs
from ccjax.trackers.contract import Tracker
from ccjax.trackers.paper import Paper

USUAL_TARGETS = (0.95, 0.98, 0.99)
USUAL_BUDGETS = (2, 4, 8)


class Result(NamedTuple):
    """A tracker's figures, and the records at its operating point that they came from."""

    model: Model
    metrics: dict[str, Any]
    slots: pd.DataFrame
    row: np.ndarray
    records: Records
    charts: dict[str, np.ndarray]  # points [row, axis] under the name of their method


def tuned(tracker: Tracker, validation: Course) -> Model:
    """Find a tracker's best settings for stretches and, if asked, for uncut routes."""
    curve = tune(tracker, validation)
    uncut = replace(validation, all_in=True)
    all_in = tune(tracker, uncut, begin=curve) if validation.scoring.all_in else []
    return Model(tracker, validation.sweeps.book, curve, all_in)


def along_curve(tracker: Tracker, curve: list[Point], test: Course) -> dict[str, Any]:
    """Test figures along the settings that were best on validation."""
    target = test.scoring.target_accuracy
    chosen = curve.index(operating_point(curve, target))
    tally = test.tally(tracker, [point.setting for point in curve])
    accuracy, cost = tally.accuracy, tally.cost
    return {
        "accuracy": float(accuracy[chosen]),
        "probes_per_slot": float(cost[chosen]),
        "probes_at_target": probes_at(accuracy, cost, target),
        "probes_at": {str(t): probes_at(accuracy, cost, t) for t in USUAL_TARGETS},
        "accuracy_within": {str(b): accuracy_within(accuracy, cost, b) for b in USUAL_BUDGETS},
        "accuracy_for": {
            str(t): float(accuracy[curve.index(operating_point(curve, t))]) for t in USUAL_TARGETS
        },
        "validation_probes_at_target": probes_at(
            np.array([p.accuracy for p in curve]), np.array([p.cost for p in curve]), target
        ),
        "intervals": intervals(tally, chosen, target),
        "setting": curve[chosen].setting,
        "curve": {"accuracy": accuracy.tolist(), "probes_per_slot": cost.tolist()},
    }


def _charts(tracker: Tracker, test: Course, row: np.ndarray, records: Records) -> dict[str, Any]:
    charts = {"chart": records.info["point"]} if "point" in records.info else {}
    if isinstance(tracker, Paper):
        x = inputs(test.sweeps, tracker.features, tracker.angles)[row - 1]
        charts["pca"] = np.asarray(pca_chart(x).encode(x))
    return charts


def score(model: Model, validation: Course, test: Course) -> Result:
    """Every figure of one tracker."""
    tracker, sweeps = model.tracker, test.sweeps
    metrics = along_curve(tracker, model.curve, test)
    row, records = test.records(tracker, metrics["setting"])
    slots = slot_table(test, row, records)
    metrics = slot_metrics(test, slots) | metrics
    metrics |= {"target_accuracy": test.scoring.target_accuracy, "pairs": tracker.grid.pairs}
    metrics |= {
        "position_aided": tracker.uses_position,
        "paper_accuracy": None,
        "paper_scans": None,
    }
    if model.all_in_curve and test.scoring.all_in:
        metrics["all_in"] = along_curve(tracker, model.all_in_curve, replace(test, all_in=True))
    if test.scoring.in_service and getattr(tracker.start(), "table", None) is not None:
        carried = test.records(tracker, metrics["setting"], in_service=True)
        metrics["in_service"] = slot_metrics(test, slot_table(test, *carried))
    if isinstance(tracker, Paper):
        metrics |= paper_counting(tracker, validation, test, row, records)
    for name, key in (("searched", "searches_per_slot"), ("visited", "cells_visited_per_slot")):
        if name in records.info:
            metrics[key] = float(records.info[name].mean())
    charts = _charts(tracker, test, row, records)
    if charts and sweeps.position_m is not None and len(row) > 4:
        from ccjax.chart.quality import chart_quality  # scikit-learn is slow to load

        metrics["chart_quality"] = {
            k: chart_quality(sweeps.position_m[row], v) for k, v in charts.items()
        }
    return Result(model, metrics, slots, row, records, charts)
