"""The rivals that need no survey."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.evaluation.cold_start import cold_start
from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.online_rivals import RIVALS, tuned_curve
from ccjax.evaluation.points import operating_point
from ccjax.radio.beams import BeamBook, Grid, linear_side
from ccjax.settings import Condition, Scoring
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import take_sweeps
from ccjax.trackers import step
from ccjax.trackers.contract import NEVER
from ccjax.trackers.rivals.online import moves

SLOTS = 3000


@pytest.fixture(scope="module")
def episodes():
    """Every five slots, the best beam jumps to the next of a few that lie far apart."""
    best = np.resize(np.repeat([5, 40, 22, 57], 5), SLOTS)[:, None]
    power_db = -50 - np.minimum(6.0 * (np.arange(64) - best) ** 2, 30)
    power_db += np.random.default_rng(0).normal(0, 0.2, power_db.shape)
    book = BeamBook(linear_side(64), linear_side(1), wrap=False)
    survey = Survey(route=np.arange(SLOTS) // 100, book=book, power_db=power_db[..., None])
    sweeps, truth = take_sweeps(survey, np.arange(SLOTS), Condition())
    return Episodes(sweeps=sweeps, truth=truth, rows=np.full(SLOTS, True), scoring=Scoring())


@pytest.mark.parametrize("name", RIVALS)
def test_it_learns_where_the_link_goes(episodes, name):
    """Its sweeps are of a quarter of the beams. A full one at each jump would cost 13 a slot."""
    grid = episodes.sweeps.grid
    setting = operating_point(tuned_curve(name, grid), 0.95).setting
    setting |= {"sweep_size": 16, "background": 0, "drop_db": 10, "period": 8}
    late = cold_start(RIVALS[name].on(grid), episodes, [setting]).counts(slice(1000, None))
    assert late.accuracy[0] > 0.99 and late.cost[0] < 13


def test_the_counts_are_those_of_a_plain_loop():
    rng, rows, plain = np.random.default_rng(0), moves.no_moves(8, 2).rows, Counter()
    for pair, label, context in jnp.asarray(rng.integers([8, 8, moves.CONTEXTS], size=(300, 3))):
        visited, probed = jnp.arange(moves.CONTEXTS) == context, jnp.full(1, -1)
        rows = jax.jit(moves.noted)(rows, pair, label, 1.0, visited, probed, NEVER**2)
        plain[int(pair), int(label), int(context)] += 1
    for (pair, label, context), count in plain.items():
        place = rows.labels[pair + 1].tolist().index(label)
        assert rows.wins[pair + 1, context, place] == count
    assert rows.wins.sum() == rows.visits.sum() == rows.pooled.sum() == 300


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.parametrize("shape", [(1, 64, 1, 1), (1, 64, 1, 16)])
def test_the_shipped_settings_are_of_the_present_knobs(name, shape):
    grid = Grid(shape, wrap=True)
    ladders = step.ladders(RIVALS[name].on(grid), outages=False)
    for point in tuned_curve(name, grid):
        assert point.setting.keys() == ladders.keys()
        assert all(value in ladders[knob] for knob, value in point.setting.items())
