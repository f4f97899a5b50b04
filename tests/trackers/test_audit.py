"""The audits, around a made-up tracker whose true miss rate is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.base.trees import choose
from ccjax.trackers import audit

TARGET, SLOTS = 0.95, 60_000


@jax.jit
def service(overconfidence):
    """Misses fall with the root of the threshold, and are likelier than the tracker thinks."""

    def slot(state, draws):
        believed = 0.3 * jnp.sqrt(audit.threshold(state, TARGET) * jnp.exp(-state.bias))
        logit = jax.scipy.special.logit(believed * (0.2 + 1.6 * draws[0]))
        miss, due = draws[1] < jax.nn.sigmoid(logit + overconfidence), audit.is_due(state)
        state = audit.after_slot(state, TARGET, audit.chance(state, logit), *jnp.ones(2))
        checked = audit.after_audit(state, TARGET, logit, jnp.where(miss, 20.0, -20.0))
        return choose(due, checked, state), (miss, due, state.misses.mean)

    return jax.lax.scan(slot, audit.new_audit(), jax.random.uniform(jax.random.key(0), (SLOTS, 2)))


@pytest.mark.parametrize("overconfidence", [0.0, 1.0, 2.0])
def test_it_steers_to_the_target_however_wrong_the_tracker_is(overconfidence):
    _, (miss, _, estimate) = jax.device_get(service(overconfidence))
    later = slice(SLOTS // 3, None)
    # Audits can only make it more careful, so it may err further to that side.
    for believed in (1 - TARGET, np.mean(estimate[later])):
        assert -0.02 < np.mean(miss[later]) - believed < 0.015


def test_audits_thin_out_while_all_is_well_and_never_stop():
    slots = np.flatnonzero(service(0.0)[1][1])
    gaps = np.diff(np.r_[slots, SLOTS])
    assert gaps[:3].max() < 40 and np.median(gaps) > 150 and gaps.max() < 2 * audit.GAPS[1]
    assert service(3.0)[1][1][:3000].sum() > 1.5 * (slots < 3000).sum()
