"""What users call, whole."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, main
from whole import OUT, run

from ccjax.survey.readers.npz import write_npz


def write_survey(slots: int) -> None:
    """A beam that wanders over 64, as a table and as an archive."""
    rng, route = np.random.default_rng(0), np.arange(slots) // 100
    angle = 32 + 28 * np.sin(np.cumsum(rng.normal(0.01, 0.02, slots)))
    power_db = -np.minimum(2 * (np.arange(64) - angle[:, None]) ** 2, 25) - 50
    power_db += rng.normal(0, 0.5, power_db.shape)
    write_npz(OUT / "survey.npz", power_db[..., None], route)
    table = pd.DataFrame(power_db).add_prefix("beam_").assign(route=route)
    table.to_csv(OUT / "survey.csv", float_format="%.2f")


def rows() -> Iterator[Row]:
    write_survey(10_000)
    yield run("help", "train --help")
    yield run("config_error", "train target_accuracy=98", fails=True)
    yield run("config_error_in_a_tracker", "train trackers.recurrent.hidden=0", fails=True)
    for kind in ("npz", "csv"):
        yield run(f"describe_{kind}", f"describe data.path=survey.{kind}")
    with tempfile.TemporaryDirectory() as folder:
        cache, measured = Path(folder), "data.path=survey.npz target_accuracy=0.95"
        for state in ("cold", "warm"):
            yield run(
                f"main_job_{state}", "train +exp=raytrace overwrite=true hydra.run.dir=main", cache
            )
        for name in ("recurrent", "paper"):
            yield run(f"export_{name}", f"export run=main tracker={name} out={name}", cache)
        yield run(
            "compare_measured",
            f"train +exp=compare {measured} overwrite=true hydra.run.dir=compare",
            cache,
        )
        quick = f"{measured} tracker=paper"
        yield run("train_paper", f"train {quick} overwrite=true hydra.run.dir=report", cache)
        yield run(
            "without_the_report",
            f"train {quick} report=false overwrite=true hydra.run.dir=bare",
            cache,
        )
        sweep = "seed=1,2 hydra/launcher=joblib overwrite=true hydra.sweep.dir=sweep"
        yield run("multirun_of_two", f"train -m {quick} {sweep}", cache)


if __name__ == "__main__":
    main(rows, __doc__)
