"""Every file in conf/exp/, in a short form."""

import json
from importlib.resources import files

import pandas as pd
import pytest

from ccjax.studies.timeliness import due_after

BRIEF = "all_in=false in_service=false report=false"
SMALL = "radio.tx.columns=16 radio.rx.columns=4"
PATHS = f"data.path={{paths}} {SMALL}"
CANYON = (
    "scene.name=simple_street_canyon scene.site_m=[0,0,8] scene.bearing_deg=0 scene.radius_m=40 "
    f"scene.rays=20000 scene.routes=60 scene.slots=128 {SMALL}"
)
SHORT_FORMS = {
    "paper": f"{PATHS} {BRIEF} trackers.paper.epochs=2",
    "panels": f"data.path={{paths}} {BRIEF} data.train_fraction=0.2 rivals=[]",
    "compare": f"{PATHS} {BRIEF} tracker=hold tuning_trials=1 trackers.bfs.steps=50 "
    "trackers.lstm.steps=50",
    "configuration": "data.path={paths} trackers.paper.features.angles=both "
    "trackers.paper.hidden=4,32 seed=0",
    "period": f"{CANYON} mobility=vehicle data.period_s=0.02,0.1 rivals=[]",
    "window": f"{CANYON} trackers.paper.features.window=2",
    "delay": f"{CANYON} feedback_delay=1",
    "cold_start": f"{PATHS} target_accuracy=0.9",
    "timeliness": "scene.slots=100 study.codebooks=[16]",
    "change": f"{CANYON} scene.obstacles=[[8,0,8,0.5,6,8]] scene.speed_mps=[1,2] "
    "data.validation_share=0.2 tracker=paper",
    "field": f"{PATHS} radio.rx.rows=1 radio.tx.rows=1 study.routes=1 report=false "
    "target_accuracy=0.95",
}
RUN_ELSEWHERE = {"raytrace", "measured"}  # by the fixture `run`, and in test_commands.py


def test_no_experiment_is_left_out():
    names = {
        path.name.removesuffix(".yaml") for path in files("ccjax.conf").joinpath("exp").iterdir()
    }
    assert names == set(SHORT_FORMS) | RUN_ELSEWHERE


@pytest.fixture
def experiment(cli, paths_file, short, tmp_path):
    def run(name, *others):
        words = [*SHORT_FORMS[name].format(paths=paths_file).split(), *others]
        keys = [word.split("=")[0] for word in words]
        words += [word for word in short if word.split("=")[0] not in keys]
        cli(
            "train",
            f"+exp={name}",
            *words,
            f"hydra.run.dir={tmp_path}",
            f"hydra.sweep.dir={tmp_path}",
        )
        if (tmp_path / "summary.png").exists():
            return pd.read_csv(tmp_path / "summary.csv")
        return json.loads((tmp_path / "metrics.json").read_text())

    return run


@pytest.mark.parametrize(
    ("name", "trackers", "pairs"), [("paper", 1, 64), ("panels", 1, 4096), ("compare", 15, 64)]
)
def test_plain_experiments_score_their_trackers(experiment, name, trackers, pairs):
    metrics = experiment(name)
    assert [figures["pairs"] for figures in metrics.values()] == [pairs] * trackers
    assert all(figures["accuracy"] > 0.6 for figures in metrics.values())


def test_a_wider_chart_predicts_better(experiment):
    narrow, wide = experiment("configuration").prediction_error
    assert wide < narrow


def test_a_longer_period_costs_more_probes(experiment):
    often, seldom = experiment("period")["probes_at.0.95"]
    assert often < seldom


def test_the_window_multirun_ends_in_a_table(experiment):
    assert experiment("window")["probes_at.0.95"].between(1, 16).all()


def test_late_feedback_cannot_do_much_better_than_the_last_slots_best_pair(experiment):
    """On these routes, that pair is within 1 dB in 90.7% of slots."""
    assert experiment("delay")["accuracy_within.8"].between(0.85, 0.92).all()


def test_a_cold_start_scores_every_route_for_each_target(experiment, tmp_path):
    metrics = experiment("cold_start")
    assert list(metrics) == ["adaptive", "markov", "bandit", "neighbour", "recurrent"]
    found = metrics.pop("adaptive")
    for by_target in (found["set_to"], found["all_in"]["set_to"]):
        assert list(by_target) == ["0.9", "0.95", "0.98"]
        for target, figures in by_target.items():
            assert figures["accuracy"] > float(target) - 0.03
    assert [part["until"] for part in by_target["0.9"]["learning"]] == [300, 1000, 3000, 7680]
    assert found["probes_at"]["0.95"] < metrics["markov"]["probes_at"]["0.95"] < 16
    assert (tmp_path / "figures" / "cold_start.pdf").exists()


def test_timeliness_follows_24_paths(experiment, tmp_path):
    metrics = experiment("timeliness")
    assert list(metrics) == ["triplet-16", "pca-16"]
    assert len(metrics["pca-16"]["by_path"]["prediction_error"]) in range(20, 25)
    assert 0 < metrics["triplet-16"]["prediction_error"] < 0.4
    assert (tmp_path / "figures" / "timeliness.pdf").exists()


def test_retraining_is_due_at_a_lasting_rise_and_not_at_a_blip():
    assert due_after(0.1, [0.1, 0.15, 0.1, 0.1, 0.1, 0.14, 0.15]) == 5
    assert due_after(0.1, [0.1, 0.15, 0.1, 0.1]) is None


def test_an_obstacle_hurts_a_frozen_model_only_where_it_changes_the_routes(experiment):
    metrics = experiment("change")
    assert list(metrics) == ["frozen", "table", "fine_tuned", "retrained"]
    changed, unchanged = metrics["frozen"]["changed"], metrics["frozen"]["unchanged"]
    assert changed["accuracy_after"] < changed["accuracy_before"] - 0.01
    assert unchanged["accuracy_after"] == pytest.approx(unchanged["accuracy_before"], abs=0.005)
    assert changed["accuracy"] < metrics["fine_tuned"]["changed"]["accuracy"]


@pytest.mark.parametrize("tracker", ["recurrent", "adaptive"])
def test_the_field_test_stays_near_the_best_pair(experiment, tmp_path, tracker, unoptimised):
    assert experiment("field", f"tracker={tracker}")[tracker]["field"]["mean_loss_db"] < 1.5
    assert pd.read_csv(tmp_path / "field" / "rig" / "truth.csv").yaw_deg.abs().max() > 10
