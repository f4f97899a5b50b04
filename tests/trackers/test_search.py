"""Partial sweeps and background probes."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.settings import Data, Job, Panel, Radio, Settings
from ccjax.trackers.contract import NEVER
from ccjax.trackers.rivals import hold
from ccjax.trackers.search import RATES, Search

ORDER = np.random.default_rng(0).permutation(100)
SEARCH = Search(order=jnp.asarray(ORDER), outage_db=jnp.zeros(97))
QUIET = {"patience": 0, "drop_db": NEVER, "fade_db": 0, "period": NEVER}


def test_partial_sweeps_keep_to_the_likeliest_pairs_and_in_time_reach_all():
    named = np.asarray(jax.vmap(lambda n: SEARCH.sweep(16.0, n))(jnp.arange(43)))
    assert (named[:, :14] == ORDER[:14]).all() and (named[:, 16:] == -1).all()
    assert set(named[:, :16].ravel()) == set(range(100))
    assert (SEARCH.sweep(NEVER, jnp.int32(0)) == -1).all()


@pytest.mark.parametrize("rate", RATES[1:])
def test_background_probes_go_round_their_list_at_their_rate(rate):
    slots = jnp.arange(2**31 - 961, 2**31 - 1)
    probes = np.asarray(jax.vmap(lambda slot: SEARCH.background(rate, 12.0, slot))(slots))
    places = np.argsort(ORDER)[probes[probes >= 0]]
    assert len(places) == 960 * rate
    assert (np.diff(places) % 12 == 1).all() and places.max() == 11


@pytest.fixture(scope="module")
def site(paths_file, sweep_site):
    radio = Radio(tx=Panel(columns=32), rx=Panel(columns=8))
    sweeps, _, test = sweep_site(Job(data=Data(path=str(paths_file)), radio=radio))
    return hold.fit(sweeps, 0, Settings())[0], test


def test_a_quarter_of_the_pairs_serve_most_slots_that_a_full_sweep_does(site):
    tracker, test = site
    counts = test.count(tracker, [QUIET | {"period": 1, "sweep_size": n} for n in (64, NEVER)])
    assert counts.accuracy[0] > 0.85 * counts.accuracy[1]
    assert counts.cost[0] < 0.3 * counts.cost[1]


def test_in_outage_partial_sweeps_back_off_and_some_are_full(site):
    tracker, test = site
    setting = QUIET | {"drop_db": 6, "patience": 4, "sweep_size": 64, "escalation": 2}
    row, records = replace(test, all_in=True).records(tracker, setting)
    dark = np.convolve(test.truth.best_db[row] < test.truth.noise_db, np.ones(8))[: len(row)] == 8
    assert dark.sum() > 50
    assert 0.15 < records.swept[dark].mean() < 0.5
    assert 0.5 < records.partial[dark].sum() / records.swept[dark].sum() < 0.9
