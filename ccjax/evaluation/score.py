"""Every figure of a tuned tracker, on the test routes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from ccjax.evaluation.curve import accuracy_within, probes_at
from ccjax.evaluation.episodes import Episodes, HeldOut
from ccjax.evaluation.intervals import mean_interval, share_interval
from ccjax.evaluation.loop import Records
from ccjax.evaluation.metrics import slot_metrics, slot_table
from ccjax.evaluation.model import Model
from ccjax.evaluation.paper_counting import paper_counting

# Every run is also read at these accuracies and these probes per slot.
USUAL_TARGETS = (0.95, 0.98, 0.99)
USUAL_BUDGETS = (2, 4, 8)


class Result(NamedTuple):
    """A tracker's figures, and the records at its operating point that they came from."""

    model: Model
    metrics: dict[str, Any]
    slots: pd.DataFrame
    row: Int[np.ndarray, " slot"]
    records: Records
    charts: dict[str, Float[np.ndarray, "slot axis"]]  # under the name of their method


def along_curve(model: Model, test: Episodes) -> dict[str, Any]:
    """Test figures along the settings that were best on validation."""
    target, curve = test.scoring.target_accuracy, model.all_in_curve if test.all_in else model.curve
    counts = test.count(model.tracker, [point.setting for point in curve])
    accuracy, cost = counts.accuracy, counts.cost
    worst, best = share_interval(counts.hits, counts.scored)
    least, most = mean_interval(counts.probes, counts.slots, model.tracker.grid.pairs)
    least = least.clip(1)

    def chosen(level: float) -> int:
        return curve.index(model.point(level, test.all_in))

    def interval_at(level: float) -> list[float | None]:
        """Where the two edges of the curve's band cross an accuracy."""
        return [probes_at(best, least, level), probes_at(worst, most, level)]

    at = chosen(target)
    on_validation = np.array([(point.accuracy, point.cost) for point in curve]).T
    return {
        "accuracy": float(accuracy[at]),
        "probes_per_slot": float(cost[at]),
        "probes_at_target": probes_at(accuracy, cost, target),
        "probes_at": {str(t): probes_at(accuracy, cost, t) for t in USUAL_TARGETS},
        "accuracy_within": {str(b): accuracy_within(accuracy, cost, b) for b in USUAL_BUDGETS},
        "accuracy_for": {str(t): float(accuracy[chosen(t)]) for t in USUAL_TARGETS},
        "validation_probes_at_target": probes_at(on_validation[0], on_validation[1], target),
        "intervals": {
            "accuracy": [float(worst[at]), float(best[at])],
            "probes_per_slot": [float(least[at]), float(most[at])],
            "probes_at_target": interval_at(target),
            **{f"probes_at_{t}": interval_at(t) for t in USUAL_TARGETS},
        },
        "setting": curve[at].setting,
        "curve": {
            "accuracy": accuracy.tolist(),
            "probes_per_slot": cost.tolist(),
            "accuracy_low": worst.tolist(),
            "accuracy_high": best.tolist(),
        },
    }


def score(model: Model, episodes: HeldOut) -> dict[str, Any]:
    """The fields of a `Result` that take the closed loop to find."""
    tracker, (validation, test), sweeps = model.tracker, episodes, episodes.test.sweeps
    metrics = along_curve(model, test)
    row, records = test.records(tracker, metrics["setting"])
    by_slot = slot_metrics(test, slot_table(test, row, records))
    metrics = by_slot | metrics | {"intervals": by_slot["intervals"] | metrics["intervals"]}
    metrics["warning"] = model.warning(test.scoring.target_accuracy)
    metrics["tuning"] = model.progress._asdict() if model.progress else None
    metrics |= {"target_accuracy": test.scoring.target_accuracy, "pairs": tracker.grid.pairs}
    metrics |= {
        "position_aided": tracker.uses_position,
        "paper_accuracy": None,
        "paper_scans": None,
    }
    if model.all_in_curve and test.scoring.all_in:
        metrics["all_in"] = along_curve(model, replace(test, all_in=True))
    if test.scoring.in_service and tracker.new_site() is not None:
        carried = test.records(tracker, metrics["setting"], in_service=True)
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
