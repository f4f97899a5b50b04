"""The table of results: for the terminal, the page, CSV and LaTeX."""

from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from ccjax.experiment import Outcome

MARK = " *"
FOOTNOTE = "* is given its position. A dash is a target that was never reached."


def probes(value: float | None) -> str:
    """A cost, with about three digits."""
    return (
        "–"
        if value is None
        else f"{value:.2f}"
        if value < 10
        else f"{value:.1f}"
        if value < 100
        else f"{value:.0f}"
    )


def percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.2%}"


def results_table(metrics: dict[str, Any], intervals: bool) -> pd.DataFrame:
    """The main figures as text, a row for each tracker."""
    rows = []
    for name, figures in metrics.items():
        row = {"Tracker": name + MARK * figures["position_aided"]}
        at_target = f"Probes at {100 * figures['target_accuracy']:g}%"
        for title, key, show in (
            ("Accuracy", "accuracy", percent),
            ("Probes/slot", "probes_per_slot", probes),
            (at_target, "probes_at_target", probes),
        ):
            low, high = map(show, figures["intervals"][key])
            row[title] = show(figures[key]) + f" [{low}, {high}]" * (
                intervals and figures[key] is not None
            )
        if "all_in" in figures:
            row["All-in accuracy"] = percent(figures["all_in"]["accuracy"])
            row["All-in probes"] = probes(figures["all_in"]["probes_per_slot"])
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def numbers_table(metrics: dict[str, Any]) -> pd.DataFrame:
    """Every scalar figure as a number, with the ends of each interval."""
    rows = []
    for name, figures in metrics.items():
        ends = {
            f"{k}_{end}": v
            for k, pair in figures["intervals"].items()
            for end, v in zip(("low", "high"), pair, strict=True)
        }
        all_in = {f"all_in_{k}": v for k, v in figures.get("all_in", {}).items()}
        scalars = {k: v for k, v in (figures | ends | all_in).items() if not isinstance(v, dict)}
        rows.append({"tracker": name} | scalars)
    return pd.DataFrame(rows)


def latex(table: pd.DataFrame) -> str:
    """A booktabs table."""
    style = table.style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    return style.to_latex(hrules=True, column_format="l" + "r" * (table.shape[1] - 1)).replace(
        "–", "--"
    )


def print_table(table: pd.DataFrame, title: str = "") -> None:
    """Show a table of text in the terminal."""
    shown = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True)
    for index, name in enumerate(table.columns):
        shown.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in table.itertuples(index=False):
        shown.add_row(*map(str, row))
    Console(markup=False, highlight=False).print(shown)


def print_summary(outcome: Outcome, folder: Path) -> None:
    """The short table at the end of a run."""
    metrics = {name: result.metrics for name, result in outcome.results.items()}
    print_table(
        results_table(metrics, False),
        f"On the {metrics[outcome.job.tracker]['split']} routes, within 1 dB of the best pair",
    )
    if any(
        figures["position_aided"] or figures["probes_at_target"] is None
        for figures in metrics.values()
    ):
        print(FOOTNOTE)
    for name, figures in metrics.items():
        if figures["paper_accuracy"] is not None:
            print(
                f"By the paper's counting, {name} scores {figures['paper_accuracy']:.2%} at {figures['paper_scans']:.2f} scans a side."
            )
    print(f"Report: {folder / 'report.html'}" if outcome.job.report else f"Results: {folder}")
