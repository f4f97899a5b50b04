"""The table of results: for the terminal, the page, CSV and LaTeX."""

from typing import Any

import pandas as pd

from ccjax.report.text import percent, print_table, probes

MARK = " *"  # after the name of a tracker that is given its position
FOOTNOTE = "* is given its position. A dash is a target that was never reached."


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


def print_summary(metrics: dict[str, Any]) -> None:
    """The short table at the end of a run."""
    print_table(
        results_table(metrics, False),
        f"On the {next(iter(metrics.values()))['split']} routes, within 1 dB of the best pair",
    )
    if any(
        figures["position_aided"] or figures["probes_at_target"] is None
        for figures in metrics.values()
    ):
        print(FOOTNOTE)
    for name, figures in metrics.items():
        if figures["paper_accuracy"] is not None:
            print(
                f"By the paper's counting, {name} scores {figures['paper_accuracy']:.2%} "
                f"at {figures['paper_scans']:.2f} scans a side."
            )
