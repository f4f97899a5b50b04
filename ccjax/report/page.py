"""`report.html`, which stands alone, and the figures and tables as files beside it."""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from ccjax.base.files import write_text
from ccjax.report import figures, style, tables
from ccjax.report.text import percent, probes
from ccjax.runs.outcome import Outcome

# The heading and the format of each further figure.
DETAILS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "top1": ("Top-1", percent),
    "best_in_candidates": ("Best in candidates", percent),
    "mean_loss_db": ("Mean loss (dB)", probes),
    "p95_loss_db": ("95th percentile (dB)", probes),
    "spectral_efficiency": ("Net bit/s/Hz", probes),
    "rounds_per_slot": ("Rounds/slot", probes),
    "sweeps_per_slot": ("Slots swept", percent),
    "partial_sweeps_per_slot": ("Swept in part", percent),
    "unrecorded_slots": ("Unrecorded", str),
    "searches_per_slot": ("Chart searches/slot", probes),
}
COLUMNS = {
    "Accuracy": "The share of slots whose served pair is within 1 dB of the best pair.",
    "Probes/slot": "Power readings of one beam pair each, per slot, with those of sweeps.",
    "Probes at": "The probes per slot at which the curve of accuracy against probes reaches this.",
    "Top-1": "The share of slots that serve the very best pair.",
    "Best in candidates": "The share of slots in whose rounds the best pair was probed.",
    "Mean loss": "How far the served pair lies under the best, where its power was recorded.",
    "95th percentile": "The loss that all but one slot in twenty stay within.",
    "Net bit/s/Hz": "Spectral efficiency, less the time that probing takes. It needs simulation.",
    "Rounds/slot": "Batches of probes, each chosen before its results are known. Sweeps are apart.",
    "Slots swept": "The share of slots with a sweep, whether of every pair or of some.",
    "Swept in part": "The share of slots with a sweep of only the site's likelier pairs.",
    "Unrecorded": "Slots whose served pair has no power in the survey. They count as misses.",
    "Chart searches": "Searches for the nearest labelled point of the chart, per slot.",
    "Scans": "The beams in a candidate set, for each end of the link or summed over both.",
    "Previous best pair": "Whether the tracker is given the true one, or has to track it.",
    "E_ps": "Beams that the chart located wrongly (eq. 37).",
    "E_pd": "Best beams that were not in the candidate set (eq. 38).",
    "N_s": "Beams that were scanned, in all (eq. 39).",
    "zeta": "Slots in which the table held nothing near the chart point (eq. 39).",
    "Method": "The tracker's own chart, or PCA of its input.",
    "Trustworthiness": "How far neighbours on the chart are true neighbours: 1 is best.",
    "Continuity": "How far true neighbours stay neighbours on the chart: 1 is best.",
    "Kruskal stress": "How much the chart distorts distances: 0 is best.",
}
"""What each column means, by how its heading begins."""


def _legend(table: pd.DataFrame) -> dict[str, str]:
    """The meaning of each of a table's columns."""
    meanings = {name: [x for key, x in COLUMNS.items() if name.startswith(key)] for name in table}
    return {name: found[0] for name, found in meanings.items() if found and name != "Scans are"}


def _tables(metrics: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """The further tables that have rows, under their titles."""
    each = metrics.items()
    rows = {
        "At the operating point": [
            {"Tracker": name}
            | {title: tables.with_interval(f, key, show) for key, (title, show) in DETAILS.items()}
            for name, f in each
        ],
        "With what is learnt in service carried from route to route": [
            {
                "Tracker": name,
                "Accuracy": tables.with_interval(s, "accuracy", percent),
                "Probes/slot": tables.with_interval(s, "probes_per_slot", probes),
            }
            for name, f in each
            if (s := f.get("in_service"))
        ],
        "By the paper's counting, which leaves out sweeps and is no pair count": [
            {
                "Tracker": name,
                "Scans are": "per side" if key.startswith("per_side") else "summed",
                "Previous best pair": key.rsplit("_", 1)[1],
                "Accuracy": percent(reading["accuracy"]),
                "Scans": probes(reading["scans"]),
            }
            | {k: reading.get(k, "") for k in ("E_ps", "E_pd", "N_s", "zeta")}
            for name, f in each
            for key, reading in f.get("paper_counting", {}).items()
        ],
        "Chart quality against true positions": [
            {"Tracker": name, "Method": method}
            | {k.replace("_", " ").capitalize(): f"{v:.3f}" for k, v in quality.items()}
            for name, f in each
            for method, quality in f.get("chart_quality", {}).items()
        ],
    }
    return {title: pd.DataFrame(table) for title, table in rows.items() if table}


def write_report(folder: Path, outcome: Outcome, about: dict[str, Any]) -> None:
    """Write `report.html`, `figures/`, `results.csv` and `results.tex`."""
    job, results = outcome.job, outcome.results
    metrics = outcome.metrics
    drawn = {
        "accuracy_against_probes": (
            "Accuracy against probes (the paper's Fig. 6)",
            figures.accuracy_against_probes(metrics),
        ),
        "map_and_chart": (
            "The map beside the chart (the paper's Fig. 4)",
            figures.map_and_charts(outcome),
        ),
        **{
            f"route_{name}": (
                f"Along a route: {name} (the paper's Fig. 5)",
                figures.along_a_route(name, results[name]),
            )
            for name in dict.fromkeys((job.tracker, "paper"))
            if name in results and not results[name].model.tracker.uses_wide_beams
        },
        "loss_cdf": ("Loss at the operating point", figures.loss_cdf(results)),
        "tuning": ("Tuning, until more trials stop helping", figures.tuning_curves(metrics)),
        "training": ("Training", figures.training_curves(outcome.histories)),
    }
    images = {
        title: (
            base64.b64encode(style.save(figure, folder / "figures" / stem).read_bytes()).decode(),
            figure.get_figwidth() <= style.COLUMN_IN,
        )
        for stem, (title, figure) in drawn.items()
        if figure is not None
    }
    main = tables.results_table(metrics)
    write_text(folder / "results.csv", tables.numbers_table(metrics).to_csv(index=False))
    write_text(folder / "results.tex", tables.latex(main))
    template = Environment(loader=PackageLoader("ccjax.report", ""), autoescape=True).get_template(
        "page.html.j2"
    )
    page = template.render(
        job=job,
        source=Path(job.data.path or job.scene.name).name,
        own=metrics[job.tracker],
        splits=outcome.splits,
        main=main,
        all_in=tables.results_table(metrics, all_in=True),
        caveats=tables.caveats(metrics, outcome.distance_m),
        legend=_legend,
        footnote=tables.FOOTNOTE,
        tables=_tables(metrics),
        images=images,
        about=about,
        settings=json.dumps(about["config"], indent=1),
    )
    write_text(folder / "report.html", page)
