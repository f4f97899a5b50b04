"""The runs behind the results page: a name for each, and its command."""

from pathlib import Path

from jobs import Plan

from ccjax.trackers.options import WITHOUT_SURVEY

SCENES = "munich", "florence", "etoile"
SURVEYS = 1, 2, 4, 6, 8
SEEDS = 0, 1, 2
SPLIT = ["data.validation_share=0.125", "data.test_share=0.25"]
BRIEF = ["all_in=false", "in_service=false"]
LEADING = "paper", "markov", "neighbour"  # the rivals that have every seed
STRONGEST = "rivals=[paper,markov,lstm]"  # of the position-free ones, in a city
CONDITIONS = {
    "One round a slot": ["max_rounds=1"],
    "Moving blockers": ["condition=blockers"],
    "Tall blockers": ["condition=tall_blockers"],
    "2 dB reading error": ["condition=noisy"],
    "Readings in 1 dB steps": ["condition=coarse"],
    "Twice the speed": ["scene.speed_mps=[10,24]"],
    "Half the speed": ["scene.speed_mps=[2.5,6]"],
    "2° of posture error": ["condition.posture_error_deg=2"],
    "Rotation with posture error": ["condition=posture"],
    "Feedback one slot late": ["feedback_delay=1"],
}
RETRAINED = {
    "A tenth of the training routes": ["data.train_fraction=0.1", *BRIEF],
    "Withheld squares": ["data.withheld_share=0.333", "all_in=false"],
}
FILLED = "munich-filled"
ALL_IN = "All-in"
STRICT = "Withheld from validation too"
ABLATIONS = {
    "All of it": [],
    "Without history": ["history=false"],
    "Without closed-loop training": ["closed_loop=false"],
    "Without the triplet loss": ["triplet=0"],
    "2 axes": ["axes=2"],
    "4 axes": ["axes=4"],
    "8 axes": ["axes=8"],
}
ONE_ROUND = "Without the second round"
ABLATION_STEPS = 1500
PAPER_VARIANTS = {
    "Default": [],
    "Without τ": ["trackers.paper.features.time=false"],
    "Second moment over two slots": [
        "trackers.paper.features._target_=ccjax.chart.features.Moment",
        "trackers.paper.features.window=2",
    ],
    "Per-side sets": ["trackers.paper.sets=per_side"],
    "Decoder's output as the next input": ["trackers.paper.next_input=decoder"],
    "Table III in full": ["+exp=paper"],
}


def slug(name: str) -> str:
    """A run's folder name."""
    return "-".join(
        "".join(c if c.isascii() and c.isalnum() else " " for c in name.lower()).split()
    )


def _survey(deepsense: Path, number: int) -> Path:
    suffix = ".npz" if any(deepsense.glob("*.npz")) else ""
    (path,) = deepsense.glob(f"[sS]cenario{number}{suffix}")
    return path


def _sites(deepsense: Path, seed: int) -> Plan:
    """Every tracker on every site with the first seed, and the leading ones with the others."""
    rivals = "+exp=compare" if seed == SEEDS[0] else f"rivals=[{','.join(LEADING)}]"
    runs, common = {}, [rivals, f"seed={seed}", *BRIEF]
    for scene in SCENES:
        runs[f"{scene}-{seed}"] = ["train", f"scene={scene}", *SPLIT, *common]
    for number in SURVEYS:
        data = f"data.path={_survey(deepsense, number)}", "target_accuracy=0.95"
        runs[f"deepsense{number}-{seed}"] = ["train", *data, *common]
    return runs


def _cold_starts(deepsense: Path) -> Plan:
    """Only Munich, whose figure is shown, has the surveyed `recurrent` as a line."""
    online = f"rivals=[{','.join(WITHOUT_SURVEY)}]"
    runs = {f"{scene}-cold": ["train", f"scene={scene}", online] for scene in SCENES}
    runs["munich-cold"].pop()
    for number in SURVEYS:
        data = f"data.path={_survey(deepsense, number)}"
        runs[f"deepsense{number}-cold"] = ["train", data, online]
    runs = {name: [*command, "+exp=cold_start"] for name, command in runs.items()}
    return runs | {FILLED: ["train", "tracker=adaptive", *SPLIT, *BRIEF]}


def _ablations(out: Path) -> Plan:
    runs = {}
    for name, changes in ABLATIONS.items():
        options = [f"++trackers.recurrent.{x}" for x in (f"steps={ABLATION_STEPS}", *changes)]
        runs[slug(f"ablation {name}")] = ["train", *options, *SPLIT, *BRIEF]
    whole = f"run={out / slug('ablation All of it')}"
    runs[slug(f"ablation {ONE_ROUND}")] = ["evaluate", whole, "max_rounds=1", *BRIEF]
    return runs


def _conditions(out: Path) -> Plan:
    runs, at_95 = {}, [STRONGEST, "target_accuracy=0.95"]
    for name, changes in RETRAINED.items():
        runs[slug(name)] = ["train", *at_95, *SPLIT, *changes]
    munich, withheld = (f"run={out / name}" for name in ("munich-0", slug("Withheld squares")))
    for name, changes in CONDITIONS.items():
        runs[slug(name)] = ["evaluate", munich, *at_95, *changes, *BRIEF]
    runs[slug(ALL_IN)] = ["evaluate", munich, *at_95, "all_in=true"]
    runs[slug(STRICT)] = ["evaluate", withheld, "data.withheld_from_validation=true", *BRIEF]
    return runs


def plan(out: Path, deepsense: Path) -> Plan:
    """Every run, in an order that keeps all cores busy."""
    runs = _sites(deepsense, 0) | _ablations(out) | _conditions(out)
    for name, changes in list(PAPER_VARIANTS.items())[1:]:
        runs[slug(f"paper {name}")] = ["train", "tracker=paper", *changes, *SPLIT, *BRIEF]
    for seed in SEEDS[1:]:
        runs |= _sites(deepsense, seed)
    brief = {name: [*command, "report=false"] for name, command in runs.items()}
    return _cold_starts(deepsense) | brief
