"""Every figure of a tuned tracker, on the test routes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ccjax.base.trees import take
from ccjax.evaluation.curve import probes_at
from ccjax.evaluation.curve_metrics import USUAL_TARGETS, curve_metrics, point_metrics
from ccjax.evaluation.episodes import Episodes, HeldOut, Setting
from ccjax.evaluation.loop import Records
from ccjax.evaluation.metrics import slot_metrics, slot_table
from ccjax.evaluation.model import Model
from ccjax.evaluation.paper_counting import paper_counting
from ccjax.evaluation.points import Point
from ccjax.trackers.contract import Tracker


class Result(NamedTuple):
    """A tracker's figures, and the records at its operating point that they came from."""

    model: Model
    metrics: dict[str, Any]
    slots: pd.DataFrame
    row: Int[np.ndarray, " slot"]
    records: Records
    charts: dict[str, Float[np.ndarray, "slot axis"]]  # under the name of their method


def as_scored(
    model: Model, all_in: bool, runs: Sequence[tuple[Point, float]]
) -> tuple[Tracker, list[Setting]]:
    """The tracker as it would be exported, and its setting for each point and target.

    One that makes no partial sweeps, such as the paper's literal one, is scored without audits.
    """
    if model.tracker.wants_audits and model.tracker.search is not None:
        return model.audited(all_in), [model.audited_setting(*run, all_in) for run in runs]
    return model.tracker, [point.setting for point, _ in runs]


def along_curve(model: Model, test: Episodes) -> dict[str, Any]:
    """Test figures along the settings that were best on validation, and at the chosen ones."""
    target, curve = test.scoring.target_accuracy, model.all_in_curve if test.all_in else model.curve
    levels = list(dict.fromkeys((target, *USUAL_TARGETS)))
    runs = [(point, point.assured) for point in curve]
    runs += [(model.point(level, test.all_in), level) for level in levels]
    counts = test.count(*as_scored(model, test.all_in, runs))
    on_curve, chosen = take(counts, slice(len(curve))), take(counts, slice(len(curve), None))
    pairs = model.tracker.grid.pairs
    along, own = curve_metrics(on_curve, pairs, target), point_metrics(take(chosen, 0), pairs)
    on_validation = np.array([(point.accuracy, point.cost) for point in curve]).T
    further = {
        "accuracy_for": {str(t): float(chosen.accuracy[levels.index(t)]) for t in USUAL_TARGETS},
        "probes_for": {str(t): float(chosen.cost[levels.index(t)]) for t in USUAL_TARGETS},
        "validation_probes_at_target": probes_at(on_validation[0], on_validation[1], target),
        "intervals": own["intervals"] | along["intervals"],
        "setting": model.point(target, test.all_in).setting,
    }
    return own | along | further


def score(model: Model, episodes: HeldOut) -> dict[str, Any]:
    """The fields of a `Result` that take the closed loop to find."""
    tracker, (validation, test), sweeps = model.tracker, episodes, episodes.test.sweeps
    metrics = along_curve(model, test)
    target = test.scoring.target_accuracy
    running, (setting,) = as_scored(model, False, [(model.point(target), target)])
    row, records = test.records(running, setting)
    by_slot = slot_metrics(test, slot_table(test, row, records))
    metrics = by_slot | metrics | {"intervals": by_slot["intervals"] | metrics["intervals"]}
    metrics["warning"] = model.warning(target)
    metrics["tuning"] = model.progress._asdict() if model.progress else None
    metrics |= {"target_accuracy": target, "pairs": tracker.grid.pairs}
    metrics |= {
        "position_aided": tracker.uses_position,
        "paper_accuracy": None,
        "paper_scans": None,
    }
    if model.all_in_curve and test.scoring.all_in:
        metrics["all_in"] = along_curve(model, replace(test, all_in=True))
    if test.scoring.in_service and running.new_site() is not None:
        carried = test.records(running, setting, in_service=True)
        metrics["in_service"] = slot_metrics(test, slot_table(test, *carried))
    if sets := tracker.candidate_sets():
        metrics |= paper_counting(sets, validation, test, row, records)
    for name, key in (("searched", "searches_per_slot"), ("visited", "cells_visited_per_slot")):
        if name in records.info:
            metrics[key] = float(records.info[name].mean())
    charts = {"chart": records.info["point"]} if "point" in records.info else {}
    charts |= tracker.baseline_charts(sweeps, row)
    if charts and sweeps.position_m is not None and len(row) > 4:
        from ccjax.chart.quality import chart_quality  # scikit-learn is slow to load

        metrics["chart_quality"] = {
            k: chart_quality(sweeps.position_m[row], v) for k, v in charts.items()
        }
    return {"metrics": metrics, "row": row, "records": records, "charts": charts}
