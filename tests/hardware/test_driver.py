import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from ccjax.base.errors import InputError
from ccjax.deploy import exporter
from ccjax.deploy.beam_table import beam_table, quantise
from ccjax.deploy.flat_step import FlatStep
from ccjax.deploy.replay import replay
from ccjax.driver import Driver
from ccjax.hardware import bundle
from ccjax.native.protocol import LINK, SITE, Asked
from ccjax.run_folder import load_models
from ccjax.runs.model_file import load_model
from ccjax.runs.run_settings import load_job
from ccjax.runs.sample import Sample, load_sample
from ccjax.settings import Radio
from ccjax.survey.readers.beam_book import read_beam_book

NAMES = ["recurrent", "paper"]


def reader(power_db):
    return lambda pairs: power_db[pairs[:, 0], pairs[:, 1]]


@pytest.fixture(scope="module")
def route(run):
    return max(load_sample(run)[0], key=lambda route: route.max(axis=(1, 2)).min())


def drive(driver, route):
    return [driver.step(reader(power_db)) for power_db in route]


def in_closed_loop(folder, episodes):
    """The records of the model in a bundle, with its audits' clocks at zero as a driver's are."""
    model, target = load_model(folder / "model.safetensors"), episodes.scoring.target_accuracy
    tracker = model.audited(all_in=True)
    setting = model.audited_setting(model.point(target, all_in=True), target, all_in=True)
    return replace(episodes, all_in=True, site=tracker.new_site()).records(tracker, setting)[1]


@pytest.mark.parametrize("name", NAMES)
def test_the_driver_serves_what_the_closed_loop_serves(bundles, run, name, sweep_site):
    job, driver = load_job(run), Driver.load(bundles / name)
    episodes = sweep_site(job)[-1]
    records = in_closed_loop(bundles / name, episodes)
    expected = episodes.sweeps.book.indices(records.served[:128])
    assert (drive(driver, load_sample(run)[0][0]) == expected).all(axis=1).mean() > 0.97


@pytest.mark.parametrize("name", NAMES)
def test_the_recorded_calls_replay_on_onnx_runtime(bundles, name):
    engine = Driver.load(bundles / name, native=False).engine
    calls = load_file(bundles / name / "replay.safetensors")
    assert len(calls["opens"]) > 50 and calls["swept"].any()
    for number, opens in enumerate(calls["opens"]):
        call = {key: values[number] for key, values in calls.items()}
        if opens:
            engine.new_link()
        places = np.flatnonzero((pairs := call["pairs"].reshape(-1, 2))[:, 0] >= 0)
        engine.take(Asked(call["swept"][0], 0, pairs[places], places), call["power_db"][places])
        for key in ("over", "served", "sweep"):
            np.testing.assert_array_equal(engine.buffers[key], call[key])
        assert len(engine.asked().pairs) == call["count"]


@pytest.mark.parametrize("name", NAMES)
def test_failed_readings_hold_the_last_pair_and_teach_nothing(bundles, route, name, tmp_path):
    driver = Driver.load(bundles / name)
    assert driver.step(lambda pairs: np.full(len(pairs), np.nan)) == (0, 0)
    assert not driver.linked
    last = drive(driver, route[:20])[-1]
    driver.save(tmp_path / "before")
    for failure in (np.nan, np.inf, -np.inf, None) * 10:
        assert driver.step(lambda pairs, value=failure: [value] * len(pairs)) == last
    driver.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_a_bundle_for_late_feedback_is_tuned_for_it_and_serves_what_was_scored(
    cli, run, sweep_site, tmp_path, unoptimised
):
    printed = cli("export", f"run={run}", "tracker=paper", "feedback_delay=2", f"out={tmp_path}")
    assert "Tuning paper again" in printed
    driver, job = Driver.load(tmp_path), load_job(run).model_copy(update={"feedback_delay": 2})
    validation, test = (replace(part, all_in=True) for part in sweep_site(job)[1:])
    tracker, knobs = load_models(run)["paper"].tracker, driver.manifest["knobs"]
    promised = driver.manifest["validation"]["accuracy"]
    assert validation.count(tracker, [knobs]).accuracy[0] == pytest.approx(promised)
    expected = test.sweeps.book.indices(in_closed_loop(tmp_path, test).served[:128]).clip(0)
    route = load_sample(run).routes[0]
    assert (drive(driver, route) == expected).all()
    driver = Driver.load(tmp_path)
    later = [driver.step(lambda pairs, now=now: lambda: reader(now)(pairs)) for now in route]
    assert (later == expected).all()


