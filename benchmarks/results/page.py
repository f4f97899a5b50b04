"""From the finished runs to docs/results.md and its figure."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import plan
from jinja2 import Template

from ccjax.report import style
from ccjax.report.figures import draw_curves
from ccjax.report.text import percent, probes

Metrics = dict[str, Any]
SURVEYS = [f"deepsense{number}" for number in plan.SURVEYS]
OURS = "recurrent"
PUBLISHED_AIDED = "mlp", "forest", "fingerprint"


def markdown(rows: list[dict[str, Any]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def cost(figures: Metrics, level: float, part: str | None = None) -> float:
    """Probes at an accuracy. One that is never reached costs a full sweep."""
    return (figures[part] if part else figures)["probes_at"][str(level)] or figures["pairs"]


def title(site: str) -> str:
    return site.replace("deepsense", "DS ") if site in SURVEYS else site.capitalize()


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


class Results:
    """Each method gives one table of the page."""

    def __init__(self, out: Path) -> None:
        self.out = out

    def run(self, name: str) -> Metrics:
        return json.loads((self.out / plan.slug(name) / "metrics.json").read_bytes())

    def seeds(self, site: str) -> list[Metrics]:
        return [self.run(f"{site}-{seed}") for seed in plan.SEEDS]

    def mean(self, site: str, name: str, level: float) -> float:
        """Over the seeds that the tracker was run with."""
        return float(np.mean([cost(m[name], level) for m in self.seeds(site) if name in m]))

    def best(self, site: str, level: float, aided: bool = False) -> tuple[float, str]:
        rivals = [n for n, f in self.run(f"{site}-0").items() if f["position_aided"] == aided]
        return min((self.mean(site, name, level), name) for name in rivals if name != OURS)

    def every_tracker(self, level: float) -> str:
        runs = {site: self.run(f"{site}-0") for site in (*plan.SCENES, *SURVEYS)}
        return markdown(
            [
                {"Tracker": f"`{name}`" + " \\*" * figures["position_aided"]}
                | {
                    title(s): probes(m[name]["probes_at"][str(level)]) if name in m else ""
                    for s, m in runs.items()
                }
                for name, figures in runs["munich"].items()
            ]
        )

    def munich_at_99(self) -> str:
        return ", ".join(probes(m[OURS]["probes_at"]["0.99"]) for m in self.seeds("munich"))

    def scenes(self) -> str:
        rows = []
        for site in plan.SCENES:
            ours, paper = (self.mean(site, name, 0.98) for name in (OURS, "paper"))
            (free, rival), (aided, guide) = (self.best(site, 0.98, a) for a in (False, True))
            each = ", ".join(probes(cost(m[OURS], 0.98)) for m in self.seeds(site))
            shares = (ours / paper, 0.25), ((ours - 1) / (free - 1), 0.5), (ours / aided, 1)
            of = [f"{share:.2f}, {verdict(share <= most)}" for share, most in shares]
            extra = f"of `{rival}`'s {probes(free - 1)}: {of[1]}"
            rows.append(
                {
                    "Scene": title(site),
                    "`recurrent` (each seed)": f"{probes(ours)} ({each})",
                    "Share of `paper`'s; target ¼": f"of {probes(paper)}: {of[0]}",
                    "Of the best position-free rival's extra probes; ½": extra,
                    "Of the best aided one's; 1": f"of `{guide}`'s {probes(aided)}: {of[2]}",
                }
            )
        return markdown(rows)

    def surveys(self) -> str:
        rows = [{"Survey": title(site)} for site in SURVEYS] + [{"Survey": "Geometric mean"}]
        for level in (0.95, 0.98):
            names = (
                f"`recurrent` at {level:.0%}",
                f"Best rival at {level:.0%}",
                f"Share at {level:.0%}",
            )
            shares = []
            for row, site in zip(rows, SURVEYS, strict=False):
                ours, (theirs, rival) = self.mean(site, OURS, level), self.best(site, level)
                shares.append((ours - 1) / (theirs - 1))
                cells = (
                    probes(ours),
                    f"`{rival}` {probes(theirs)}",
                    f"{shares[-1]:.2f}, {verdict(shares[-1] <= 1)}",
                )
                row |= zip(names, cells, strict=True)
            share = np.exp(np.log(shares).mean())
            rows[-1] |= zip(names, ("", "", f"{share:.2f}, {verdict(share <= 0.5)}"), strict=True)
        return markdown(rows)

    def hindsight(self) -> str:
        rows = []
        for number, site in zip(plan.SURVEYS, SURVEYS, strict=True):
            metrics = self.run(f"hindsight{number}")
            rows.append(
                {"Survey": title(site)}
                | {
                    f"`{name}`": " / ".join(probes(cost(figures, level)) for level in (0.95, 0.98))
                    for name, figures in metrics.items()
                }
            )
        return markdown(rows)

    def conditions(self) -> str:
        rows = []
        for name in (*plan.RETRAINED, plan.STRICT, "All-in", *plan.CONDITIONS):
            metrics, part = self.run(name), "all_in" if name == "All-in" else None
            ours = cost(metrics[OURS], 0.95, part)
            theirs, rival = min((cost(f, 0.95, part), n) for n, f in metrics.items() if n != OURS)
            most = 0.5 if name.startswith(("Withheld", "All-in")) else 1
            own = metrics[OURS][part] if part else metrics[OURS]
            cells = (
                probes(ours),
                f"`{rival}` {probes(theirs)}",
                f"{ours / theirs:.2f}",
                f"{most:g}, {verdict(ours <= most * theirs)}",
            )
            if min(ours, theirs) == metrics[OURS]["pairs"]:
                cells = "–", "–", "–", "none reaches 95%"
            names = "`recurrent`", "Best position-free rival", "Share", "Target"
            rows.append({"Condition": name} | dict(zip(names, cells, strict=True)))
            rows[-1]["Its accuracy when set to 95%"] = percent(own["accuracy"])
        return markdown(rows)

    def promises(self) -> str:
        groups = {title(site): ([site], 1) for site in plan.SCENES} | {
            "Surveys, pooled": (SURVEYS, 2)
        }
        rows = []
        for name, (sites, points) in groups.items():
            runs = [m[OURS] for site in sites for m in self.seeds(site)]
            rows.append({"Data": name, "Points allowed": points})
            for level in (0.95, 0.98):
                got = np.average(
                    [f["accuracy_for"][str(level)] for f in runs],
                    weights=[f["slots"] for f in runs],
                )
                rows[-1][f"Set to {level:.0%}"] = (
                    f"{percent(got)}, {verdict(got >= level - points / 100)}"
                )
        return markdown(rows)

    def ablation(self) -> str:
        rows = []
        for name in (*plan.ABLATIONS, plan.ONE_ROUND):
            figures = self.run(f"ablation {name}")[OURS]
            quality = figures["chart_quality"]["chart"]
            rows.append(
                {
                    "Variant": name,
                    "At 95%": probes(cost(figures, 0.95)),
                    "At 98%": probes(cost(figures, 0.98)),
                    "At 98% on validation": probes(figures["validation_probes_at_target"]),
                    "Trustworthiness": f"{quality['trustworthiness']:.3f}",
                }
            )
        return markdown(rows)

    def table_in_service(self) -> str:
        fresh = self.run("Withheld squares")[OURS]
        ways = {"Each route afresh": fresh, "Table carried on": fresh["in_service"]}
        cells = {
            k: f"{percent(f['accuracy'])} at {probes(f['probes_per_slot'])}"
            for k, f in ways.items()
        }
        return markdown([cells])

    def savings(self) -> str:
        rows = []
        for site in (*plan.SCENES, *SURVEYS):
            metrics, level = self.run(f"{site}-0"), 0.95 if site in SURVEYS else 0.98
            paper, aided = (
                cost(metrics["paper"], level),
                [cost(metrics[n], level) for n in PUBLISHED_AIDED],
            )
            theirs = {"the best of the three": min(aided), "the worst": max(aided)}
            theirs |= {f"`{name}`": cost(metrics[name], level) for name in ("bfs", "markov")}
            rows.append(
                {"Site": title(site)}
                | {f"Of {name}": f"{paper / value:.2f}" for name, value in theirs.items()}
                | {"Searches a slot; `bfs` makes 2": f"{metrics['paper']['searches_per_slot']:.3f}"}
            )
        return markdown(rows)

    def paper_counting(self) -> str:
        readings = self.run("munich-0")["paper"]["paper_counting"]
        return markdown(
            [
                {
                    "Scans are": "for each side" if key.startswith("per_side") else "summed",
                    "Previous best pair": key.rsplit("_", 1)[1],
                    "Accuracy": percent(reading["accuracy"]),
                    "Scans": probes(reading["scans"]),
                }
                for key, reading in readings.items()
            ]
        )

    def paper_choices(self) -> str:
        rows = []
        for name in plan.PAPER_VARIANTS:
            figures = self.run("munich-0" if name == "Default" else f"paper {name}")["paper"]
            rows.append(
                {
                    "Variant": name,
                    "By the paper's counting": percent(figures["paper_accuracy"]),
                    "Scans a side": probes(figures["paper_scans"]),
                    "Probes at 95%": probes(cost(figures, 0.95)),
                    "At 98% on validation": probes(figures["validation_probes_at_target"]),
                }
            )
        return markdown(rows)


def write_page(out: Path, docs: Path) -> None:
    results = Results(out)
    template = Template(Path(__file__).with_name("page.md.j2").read_text("utf-8"))
    (docs / "results.md").write_text(template.render(r=results, probes=probes) + "\n", "utf-8")
    figure, axes = style.panels(1, 3, (11, 3.5), sharey=True)
    for ax, site in zip(axes, ("munich", "florence", "deepsense4"), strict=True):
        metrics = results.run(f"{site}-0")
        shown = OURS, "paper", "markov", "lstm", "neighbour", "fingerprint2"
        draw_curves(ax, {name: metrics[name] for name in shown})
        ax.set(title=title(site).replace("DS", "DeepSense"), xlim=(0.95, 64))
        ax.label_outer()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    (docs / "figures").mkdir(exist_ok=True)
    figure.savefig(docs / "figures" / "accuracy_against_probes.png", dpi=110)
