from dataclasses import replace

import numpy as np
import pytest

from ccjax.base.errors import InputError
from ccjax.settings import Condition, Data
from ccjax.survey.readers.any_format import read_survey
from ccjax.survey.splits import split
from ccjax.survey.sweeps import take_sweeps

SLOTS = np.arange(128 * 20)
CLEAN = Condition(reading_error_db=0, gain_offset_db=0)


def test_splits_are_whole_routes_in_time_order(munich):
    parts = [np.unique(munich.route[slots]) for slots in split(munich, Data())[:3]]
    assert [len(part) for part in parts] == [440, 120, 240]
    assert np.concatenate(parts).tolist() == list(range(800))


def test_one_long_route_is_split_in_time(munich):
    train, validation, test, _ = split(replace(munich, route=munich.route * 0), Data())
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert len(test) / munich.slots == pytest.approx(0.3, abs=0.01)


def test_withheld_squares_hold_no_training_slot(munich):
    def squares(slots):
        return set(map(tuple, np.floor(munich.position_m[slots, :2] / 20)))

    whole, cut = split(munich, Data()), split(munich, Data(withheld_share=1 / 3))
    assert not squares(cut.train) & squares(np.setdiff1d(whole.train, cut.train))
    assert len(squares(cut.train)) / len(squares(whole.train)) == pytest.approx(2 / 3, abs=0.03)


def test_too_little_data_is_refused(tmp_path, drifting):
    np.savez(tmp_path / "s.npz", **drifting(routes=2, slots=10))
    with pytest.raises(InputError, match="too little data to train"):
        split(read_survey(tmp_path / "s.npz"), Data())


def error_db(survey, condition, slots=SLOTS):
    sweeps, truth = take_sweeps(survey, slots, condition)
    strong = truth.best_db > -45
    return (sweeps.power_db(np.arange(len(slots)), truth.best) - truth.best_db)[
        strong
    ], sweeps.route[strong]


def test_readings_have_the_stated_error_and_one_offset_a_route(munich):
    error, route = error_db(munich, Condition(), np.flatnonzero(np.arange(munich.slots) % 128 < 10))
    offset = np.bincount(route, error) / np.bincount(route).clip(1)
    assert offset[np.unique(route)].std() == pytest.approx(3, abs=0.3)
    assert (error - offset[route]).std() == pytest.approx(0.5, abs=0.05)


def test_a_slots_readings_do_not_depend_on_which_others_are_swept(munich):
    whole, part = (take_sweeps(munich, slots, Condition())[0] for slots in (SLOTS, SLOTS[700:900]))
    np.testing.assert_array_equal(whole.data.reading[700:900], part.data.reading)


def test_coarse_readings_are_whole_decibels(munich):
    assert not (
        take_sweeps(munich, SLOTS[:50], Condition(reading_step_db=1))[0].data.reading % 100
    ).any()


def test_posture_compensation_keeps_the_best_pair_in_place(munich):
    def best(**changes):
        return take_sweeps(munich, SLOTS, CLEAN.model_copy(update=changes))[1].best

    still = best()
    kept, turned = (best(rotation_deg=30, posture_compensation=on) == still for on in (True, False))
    assert turned.mean() < 0.4
    assert kept.mean() > turned.mean() + 0.1
    # A linear array cannot tell back from front, and a turn moves a path from behind the other way.
    paths = munich.simulation.paths.take(SLOTS)
    in_front = (paths.gain[:, 0] != 0) & (paths.arrival[:, 0, 1] < 0)
    assert kept[in_front].mean() > 0.5


def test_posture_compensation_leaves_the_best_beam_within_reach(munich):
    conditions = (
        CLEAN.model_copy(update={"rotation_deg": 30, "posture_compensation": on})
        for on in (True, False)
    )
    np.testing.assert_array_equal(*(take_sweeps(munich, SLOTS, c)[1].best_db for c in conditions))


def test_tall_blockers_take_power_away_now_and_then(munich):
    conditions = (Condition(blockers=n, vehicle_height_m=2.5) for n in (0, 8))
    clear, blocked = (take_sweeps(munich, SLOTS, c)[1].best_db for c in conditions)
    assert 0.005 < (clear - blocked > 6).mean() < 0.3


def test_tall_vehicles_block_more_and_a_high_terminal_is_clear_of_them(munich):
    def lost_db(height_m=1.5, **changes):
        simulation = munich.simulation._replace(
            mount=munich.simulation.mount._replace(height_m=height_m)
        )
        conditions = Condition(), Condition(blockers=8, **changes)
        survey = replace(munich, simulation=simulation)
        return np.subtract(*(take_sweeps(survey, SLOTS, c)[1].best_db for c in conditions)).mean()

    assert lost_db(height_m=6) < 0.05 < lost_db() < lost_db(vehicle_height_m=2.5) / 2


def test_training_judges_coverage_by_its_readings_and_not_by_the_truth(munich):
    sweeps, truth = take_sweeps(munich, SLOTS, Condition())
    agree = sweeps.covered == truth.covered
    assert 0.95 < agree.mean() < 1
    assert agree[truth.best_db > truth.noise_db + 15].all()


def test_nothing_is_added_to_measured_data(tmp_path, drifting):
    arrays = drifting()
    arrays["power_db"][3, 5] = np.nan
    np.savez(tmp_path / "s.npz", **arrays)
    survey, rows = read_survey(tmp_path / "s.npz"), np.arange(100)
    sweeps, _ = take_sweeps(survey, rows, Condition())
    np.testing.assert_allclose(
        sweeps.power_db(rows[:, None], np.arange(16)), arrays["power_db"][:100, :, 0], atol=1e-4
    )
    assert 5 not in np.asarray(sweeps.data.top[3])
    with pytest.raises(InputError, match=r"condition\.blockers"):
        take_sweeps(survey, rows, Condition(blockers=2))