def test_the_driver_makes_partial_sweeps_as_the_closed_loop_does(
    run, sweep_site, tmp_path, unoptimised
):
    model, job = load_models(run)["paper"], load_job(run)
    setting = model.all_in_curve[0].setting | {"sweep_size": 24, "period": 5, "background": 1.5}
    model = model._replace(all_in_curve=[model.all_in_curve[0]._replace(setting=setting)])
    route, asked = load_sample(run).routes[0], []
    exporter.export_bundle(
        tmp_path, model, Sample([route[:20]], 28e9), beam_table(model.book), job.scoring
    )
    driver = Driver.load(tmp_path)
    for now in route:
        driver.step(lambda pairs, now=now: asked.append(len(pairs)) or reader(now)(pairs))
    records = in_closed_loop(tmp_path, sweep_site(job)[-1])
    assert asked.count(24) >= records.partial[:128].sum() > 10
    assert sum(asked) == records.probes[:128].sum()


@pytest.mark.parametrize("name", NAMES)
def test_a_still_link_finds_a_better_pair_that_gave_no_sign(bundles, route, name):
    driver = Driver.load(bundles / name)
    still = route[0] + np.random.default_rng(0).normal(0, 0.5, (500, *route[0].shape))
    weakest = np.unravel_index(route.mean(axis=0).argmin(), route[0].shape)
    still[20:, *weakest] = still.max() + 6
    assert drive(driver, still)[-1] == weakest
    assert 0.5 < driver.estimated_accuracy < 1


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("good_calls", [0, 1])
def test_an_exception_from_measure_undoes_the_slot(bundles, route, good_calls, native):
    driver, unharmed = (Driver.load(bundles / "recurrent", native=native) for _ in range(2))
    undone = 0
    for power_db in route:
        answers = iter([reader(power_db - 40)] * good_calls)
        try:
            served = driver.step(lambda pairs, answers=answers: next(answers)(pairs))
            assert served == unharmed.step(reader(power_db - 40))
        except StopIteration:
            undone += 1
            assert driver.step(reader(power_db)) == unharmed.step(reader(power_db))
    assert undone > 20
    for name in (*LINK, *SITE):
        np.testing.assert_array_equal(driver.engine.buffers[name], unharmed.engine.buffers[name])


