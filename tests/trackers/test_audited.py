"""A tuned chart tracker in service, on links that its survey did not prepare it for."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.evaluation.cold_start import cold_start
from ccjax.evaluation.episodes import Episodes
from ccjax.run_folder import load_models
from ccjax.settings import Condition, Panel, Radio, Scoring
from ccjax.survey.sweeps import REPORTED, take_sweeps

TARGET, SLOTS = 0.95, 8192


@pytest.fixture(scope="module")
def episodes(munich):
    """Routes that the fixture `run` has not seen."""
    radio = Radio(tx=Panel(columns=16), rx=Panel(columns=4))
    sweeps, truth = take_sweeps(munich.with_radio(radio), 16_384 + np.arange(SLOTS), Condition())
    return Episodes(sweeps=sweeps, truth=truth, rows=np.full(SLOTS, True), scoring=Scoring())


@pytest.fixture(scope="module", params=["recurrent", "paper"])
def model(request, run):
    return load_models(run)[request.param]


def served(model, episodes):
    setting = model.audited_setting(model.point(TARGET), TARGET, all_in=False)
    return cold_start(model.audited(), episodes, [setting])


def with_readings(episodes, reading, loss):
    top = np.argsort(-reading, axis=1)[:, :REPORTED].astype(episodes.sweeps.data.top.dtype)
    data = episodes.sweeps.data._replace(reading=jnp.asarray(reading, "i2"), top=jnp.asarray(top))
    sweeps, truth = replace(episodes.sweeps, data=data), episodes.truth._replace(loss=loss)
    return replace(episodes, sweeps=sweeps, truth=truth)


@pytest.mark.parametrize("gain_db", [0, -30, 30])
def test_it_keeps_its_word_at_any_power_reference(model, episodes, gain_db):
    reading = np.asarray(episodes.sweeps.data.reading) + 100 * gain_db
    found = served(model, with_readings(episodes, reading, episodes.truth.loss))
    accuracy, usual = found.counts().accuracy[0], served(model, episodes).counts()
    assert accuracy > TARGET - 0.01 and found.counts().cost[0] < 1.25 * usual.cost[0]
    assert np.nanmean(found.served.estimate) == pytest.approx(accuracy, abs=0.03)


def test_it_pays_to_mend_most_misses_where_its_survey_is_wrong(model, episodes):
    mixed = np.random.default_rng(0).permutation(np.arange(64).reshape(16, 4)).ravel()
    reading, loss = np.asarray(episodes.sweeps.data.reading), episodes.truth.loss
    elsewhere = with_readings(episodes, reading[:, mixed], loss[:, mixed])
    later = slice(2000, None)
    bare = cold_start(model.tracker, elsewhere, [model.point(TARGET).setting]).counts(later)
    steered = served(model, elsewhere).counts(later)
    assert 1 - steered.accuracy[0] < (1 - bare.accuracy[0]) / 2 and steered.cost[0] > bare.cost[0]


@pytest.mark.parametrize("rules", [{"max_rounds": 1}, {"feedback_delay": 1}])
def test_its_estimate_allows_for_the_links_rules(run, episodes, rules):
    """The knobs were tuned for two rounds, so the audits have to find what these rules cost."""
    model = load_models(run)["recurrent"]
    found, later = served(model, replace(episodes, scoring=Scoring(**rules))), slice(3000, None)
    estimate = np.nanmean(found.served.estimate[0, later])
    assert estimate == pytest.approx(found.counts(later).accuracy[0], abs=0.06)


def test_still_links_that_its_survey_never_had_find_their_best_pair(model, episodes):
    rng, slots = np.random.default_rng(0), 512
    row = rng.choice(np.flatnonzero(episodes.truth.covered), SLOTS // slots).repeat(slots)
    mixed = rng.permutation(64)
    loss = episodes.truth.loss[row][:, mixed]
    reading = np.round(rng.normal(-4000, 50, loss.shape) - loss.clip(max=4000))
    still = with_readings(episodes, reading, loss)
    sweeps = replace(still.sweeps, route=np.arange(SLOTS) // slots)
    truth = still.truth._replace(covered=still.rows)
    hit = served(model, replace(still, sweeps=sweeps, truth=truth, all_in=True)).hit
    assert (hit.reshape(-1, slots)[:, 400:500].mean(axis=1) > 0.5).all()
