"""The step's own decisions, and learning in service, on scripted channels."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax import environment
from ccjax.radio.beams import Grid
from ccjax.run_folder import load_models
from ccjax.runs.sample import load_sample
from ccjax.trackers import step
from ccjax.trackers.contract import NEVER
from ccjax.trackers.rivals.ekf import Belief, predict, update
from ccjax.trackers.rivals.neighbour import Neighbour

LOCAL = Neighbour(Grid((1, 40, 1, 1), False), jnp.float32(5))
RULES = {"max_rounds": 2, "feedback_delay": 0, "patience": 8}
KNOBS = RULES | {
    "drop_db": 6,
    "fade_db": 0,
    "period": NEVER,
    "look_db": NEVER,
    "first": 3,
    "second": 3,
}
propose, observe = jax.jit(step.propose), jax.jit(step.observe)


def play(tracker, knobs, powers, site=None):
    """The pair served and whether it swept, slot by slot, and the last state."""
    knobs = {k: jnp.float32(v) for k, v in knobs.items()}
    state, log = step.start(tracker, True, site), []
    for power in powers:
        over = False
        while not over:
            state, probes = propose(tracker, knobs, state, jnp.zeros(2))
            top = np.r_[np.argsort(-power)[:32], np.full(tracker.width - 32, -1)]
            pair = jnp.asarray(top) if probes.sweep else probes.pair
            seen = environment.readings(pair, jnp.asarray(power)[pair], probes.sweep)
            state, (_, over) = observe(tracker, knobs, state, seen)
        log.append((int(state.link.last_pair), bool(probes.sweep)))
    return *np.array(log).T, state


def peak(at):
    return -50 - np.minimum(4.0 * (np.arange(40) - at) ** 2, 30)


class Transitions(chex.TestCase):
    def after(self, power_db, **changes):
        """What follows a first round that reads `power_db`, on a link that served pair 5."""
        knobs = {k: jnp.float32(v) for k, v in (KNOBS | changes).items()}
        state = play(LOCAL, KNOBS, [peak(5)])[-1]
        state, probes = self.variant(step.propose)(LOCAL, knobs, state, jnp.zeros(2))
        seen = environment.readings(probes.pair, jnp.asarray(power_db)[probes.pair], probes.sweep)
        state, info = self.variant(step.observe)(LOCAL, knobs, state, seen)
        return step.Transition(int(info.transition)).name, bool(info.over), bool(state.sweep)

    @chex.variants(with_jit=True, without_jit=True)
    def test_each_has_its_cause(self):
        assert self.after(peak(5)) == ("SERVE", True, False)
        assert self.after(peak(6)) == ("SECOND_ROUND", False, False)
        assert self.after(peak(5) - 10) == ("SWEEP", False, True)
        assert self.after(peak(5) - 10, max_rounds=1) == ("SERVE_THEN_SWEEP", True, True)
        assert self.after(peak(5) * np.nan) == ("HOLD", True, False)


def test_a_sweep_is_not_repeated_while_its_report_is_on_its_way():
    knobs = {k: jnp.float32(v) for k, v in (KNOBS | {"max_rounds": 1, "period": 0}).items()}
    state, swept = play(LOCAL, KNOBS, [peak(5)])[-1], []
    for arrives in (False, False, False, True, False, False):
        state, probes = propose(LOCAL, knobs, state, jnp.zeros(2))
        power_db = jnp.asarray(peak(5))[probes.pair]
        report = environment.readings(probes.pair, power_db, jnp.bool(arrives))
        state, _ = observe(LOCAL, knobs, state, report)
        swept.append(bool(probes.sweep))
    assert swept == [False, True, False, False, False, True]


def test_a_pair_that_stays_unreadable_is_given_up():
    blank = np.where(peak(20) > -70, peak(20), np.nan)
    served, swept, _ = play(LOCAL, KNOBS, [peak(5), *[blank] * 5])
    assert served.tolist() == [5, 5, 5, 5, 20, 20]
    assert swept.tolist() == [1, 0, 0, 0, 1, 0]


def test_sweeps_back_off_in_outage_and_the_link_returns():
    served, swept, _ = play(
        LOCAL, KNOBS, [peak(5)] * 2 + [np.full(40, -90.0)] * 32 + [peak(30)] * 2
    )
    assert np.diff(np.flatnonzero(swept[2:34])).tolist() == [1, 2, 4, 8, 8, 8]
    assert served[-2:].tolist() == [30, 30]


@pytest.mark.parametrize("failure", [np.nan, np.inf, -np.inf, -999.0])
def test_a_failed_reading_is_not_a_weak_beam(failure):
    spoilt = np.where(np.arange(40) == 5, failure, peak(5) - 10)
    served, swept, _ = play(LOCAL, KNOBS, [peak(5), spoilt, spoilt, peak(5)])
    assert served.tolist() == [5] * 4
    assert swept.tolist() == [1, 0, 0, 0]


def test_a_pair_that_a_sweep_found_is_offered_the_next_time(run):
    tracker = load_models(run)["paper"].tracker
    knobs = RULES | {
        "drop_db": 6,
        "fade_db": 0,
        "period": NEVER,
        "delta": 0.5,
        "share": 0.05,
        "neighbours": 1,
    }
    slots = np.concatenate(load_sample(run)[0]).reshape(-1, 64)
    steady = slots[slots.max(axis=1).argmax()]
    novel = np.bincount(slots.argmax(axis=1), minlength=64).argmin() + 2
    moved = np.where(np.arange(64) == novel, steady.max(), steady - 30)
    served, swept, state = play(tracker, knobs, [steady, moved])
    assert (served[-1], swept[-1]) == (novel, 1)
    script = partial(play, tracker, knobs | {"drop_db": NEVER}, [steady, moved])
    assert script()[0][-1] != novel
    served, swept, _ = script(state.site)
    assert (served[-1], swept[-1]) == (novel, 0)


def test_the_ekf_agrees_with_the_textbook_form():
    rng = np.random.default_rng(0)
    belief = predict(
        Belief(jnp.array([4.2, 0.3, -50.0]), jnp.diag(jnp.array([0.2, 0.1, 4]))), jnp.float32(0.1)
    )
    beams, power, noise = np.array([[4.0], [5], [3]]), rng.normal(-52, 1, 3), np.array([1, 2, 3.0])
    mean, covariance = np.array(belief.mean, float), np.array(belief.covariance, float)
    assert mean[0] == pytest.approx(4.5)

    def model(x):
        return x[2] - 2 * (x[0] - beams[:, 0]) ** 2

    h = np.column_stack(
        [(model(mean + 1e-5 * e) - model(mean - 1e-5 * e)) / 2e-5 for e in np.eye(3)]
    )
    gain = covariance @ h.T @ np.linalg.inv(h @ covariance @ h.T + np.diag(noise))
    ours = update(belief, *map(jnp.asarray, (beams, power, 1 / noise, [2.0])))
    np.testing.assert_allclose(ours.mean, mean + gain @ (power - model(mean)), atol=1e-3)
    np.testing.assert_allclose(ours.covariance, covariance - gain @ h @ covariance, atol=1e-4)
