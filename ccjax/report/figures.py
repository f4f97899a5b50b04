"""The figures of a run."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ccjax.chart.autoencoder import pca_chart
from ccjax.evaluation.curve import best_points
from ccjax.evaluation.score import Result
from ccjax.report.style import colour, panels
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
    """Fig. 4: the positions beside each chart, in matching colours."""
    charted = [(n, r) for n, r in outcome.results.items() if r.charts][:2]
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
    figure, axes = panels(1, len(views), (3.1 * len(views), 3.3))
    for ax, (title, points) in zip(axes, views.items(), strict=True):
        ax.scatter(*points[some].T, c=tint[some], s=3, linewidths=0, rasterized=True)
        ax.set_title(title, fontsize=10)
        ax.set_aspect("equal", adjustable="datalim")
    if position is not None:
        axes[0].set(xlabel="x (m)", ylabel="y (m)")
    if outcome.survey.site_m is not None:
        axes[0].plot(*outcome.survey.site_m[:2], "k^", label="base station")
        axes[0].legend(fontsize=8, frameon=False)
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
    figure, axes = panels(len(ends), 1, (7.5, 1.2 + 1.7 * len(ends)), sharex=True)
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
    axes[-1].set_xlabel(f"Slot of route {route}, tracked by {name} (grey lines are full sweeps)")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def draw_curves(ax: Any, metrics: dict[str, Any]) -> None:
    """Accuracy against probes on given axes. A dot marks each tracker's operating point."""
    for name, figures in metrics.items():
        aided, curve = figures["position_aided"], figures["curve"]
        accuracy, cost = np.array([curve["accuracy"], curve["probes_per_slot"]])
        front = best_points(accuracy, cost)
        line = cost[front], accuracy[front], "--" if aided else "-"
        ax.plot(*line, c=colour(name), lw=1.6, label=name + MARK * aided)
        ax.plot(figures["probes_per_slot"], figures["accuracy"], "o", c=colour(name), ms=4.5)
    target = figures["target_accuracy"]
    ax.axhline(target, c="0.5", lw=0.7, ls=":")
    ax.set(xscale="log", xlabel="Pair probes per slot", ylabel="Slots within 1 dB of the best pair")
    dearest = max(f["probes_at_target"] or f["probes_per_slot"] for f in metrics.values())
    ax.set(
        xlim=(0.95, min(3 * dearest, 1.1 * figures["pairs"])),
        ylim=(min(0.88, target - 0.05), 1.002),
    )
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def accuracy_against_probes(metrics: dict[str, Any]) -> Figure:
    """Fig. 6."""
    figure, (ax,) = panels(size=(7.2, 4))
    draw_curves(ax, metrics)
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def loss_cdf(results: dict[str, Result]) -> Figure:
    """The share of slots within each loss, at the operating point."""
    figure, (ax,) = panels(size=(7.2, 3.6))
    loss_db = np.linspace(0, 10, 201)
    for name, result in results.items():
        losses = np.sort(result.slots.loss_db.dropna())
        ax.plot(
            loss_db,
            np.searchsorted(losses, loss_db, "right") / len(losses),
            c=colour(name),
            label=name,
        )
    ax.set(xlabel="Loss against the best pair (dB)", ylabel="Share of slots", ylim=(0.85, 1.002))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    figure.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figure


def training_curves(histories: dict[str, History]) -> Figure | None:
    """Each loss term of each tracker that trains."""
    histories = {name: history for name, history in histories.items() if history}
    if not histories:
        return None
    figure, axes = panels(1, len(histories), (3.2 * len(histories), 2.8))
    for ax, (name, history) in zip(axes, histories.items(), strict=True):
        for term, values in history.items():
            if term != "step" and max(values) > 0:
                ax.semilogy(history["step"], values, label=term)
        ax.set(title=name, xlabel="Step")
        ax.legend(frameon=False, fontsize=8)
    axes[0].set_ylabel("Loss")
    return figure
