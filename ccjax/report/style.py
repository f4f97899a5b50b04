"""One look for all figures, and their files."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

COLUMN_IN, PAGE_IN = 3.5, 7.16  # the widths of one and of two columns of an IEEE paper
FONT_PT = 8  # the least that IEEE asks for in a figure
PIXELS = 1100  # across a PNG of one column or of two, so that either fills a page of the report
LOOKS = {
    "recurrent": ("#d62728", "o"),
    "adaptive": ("#e6ab02", "H"),
    "paper": ("#1f77b4", "s"),
    "paper_literal": ("#6baed6", "p"),
    "markov": ("#2ca02c", "^"),
    "bandit": ("#6a3d9a", "d"),
    "neighbour": ("#ff7f0e", "v"),
    "fingerprint2": ("#9467bd", "D"),
    "lstm": ("#8c564b", "X"),
    "ekf": ("#e377c2", "P"),
    "bfs": ("#17becf", "<"),
    "hierarchical": ("#bcbd22", ">"),
    "hold": ("#7f7f7f", "h"),
    "fingerprint": ("#393b79", "d"),
    "mlp": ("#637939", "1"),
    "forest": ("#ad494a", "2"),
    "exhaustive": ("#000000", "*"),
}
"""A colour and a marker for each tracker, so that its curve can be told in print too."""
OTHER_LOOKS = (("#006d5b", "+"), ("#b8860b", "x"), ("#4b0082", "8"), ("#708090", "H"))
"""For trackers from outside ccjax."""


def look(name: str) -> dict[str, Any]:
    """How a tracker's curve is drawn, which is the same in every figure."""
    colour, marker = LOOKS.get(name) or OTHER_LOOKS[sum(name.encode()) % len(OTHER_LOOKS)]
    return {"color": colour, "marker": marker, "ms": 3.5, "mew": 0.7, "mfc": "white", "lw": 1.1}


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (COLUMN_IN, 2.8), **shared: Any
) -> tuple[Figure, Any]:
    """A figure, sized in inches, and its axes in one flat array."""
    figure = Figure(figsize=size, layout="constrained")
    axes = np.ravel(figure.subplots(rows, columns, **shared))
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=FONT_PT)
        ax.grid(alpha=0.2)
    return figure, axes


def legend_below(figure: Figure, ax: Any, columns: int = 3) -> None:
    """Name the curves of some axes under the figure, which grows to make room."""
    handles, labels = ax.get_legend_handles_labels()
    spacing = {"columnspacing": 0.8, "handlelength": 1.8, "handletextpad": 0.4}
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize=FONT_PT,
        **spacing,
    )
    figure.set_figheight(figure.get_figheight() + 0.17 * -(-len(labels) // columns))


def save(figure: Figure, stem: Path) -> Path:
    """Write a PDF with embedded fonts and a PNG, and return the path of the PNG."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if figure.get_figwidth() <= PAGE_IN:
        for text in figure.findobj(Text):
            text.set_fontsize(FONT_PT)
    figure.savefig(stem.with_suffix(".png"), dpi=PIXELS / figure.get_figwidth())
    figure.set_layout_engine("none")
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(stem.with_suffix(".pdf"), dpi=300, metadata={"CreationDate": None})
    return stem.with_suffix(".png")
