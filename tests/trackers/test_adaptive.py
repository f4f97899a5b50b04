"""The shipped weights, from an empty table, on links that pretraining never saw."""

from dataclasses import replace
from functools import cache

import chex
import jax
import numpy as np
import pytest

from ccjax.base.errors import NotApplicable
from ccjax.evaluation.cold_start import cold_start
from ccjax.evaluation.episodes import Episodes
from ccjax.pretraining import sites
from ccjax.radio.beams import Grid
from ccjax.settings import Condition, Panel, Radio, Scene, Scoring
from ccjax.survey.sweeps import take_sweeps
from ccjax.trackers.adaptive.fit import WEIGHTS, pretrained
from ccjax.trackers.adaptive.layout import layout_of

SLOTS, TARGETS = 6400, (0.95, 0.98, 0.97, 0.9)


@pytest.fixture(scope="module")
def episodes(munich):
    radio = Radio(tx=Panel(columns=32), rx=Panel(columns=8))
    sweeps, truth = take_sweeps(munich.with_radio(radio), np.arange(SLOTS), Condition())
    return Episodes(sweeps=sweeps, truth=truth, rows=np.full(SLOTS, True), scoring=Scoring())


@cache
def served(episodes, change_db):
    """At each of TARGETS, with a change to the readings of the second half."""
    data, tracker = episodes.sweeps.data, pretrained(episodes.sweeps.grid)
    reading = data.reading.at[SLOTS // 2 :].add(100 * change_db)
    sweeps = replace(episodes.sweeps, data=data._replace(reading=reading))
    settings = [tracker.setting_for(target) for target in TARGETS]
    return cold_start(tracker, replace(episodes, sweeps=sweeps), settings)


def test_it_keeps_its_word_and_gets_cheaper(episodes):
    found = served(episodes, 0)
    whole, early, late = map(found.counts, (slice(None), slice(1000), slice(3000, None)))
    assert whole.accuracy[:3] == pytest.approx(TARGETS[:3], abs=0.02)
    estimate = np.nanmean(found.served.estimate, axis=1)
    assert estimate[:3] == pytest.approx(whole.accuracy[:3], abs=0.03)
    # At so easy a target it errs on the safe side, in its accuracy and in its estimate.
    assert 0.88 < estimate[3] < whole.accuracy[3] and 0.9 < whole.accuracy[3] < whole.accuracy[0]
    assert whole.cost[3] < whole.cost[0]
    assert late.cost[0] < late.cost[1] < min(0.75 * early.cost[1], 6)


@pytest.mark.parametrize("change_db", [-30, 30])
def test_it_gets_over_a_step_in_the_meters_gain(episodes, change_db):
    last = slice(SLOTS // 2 + 1000, None)
    usual, stepped = (served(episodes, db).counts(last) for db in (0, change_db))
    assert stepped.accuracy[1] > 0.95 and stepped.cost[1] < 1.6 * usual.cost[1]


def test_spare_places_change_none_of_its_decisions(episodes):
    """Pretraining pads every codebook to one size."""
    tracker, few = pretrained(episodes.sweeps.grid), replace(episodes, rows=np.arange(SLOTS) < 256)
    padded = tracker.replace(layout=layout_of(tracker.grid, 259))
    found = [cold_start(each, few, [tracker.setting_for(0.95)]) for each in (tracker, padded)]
    chex.assert_trees_all_close(*(each.served for each in found), atol=1e-4)


def test_it_refuses_codebooks_that_it_was_not_made_for():
    with pytest.raises(NotApplicable, match="8 to 4096 pairs, and not 4"):
        pretrained(Grid((1, 4, 1, 1), wrap=False))


def test_the_weights_are_small_and_the_same_for_every_codebook():
    small, large = (pretrained(Grid(shape, True)) for shape in ((1, 8, 1, 1), (4, 16, 4, 16)))
    chex.assert_trees_all_equal(small.params, large.params)
    assert WEIGHTS.stat().st_size < 2e6
    assert sum(x.nbytes for x in jax.tree.leaves(large.new_site())) < 2e6


def test_pretraining_keeps_away_from_the_scored_sites():
    presets = {"munich": Scene().site_m, "etoile": (10, -60)}
    for site in (*sites.TRAINING, *sites.TUNING):
        assert site.name != "florence"
        if preset := presets.get(site.name):
            assert np.hypot(*np.subtract(site.site_m[:2], preset[:2])) - site.radius_m > 260
    assert not set(sites.TRAINING) & set(sites.TUNING)
