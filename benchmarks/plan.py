"""The runs behind the results page: a name for each, and its command."""

from pathlib import Path

SCENES = "munich", "florence", "etoile"
SURVEYS = 1, 2, 4, 6, 8
SEEDS = 0, 1, 2
SPLIT = ["data.validation_share=0.125", "data.test_share=0.25"]
BRIEF = ["all_in=false", "in_service=false"]
STRONGEST = "rivals=[markov,paper,lstm,neighbour]"
CONDITIONS = {
    "One round a slot": ["max_rounds=1"],
    "Moving blockers": ["condition=blockers"],
    "2 dB reading error": ["condition=noisy"],
    "Readings in 1 dB steps": ["condition=coarse"],
    "Twice the speed": ["scene.speed_mps=[10,24]"],
    "Half the speed": ["scene.speed_mps=[2.5,6]"],
    "Rotation with posture error": ["condition=posture"],
    "Feedback one slot late": ["feedback_delay=1"],
}
RETRAINED = {
    "A tenth of the training routes": ["data.train_fraction=0.1", *BRIEF],
    "Withheld squares": ["data.withheld_share=0.333", "all_in=false"],
}
STRICT = "Withheld from validation too"
ABLATIONS = {
    "All of it": [],
    "Without history": ["history=false"],
    "Without closed-loop training": ["closed_loop=false"],
    "Without the triplet loss": ["triplet=0"],
    "Without the table": ["table=false"],
    "2 axes": ["axes=2"],
    "4 axes": ["axes=4"],
    "8 axes": ["axes=8"],
}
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


def plan(out: Path, deepsense: Path) -> dict[str, list[str]]:
    """Each run's module and overrides. A run that has `run=` needs that one to finish first."""
    runs = {}
    for seed in SEEDS:
        # Later seeds repeat the rivals that can be best, which the first seed shows.
        for scene in SCENES:
            rivals = "+exp=compare" if seed == 0 else "rivals=[paper,markov,fingerprint2]"
            extent = [] if (scene, seed) == ("munich", 0) else BRIEF
            runs[f"{scene}-{seed}"] = [
                "train",
                f"scene={scene}",
                rivals,
                f"seed={seed}",
                *SPLIT,
                *extent,
            ]
        for number in SURVEYS:
            (path,) = (
                deepsense.glob(f"[sS]cenario{number}.npz")
                if any(deepsense.glob("*.npz"))
                else deepsense.glob(f"[sS]cenario{number}")
            )
            rivals = "+exp=compare" if seed == 0 else "rivals=[paper,markov,lstm,ekf,neighbour]"
            runs[f"deepsense{number}-{seed}"] = [
                "train",
                f"data.path={path}",
                rivals,
                f"seed={seed}",
                "target_accuracy=0.95",
                *BRIEF,
            ]
    at_95 = [STRONGEST, "target_accuracy=0.95"]
    for name, changes in RETRAINED.items():
        runs[slug(name)] = ["train", *at_95, *SPLIT, *changes]
    withheld = f"run={out / slug('Withheld squares')}"
    runs[slug(STRICT)] = ["evaluate", withheld, "data.withheld_from_validation=true", *BRIEF]
    for name, changes in CONDITIONS.items():
        runs[slug(name)] = ["evaluate", f"run={out / 'munich-0'}", *at_95, *changes, *BRIEF]
    for name, changes in ABLATIONS.items():
        options = [
            f"++trackers.recurrent.{change}" for change in (f"steps={ABLATION_STEPS}", *changes)
        ]
        extent = ["all_in=false"] if name in ("All of it", "Without the triplet loss") else BRIEF
        runs[slug(f"ablation {name}")] = ["train", *options, *SPLIT, *extent]
    runs["ablation-one-round"] = [
        "evaluate",
        f"run={out / slug('ablation All of it')}",
        "max_rounds=1",
        *BRIEF,
    ]
    for name, changes in list(PAPER_VARIANTS.items())[1:]:
        runs[slug(f"paper {name}")] = ["train", "tracker=paper", *changes, *SPLIT, *BRIEF]
    return runs
