"""Tables of running sums, and the tally, against plain Python."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.table import entries
from ccjax.table.tally import means, scattered


@jax.jit
def record(table, point, label, weight):
    begin, chain = entries.chain_at(table, point)
    alike = (chain.points[:2] == point[:2, None]).all(axis=0)
    chain = entries.added(chain, alike, point, label, weight, jnp.stack([weight, 1.0]))
    return entries.rewritten(table, begin, chain)


def test_a_neighbourhood_holds_the_sums_that_a_dict_does():
    rng, sums = np.random.default_rng(0), {}
    table = entries.with_fields(axes=3, keyed=2, fields=2, reach=1.1, buckets=16, chain=64)
    for x, y, label in rng.integers(0, [7, 7, 3], (400, 3)):
        weight = np.float32(rng.random())
        table = record(table, jnp.array([x, y, 0.0]), jnp.int32(label), jnp.float32(weight))
        sums[x, y, label] = sums.get((x, y, label), 0) + np.array([weight, 1])
    for x, y in rng.integers(0, 7, (12, 2)):
        found = jax.device_get(entries.neighbourhood(table, jnp.array([x, y, 0.0])))
        at = np.flatnonzero(found.labels >= 0)
        got = {(*found.points[:2, i], found.labels[i]): found.values[:, i] for i in at}
        near = {key for key in sums if np.hypot(key[0] - x, key[1] - y) <= 1.1}
        assert set(got) == near and len(at) == len(near)
        np.testing.assert_allclose([got[k] for k in near], [sums[k] for k in near], rtol=1e-5)


def test_a_full_chain_gives_up_its_lightest_entry_and_never_grows():
    table = entries.with_fields(axes=2, keyed=2, fields=2, reach=1.0, buckets=1, chain=3)
    size = table.labels.shape
    for label, weight in enumerate([3.0, 1.0, 2.0, 0.5, 0.0]):
        table = record(table, jnp.zeros(2), jnp.int32(label), jnp.float32(weight))
    assert table.labels.shape == size and sorted(table.labels[:3].tolist()) == [0, 2, 3]


def test_the_tally_stays_in_the_order_that_a_sort_gives():
    rng, tally, weights = np.random.default_rng(0), scattered(20, 24), np.zeros(24)
    raised = jax.jit(type(tally).raised)
    for label, weight in zip(rng.integers(-1, 20, 300), rng.random(300).round(1), strict=True):
        tally = raised(tally, jnp.int32(label), weight, 0.99)
        weights[label] += weight * (label >= 0)
        weights *= 0.99
    np.testing.assert_allclose(tally.weights, weights, rtol=1e-4)
    np.testing.assert_array_equal(tally.order, np.argsort(-weights, kind="stable"))


def test_a_mean_is_exact_within_its_span_and_then_forgets():
    values, weights = np.random.default_rng(0).random((2, 10))
    mean = means(0.0)
    for value, weight in zip(values, weights, strict=True):
        mean = mean.updated(value, weight, span=20)
    assert mean.mean == pytest.approx(np.average(values, weights=weights))
    for _ in range(200):
        mean = mean.updated(7.0, 1.0, span=20)
    assert mean.mean == pytest.approx(7, abs=0.01)
