"""What each release wrote must still open. The shipped Munich trace is the sample of a trace."""

import json
import shutil
from pathlib import Path

import chex
import numpy as np
import pytest
from safetensors.numpy import load_file

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.deploy.flat_step import FlatStep
from ccjax.driver import Driver
from ccjax.hardware.learnt import from_version_1
from ccjax.native.protocol import SITE
from ccjax.run_folder import load_models
from ccjax.runs.run_settings import load_job, load_lineage


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_stored_run_scores_as_it_did(stored):
    then = json.loads(Path("run/metrics.json").read_text())
    for name, result in experiment.evaluate(load_job("run"), load_models("run")).results.items():
        for key in ("accuracy", "probes_per_slot"):
            assert result.metrics[key] == pytest.approx(then[name][key], rel=0.05)


def test_a_stored_bundle_tracks_the_stored_survey(stored):
    driver, route = (
        Driver.load("bundle", "learnt.safetensors"),
        np.load("survey.npz")["power_db"][:24],
    )
    losses = [now.max() - now[driver.step(lambda pairs, now=now: now[*pairs.T])] for now in route]
    assert np.mean(np.array(losses) <= 1) > 0.9


def test_a_stored_run_updates(stored):
    job = load_job("run").model_copy(update={"tracker": "paper", "rivals": ()})
    models = load_models("run", ("paper",))
    outcome = experiment.update(job, models, load_lineage("run"))
    assert outcome.metrics["paper"]["accuracy"] > 0.9


def test_what_was_learnt_is_saved_again_as_it_was(stored):
    Driver.load("bundle", "learnt.safetensors").save("again.safetensors")
    chex.assert_trees_all_equal(load_file("again.safetensors"), load_file("learnt.safetensors"))


def test_what_was_learnt_fits_a_new_export_of_the_same_run(cli, stored, tmp_path, unoptimised):
    cli("export", f"run={tmp_path}/run", f"out={tmp_path}/new")
    driver = Driver.load("new", "learnt.safetensors")
    now = np.load("survey.npz")["power_db"][0]
    assert now.max() - now[driver.step(lambda pairs: now[*pairs.T])] <= 1
    driver.save("again.safetensors")
    with pytest.raises(InputError, match="saved from a newer export"):
        Driver.load("bundle", "again.safetensors")


def test_the_papers_table_comes_first_in_what_a_bundle_learns(stored):
    """So a table of version 1 is kept whole, and the audits' state follows it."""
    model = load_models("run", ("paper",))["paper"]
    point, rules = model.curve[0], load_job("run").rules
    then = FlatStep(model.tracker, model.book, point.setting | rules)
    now = FlatStep(model.audited(), model.book, model.audited_setting(point, 0.9, False) | rules)
    old, start = ({name: flat.start()[name] for name in SITE} for flat in (then, now))
    chex.assert_trees_all_equal(from_version_1(old, start, "paper"), start)
