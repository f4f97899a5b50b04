import json

import jax
import numpy as np
import pytest

from ccjax import experiment
from ccjax.run_folder import load_models
from ccjax.runs.run_settings import load_lineage
from ccjax.settings import Data, Job
from ccjax.trackers.recurrent.network import relisted


@pytest.fixture(scope="module")
def site(drifting, tmp_path_factory):
    """Surveys of two streets that share no beams. In the new one, the beam jumps by five."""
    folder, old = tmp_path_factory.mktemp("site"), drifting(routes=24)
    old["power_db"] = np.pad(old["power_db"], ((0, 0), (0, 16), (0, 0)), constant_values=-80)
    best = 16 + 5 * np.arange(8 * 40) % 16
    np.savez(folder / "old.npz", **old)
    np.savez(
        folder / "new.npz",
        power_db=np.where(np.arange(32) == best[:, None], -50.0, -80),
        route=np.arange(8).repeat(40),
    )
    return folder


def test_an_update_learns_the_new_street_and_keeps_the_old(cli, site, short, tmp_path):
    brief = "report=false", "all_in=false", "in_service=false"
    old, new = (f"data.path={site}/{name}.npz" for name in ("old", "new"))
    cli(
        "train",
        "+exp=measured",
        old,
        "rivals=[paper]",
        *short,
        *brief,
        f"hydra.run.dir={tmp_path}/old",
    )
    cli("update", f"run={tmp_path}/old", new, f"hydra.run.dir={tmp_path}/new")
    assert [job.data.path[-7:] for job in load_lineage(tmp_path / "new")] == ["old.npz", "new.npz"]
    before, after = (
        json.loads((tmp_path / n / "metrics.json").read_text()) for n in ("old", "new")
    )
    job = Job(
        data=Data(path=f"{site}/old.npz"),
        target_accuracy=0.95,
        all_in=False,
        in_service=False,
        tuning_trials=6,
    )
    trackers = {name: model.tracker for name, model in load_models(tmp_path / "new").items()}
    for name, result in experiment.evaluate(job, trackers).results.items():
        assert after[name]["probes_at_target"] < 3
        assert result.metrics["probes_at_target"] < before[name]["probes_at_target"] + 0.5


def test_relisting_known_pairs_moves_their_weights_with_them():
    rows = np.arange(4.0)[:, None]
    score = {"kernel": np.arange(6.0)[None], "bias": np.arange(6.0)}
    params = {"params": {"anchors": rows, "others": rows, "score": score}}
    moved = relisted(params, np.array([2, 3]), np.array([2, 0]))["params"]
    assert moved["anchors"].ravel().tolist() == [2, 3, 3]
    assert jax.tree.map(np.ravel, moved["score"])["kernel"].tolist() == [2, 0, 3, 4, 5]
