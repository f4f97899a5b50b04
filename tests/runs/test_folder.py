"""Nothing is lost: not a finished run, a user's file, or the work of a job that died."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.report import page
from ccjax.run_folder import load_models, save_run
from ccjax.runs import folder as folders
from ccjax.settings import Data, Job
from ccjax.trackers.rivals import hold

QUICK = "tracker=hold", "report=false", "all_in=false", "tuning_trials=3", "target_accuracy=0.8"


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def survey(drifting, tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("survey") / "survey.npz", **drifting())
    return path


@pytest.fixture(scope="module")
def job(survey):
    brief = {"report": False, "all_in": False, "tuning_trials": 3, "target_accuracy": 0.8}
    return Job(data=Data(path=str(survey)), tracker="hold", rivals=("exhaustive",), **brief)


@pytest.fixture(scope="module")
def outcome(job):
    return experiment.train(job)


def test_train_spares_a_finished_run_and_overwrite_replaces_it_whole(cli, survey, tmp_path):
    train = "train", f"data.path={survey}", *QUICK, f"hydra.run.dir={tmp_path}"
    cli(*train, "rivals=[exhaustive]", "report=true")
    (tmp_path / "figures" / "mine.png").write_text("mine")
    cli_files = contents(tmp_path)
    assert "overwrite=true" in cli(*train, fails=True)
    assert "no such file" in cli(*train, "overwrite=true", "data.path=absent", fails=True)
    assert contents(tmp_path) == cli_files
    cli(*train, "overwrite=true")
    assert {name for name in contents(tmp_path) if not name.startswith(".hydra")} == {
        *("metrics.json", "model.safetensors", "records/hold.csv", "run.json", "sample.npz"),
        *("splits.npz", "figures/mine.png"),
    }
    assert not (tmp_path / folders.WORK).exists()


@pytest.mark.parametrize("name", ["results.csv", "model.safetensors", "records/monday.csv"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_users_own_file_is_never_replaced(outcome, tmp_path, name, overwrite):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"it holds {name}"):
        save_run(tmp_path, outcome, overwrite=overwrite)
    assert contents(tmp_path) == {name: b"mine"}


def test_two_jobs_cannot_write_one_folder(outcome, tmp_path):
    with folders.writing(tmp_path), pytest.raises(InputError, match="another job"):
        save_run(tmp_path, outcome)


def test_jobs_that_start_together_get_folders_of_their_own(survey, tmp_path):
    command = [sys.executable, "-m", "ccjax.train", f"data.path={survey}", *QUICK]
    time.sleep(-time.time() % 1)
    for process in [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]:
        assert process.wait() == 0
    assert len(list(tmp_path.glob("outputs/*/*/metrics.json"))) == 2


def test_a_kill_at_any_move_leaves_the_folder_plainly_unfinished(outcome, tmp_path, monkeypatch):
    save_run(tmp_path, outcome)
    whole, replace = contents(tmp_path), Path.replace
    for last in whole:

        def dying(path, target, last=last):
            if target == tmp_path / last:
                raise KeyboardInterrupt
            return replace(path, target)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", dying)
            save_run(tmp_path, outcome, overwrite=True)
        with pytest.raises(InputError, match="the run is unfinished"):
            load_models(tmp_path)
        save_run(tmp_path, outcome)
        assert contents(tmp_path).keys() == whole.keys()


def test_a_failed_report_keeps_the_old_run_and_the_new_scores(outcome, tmp_path, monkeypatch):
    save_run(tmp_path, outcome)
    before = contents(tmp_path)
    monkeypatch.setattr(page, "write_report", lambda *_: 1 / 0)
    reported = outcome._replace(job=outcome.job.model_copy(update={"report": True}))
    with pytest.raises(ZeroDivisionError):
        save_run(tmp_path, reported, overwrite=True)
    assert contents(tmp_path).items() > before.items()
    assert list(load_models(tmp_path / folders.WORK / "draft")) == ["hold", "exhaustive"]


def test_a_killed_job_resumes_without_training_or_scoring_again(cli, survey, tmp_path):
    words = f"data.path={survey}", *QUICK, "tracker=paper", "trackers.paper.steps=50"

    def train(folder, patch):
        code = f"import os\nfrom ccjax import experiment, run_folder\n{patch}\n"
        code += "from ccjax.cli.train import main\nmain()"
        command = [sys.executable, "-c", code, *words, f"hydra.run.dir={tmp_path / folder}"]
        return subprocess.run(command).returncode

    assert train("run", "run_folder.save_metrics = lambda *_: os.kill(os.getpid(), 9)") == -9
    assert "the run is unfinished" in cli("export", f"run={tmp_path}/run", "out=x", fails=True)
    no_work = (
        "import ccjax.runs.fitting as f, ccjax.runs.scoring as s\nf.fit = s.tuned = s.score = abs"
    )
    assert train("run", no_work) == 0
    assert train("whole", "") == 0
    resumed, whole = contents(tmp_path / "run"), contents(tmp_path / "whole")
    for name in ("metrics.json", "model.safetensors", "records/paper.csv"):
        assert resumed[name] == whole[name]


def test_kept_work_is_used_only_for_the_same_data_and_settings(
    drifting, job, tmp_path, monkeypatch
):
    fits, basics = [], hold.basics
    monkeypatch.setattr(hold, "basics", lambda sweeps: fits.append(1) or basics(sweeps))

    def train(gain_db=0, **changes):
        arrays = drifting()
        np.savez(tmp_path / "s.npz", **arrays | {"power_db": arrays["power_db"] + gain_db})
        changes |= {"data": Data(path=str(tmp_path / "s.npz")), "rivals": ()}
        found = experiment.train(job.model_copy(update=changes), folder=tmp_path / "kept")
        return len(fits), found.metrics["hold"]["probes_per_slot"]

    first = train()
    assert train(report=True) == first
    count, cost = train(target_accuracy=0.3)
    assert count == 1 and cost < first[1]
    assert train(gain_db=10)[0] == 2
    assert train(seed=1)[0] == 3


def test_a_repeated_multirun_skips_what_is_finished(cli, survey, tmp_path):
    multirun = "train", "-m", f"data.path={survey}", *QUICK, f"hydra.sweep.dir={tmp_path}"
    cli(*multirun, "seed=0")
    first = contents(tmp_path / "0")
    assert f"Skipping {tmp_path / '0'}" in cli(*multirun, "seed=0,1")
    assert json.loads((tmp_path / "1" / "run.json").read_text())["config"]["seed"] == 1
    printed = cli(*multirun, "seed=5,1", fails=True)
    assert "Job 0 (seed=5) failed" in printed and "overwrite=true" in printed
    assert contents(tmp_path / "0") == first
