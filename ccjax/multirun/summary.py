"""A multirun's table and figure."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from ccjax.base.errors import InputError
from ccjax.base.files import write_text
from ccjax.multirun.jobs import Multirun
from ccjax.report import style
from ccjax.report.text import print_table


def summarise(multirun: Multirun, metrics: list[str]) -> pd.DataFrame:
    """Means over seeds with 95% Student's t intervals. A seed with no figure leaves no mean."""
    keys = [*multirun.keys, "name"]
    groups = multirun.figures.astype(dict.fromkeys(metrics, float)).groupby(keys, sort=False)
    table = pd.DataFrame({"seeds": groups.size()})
    for metric in metrics:
        mean = groups[metric].mean().where(groups[metric].count() == table.seeds)
        half = stats.t.ppf(0.975, table.seeds - 1) * groups[metric].sem()
        table[metric], table[f"{metric}_low"], table[f"{metric}_high"] = (
            mean,
            mean - half,
            mean + half,
        )
    return table.reset_index()


def _draw(table: pd.DataFrame, x: str, lines: list[str], metrics: list[str]) -> Figure:
    figure, axes = style.panels(1, len(metrics), (1.6 + 3.4 * len(metrics), 3.4))
    ticks = table[x].unique()
    at: Any = pd.to_numeric(ticks, errors="coerce")
    numeric = not np.isnan(at).any()
    place = dict(zip(ticks, at if numeric else range(len(ticks)), strict=True))
    for ax, metric in zip(axes, metrics, strict=True):
        for label, rows in table.groupby(lines, sort=False) if lines else [((), table)]:
            rows = rows.assign(at=rows[x].map(place)).sort_values("at")
            error = (rows[f"{metric}_high"] - rows[metric]).fillna(0)
            shown = {"fmt": "o-" if numeric else "o", "ms": 4, "capsize": 2}
            ax.errorbar(rows["at"], rows[metric], error, label=_plain(", ".join(label)), **shown)
        if numeric and min(at) > 0 and max(at) >= 16 * min(at):
            ax.set_xscale("log")
        ax.set_xticks(list(place.values()), [_plain(Path(tick).name) for tick in ticks])
        ax.minorticks_off()
        ax.set(xlabel=x, ylabel=metric)
    if lines:
        figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False
        )
    return figure


def _plain(text: str) -> str:
    return text.replace("$", r"\$")


def write_summary(folder: Path, multirun: Multirun, x: str | None, y: tuple[str, ...]) -> None:
    """Write `summary.csv`, `summary.png` and `summary.pdf`, and print the table."""
    known = [
        name
        for name, column in multirun.figures.items()
        if column.dtype.kind in "if" or column.isna().all()
    ]
    if unknown := [metric for metric in y if metric not in known]:
        raise InputError(f"y={unknown[0]}: should be one of {', '.join(known)}")
    table, keys = summarise(multirun, list(y)), [*multirun.keys, "name"]
    if x not in multirun.keys:  # an experiment's own key may have been fixed on the command line
        x = keys[max(len(keys) - 2, 0)]
    lines = [key for key in keys if key != x and table[key].nunique() > 1]
    image = style.save(_draw(table, x, lines, list(y)), folder / "summary")
    formula = r"^(?=[=@]|[-+](?![\d.]+$))"  # what a spreadsheet would run
    safe = table.assign(**{key: table[key].str.replace(formula, "'", regex=True) for key in keys})
    write_text(folder / "summary.csv", safe.to_csv(index=False))
    shown = table[[*keys, "seeds"]].rename(columns=lambda key: key.split(".")[-1])
    for metric in y:
        shown[metric] = [
            "–" if np.isnan(mean) else f"{mean:.4g}" + f" ± {high - mean:.2g}" * (high >= mean)
            for mean, high in zip(table[metric], table[f"{metric}_high"], strict=True)
        ]
    print_table(shown, "Means over seeds, with 95% intervals")
    print(f"Table: {folder / 'summary.csv'}\nFigure: {image}")
