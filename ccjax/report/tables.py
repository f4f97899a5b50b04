"""The table of results: for the terminal, the page, CSV and LaTeX."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from ccjax.report.text import percent, print_table, probes

MARK = " *"  # after the name of a tracker that is given its position
FOOTNOTE = "Brackets are 95% intervals. A dash is never reached, and * is given its position."


def with_interval(figures: dict[str, Any], key: str, show: Callable[[Any], str]) -> str:
    """A figure as text, followed by its 95% interval if it has one."""
    if figures.get(key) is None or key not in figures["intervals"]:
        return show(figures.get(key))
    low, high = (show(end).removesuffix("%") for end in figures["intervals"][key])
    return f"{show(figures[key])} [{low}, {high}]"


def results_table(metrics: dict[str, Any], all_in: bool = False) -> pd.DataFrame:
    """The main figures as text, a row for each tracker: on stretches, or on uncut routes."""
    rows = [
        {
            "Tracker": name + MARK * figures["position_aided"],
            "Accuracy": with_interval(part, "accuracy", percent),
            "Probes/slot": with_interval(part, "probes_per_slot", probes),
            f"Probes at {100 * figures['target_accuracy']:g}%": with_interval(
                part, "probes_at_target", probes
            ),
        }
        for name, figures in metrics.items()
        if (part := figures.get("all_in") if all_in else figures)
    ]
    return pd.DataFrame(rows)


def caveats(metrics: dict[str, Any], distance_m: dict[str, float] | None) -> list[str]:
    """What a reader must know to weigh a run's figures."""
    own, said = next(iter(metrics.values())), []
    if distance_m:
        said.append(
            f"Half of the scored slots lie within {distance_m['median']:.2f} m of a training slot, "
            f"nine in ten within {distance_m['p90']:.2f} m, and all within "
            f"{distance_m['max']:.1f} m."
        )
    else:
        said.append("How near the scored slots lie to the training slots is not known.")
    if own["split"] == "validation":
        said.append("The knobs were tuned on these same routes, so the figures are optimistic.")
    if missing := [
        f"{n} {f['unrecorded_slots']}" for n, f in metrics.items() if f["unrecorded_slots"]
    ]:
        said.append(
            f"Slots whose served pair has no recorded power count as misses: {', '.join(missing)}, "
            f"of {own['slots']}."
        )
    return said + [own["warning"]] * bool(own["warning"])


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
        scalars = {
            k: v
            for k, v in (figures | ends | all_in).items()
            if not isinstance(v, dict) and k != "tuning"
        }
        rows.append({"tracker": name} | scalars)
    return pd.DataFrame(rows)


def latex(table: pd.DataFrame) -> str:
    """A booktabs table."""
    style = table.style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    return style.to_latex(hrules=True, column_format="l" + "r" * (table.shape[1] - 1)).replace(
        "–", "--"
    )


def print_summary(metrics: dict[str, Any], distance_m: dict[str, float] | None) -> None:
    """The short tables at the end of a run."""
    routes = f"{next(iter(metrics.values()))['split']} routes"
    print_table(
        results_table(metrics), f"Within 1 dB of the best pair, on stretches of the {routes}"
    )
    if len(uncut := results_table(metrics, all_in=True)):
        print_table(uncut, f"All-in: on the uncut {routes}, with acquisition and outage")
    print(FOOTNOTE, *caveats(metrics, distance_m), sep="\n")
    for name, figures in metrics.items():
        if figures["paper_accuracy"] is not None:
            low, high = figures["paper_counting"]["per_side_given"]["accuracy_interval"]
            print(
                f"By the paper's counting, {name} scores {figures['paper_accuracy']:.2%} "
                f"[{100 * low:.2f}, {100 * high:.2f}] at {figures['paper_scans']:.2f} scans a "
                "side. That gives it the previous best pair, and leaves out sweeps."
            )
