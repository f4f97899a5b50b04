"""Obstacles go up after training: what each way of updating wins back (III-B, III-D)."""

import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ccjax.base.errors import InputError
from ccjax.evaluation.curve import accuracy_within, best_points, probes_at
from ccjax.evaluation.drift import drift_scores
from ccjax.evaluation.episodes import Episodes, HeldOut
from ccjax.evaluation.metrics import slot_table
from ccjax.evaluation.points import Point, operating_point
from ccjax.evaluation.tuning import tune
from ccjax.report import style
from ccjax.report.text import percent, print_table, probes
from ccjax.run_folder import save_metrics
from ccjax.runs.fitting import fit, fit_once
from ccjax.runs.folder import Work
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import TOLERANCE_DB, Job
from ccjax.studies.common import swept
from ccjax.survey.sweeps import Sweeps
from ccjax.table.table import Table
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import Recipe, recipes

PARTS = "all", "changed", "unchanged"  # of the test slots
PIECE = 32  # slots that count as changed together, since a miss lingers after its cause
LINES = {"frozen": "-.", "table": ":", "fine_tuned": "-", "retrained": "--"}


class Way(NamedTuple):
    """One way of updating."""

    tracker: Tracker
    curve: list[Point]
    site: Any = None
    training_s: float = 0.0


def _parts(before: Episodes, after: Episodes) -> dict[str, np.ndarray]:
    """Test rows, in pieces of PIECE slots. One has changed if its coverage or a best pair has."""
    row, covered = np.arange(len(after.rows)), before.truth.covered
    spoilt = covered & (after.truth.loss_db(row, before.truth.best) > TOLERANCE_DB)
    changed = np.isin(row // PIECE, row[spoilt | (covered != after.truth.covered)] // PIECE)
    parts = dict(zip(PARTS, (after.rows, after.rows & changed, after.rows & ~changed), strict=True))
    if not all((rows & after.truth.covered).any() for rows in parts.values()):
        raise InputError("scene.obstacles: they should change some of the test slots, and not all")
    return parts


def _holds_table(site: Any) -> bool:
    return isinstance(getattr(site, "table", site), Table)


def _trained(
    recipe: Recipe, sweeps: Sweeps, seed: int, start: Tracker | None
) -> tuple[Tracker, float]:
    """A tracker and the seconds that it took. Fine-tuning runs twice, and so compiles for both."""
    if start is not None:
        fit(recipe, sweeps, seed, start)
    began = time.perf_counter()
    return jax.block_until_ready(fit(recipe, sweeps, seed, start)[0]), time.perf_counter() - began


def _drift(tracker: Tracker, point: Point, fresh: Episodes, *later: Episodes) -> list[float]:
    """The drift score of each later set of episodes against the fresh one."""
    first, *logs = (slot_table(c, *c.records(tracker, point.setting)) for c in (fresh, *later))
    return [max(signal.score for signal in drift_scores(first, log).values()) for log in logs]


def _draw(metrics: dict[str, Any]) -> Figure:
    figure, axes = style.panels(1, 2, (9, 3.5))
    for ax, part in zip(axes, PARTS[1:], strict=True):
        for name, figures in metrics.items():
            accuracy, cost = np.array(figures[part]["curve"])
            front = best_points(accuracy, cost)
            ax.semilogx(cost[front], accuracy[front], LINES[name], label=name)
        ax.axvline(metrics["frozen"][part]["probes_per_slot"], c="0.5", lw=0.7)
        ax.set(title=f"{part.capitalize()} places", xlabel="Pair probes per slot", xlim=(1, 200))
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].set_ylabel("Slots within 1 dB of the best pair")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _compare(
    ways: dict[str, Way], point: Point, old: HeldOut, test: Episodes, parts: dict[str, np.ndarray]
) -> dict[str, Any]:
    """Compare at equal probes: those that the frozen tracker spends after the change."""
    frozen = ways["frozen"].tracker
    metrics: dict[str, Any] = {name: {"training_s": way.training_s} for name, way in ways.items()}
    for part, rows in parts.items():
        before = replace(old.test, rows=rows).count(frozen, [point.setting])
        after = replace(test, rows=rows).count(frozen, [point.setting])
        budget = after.cost[0]
        for name, way in ways.items():
            settings = [point.setting for point in way.curve]
            counts = replace(test, rows=rows, site=way.site).count(way.tracker, settings)
            accuracy, cost = counts.accuracy, counts.cost
            metrics[name][part] = {
                "accuracy": accuracy_within(accuracy, cost, max(budget, cost.min())),
                "probes_per_slot": max(budget, cost.min()),
                "probes_at_95": probes_at(accuracy, cost, 0.95),
                "accuracy_before": before.accuracy[0],
                "accuracy_after": after.accuracy[0],
                "probes_before": before.cost[0],
                "slots": counts.slots[0].sum(),
                "curve": [accuracy.tolist(), cost.tolist()],
            }
    low, high = (metrics[way]["changed"]["accuracy"] for way in ("frozen", "retrained"))
    for figures in metrics.values():
        gain = figures["changed"]["accuracy"] - low
        figures["won_back"] = gain / (high - low) if high > low else None
    quiet, alarmed = _drift(frozen, point, old.validation, old.test, test)
    metrics["frozen"] |= {"drift_before": quiet, "drift_after": alarmed}
    return metrics


