import json
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from ccjax.base.checks import checked
from ccjax.cli.command import defaults
from ccjax.settings import Job
from ccjax.trackers.options import WITHOUT_SURVEY
from ccjax.trackers.registry import recipes


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_a_run_has_the_promised_figures(run):
    figures = metrics(run)
    assert list(figures) == ["recurrent", "paper"]
    assert figures["recurrent"]["paper_accuracy"] is None
    assert figures["paper"]["paper_accuracy"] > 0.9
    assert 1 <= figures["paper"]["paper_scans"] <= 3.2
    assert len(figures["paper"]["paper_counting"]) == 4
    assert 1 <= figures["recurrent"]["probes_at_target"] < figures["paper"]["probes_at_target"]


def test_the_records_add_up_to_the_figures(run):
    for name, figures in metrics(run).items():
        slots = pd.read_csv(run / "records" / f"{name}.csv")
        assert (slots.loss_db <= 1).mean() == pytest.approx(figures["accuracy"])
        assert slots.probes.mean() == pytest.approx(figures["probes_per_slot"])
        assert slots.slot.isin(np.load(run / "splits.npz")["test"]).all()


def test_the_report_stands_alone(run):
    page = (run / "report.html").read_text()
    assert page.count('src="data:image/png') == len(list((run / "figures").glob("*.pdf"))) == 7
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert r"\%" in (run / "results.tex").read_text()
    assert pd.read_csv(run / "results.csv").tracker.tolist() == ["recurrent", "paper"]


def test_evaluate_repeats_a_run_and_takes_other_conditions(cli, run, tmp_path):
    common = (
        f"run={run}",
        "tracker=paper",
        "rivals=[]",
        "report=false",
        "retune=false",
        "all_in=false",
    )
    cli("evaluate", *common, f"hydra.run.dir={tmp_path}/same")
    cli("evaluate", *common, "condition.reading_error_db=4", f"hydra.run.dir={tmp_path}/noisy")
    before = metrics(run)["paper"]
    assert metrics(tmp_path / "same")["paper"]["curve"] == before["curve"]
    assert metrics(tmp_path / "noisy")["paper"]["accuracy"] < before["accuracy"] - 0.02
    assert "was trained for beams" in cli("evaluate", *common, "radio.tx.columns=8", fails=True)


def test_the_same_seed_gives_the_same_numbers_on_a_table(cli, drifting, short, tmp_path):
    arrays = drifting()
    table = (
        pd.DataFrame(arrays["power_db"][..., 0]).add_prefix("Beam ").assign(Route=arrays["route"])
    )
    table.to_csv(path := tmp_path / "<b>.csv", sep=";", decimal=",")
    options = (
        f"data.path='{path}'",
        "data.test_share=0",
        "rivals=[mlp]",
        "all_in=false",
        "in_service=false",
    )
    cli("train", "-m", "+exp=measured", *options, *short, "seed=1,1", f"hydra.sweep.dir={tmp_path}")
    first = metrics(tmp_path / "0")
    assert first == metrics(tmp_path / "1")
    assert list(first) == ["recurrent"]
    assert first["recurrent"]["split"] == "validation"
    assert "<b>" not in (tmp_path / "0" / "report.html").read_text()
    assert re.search(r"Routes +12\n", cli("describe", options[0]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "target_accuracy=98"], "target_accuracy=98: should be less than or equal to 1"),
        (
            ["train", "radio.tx.element=horn"],
            "radio.tx.element=horn: should be 'isotropic' or 'tr38901'",
        ),
        (["train", "+exp=measured"], "data.path=: should be the survey's file"),
        (["describe", "data.path=absent.csv"], "absent.csv: no such file"),
        (["export", "run=absent"], "out is missing"),
        (["evaluate", "run=absent"], "not the folder of a finished run"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    printed = cli(*arguments, fails=True)
    assert message in printed
    assert printed.count("\n") == 1


PRESETS = [
    f"{'+' * (group == 'exp')}{group}={path.name.removesuffix('.yaml')}"
    for group in ("exp", "scene", "radio", "condition", "mobility")
    for path in sorted(files("ccjax.conf").joinpath(group).iterdir(), key=str)
]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_is_a_valid_job(preset):
    ConfigStore.instance().store("settings", defaults(Job), replace=True)
    with initialize_config_module("ccjax.conf"):
        job = checked(Job, OmegaConf.to_object(compose("train", [preset, "data.path=x"])))
    online = WITHOUT_SURVEY if job.study.name == "cold_start" else ()
    trained = [name for name in job.tracker_names if name not in online]
    assert job.tracker in recipes(trained, job.trackers)
