"""`report.html`, which stands alone, and the figures and tables as files beside it."""

import base64
import json
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from ccjax.base.files import write_text
from ccjax.report import figures, style, tables
from ccjax.report.text import percent, probes
from ccjax.runs.outcome import Outcome

# The heading and the format of each further figure.
DETAILS = {
    "top1": ("Top-1", percent),
    "best_in_candidates": ("Best in candidates", percent),
    "mean_loss_db": ("Mean loss (dB)", probes),
    "p95_loss_db": ("95th percentile (dB)", probes),
    "spectral_efficiency": ("Net bit/s/Hz", probes),
    "rounds_per_slot": ("Rounds/slot", probes),
    "sweeps_per_slot": ("Slots swept", percent),
    "searches_per_slot": ("Chart searches/slot", probes),
}


def _tables(metrics: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """The further tables that have rows, under their titles."""
    each = metrics.items()
    rows = {
        "At the operating point": [
            {"Tracker": name} | {title: show(f.get(key)) for key, (title, show) in DETAILS.items()}
            for name, f in each
        ],
        "With the table carried from route to route": [
            {
                "Tracker": name,
                "Accuracy": percent(s["accuracy"]),
                "Probes/slot": probes(s["probes_per_slot"]),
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
            "Accuracy against probes (Fig. 6)",
            figures.accuracy_against_probes(metrics),
        ),
        "map_and_chart": ("The map beside the chart (Fig. 4)", figures.map_and_charts(outcome)),
        **{
            f"route_{name}": (
                f"Along a route: {name} (Fig. 5)",
                figures.along_a_route(name, results[name]),
            )
            for name in dict.fromkeys((job.tracker, "paper"))
            if name in results and not results[name].model.tracker.uses_wide_beams
        },
        "loss_cdf": ("Loss at the operating point", figures.loss_cdf(results)),
        "training": ("Training", figures.training_curves(outcome.histories)),
    }
    images = {
        title: base64.b64encode(style.save(figure, folder / "figures" / stem).read_bytes()).decode()
        for stem, (title, figure) in drawn.items()
        if figure is not None
    }
    main = tables.results_table(metrics, intervals=True)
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
        footnote=tables.FOOTNOTE,
        tables=_tables(metrics),
        images=images,
        about=about,
        settings=json.dumps(about["config"], indent=1),
    )
    write_text(folder / "report.html", page)
