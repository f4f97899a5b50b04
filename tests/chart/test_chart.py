import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from ccjax.chart.autoencoder import draw_triplets, new_chart, pca_chart, train_chart
from ccjax.chart.features import Moment
from ccjax.chart.losses import triplet
from ccjax.chart.quality import chart_quality


def test_the_triplet_loss_follows_equation_23():
    a, p = jnp.zeros((2, 2)), jnp.array([[3.0, 4], [0, 1]])
    np.testing.assert_allclose(triplet(a, p, jnp.array([[0, 2.0], [0, 3]])), [4, 0], atol=1e-5)


def test_its_gradient_is_finite_when_the_anchor_is_the_positive():
    point = jnp.ones(2)
    assert np.isfinite(jax.grad(triplet)(point, point, point + 0.1)).all()


def test_the_moment_follows_equations_17_and_18():
    angles = np.random.default_rng(0).normal(size=(4, 4)).astype("f4")
    x = np.column_stack([angles[1:], np.zeros(3), np.ones(3)])
    moment, beta = x.T @ x / 3, 1.25
    expected = 2 ** (beta - 1) / np.linalg.norm(moment) ** beta * moment
    features = Moment(window=3, delay=1, omega=2, sigma=2)
    np.testing.assert_allclose(
        features(jnp.asarray(angles), jnp.int32(0)), expected.ravel(), atol=1e-6
    )
    assert np.isfinite(features(jnp.zeros((4, 4)), jnp.int32(0))).all()


def test_positives_are_near_on_the_route_and_negatives_are_far():
    first = jnp.arange(200) // 50 * 50
    anchor, positive, negative = draw_triplets(jax.random.key(0), first, first + 49, 2000)
    assert (abs(anchor - positive) <= 3).all()
    assert (first[anchor] == first[positive]).all()
    assert (abs(anchor - negative) >= 16).all()


def test_pca_matches_scikit_learn():
    x = (np.random.default_rng(0).normal(size=(100, 4)) * [3, 2, 1, 0.1]).astype("f4")
    chart = pca_chart(jnp.asarray(x))
    ours = pdist(chart.encode(jnp.asarray(x))) * chart.scale
    np.testing.assert_allclose(ours, pdist(PCA(2).fit_transform(x)), atol=1e-3)


def test_quality_is_perfect_for_a_turned_map_and_poor_for_a_shuffled_one():
    position = np.random.default_rng(0).normal(size=(200, 2))
    perfect = chart_quality(position, 3 * position[:, ::-1])
    assert list(perfect.values()) == pytest.approx([1, 1, 0], abs=1e-6)
    assert chart_quality(position, position[::-1])["trustworthiness"] < 0.6


def test_six_layers_recover_a_map_from_time_alone():
    t = np.arange(1500)[:, None]
    position = np.sin(t * [0.031, 0.0473])
    x = jnp.asarray(np.column_stack([np.sin(position), position.prod(1), position**2]))
    chart = new_chart(jax.random.key(0), x, (32, 16), 2)
    assert [len(part["params"]) for part in chart.params.values()] == [3, 3]
    stretch = np.zeros(1500, int), np.full(1500, 1499)
    chart, history = train_chart(
        jax.random.key(1), chart, x, stretch, optax.constant_schedule(3e-3), 400, 256
    )
    assert history["reconstruction"][-1] < history["reconstruction"][0] / 5
    assert chart_quality(position, np.asarray(chart.encode(x)))["trustworthiness"] > 0.95
