"""One set of checks over every tracker."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax import experiment
from ccjax.evaluation.loop import closed_loop
from ccjax.model import Model, load_model, save_model
from ccjax.settings import Data, Job, Panel, Radio
from ccjax.survey.load import load_survey
from ccjax.survey.splits import split
from ccjax.survey.sweeps import MISSING
from ccjax.trackers.registry import built_in, fitters

MOMENT = {"_target_": "ccjax.chart.features.Moment", "delay": 1}
QUICK = {
    "recurrent": {"steps": 240, "hidden": 32},
    "paper": {"steps": 100, "hidden": 32},
    "bfs": {"steps": 100, "hidden": 32},
    "lstm": {"steps": 150},
    "variant": {
        "_target_": "ccjax.trackers.paper.fit",
        "steps": 100,
        "hidden": 32,
        "sets": "per_side",
        "features": MOMENT,
    },
    "decoded": {"_target_": "ccjax.trackers.paper.fit", "method": "pca", "next_input": "decoder"},
}
CAREFUL = {"patience": 0, "drop_db": 6, "fade_db": 1, "period": 6, "lost": 1.2}


@pytest.fixture(scope="module")
def site(paths_file):
    radio = Radio(tx=Panel(columns=16), rx=Panel(columns=4))
    job = Job(data=Data(path=str(paths_file)), radio=radio, trackers=QUICK)
    survey = load_survey(job)
    splits = split(survey, job.data)
    return (
        job,
        experiment.training_sweeps(job, survey, splits),
        experiment.courses(job, survey, splits, wide=True)[1],
    )


@pytest.fixture(scope="module", params=sorted({*built_in(), *QUICK}))
def case(request, site):
    job, sweeps, course = site
    fit, options = fitters(job.model_copy(update={"tracker": request.param}))[request.param]
    tracker, _ = fit(sweeps, 0, options)
    setting = {key: ladder[len(ladder) * 2 // 3] for key, ladder in tracker.ladders().items()}
    setting |= {key: value for key, value in CAREFUL.items() if key in {*setting, "patience"}}
    return tracker, setting, course, *course.records(tracker, setting)


def with_data(course, **arrays):
    data = course.sweeps.data._replace(**{k: jnp.asarray(v) for k, v in arrays.items()})
    return replace(course, sweeps=replace(course.sweeps, data=data))


def test_it_tracks_and_every_probe_is_counted(case):
    tracker, _, course, row, records = case
    assert (course.truth.loss_db(row, records.served) <= 1).mean() > 0.8
    listed = (records.candidates >= 0).sum(axis=(1, 2))
    np.testing.assert_array_equal(records.probes, listed + records.swept * tracker.grid.pairs)
    assert records.probes.min() >= 1
    assert records.rounds.max() <= 2
    assert (
        (records.candidates == records.served[:, None, None]).any(axis=(1, 2)) | records.swept
    ).all()


def test_unprobed_pairs_change_none_of_its_decisions(case):
    tracker, setting, course, row, records = case
    rng, data = np.random.default_rng(0), jax.device_get(course.sweeps.data)
    probed = np.ones(data.reading.shape, bool)
    probed[row] = (records.candidates[..., None] == np.arange(probed.shape[1])).any(axis=(1, 2))
    probed[row[records.swept]] = True
    reading = np.where(probed, data.reading, rng.integers(-9000, 0, probed.shape, "i2"))
    top = np.where(probed.all(axis=1, keepdims=True), data.top, 0)
    position = data.position_m if tracker.uses_position else data.position_m[::-1]
    compiled = closed_loop._cache_size()
    _, again = with_data(course, reading=reading, top=top, position_m=position).records(
        tracker, setting
    )
    np.testing.assert_array_equal(again.candidates, records.candidates)
    np.testing.assert_array_equal(again.served, records.served)
    assert closed_loop._cache_size() == compiled


def test_it_holds_its_pair_through_a_slot_of_failed_readings(case):
    tracker, setting, course, row, _ = case
    lost = np.flatnonzero(np.diff(row) == 1)[::40] + 1
    reading, top = np.array(course.sweeps.data.reading), np.array(course.sweeps.data.top)
    reading[row[lost]], top[row[lost]] = MISSING, -1
    _, records = with_data(course, reading=reading, top=top).records(tracker, setting)
    np.testing.assert_array_equal(records.served[lost], records.served[lost - 1])
    assert (course.truth.loss_db(row, records.served) <= 1).mean() > 0.75


def test_with_one_round_a_sweep_has_a_slot_to_itself(case):
    tracker, setting, course, *_ = case
    single = replace(course, scoring=course.scoring.model_copy(update={"max_rounds": 1}))
    _, records = single.records(tracker, setting)
    assert (records.rounds + records.swept == 1).all()


def test_it_is_the_same_after_saving_and_loading(case, tmp_path):
    tracker, setting, course, _, records = case
    save_model(tmp_path / "model", Model(tracker, course.sweeps.book, [], []))
    _, again = course.records(load_model(tmp_path / "model").tracker, setting)
    np.testing.assert_array_equal(again.candidates, records.candidates)
