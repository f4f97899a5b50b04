"""The figures of a run."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ccjax.chart.autoencoder import pca_chart
from ccjax.evaluation.curve import best_points
from ccjax.evaluation.score import Result
from ccjax.report.style import COLUMN_IN, PAGE_IN, legend_below, look, panels
from ccjax.report.tables import MARK
from ccjax.runs.outcome import Outcome
from ccjax.training import History

MOST_POINTS = 20_000  # in a scatter plot; more only overlap, and slow the drawing


def _tint(position_m: np.ndarray) -> np.ndarray:
    """A colour for each place, so that it can be found again on a chart."""
    x, y = ((position_m - position_m.min(0)) / np.ptp(position_m, axis=0).clip(1e-9)).T
    return np.column_stack([x, y, (1 - x) * (1 - y / 2)]) * 0.9


def _flat(points: Any) -> np.ndarray:
    if points.shape[1] > 2:
        return np.asarray(pca_chart(points).encode(points))
    return np.column_stack([points[:, 0], points[:, -1]])


def map_and_charts(outcome: Outcome) -> Figure | None:
    """Fig. 4: the positions beside the job's chart and the paper's, in matching colours."""
    names = dict.fromkeys((outcome.job.tracker, "paper", *outcome.results))
    charted = [(n, r) for n in names if (r := outcome.results.get(n)) and r.charts][:2]
    if not charted:
        return None
    row, position = charted[0][1].row, outcome.test.sweeps.position_m
    some = slice(None, None, 1 + len(row) // MOST_POINTS)
    views = {
        f"{name}: {'PCA of its input' if kind == 'pca' else 'chart'}": _flat(points)
        for name, r in charted
        for kind, points in r.charts.items()
    }
    tint = outcome.test.truth.best[row] if position is None else _tint(position[row])
    views = views if position is None else {"Positions": position[row]} | views
    figure, axes = panels(1, len(views), (PAGE_IN, 0.5 + PAGE_IN / max(len(views), 2.5)))
    for ax, (title, points) in zip(axes, views.items(), strict=True):
        ax.scatter(*points[some].T, c=tint[some], s=1.5, linewidths=0, rasterized=True)
        ax.set_title(title)
        ax.set_aspect("equal", adjustable="datalim")
    if position is not None:
        axes[0].set(xlabel="x (m)", ylabel="y (m)")
    if outcome.survey.site_m is not None:
        axes[0].plot(*outcome.survey.site_m[:2], "k^", label="base station")
        legend_below(figure, axes[0])
    return figure


def along_a_route(name: str, result: Result) -> Figure:
    """Fig. 5, on the route whose number of beam changes is at the upper quartile."""
    slots, book = result.slots, result.model.book
    changes = (slots[["best_tx", "best_rx"]].diff() != 0).any(axis=1).groupby(slots.route).sum()
    route = changes.sort_values(kind="stable").index[3 * len(changes) // 4]
    at = np.flatnonzero(slots.route == route)[:256]
    shown = slots.iloc[at]
    time = (shown.slot - shown.slot.min()).to_numpy()
    candidates = book.indices(result.records.candidates[at].reshape(len(at), -1))
    ends = [(i, end) for i, end in enumerate(("tx", "rx")) if len(book[i].index) > 1]  # type: ignore[union-attr]
    figure, axes = panels(len(ends), 1, (PAGE_IN, 1.0 + 1.4 * len(ends)), sharex=True)
    for ax, (i, end) in zip(axes, ends, strict=True):
        slot, column = np.nonzero(candidates[..., i] >= 0)
        ax.plot(
            time[slot], candidates[slot, column, i], "s", c="#b9d3ea", ms=4.5, label="candidates"
        )
        if "located" in result.records.info:
            located = book.indices(result.records.info["located"][at])[:, i]
            ax.plot(time, located, "x", c="#ff7f0e", ms=3.5, label="located")
        ax.plot(
            time,
            shown[f"served_{end}"],
            "o",
            c="#d62728",
            mfc="none",
            ms=4,
            mew=0.6,
            label="served",
        )
        ax.plot(time, shown[f"best_{end}"], "k.", ms=2.5, label="true best")
        ax.vlines(time[shown.swept], 0, 1, transform=ax.get_xaxis_transform(), color="0.7", lw=0.6)
        ax.set_ylabel(f"{end} beam")
        ax.yaxis.get_major_locator().set_params(integer=True)
    axes[-1].set_xlabel(f"Slot of route {route}, tracked by {name} (grey lines are sweeps)")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def draw_curves(ax: Any, metrics: dict[str, Any]) -> None:
    """Accuracy against probes on given axes, with 95% bands and the operating points filled in."""
    for name, figures in metrics.items():
        aided, curve = figures["position_aided"], figures["curve"]
        accuracy, cost = np.array([curve["accuracy"], curve["probes_per_slot"]])
        front = best_points(accuracy, cost)
        style = look(name)
        ax.plot(
            cost[front],
            accuracy[front],
            ls="--" if aided else "-",
            label=name + MARK * aided,
            **style,
        )
        low, high = (np.array(curve[f"accuracy_{end}"])[front] for end in ("low", "high"))
        ax.fill_between(cost[front], low, high, color=style["color"], alpha=0.12, lw=0)
        filled = style | {"mfc": style["color"], "ms": 6, "zorder": 3}
        ax.plot(figures["probes_per_slot"], figures["accuracy"], **filled)
    target = figures["target_accuracy"]
    ax.axhline(target, c="0.5", lw=0.7, ls=":")
    ax.set(xscale="log", xlabel="Pair probes per slot", ylabel="Slots within 1 dB of the best pair")
    reached = [max(f["curve"]["accuracy"]) - 0.05 for f in metrics.values()]
    dearest = max(f["probes_at_target"] or f["probes_per_slot"] for f in metrics.values())
    ax.set(
        xlim=(0.95, min(3 * dearest, 1.1 * figures["pairs"])),
        ylim=(max(min(0.88, target - 0.05, *reached), 0), 1.002),
    )
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def accuracy_against_probes(metrics: dict[str, Any]) -> Figure:
    """Fig. 6."""
    figure, (ax,) = panels()
    draw_curves(ax, metrics)
    legend_below(figure, ax)
    return figure


def loss_cdf(results: dict[str, Result]) -> Figure:
    """The share of slots within each loss, at the operating point."""
    figure, (ax,) = panels(size=(COLUMN_IN, 2.4))
    loss_db = np.linspace(0, 10, 201)
    for index, (name, result) in enumerate(results.items()):
        losses = np.sort(result.slots.loss_db.dropna())
        ax.plot(
            loss_db,
            np.searchsorted(losses, loss_db, "right") / len(losses),
            label=name,
            markevery=(7 * index % 30, 30),
            **look(name),
        )
    ax.set(xlabel="Loss against the best pair (dB)", ylabel="Share of slots", ylim=(0.85, 1.002))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    legend_below(figure, ax)
    return figure


def training_curves(histories: dict[str, History]) -> Figure | None:
    """Each loss term of each tracker that trains."""
    histories = {name: history for name, history in histories.items() if history}
    if not histories:
        return None
    figure, axes = panels(1, len(histories), (min(COLUMN_IN * len(histories), PAGE_IN), 2.2))
    for ax, (name, history) in zip(axes, histories.items(), strict=True):
        for (term, values), line in zip(history.items(), cycle([":", "-", "--", "-."])):
            if term != "step" and max(values) > 0:
                ax.semilogy(history["step"], values, line, label=term)
        ax.set(title=name, xlabel="Step")
        ax.legend(loc="upper right", framealpha=0.9, edgecolor="none", fontsize=8)
    axes[0].set_ylabel("Loss")
    return figure


def tuning_curves(metrics: dict[str, Any]) -> Figure | None:
    """How far each tracker's search had come after each generation. A flat end shows it done."""
    searches = {name: f["tuning"] for name, f in metrics.items() if f["tuning"]}
    if not searches:
        return None
    figure, (ax,) = panels(size=(COLUMN_IN, 2.4))
    for name, search in searches.items():
        ax.plot(
            search["trials"],
            np.divide(search["cost"], search["cost"][-1]),
            label=name,
            **look(name),
        )
    ax.set(xlabel="Settings tried", ylabel="Cost over its final value", ylim=(0.95, 2))
    legend_below(figure, ax)
    return figure
