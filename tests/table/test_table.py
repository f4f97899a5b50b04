from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import sympy
from hypothesis import given
from hypothesis import strategies as st

from ccjax.table.hashing import PRIME, cell_key, draw_hash, universal_hash
from ccjax.table.table import build, empty, finder, insert, lookup


def found(labels, weights):
    labels, weights = np.asarray(labels), np.asarray(weights)
    return Counter(zip(labels[labels >= 0].tolist(), weights[labels >= 0].tolist(), strict=True))


@given(
    st.integers(0, 10**6),
    st.integers(1, 5),
    st.sampled_from([1, 3, 200]),
    st.floats(0, 1),
    st.sampled_from([0, 1e5]),
    st.booleans(),
)
def test_lookup_equals_brute_force(seed, axes, buckets, share, far, spread):
    rng = np.random.default_rng(seed)
    points = np.float32(far + rng.normal(size=(120, axes)))
    points[:30] = points[0]
    labels, weights = rng.integers(9, size=120), rng.integers(1, 4, 120).astype("f4")
    table = build(points, labels, weights, 0.8, buckets=buckets, spread=spread, seed=seed)
    queries, delta = (
        np.float32(points[::12] + rng.normal(0, 0.2, (10, axes))),
        np.float32(0.8 * share),
    )
    answers = jax.jit(jax.vmap(lookup, (None, 0, None)))(table, queries, delta)
    for query, *answer in zip(queries, *answers, strict=True):
        near = ((points - query) ** 2).sum(axis=1) <= delta**2
        assert found(*answer) == found(labels[near], weights[near])


@given(st.integers(0, 10**6), st.sampled_from([1, 7, None]), st.sampled_from([0, 2.6e4, -1e5]))
def test_the_finder_equals_brute_force(seed, buckets, far):
    rng = np.random.default_rng(seed)
    points = np.float32(far + rng.normal(size=(200, 2)))
    table = build(points, np.arange(200), np.ones(200), 0.8, buckets=buckets, spread=True)
    find = finder(table, 0.7)
    for query in far + rng.normal(size=(20, 2)):
        assert sorted(find(*query)) == np.flatnonzero(np.hypot(*(points - query).T) <= 0.7).tolist()


def fill(table, points, labels):
    return jax.lax.scan(
        lambda t, x: (insert(t, *x, 1.0), None), table, (jnp.asarray(points), jnp.asarray(labels))
    )[0]


def test_inserting_under_scan_equals_building():
    points, labels = np.random.default_rng(0).normal(size=(50, 2)).astype("f4"), np.arange(50)
    grown, built = (
        fill(empty(2, 0.5, 32, 50), points, labels),
        build(points, labels, np.ones(50), 0.5),
    )
    assert grown.evicted == 0
    for point in jnp.asarray(points[:8]):
        assert found(*lookup(grown, point, 0.5)) == found(*lookup(built, point, 0.5))


def test_a_repeat_gains_weight_and_a_full_chain_counts_what_it_evicts():
    table = fill(empty(2, 1.0, 4, 2), np.zeros((4, 2), "f4"), [7, 7, 8, 9])
    assert found(*lookup(table, jnp.zeros(2), 1.0)) == {(7, 2): 1, (9, 1): 1}
    assert table.evicted == 1


def test_the_hash_is_exact_in_32_bits():
    assert sympy.isprime(PRIME)
    cells, factors = np.random.default_rng(0).integers(2**16, size=(3, 500)), draw_hash(0, 3)
    *c, d = factors
    keys = [[b for x in cell for b in divmod(x, 256)] for cell in cells.T.tolist()]
    expected = [(sum(map(int.__mul__, c, key, strict=True)) + d) % PRIME % 1009 for key in keys]
    assert universal_hash(cell_key(jnp.asarray(cells)), factors, 1009).tolist() == expected


def test_the_papers_example_of_equation_32():
    assert universal_hash([8], [3, 4], 7, prime=18) == 3


def test_two_cells_collide_about_once_in_m():
    keys = cell_key(np.array([[3, 4], [4, 3]]))
    collisions = [np.ptp(universal_hash(keys, draw_hash(seed, 2), 10)) == 0 for seed in range(2000)]
    assert abs(np.mean(collisions) - 0.1) < 0.02


def test_the_printed_key_collides_along_antidiagonals_and_ours_does_not():
    cells = np.indices((20, 20)).reshape(2, -1) + 250
    assert len(np.unique(2**4 * cells.sum(axis=0))) == 39
    assert len(np.unique(np.column_stack(cell_key(cells)), axis=0)) == 400
