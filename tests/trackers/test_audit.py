"""The audits, around a made-up tracker whose true miss rate is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.base.trees import choose
from ccjax.trackers import audit

TARGET, SLOTS, PAIRS = 0.95, 60_000, 32  # so few pairs that every audit is a full sweep


@jax.jit
def service(overconfidence, loss_rate=0.0):
    """Misses fall with the root of the threshold, and are likelier than the tracker thinks.

    At `loss_rate` the link is lost with no sign, until an audit or until it comes back by itself.
    """

    def slot(carry, draws):
        state, watch, lost = carry
        believed = 0.3 * jnp.sqrt(audit.threshold(state, TARGET) * jnp.exp(-state.bias))
        logit = jax.scipy.special.logit(believed * (0.2 + 1.6 * draws[0]))
        lost = jnp.where(lost, draws[2] > 1 / audit.LOSS_SLOTS, draws[2] < loss_rate)
        miss, now = lost | (draws[1] < jax.nn.sigmoid(logit + overconfidence)), jnp.int32(0)
        size = audit.size_due(state, watch, now, jnp.bool(True), PAIRS)
        odds = jax.nn.sigmoid(logit), 1.0 * miss
        checked = audit.weighed_for_bias(state, *odds)
        checked = audit.weighed_for_losses(checked, watch, *odds, jnp.float32(1))
        state = choose(size > 0, audit.after_audit(checked, size, PAIRS), state)
        watch = audit.watched_sweep(watch, now, size, PAIRS)
        state = audit.after_slot(state, watch, TARGET, logit, jnp.float32(1), PAIRS)
        watch = audit.watched_slot(watch, now, now, jnp.full(2, True))
        return (state, watch, lost & (size == 0)), (miss, size > 0, state.misses.mean)

    start = audit.new_audit(), audit.new_watch(), jnp.bool(False)
    return jax.lax.scan(slot, start, jax.random.uniform(jax.random.key(0), (SLOTS, 3)))


@pytest.mark.parametrize(
    ("overconfidence", "loss_rate"), [(0.0, 0.0), (1.0, 0.0), (2.0, 0.0), (0.0, 0.002)]
)
def test_it_steers_to_the_target_however_wrong_the_tracker_is(overconfidence, loss_rate):
    _, (miss, _, estimate) = jax.device_get(service(overconfidence, loss_rate))
    later = slice(SLOTS // 3, None)
    for believed in (1 - TARGET, np.mean(estimate[later])):
        assert np.mean(miss[later]) == pytest.approx(believed, abs=0.015)


def test_audits_thin_out_while_all_is_well_and_never_stop():
    slots = np.flatnonzero(service(0.0)[1][1])
    gaps = np.diff(np.r_[0, slots, SLOTS])
    assert 3 * gaps[0] < np.median(gaps) and gaps.max() <= audit.GAPS[1] + 1
    assert service(0.0, 0.005)[1][1][:3000].sum() > 1.5 * (slots < 3000).sum()


def test_staggered_clocks_give_short_episodes_their_share_of_audits():
    """Over a slot, as many probes go on audits as in a long run: SIZE on each kind, a gap."""
    state, watch, pairs, gap = audit.new_audit(), audit.new_watch(), 240, 20

    def size(phase):
        turned = audit.staggered(state, phase)
        later = turned._replace(since=turned.since + 1 / gap)
        return audit.size_due(later, watch, jnp.int32(1), jnp.bool(True), pairs)

    sizes = jax.vmap(size)(jax.random.uniform(jax.random.key(0), (200_000, 2)))
    share = audit.SIZE / pairs
    assert sizes.mean() == pytest.approx((2 - share) * audit.SIZE / gap, rel=0.05)
