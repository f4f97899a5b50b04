"""One look for all figures, and their files."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

# Each tracker has the colour at its place in COLOURS.
NAMES = (
    "recurrent", "paper", "markov", "neighbour", "fingerprint2", "lstm", "ekf", "bfs",
    "hierarchical", "hold", "fingerprint", "mlp", "forest", "exhaustive",
)  # fmt: skip
COLOURS = (
    "#d62728", "#1f77b4", "#2ca02c", "#ff7f0e", "#9467bd", "#8c564b", "#e377c2", "#17becf",
    "#bcbd22", "#7f7f7f", "#393b79", "#637939", "#ad494a", "#000000",
)  # fmt: skip


def colour(name: str) -> str:
    """A tracker's colour, which is the same in every figure."""
    return COLOURS[NAMES.index(name) if name in NAMES else sum(name.encode()) % len(COLOURS)]


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 3.8), **shared: Any
) -> tuple[Figure, Any]:
    """A figure, sized in inches, and its axes in one flat array."""
    figure = Figure(figsize=size, layout="constrained")
    axes = np.ravel(figure.subplots(rows, columns, **shared))
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.2)
    return figure, axes


def save(figure: Figure, stem: Path) -> Path:
    """Write a PDF with embedded fonts and a PNG, and return the path of the PNG."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(stem.with_suffix(".png"), dpi=130)
    figure.set_layout_engine("none")
    with mpl.rc_context({"pdf.fonttype": 42}):
        figure.savefig(stem.with_suffix(".pdf"), dpi=300, metadata={"CreationDate": None})
    return stem.with_suffix(".png")
