"""One set of checks over every tracker."""

from dataclasses import replace

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax import environment
from ccjax.evaluation.model import Model
from ccjax.runs.fitting import fit
from ccjax.runs.model_file import load_model, save_model
from ccjax.settings import Data, Job, Panel, Radio
from ccjax.survey.sweeps import MISSING
from ccjax.trackers import step
from ccjax.trackers.registry import built_in, recipes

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
CAREFUL = {
    "patience": 0,
    "drop_db": 6,
    "fade_db": 1,
    "period": 6,
    "background": 0.5,
    "sweep_size": 48,
    "sweep_threshold": 1.2,
}


@pytest.fixture(scope="module")
def site(paths_file, sweep_site):
    radio = Radio(tx=Panel(columns=16), rx=Panel(columns=4))
    job = Job(data=Data(path=str(paths_file)), radio=radio, trackers=QUICK)
    sweeps, _, test = sweep_site(job, wide=True)
    return job, sweeps, test


@pytest.fixture(scope="module", params=sorted({*built_in(), *QUICK}))
def case(request, site):
    job, sweeps, episodes = site
    tracker, _ = fit(recipes([request.param], job.trackers)[request.param], sweeps, 0)
    setting = {
        key: ladder[len(ladder) * 2 // 3]
        for key, ladder in step.ladders(tracker, outages=False).items()
    }
    setting |= {key: value for key, value in CAREFUL.items() if key in {*setting, "patience"}}
    return tracker, setting, episodes, *episodes.records(tracker, setting)


def with_data(episodes, **arrays):
    data = episodes.sweeps.data._replace(**{k: jnp.asarray(v) for k, v in arrays.items()})
    return replace(episodes, sweeps=replace(episodes.sweeps, data=data))


def test_it_tracks_and_every_probe_is_counted(case):
    tracker, setting, episodes, row, records = case
    assert (episodes.truth.loss_db(row, records.served) <= 1).mean() > 0.8
    listed = (records.candidates >= 0).sum(axis=(1, 2))
    swept, partial = records.probes - listed, records.partial
    np.testing.assert_array_equal(swept[~partial], records.swept[~partial] * tracker.grid.pairs)
    if size := setting.get("sweep_size"):
        assert (swept[partial] == size).all()
    else:  # it chooses the size of each sweep itself
        assert ((swept[partial] > 0) & (swept[partial] <= tracker.grid.pairs / 2)).all()
    assert records.probes.min() >= 1
    assert records.rounds.max() <= 2
    assert (
        (records.candidates == records.served[:, None, None]).any(axis=(1, 2)) | records.swept
    ).all()


def test_unprobed_pairs_change_none_of_its_decisions(case, monkeypatch):
    tracker, setting, episodes, row, records = case
    rng, data = np.random.default_rng(0), jax.device_get(episodes.sweeps.data)
    probed = np.ones(data.reading.shape, bool)
    probed[row] = (records.candidates[..., None] == np.arange(probed.shape[1])).any(axis=(1, 2))
    probed[row[records.swept]] = True
    reading = np.where(probed, data.reading, rng.integers(-9000, 0, probed.shape, "i2"))
    top = np.where(probed.all(axis=1, keepdims=True), data.top, 0)
    position = data.position_m if tracker.uses_position else data.position_m[::-1]
    # Other data of the same shape must not trace the loop again.
    monkeypatch.setattr(step, "start", chex.assert_max_traces(step.start, n=0))
    _, again = with_data(episodes, reading=reading, top=top, position_m=position).records(
        tracker, setting
    )
    np.testing.assert_array_equal(again.candidates, records.candidates)
    np.testing.assert_array_equal(again.served, records.served)


def test_it_holds_its_pair_through_a_slot_of_failed_readings(case):
    tracker, setting, episodes, row, _ = case
    lost = np.flatnonzero(np.diff(row) == 1)[::40] + 1
    reading, top = np.array(episodes.sweeps.data.reading), np.array(episodes.sweeps.data.top)
    reading[row[lost]], top[row[lost]] = MISSING, -1
    _, records = with_data(episodes, reading=reading, top=top).records(tracker, setting)
    np.testing.assert_array_equal(records.served[lost], records.served[lost - 1])
    assert (episodes.truth.loss_db(row, records.served) <= 1).mean() > 0.75


def test_with_one_round_a_sweep_has_a_slot_to_itself(case):
    tracker, setting, episodes, *_ = case
    single = replace(episodes, scoring=episodes.scoring.model_copy(update={"max_rounds": 1}))
    _, records = single.records(tracker, setting)
    assert (records.rounds + records.swept == 1).all()


def test_it_is_the_same_after_saving_and_loading(case, tmp_path):
    tracker, setting, episodes, _, records = case
    save_model(tmp_path / "model", Model(tracker, episodes.sweeps.book, [], []))
    loaded = load_model(tmp_path / "model").tracker
    chex.assert_trees_all_equal(loaded, tracker, strict=True)
    _, again = episodes.records(loaded, setting)
    np.testing.assert_array_equal(again.candidates, records.candidates)


def test_its_state_keeps_the_shapes_that_it_declares(case, assert_as_declared):
    tracker, setting, episodes, _, records = case
    knobs = {name: jnp.float32(x) for name, x in (setting | episodes.scoring.rules).items()}

    def one_round():
        before = step.start(tracker)
        state, probes = step.propose(tracker, knobs, before, jnp.zeros(2))
        in_flight = environment.start(tracker.width, delay=1)
        data, pairs = episodes.sweeps.data, tracker.grid.pairs
        _, answer = environment.step(data, in_flight, jnp.int32(0), probes, pairs)
        after, info = step.observe(tracker, knobs, state, answer.reported)
        chex.assert_trees_all_equal_shapes_and_dtypes(after, before)
        assert_as_declared(tracker, after, probes, answer, info)

    jax.eval_shape(one_round)
    assert_as_declared(records)
