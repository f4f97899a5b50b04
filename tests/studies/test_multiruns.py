"""Multiruns under each launcher, and gathering them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ccjax.multirun.jobs import Multirun
from ccjax.multirun.summary import summarise


@pytest.fixture(scope="module")
def quick(drifting, tmp_path_factory):
    path = tmp_path_factory.mktemp("survey") / "survey.npz"
    np.savez(path, **drifting())
    return "-m", f"data.path={path}", "report=false", "all_in=false", "tuning_trials=3"


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_multirun_goes_on_past_a_failed_job_and_names_it(cli, quick, launcher, tmp_path):
    options = (
        "tracker=hold,hierarchical",
        f"hydra/launcher={launcher}",
        f"hydra.sweep.dir={tmp_path}",
    )
    printed = cli("train", *quick, *options, fails=True)
    assert "Job 1 (tracker=hierarchical) failed: hierarchical needs wide beams" in printed
    hold = json.loads((tmp_path / "0" / "metrics.json").read_text())["hold"]
    assert pd.read_csv(tmp_path / "summary.csv").accuracy.tolist() == [
        pytest.approx(hold["accuracy"])
    ]
    shutil.rmtree(tmp_path / "1")
    assert "Job 1 (tracker=hierarchical) never started" in cli(
        "gather", f"sweep={tmp_path}", fails=True
    )


def test_the_slurm_preset_is_a_submitit_launcher(cli):
    printed = cli("train", "hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher")
    assert "submitit_launcher.SlurmLauncher" in printed
    assert "max_num_timeout: 3" in printed


def test_the_interval_is_students_and_a_missed_target_leaves_no_mean():
    figures = pd.DataFrame({"name": "a", "k": ["1"] * 3 + ["2"] * 2, "cost": [1, 2, 4, 3, None]})
    table = summarise(Multirun(figures, ["k"], []), ["cost"])
    expected = stats.ttest_1samp([1, 2, 4], 0).confidence_interval()
    np.testing.assert_allclose([table.cost_low[0], table.cost_high[0]], expected)
    assert np.isnan(table.cost[1])
