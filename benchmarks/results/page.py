"""From the finished runs to docs/results.md and its figure. What has not been run is left out."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import plan
from jinja2 import Template

from ccjax.report import style
from ccjax.report.figures import draw_curves
from ccjax.report.tables import with_interval as bracketed
from ccjax.report.text import percent, probes
from ccjax.runs.folder import METRICS, is_finished
from ccjax.trackers.options import WITHOUT_SURVEY

Metrics = dict[str, Any]
SURVEYS = [f"deepsense{number}" for number in plan.SURVEYS]
OURS = "recurrent"
PUBLISHED_AIDED = "mlp", "forest", "fingerprint"
DRAWN = OURS, "paper", "markov", "lstm", "fingerprint2"


def markdown(rows: list[dict[str, Any]]) -> str:
    """A table, or nothing if it has no rows."""
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)] if rows else []
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def cost(runs: list[Metrics], level: float) -> float:
    """The mean probes at an accuracy. One that is never reached costs a full sweep."""
    return float(
        np.mean([figures["probes_at"][str(level)] or figures["pairs"] for figures in runs])
    )


def with_interval(runs: list[Metrics], level: float) -> str:
    """Probes at an accuracy and the ends of their interval, each a mean over the runs."""
    cells = [(f["probes_at"][str(level)], *f["intervals"][f"probes_at_{level}"]) for f in runs]
    mean, low, high = (probes(None if None in x else np.mean(x)) for x in zip(*cells, strict=True))
    return mean if mean == probes(None) else f"{mean} [{low}, {high}]"


def title(site: str) -> str:
    return site.replace("deepsense", "DeepSense ") if site in SURVEYS else site.capitalize()


def usual_level(site: str) -> float:
    return 0.95 if site in SURVEYS else 0.98


class Results:
    """Each method gives one table of the page."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.sites = [site for site in (*plan.SCENES, *SURVEYS) if self.seeds(site)]

    def run(self, name: str) -> Metrics | None:
        folder = self.out / plan.slug(name)
        return json.loads((folder / METRICS).read_bytes()) if is_finished(folder) else None

    def seeds(self, site: str) -> list[Metrics]:
        return [metrics for seed in plan.SEEDS if (metrics := self.run(f"{site}-{seed}"))]

    def of(self, site: str, name: str) -> list[Metrics]:
        return [metrics[name] for metrics in self.seeds(site) if name in metrics]

    def share(self, site: str, name: str, other: str) -> float:
        """One tracker's probes over another's, on the seeds that both have."""
        both = [metrics for metrics in self.seeds(site) if name in metrics and other in metrics]
        own, theirs = (cost([m[each] for m in both], usual_level(site)) for each in (name, other))
        return own / theirs

    def best(self, site: str, aided: bool) -> tuple[float, str]:
        rivals = [n for n, f in self.seeds(site)[0].items() if f["position_aided"] == aided]
        return min((self.share(site, name, OURS), name) for name in rivals if name != OURS)

    def about_sites(self) -> str:
        rows = []
        for site in self.sites:
            about = json.loads((self.out / f"{site}-0" / "run.json").read_bytes())
            own, near = self.of(site, OURS), about["distance_to_training_m"]
            rows.append(
                {
                    "Site": title(site),
                    "Pairs": own[0]["pairs"],
                    "Test slots": f"{own[0]['slots']:,}",
                    "Seeds": len(own),
                    "From the nearest training slot, median": f"{near['median']:.2f} m",
                    "90th percentile": f"{near['p90']:.2f} m",
                }
            )
        return markdown(rows)

    def every_tracker(self, measured: bool, *levels: float) -> str:
        sites = [site for site in self.sites if (site in SURVEYS) == measured]
        return markdown(
            [
                {"Tracker": f"`{name}`" + " \\*" * figures["position_aided"]}
                | {
                    title(site) + f" at {level:.0%}" * (len(levels) > 1): with_interval(
                        self.of(site, name)[:1], level
                    )
                    for site in sites
                    for level in levels
                }
                for name, figures in (self.seeds(sites[0])[0] if sites else {}).items()
            ]
        )

    def leading(self) -> str:
        """The trackers that have every seed, on the sites that have several."""
        return markdown(
            [
                {"Site": title(site), "At": f"{level:.0%}"}
                | {f"`{n}`": with_interval(self.of(site, n), level) for n in (OURS, *plan.LEADING)}
                for site in self.sites
                for level in sorted({0.95, usual_level(site)})
                if len(self.seeds(site)) > 1
            ]
        )

    def leads(self) -> str:
        rows = []
        for site in self.sites:
            row = {"Site": title(site), "At": f"{usual_level(site):.0%}"}
            for aided, heading in ((False, "Best rival without a position"), (True, "With one")):
                share, rival = self.best(site, aided)
                row[heading] = f"`{rival}`, {share:.2f}×"
            rows.append(row)
        return markdown(rows)

    def promises(self) -> str:
        return markdown(
            [
                {"Site": title(site)}
                | {
                    f"Set to {level:.0%}": ", ".join(
                        percent(figures["accuracy_for"][str(level)])
                        for figures in self.of(site, OURS)
                    )
                    for level in (0.95, 0.98)
                }
                for site in self.sites
            ]
        )

    def rivals_promises(self) -> str:
        return markdown(
            [
                {"Site": title(site)}
                | {
                    f"`{name}`": ", ".join(percent(f["accuracy"]) for f in self.of(site, name))
                    for name in ("paper", "markov", "lstm")
                }
                for site in self.sites
            ]
        )

    def _cold(self) -> dict[str, Metrics]:
        found = {site: self.run(f"{site}-cold") for site in (*plan.SCENES, *SURVEYS)}
        return {site: metrics for site, metrics in found.items() if metrics}

    def cold_starts(self, all_in: bool) -> str:
        return markdown(
            [
                {
                    "Site": title(site),
                    "Set to": f"{float(target):.0%}",
                    "Accuracy": bracketed(found, "accuracy", percent),
                    "Its own estimate": percent(found["estimated_accuracy"]),
                    "Probes": bracketed(found, "probes_per_slot", probes),
                }
                for site, metrics in self._cold().items()
                for own in [metrics["adaptive"]]
                for target, found in (own["all_in"] if all_in else own)["set_to"].items()
            ]
        )

    def cold_rivals(self) -> str:
        rows = []
        for site, metrics in self._cold().items():
            for level in sorted({0.95, usual_level(site)}):
                names = "adaptive", *WITHOUT_SURVEY
                own, *theirs = (cost([metrics[name]], level) - 1 for name in names)
                rows.append(
                    {"Site": title(site), "At": f"{level:.0%}"}
                    | {f"`{name}`": with_interval([metrics[name]], level) for name in names}
                    | {"Share of extra probes": f"{own / min(theirs):.2f}"}
                )
        return markdown(rows)

    def learning(self) -> str:
        """Munich's cold start, part by part."""
        set_to = self._cold()["munich"]["adaptive"]["set_to"]
        return markdown(
            [
                {"Slots": f"{parts[0]['from']:,} to {parts[0]['until']:,}"}
                | {
                    f"Set to {float(target):.0%}": f"{percent(part['accuracy'])} at "
                    + probes(part["probes_per_slot"])
                    for target, part in zip(set_to, parts, strict=True)
                }
                for parts in zip(*(found["learning"] for found in set_to.values()), strict=True)
            ]
        )

    def filled(self) -> str:
        both = self._cold()["munich"] | (self.run(plan.FILLED) or {"adaptive": None})
        return markdown(
            [
                {"Tracker": f"`{name}`"}
                | {f"At {level:.0%}": with_interval([both[name]], level) for level in (0.95, 0.98)}
                for name in (OURS, "adaptive")
                if both["adaptive"]
            ]
        )

    def conditions(self) -> str:
        rows = []
        for name in (*plan.RETRAINED, plan.STRICT, plan.ALL_IN, *plan.CONDITIONS):
            if metrics := self.run(name):
                parts = {n: f["all_in"] if name == plan.ALL_IN else f for n, f in metrics.items()}
                rows.append(
                    {"Condition": name}
                    | {f"`{n}`": with_interval([part], 0.95) for n, part in parts.items()}
                    | {f"`{OURS}` set to 95%": percent(parts[OURS]["accuracy"])}
                )
        return markdown(rows)

    def ablation(self) -> str:
        rows = []
        for name in (*plan.ABLATIONS, plan.ONE_ROUND):
            if metrics := self.run(f"ablation {name}"):
                quality = metrics[OURS]["chart_quality"]["chart"]
                rows.append(
                    {"Variant": name}
                    | {f"At {x:.0%}": with_interval([metrics[OURS]], x) for x in (0.95, 0.98)}
                    | {"Trustworthiness": f"{quality['trustworthiness']:.3f}"}
                )
        return markdown(rows)

    def savings(self) -> str:
        rows = []
        for site in self.sites:
            first, level = self.seeds(site)[0], usual_level(site)
            aided = sorted(PUBLISHED_AIDED, key=lambda name: cost([first[name]], level))
            others = {"the best of the three": aided[0], "the worst": aided[-1]}
            others |= {f"`{name}`": name for name in ("bfs", "ekf", "markov")}
            paper = self.of(site, "paper")
            rows.append(
                {"Site": title(site)}
                | {f"Of {as_}": f"{self.share(site, 'paper', n):.2f}" for as_, n in others.items()}
                | {"Searches a slot": f"{np.mean([f['searches_per_slot'] for f in paper]):.3f}"}
            )
        return markdown(rows)

    def paper_counting(self) -> str:
        return markdown(
            [
                {
                    "Scans are": "for each side" if key.startswith("per_side") else "summed",
                    "Previous best pair": key.rsplit("_", 1)[1],
                    "Accuracy": percent(reading["accuracy"]),
                    "Scans": probes(reading["scans"]),
                }
                for figures in self.of("munich", "paper")[:1]
                for key, reading in figures["paper_counting"].items()
            ]
        )

    def paper_choices(self) -> str:
        rows = [
            {
                "Variant": name,
                "By the paper's counting": percent(metrics["paper"]["paper_accuracy"]),
                "Scans a side": probes(metrics["paper"]["paper_scans"]),
                "Probes at 95%": with_interval([metrics["paper"]], 0.95),
            }
            for name in plan.PAPER_VARIANTS
            if (metrics := self.run("munich-0" if name == "Default" else f"paper {name}"))
        ]
        return markdown(rows) if len(rows) > 1 else ""


def write_page(out: Path, docs: Path) -> None:
    results = Results(out)
    text = Path(__file__).with_name("page.md.j2").read_text("utf-8")
    page = Template(text, trim_blocks=True).render(r=results)
    (docs / "results.md").write_text(page.rstrip() + "\n", "utf-8")
    sites = [site for site in ("munich", "florence", "deepsense4") if site in results.sites]
    figure, axes = style.panels(1, len(sites), (style.PAGE_IN, 2.9), sharey=True)
    for ax, site in zip(axes, sites, strict=True):
        draw_curves(ax, {name: results.of(site, name)[0] for name in DRAWN})
        ax.set(title=title(site), xlim=(0.95, 32))
        ax.label_outer()
    style.legend_below(figure, axes[0], len(DRAWN))
    drawn = style.save(figure, out / "accuracy_against_probes")
    (docs / "figures").mkdir(exist_ok=True)
    shutil.copy(drawn, docs / "figures")
    if results.run("munich-cold"):
        shutil.copy(out / "munich-cold" / "figures" / "cold_start.png", docs / "figures")
