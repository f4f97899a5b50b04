import numpy as np
import pytest

from ccjax.chart.features import Vector
from ccjax.evaluation.curve import intervals, probes_at
from ccjax.evaluation.episodes import Counts
from ccjax.evaluation.paper_counting import SHARES, open_loop
from ccjax.evaluation.tuning import Point, operating_point, tune
from ccjax.settings import Data, Job, Settings
from ccjax.trackers import paper
from ccjax.trackers.contract import NEVER
from ccjax.trackers.options import PaperOptions
from ccjax.trackers.rivals import hold, neighbour

QUIET = {"patience": 0, "drop_db": NEVER, "fade_db": 0, "period": NEVER}


@pytest.fixture(scope="module")
def site(drifting, sweep_site, tmp_path_factory):
    path = tmp_path_factory.mktemp("scoring") / "survey.npz"
    arrays = drifting(routes=20)
    np.savez(path, **arrays)

    def make(**scoring):
        swept = sweep_site(Job(data=Data(path=str(path)), **scoring))
        test = swept[-1].sweeps.slot[swept[-1].rows]
        return *swept, arrays["power_db"][test, :, 0].reshape(-1, 40, 16)

    return make


@pytest.mark.parametrize("all_in", [False, True])
def test_sample_and_hold_scores_as_a_plain_loop_does(site, all_in):
    from dataclasses import replace

    sweeps, _, test, power_db = site()
    counts = replace(test, all_in=all_in).count(
        hold.fit(sweeps, 0, Settings())[0], [QUIET | {"period": 4}]
    )
    hits, probes = [], []
    for route in power_db:
        for slot in range(not all_in, 40):
            served = route[slot - slot % 4].argmax()
            hits.append(route[slot].max() - route[slot, served] <= 1 + 1e-6)
            probes.append((slot > 0) + 16 * (slot % 4 == 0))
    assert counts.accuracy[0] == pytest.approx(np.mean(hits))
    assert counts.cost[0] == pytest.approx(np.mean(probes))


def test_late_feedback_centres_the_probes_on_the_slot_before_last(site):
    sweeps, _, test, _ = site(feedback_delay=1)
    setting = QUIET | {"look_db": NEVER, "first": 3, "second": 3}
    _, records = test.records(neighbour.fit(sweeps, 0, Settings())[0], setting)
    centre, served = records.candidates[:39, 0, 0], records.served[:39]
    assert len(set(served)) > 3
    np.testing.assert_array_equal(centre[2:], served[:-2])


def test_tuning_finds_the_brute_force_optimum(site):
    sweeps, validation, *_ = site(target_accuracy=0.9)
    tracker = hold.fit(sweeps, 0, Settings())[0]
    ladders = tracker.ladders()
    every = [
        QUIET | {"drop_db": d, "fade_db": f, "period": p}
        for d in ladders["drop_db"]
        for f in ladders["fade_db"]
        for p in ladders["period"]
    ]
    counts = validation.count(tracker, every)
    found = min(point.cost for point in tune(tracker, validation) if point.accuracy >= 0.9)
    assert found <= 1.05 * counts.cost[counts.accuracy >= 0.9].min()


def test_the_operating_point_keeps_a_margin():
    points = [
        Point({"k": 1}, 0.951, 0.01, 2),
        Point({"k": 2}, 0.97, 0.01, 3),
        Point({"k": 3}, 0.99, 0.01, 9),
    ]
    assert operating_point(points, 0.95).cost == 3
    assert operating_point(points, 0.999).cost == 9
    assert operating_point([*points, Point({}, 1, 0.01, 64)], 0.99).cost == 9


def test_the_cost_at_a_target_is_interpolated_at_the_first_crossing():
    accuracy, cost = np.array([0.9, 0.98, 0.94, 0.99]), np.array([1.0, 3, 4, 9])
    assert [probes_at(accuracy, cost, t) for t in (0.5, 0.96, 0.995)] == [
        1,
        pytest.approx(2.5),
        None,
    ]


def test_the_bootstrap_matches_the_standard_error_over_routes():
    hits = np.random.default_rng(0).integers(60, 101, (1, 200))
    full = np.full((1, 200), 100)
    low, high = intervals(Counts(hits, full, full, full), 0, 0.5)["accuracy"]
    assert high - low == pytest.approx(2 * 1.96 * hits.std() / 100 / np.sqrt(200), rel=0.15)


def test_the_papers_counting_equals_plain_counts_when_delta_is_small(site):
    sweeps, _, test, power_db = site()
    features = Vector(time=False)
    tracker, _ = paper.fit(sweeps, 0, PaperOptions(method="pca", features=features))
    sums, counts = open_loop(tracker, test, 0.001, 1e-6), np.zeros((16, 16))
    np.add.at(counts, (sweeps.best[sweeps.steps()], sweeps.best[sweeps.steps() + 1]), 1)
    best = power_db.argmax(axis=2)
    offered = (counts >= SHARES[-1] * counts.sum(axis=1, keepdims=True))[best[:, :-1]]
    assert (sums["zeta"], sums["E_ps"]) == (0, 0)
    assert sums["N_s"][-1] == offered.sum()
    assert sums["E_pd"][-1] == (~np.take_along_axis(offered, best[:, 1:, None], axis=2)).sum()
