"""Against the UMi street canyon tables of TR 38.901, worked out by hand at 26 GHz."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.radio.fields import gaussian_fields
from ccjax.radio.geometric import paths_at, segment
from ccjax.radio.paths import to_angles
from ccjax.radio.street_canyon import large_scale
from ccjax.settings import Geometric

KEYS = jax.random.split(jax.random.key(0), 2000)
HERE, NOW = jnp.array([60.0, 0, -8.5]), jnp.float32(0)


def spread_deg(angle, power):
    power = power / power.sum(axis=1, keepdims=True)
    mean = (power * angle).sum(axis=1, keepdims=True)
    return np.rad2deg(np.sqrt((power * (angle - mean) ** 2).sum(axis=1)))


@pytest.mark.parametrize(
    ("los", "expected"),
    [(True, [1.138, 1.615, 0.027, 0.587]), (False, [1.201, 1.695, 0.014, 0.863])],
)
def test_angle_spreads_match_the_table(los, expected):
    drawn = jax.jit(jax.vmap(lambda key: segment(key, Geometric(), 26e9, los, HERE, NOW)))(KEYS)
    asd, zsd = to_angles(np.asarray(drawn.departure))
    asa, zsa = to_angles(np.asarray(HERE - drawn.scatterer_m))
    medians = [
        np.median(spread_deg(angle, np.asarray(drawn.power))) for angle in (asd, asa, zsd, zsa)
    ]
    # Beside a strong direct path, even clusters from behind cannot make the widest spreads.
    np.testing.assert_allclose(np.log10(medians), expected, atol=0.08 if los else 0.05)
    assert drawn.sight.mean() == pytest.approx(0.432, abs=0.03)


@pytest.mark.parametrize(
    ("los", "name", "distance_m"),
    [
        (True, "ds", 7),
        (True, "asa", 8),
        (True, "k_db", 15),
        (False, "asd", 10),
        (False, "shadowing_db", 13),
    ],
)
def test_correlation_distances_match_the_table(los, name, distance_m):
    def at(key, offset_m):
        return getattr(large_scale(key, los, 26e9, HERE + offset_m, NOW), name)

    both = jax.jit(jax.vmap(lambda key: (at(key, 0), at(key, jnp.array([0, distance_m, 0])))))(KEYS)
    assert np.corrcoef(both)[0, 1] == pytest.approx(1 / np.e, abs=0.08)


def test_a_field_decorrelates_over_its_distance_and_with_age():
    def at(x_m, age):
        place = jnp.array([x_m, 0.0])
        return gaussian_fields(KEYS[0], jnp.full(4000, 5.0), place, jnp.float32(age))

    correlation = np.corrcoef([at(0, 0), at(2.5, 0), at(5, 0), at(30, 0), at(0, 0.5)])[0]
    np.testing.assert_allclose(correlation, np.exp([0, -0.5, -1, -6, -0.25]), atol=0.05)


def test_power_is_continuous_across_segments_and_repeats_at_a_place():
    along = np.arange(0, 2 * np.pi, 5e-4)
    places = jnp.column_stack([45 * np.cos(along), 45 * np.sin(along), np.full(len(along), -8.5)])
    paths, sight = paths_at(KEYS[2], Geometric(), 26e9, places, 0 * along)
    power_db = 10 * np.log10((np.abs(paths.gain) ** 2).sum(axis=1))
    assert 0 < sight.mean() < 1
    assert np.quantile(np.abs(np.diff(power_db)), 0.999) < 2 < np.ptp(power_db) / 5
    back, _ = paths_at(KEYS[2], Geometric(), 26e9, places[::-1], 0 * along)
    assert np.median(np.abs(back.gain[::-1, 0] / paths.gain[:, 0] - 1)) < 1e-3
