"""Rebuild the weights of `adaptive`. Run again with the same folder, it goes on from there."""

import argparse
import json
from functools import partial
from pathlib import Path

from ccjax.base.caches import use_compilation_cache
from ccjax.base.files import write_text
from ccjax.base.progress import show_progress

ROLLOUTS = 2000  # 15 million rounds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ccjax.pretraining", description=__doc__)
    parser.add_argument(
        "out", type=Path, help="the folder for the weights, the log and checkpoints"
    )
    parser.add_argument("--rollouts", type=int, default=ROLLOUTS)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    show_progress()
    use_compilation_cache()

    from ccjax.pretraining.fit import pretrain
    from ccjax.pretraining.lives import training_links
    from ccjax.runs.stages import Stages
    from ccjax.trackers.adaptive.fit import WEIGHTS, save_weights

    links = training_links()
    code = [path.read_bytes() for path in sorted(WEIGHTS.parent.glob("*.py"))]
    stages = Stages(given.out).given(links, given.rollouts, given.seed, pretrain, code)
    params, history = stages.once(
        "pretrained", partial(pretrain, links, given.rollouts, given.seed)
    )
    save_weights(given.out / WEIGHTS.name, params)
    write_text(given.out / "training.json", json.dumps(history))
    print(f"Wrote {given.out / WEIGHTS.name}")


if __name__ == "__main__":
    main()
