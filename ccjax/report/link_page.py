"""The report of one log: how a link on a rig went, as in the paper's Fig. 11."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter

from ccjax.base.errors import InputError
from ccjax.base.files import write_text
from ccjax.report import style
from ccjax.report.text import print_table, probes
from ccjax.survey.readers.probe_log import read_served
from ccjax.trackers.reasons import IN_WORDS, Reason

FILES = "link.html", "link.png", "link.pdf"
MOST_POINTS = 4000  # along a curve; a longer log is drawn in groups of slots
COST_WINDOWS = 50  # the moving average of the cost spans one of this many parts of the log
MARKERS = dict(zip(Reason, "*ovxDs+", strict=True))


def _reasons(slots: pd.DataFrame) -> pd.Series:
    """The `Reason` of each slot that swept."""
    names = {reason.name.lower(): reason for reason in Reason}
    return slots.sweep.dropna().map(lambda name: names.get(name, Reason.UNKNOWN))


def summary(slots: pd.DataFrame) -> dict[str, str]:
    """The figures of a whole log, as text."""
    power_db, estimates = slots.power_db.dropna(), slots.estimated_accuracy.dropna()
    rows = {"Slots": f"{len(slots):,}"}
    if np.isfinite(duration_s := slots.time_s.max() - slots.time_s.min()):
        rows["Duration"] = f"{duration_s:,.1f} s"
    if len(power_db):
        rows["Served power, mean"] = f"{power_db.mean():.2f} dB"
        rows["Served power, range"] = f"{power_db.min():.2f} to {power_db.max():.2f} dB"
    rows["Slots with no reading of the served pair"] = f"{len(slots) - len(power_db):,}"
    rows["Probes per slot"] = probes(slots.probes.mean())
    rows["Failed readings"] = f"{slots.failed.sum():,}"
    if len(estimates):
        rows["Estimated accuracy at the end"] = f"{estimates.iloc[-1]:.1%}"
    for reason, count in _reasons(slots).value_counts().items():
        rows[f"Sweeps where {IN_WORDS[reason]}"] = f"{count:,}"
    return rows


def _draw(slots: pd.DataFrame) -> Figure:
    estimated, stride = slots.estimated_accuracy.notna().any(), 1 + len(slots) // MOST_POINTS
    heights = (3, 2, 1.6, 1.6)[: 3 + estimated]
    figure, axes = style.panels(
        len(heights), 1, (style.PAGE_IN, 0.7 * sum(heights)), sharex=True, height_ratios=heights
    )
    grouped = slots.power_db.groupby(slots.index // stride * stride).agg(["min", "median", "max"])
    axes[0].fill_between(grouped.index, grouped["min"], grouped["max"], color="0.8", lw=0)
    axes[0].plot(grouped["median"], "k-", lw=0.8, label="served pair")
    for number, swept in slots.power_db.groupby(_reasons(slots)):
        reason = Reason(int(number))
        look = {"ms": 4, "mfc": "none", "mew": 0.8, "color": f"C{reason}"}
        label = f"sweep: {reason.name.lower()}"
        axes[0].plot(swept.iloc[::stride], MARKERS[reason], ls="", label=label, **look)
    for end, marker in (("tx", "."), ("rx", "x")):
        axes[1].plot(slots[end].iloc[::stride], marker, ms=2, mew=0.5, label=end)
    axes[1].legend(loc="lower right", bbox_to_anchor=(1, 0.93), ncols=2, frameon=False)
    axes[1].yaxis.set_major_locator(MaxNLocator(4, integer=True))
    window = max(len(slots) // COST_WINDOWS, 1)
    cost = slots.probes.rolling(window, center=True, min_periods=1).mean()
    axes[2].semilogy(cost.iloc[::stride], "k-", lw=0.8)
    axes[2].yaxis.set_major_formatter(ScalarFormatter())
    axes[2].minorticks_off()
    axes[2].set_ylim(0.8, max(12, 1.3 * cost.max()))
    if estimated:
        axes[3].plot(slots.estimated_accuracy.iloc[::stride], "k-", lw=0.8)
        axes[3].yaxis.set_major_formatter(PercentFormatter(1, 0))
    labels = "Received power (dB)", "Served beam", "Probes\nper slot", "Estimated\naccuracy"
    for ax, label in zip(axes, labels, strict=False):
        ax.set_ylabel(label)
    axes[-1].set_xlabel("Slot")
    style.legend_below(figure, axes[0], columns=4)
    return figure


def write_link_report(log: Path, folder: Path) -> Path:
    """Print a log's figures, write its page and its figure, and return the path of the page."""
    if folder.is_file() or {path.name for path in folder.glob("*")} not in (set(), set(FILES)):
        raise InputError(f"out={folder}: it holds something else; choose another folder")
    rows = summary(slots := read_served(log))
    image = style.save(_draw(slots), folder / "link").read_bytes()
    templates = Environment(loader=PackageLoader("ccjax.report", ""), autoescape=True)
    page = templates.get_template("link_page.html.j2").render(
        name=log.name, rows=rows, image=base64.b64encode(image).decode()
    )
    write_text(folder / FILES[0], page)
    print_table(pd.DataFrame(rows.items(), columns=[log.name, ""]))
    return folder / FILES[0]
