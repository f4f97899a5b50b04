import numpy as np
import pytest

from ccjax.chart.features import Vector
from ccjax.evaluation.curve import probes_at
from ccjax.evaluation.metrics import slot_metrics, slot_table
from ccjax.evaluation.paper_counting import SHARES, open_loop
from ccjax.evaluation.points import Point, operating_point
from ccjax.evaluation.tuning import tune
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


def test_late_feedback_serves_the_strongest_of_the_last_report_that_arrived(site):
    sweeps, _, test, power_db = site(feedback_delay=1)
    setting = QUIET | {"look_db": NEVER, "first": 3, "second": 3}
    _, records = test.records(neighbour.fit(sweeps, 0, Settings())[0], setting)
    centre, served = records.candidates[:39, 0, 0], records.served[:39]
    assert len(set(served)) > 3
    np.testing.assert_array_equal(centre[1:], served[:-1])
    probed = records.candidates[:38, 0, :3]
    read_db = np.take_along_axis(power_db[0, 1:39], probed, axis=1)
    np.testing.assert_array_equal(served[1:], probed[np.arange(38), read_db.argmax(axis=1)])


def test_tuning_finds_the_brute_force_optimum(site):
    sweeps, validation, *_ = site(target_accuracy=0.9)
    tracker = hold.fit(sweeps, 0, Settings())[0].replace(search=None)
    ladders = tracker.ladders()
    every = [
        QUIET | {"drop_db": d, "fade_db": f, "period": p}
        for d in ladders["drop_db"]
        for f in ladders["fade_db"]
        for p in ladders["period"]
    ]
    counts = validation.count(tracker, every)
    found = min(point.cost for point in tune([(tracker, validation)])[0] if point.accuracy >= 0.9)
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


def test_the_operating_point_leaves_room_for_a_route_worse_than_any_seen():
    def cost(unseen):
        points = [
            Point({"k": c}, a, 0.0, c, unseen) for c, a in ((2, 0.981), (3, 0.986), (9, 0.999))
        ]
        return operating_point(points, 0.98).cost

    assert [cost(0), cost(0.004), cost(0.1)] == [2, 3, 3]


def test_room_is_not_bought_at_any_price():
    def cost(of_room):
        figures = (2, 0.981), (of_room, 0.999)
        return operating_point([Point({}, a, 0.0, c, 0.004) for c, a in figures], 0.98).cost

    assert [cost(5), cost(70)] == [5, 2]


def test_too_little_validation_is_made_up_for_with_probes():
    points = [Point({"k": cost}, 1.0, 0.1, cost) for cost in (1, 3, 8, 30)]
    assert [operating_point(points, 0.95, short).cost for short in (1, 1.2, 2, 6)] == [1, 1, 3, 30]


def test_a_served_pair_with_no_reading_is_a_miss_and_an_empty_sweep_is_no_slot(
    drifting, sweep_site, tmp_path
):
    arrays = drifting(routes=20)
    full = arrays["power_db"][..., 0]
    kept = np.where(full >= np.sort(full)[:, -2:-1], full, np.nan)
    kept[-5] = np.nan
    np.savez(tmp_path / "s.npz", **arrays | {"power_db": kept})
    sweeps, _, test = sweep_site(Job(data=Data(path=str(tmp_path / "s.npz"))))
    tracker = hold.fit(sweeps, 0, Settings())[0]
    row, records = test.records(tracker, QUIET)
    figures = slot_metrics(test, slot_table(test, row, records))
    now = kept[test.sweeps.slot[row]]
    served_db, scored = now[np.arange(len(row)), records.served], np.isfinite(now).any(axis=1)
    hit = np.fmax.reduce(now, axis=1) - served_db <= 1 + 1e-6
    assert figures["unrecorded_slots"] == (np.isnan(served_db) & scored).sum() > 20
    assert figures["accuracy"] == pytest.approx(hit.sum() / (len(row) - 1))
    assert test.count(tracker, [QUIET]).accuracy[0] == pytest.approx(figures["accuracy"])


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