def test_what_is_learnt_survives_reset_saving_and_a_kill(bundles, route, tmp_path):
    driver, learnt = Driver.load(bundles / "paper"), tmp_path / "learnt"
    driver.save(learnt)
    blank = learnt.read_bytes()
    steady = route[10]
    drive(driver, [steady, *[np.roll(steady - 50 * (steady < steady.max()), 8, axis=0)] * 6])
    driver.reset()
    driver.save(learnt)
    saved = learnt.read_bytes()
    assert saved != blank
    code = f"""
import os, sys
from ccjax.driver import Driver
driver = Driver.load({str(bundles / "paper")!r})
assert not {{"jax", "jaxlib", "sionna", "drjit", "onnx", "onnxruntime"}} & set(sys.modules)
os.fsync = lambda _: os.kill(os.getpid(), 9)
driver.save({str(learnt)!r})
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    Driver.load(bundles / "paper", learnt).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved
    with pytest.raises(InputError, match="another model"):
        Driver.load(bundles / "recurrent", learnt)


@pytest.mark.parametrize("name", [bundle.MANIFEST, *bundle.DATA, "decide.onnx"])
def test_a_damaged_bundle_is_refused(bundles, name, tmp_path):
    path = shutil.copytree(bundles / "paper", tmp_path / "copy") / name
    path.write_bytes(path.read_bytes().replace(b"0", b"1", 1))
    with pytest.raises(InputError, match=f"damaged: {name}"):
        Driver.load(path.parent)


def test_a_newer_bundle_is_refused(tmp_path):
    (tmp_path / bundle.MANIFEST).write_text(json.dumps({"version": 3}))
    with pytest.raises(InputError, match="needs a newer ccjax"):
        Driver.load(tmp_path)


def test_export_spares_other_files_and_the_old_bundle_if_it_fails(bundles, tmp_path):
    folder = shutil.copytree(bundles / "paper", tmp_path / "copy")
    with pytest.raises(KeyboardInterrupt), bundle.replacing(folder):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [folder]
    Driver.load(folder)
    (folder / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        bundle.check_destination(folder)


@pytest.mark.parametrize("name", ["beams.csv", "manifest.json", "model.safetensors"])
def test_export_spares_a_users_file_that_is_named_like_its_own(cli, run, name, tmp_path):
    (tmp_path / name).write_text("{}")
    assert name in cli("export", f"run={run}", f"out={tmp_path}", fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize("damaged", ["manifest.json", "decide.onnx"])
def test_an_earlier_bundle_may_be_replaced_even_if_damaged(bundles, damaged, tmp_path):
    folder = shutil.copytree(bundles / "paper", tmp_path / "copy")
    (folder / damaged).unlink()
    if damaged == "manifest.json":  # its checksums tell export's C from a user's edits
        with pytest.raises(InputError, match="c/Makefile"):
            bundle.check_destination(folder)
        shutil.rmtree(folder / "c")
    with bundle.replacing(folder) as draft:
        shutil.copytree(bundles / "recurrent", draft, dirs_exist_ok=True)
    assert Driver.load(folder).manifest["tracker"] == "recurrent"


def test_the_replay_catches_a_step_that_differs(bundles, run, route):
    driver = Driver.load(bundles / "paper")
    model = load_models(run)["paper"]
    dearest = model.audited_setting(model.all_in_curve[-1], 0.95, all_in=True)
    other = FlatStep(model.audited(all_in=True), model.book, dearest | load_job(run).rules)
    with pytest.raises(InputError, match="disagree"):
        replay(driver.manifest, driver.engine, other, [route[:30]])


def test_the_phases_steer_where_the_angles_say(bundles):
    beams = pd.read_csv(bundles / "paper" / "beams.csv").query("side == 'tx'")
    phases = np.deg2rad(beams.filter(like="phase_deg").to_numpy())
    arriving = np.pi * np.sin(np.deg2rad(beams.azimuth_deg.to_numpy()))[:, None] * np.arange(16)
    np.testing.assert_allclose(np.abs(np.exp(1j * (phases + arriving)).mean(axis=1)), 1, atol=1e-5)


def test_the_quantising_loss_matches_its_closed_form(run):
    codewords = np.exp(2j * np.pi * np.random.default_rng(0).random((1, 20_000)))
    assert quantise(codewords, 2)[1][0] == pytest.approx(-20 * np.log10(np.sinc(1 / 4)), abs=0.02)
    assert "phase_deg_0" not in beam_table(load_models(run)["paper"].book)


def test_beams_whose_angles_are_unknown_get_no_phases(tmp_path):
    (tmp_path / "book.csv").write_text("side,id,azimuth_deg\ntx,1,-20\ntx,2,5\ntx,3,40\n")
    book = read_beam_book(str(tmp_path / "book.csv"), (3, 4))
    beams = beam_table(book, Radio()).set_index("side")
    assert beams.loc["tx"].notna().all(axis=None)
    assert beams.loc["rx"].filter(regex="_deg").isna().all(axis=None)
    beams.to_csv(tmp_path / "beams.csv")
    again = read_beam_book(str(tmp_path / "beams.csv"), None)
    assert again.grid == book.grid and again.tx.azimuth_deg.tolist() == [-20, 5, 40]