def run(job: Job, work: Work) -> str:
    """Train without the obstacles, and then update in each way with them."""
    if job.data.path or not job.scene.obstacles:
        raise InputError("study.name=change: it needs scene.obstacles, and no data.path")
    recipe, stages = recipes([job.tracker], job.trackers)[job.tracker], Stages(work.stages)
    bare = job.model_copy(update={"scene": job.scene.model_copy(update={"obstacles": ()})})
    (old_sweeps, old), (sweeps, new) = (
        swept(load_survey(source), job.data, job.condition, job.scoring) for source in (bare, job)
    )
    parts = _parts(old.test, new.test)
    frozen, _ = fit_once(stages, recipe, old_sweeps, job.seed)
    stages = stages.given(frozen, recipe.config, sweeps, old.validation, new.validation, parts)
    curve, _ = stages.once("frozen", partial(tune, [(frozen, old.validation)]))
    point = operating_point(curve, job.target_accuracy)
    ways = {"frozen": Way(frozen, curve)}
    if _holds_table(frozen.new_site()):
        ways["table"] = Way(frozen, curve, site=new.validation.site_after(frozen, point.setting))
    for name, start in (("fine_tuned", frozen), ("retrained", None)):
        train = partial(_trained, recipe, sweeps, job.seed, start)
        tracker, seconds = stages.once(name, train, resume=False)  # or the time would be wrong
        curve, _ = stages.once(f"{name}-tuned", partial(tune, [(tracker, new.validation)]))
        ways[name] = Way(tracker, curve, training_s=seconds)
    metrics = stages.once("compared", partial(_compare, ways, point, old, new.test, parts))
    save_metrics(work.draft, metrics)
    style.save(_draw(metrics), work.draft / "figures" / "change")
    shown = [
        {"Update": way}
        | {part.capitalize(): percent(figures[part]["accuracy"]) for part in PARTS[1:]}
        | {"Probes at 95%": probes(figures["all"]["probes_at_95"])}
        | {"Won back": percent(figures["won_back"]), "Time": f"{figures['training_s']:.1f} s"}
        for way, figures in metrics.items()
    ]
    print_table(pd.DataFrame(shown), "Accuracy at the probes that the frozen tracker spends")
    quiet, alarmed = (metrics["frozen"][f"drift_{when}"] for when in ("before", "after"))
    print(f"Drift score: {quiet:+.1f} before the change and {alarmed:+.1f} after it.")
    return "figures/change.png"
