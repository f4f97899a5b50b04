import numpy as np
import pytest
from scipy import stats

from ccjax.evaluation.curve_metrics import curve_metrics
from ccjax.evaluation.episodes import Counts
from ccjax.evaluation.intervals import MISS_RUN, mean_interval, share_interval, slots_needed


def test_with_many_unlike_routes_the_interval_is_students():
    hits, full = np.random.default_rng(0).integers(60, 101, 200) * 1.0, np.full(200, 100.0)
    expected = stats.ttest_1samp(hits / 100, 0).confidence_interval()
    np.testing.assert_allclose(share_interval(hits, full), expected, atol=1e-3)
    np.testing.assert_allclose(mean_interval(hits, full, rare=0), expected, atol=1e-3)


def test_no_misses_give_the_binomial_bound_on_runs_and_never_zero_width():
    slots = np.full(1000, 8.0)
    expected = stats.binomtest(8000 // MISS_RUN, 8000 // MISS_RUN).proportion_ci()
    np.testing.assert_allclose(share_interval(slots, slots), expected, atol=1e-5)
    for few in (np.full(5, 3.0), np.array([19.0])):
        assert share_interval(few, few)[0] < 0.5
        assert share_interval(0 * few, few)[1] > 0.5
        low, high = mean_interval(few, few, rare=64)
        assert low < 1 < high


@pytest.mark.parametrize("routes", [3, 8, 40])
def test_the_interval_covers_the_truth_when_misses_come_in_runs(routes):
    """Misses are a two-state Markov chain, with runs of eight slots and a share of 5%."""
    rng = np.random.default_rng(routes)
    missing, misses = rng.random((2000, routes)) < 0.05, 0
    for _ in range(80):
        missing = rng.random(missing.shape) < np.where(missing, 7 / 8, 0.05 / 0.95 / 8)
        misses += missing
    low, high = share_interval(80.0 - misses, np.full(misses.shape, 80.0))
    assert ((low <= 0.95) & (high >= 0.95)).mean() > 0.92


def test_the_slots_needed_follow_the_rule_of_three():
    assert slots_needed(0.99) / MISS_RUN == pytest.approx(3 / 0.01, rel=0.01)


def test_probes_at_an_accuracy_lie_in_their_interval_on_a_curve_that_doubles_back():
    slots = np.full((3, 40), 100.0)
    hits, probes = np.array([[96], [80], [100]]) + 0 * slots, np.array([[5], [2], [2.2]]) * slots
    hits[0, ::2], hits[0, 1::2] = 92, 100
    found = curve_metrics(Counts(hits, slots, probes, slots), pairs=8, target=0.95)
    low, high = found["intervals"]["probes_at_target"]
    assert low <= found["probes_at_target"] <= high
