"""`evaluate` knows what a model has seen, and no command ignores a setting."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.run_folder import load_models
from ccjax.runs.run_settings import load_job
from ccjax.settings import Data, Job


@pytest.fixture(scope="module")
def site(cli, drifting, tmp_path_factory):
    """A run on a table of linear powers. Routes 0 to 21 train, and 22 to 27 validate."""
    folder, arrays = tmp_path_factory.mktemp("site"), drifting(routes=40)
    np.savez(folder / "same.npz", **{name: x[::-1] for name, x in arrays.items()})
    np.savez(folder / "other.npz", **drifting(routes=40, seed=1))
    table = pd.DataFrame(10 ** (arrays["power_db"][..., 0] / 10)).add_prefix("beam_")
    table.assign(route=arrays["route"]).to_csv(folder / "survey.csv")
    words = "tracker=hold", "target_accuracy=0.9", "tuning_trials=2", "all_in=false", "report=false"
    cli(
        "train",
        f"data.path={folder}/survey.csv",
        "data.unit=linear",
        *words,
        f"hydra.run.dir={folder}/run",
    )
    return folder


@pytest.fixture
def evaluate(cli, site, tmp_path):
    def run(*words, fails=False):
        printed = cli(
            "evaluate", f"run={site}/run", *words, f"hydra.run.dir={tmp_path}", fails=fails
        )
        return printed if fails else sorted(set(pd.read_csv(tmp_path / "records/hold.csv").route))

    return run


def test_all_routes_leaves_out_what_was_trained_or_tuned_on(evaluate):
    assert evaluate("all_routes=true") == list(range(28, 40))


def test_seen_routes_are_known_in_another_file_and_order(evaluate, site):
    assert evaluate("all_routes=true", f"data.path={site}/same.npz") == list(range(12))


def test_another_file_is_scored_whole_and_in_its_own_unit(evaluate, site):
    assert evaluate("all_routes=true", f"data.path={site}/other.npz") == list(range(40))


def test_other_shares_never_make_a_training_route_a_test_route(site):
    def scored(retune, **shares):
        job = load_job(site / "run")
        job = job.model_copy(update={"data": job.data.model_copy(update=shares)})
        outcome = experiment.evaluate(job, load_models(site / "run"), retune=retune)
        return sorted(set(outcome.results["hold"].slots.route))

    assert scored(False, test_share=0.4, validation_share=0.2) == list(range(28, 40))
    assert scored(True, test_share=0.4, validation_share=0.2) == list(range(24, 40))
    with pytest.raises(InputError, match="trained on all of these validation routes"):
        scored(True, test_share=0.6)


def test_a_run_of_version_1_knows_what_it_has_seen_too(cli, request, tmp_path):
    shutil.unpack_archive(request.config.rootpath / "tests/stored/0.1.0.zip", tmp_path)
    about = (tmp_path / "run/run.json").read_text()
    (tmp_path / "run/run.json").write_text(about.replace("survey.npz", f"{tmp_path}/survey.npz"))
    words = "tracker=paper", "rivals=[]", "all_routes=true", f"hydra.run.dir={tmp_path}/new"
    cli("evaluate", f"run={tmp_path}/run", *words)
    scored = pd.read_csv(tmp_path / "new/records/paper.csv").slot
    assert scored.isin(np.load(tmp_path / "run/splits.npz")["test"]).all()


def test_another_beam_book_is_refused(site, tmp_path):
    pd.DataFrame({"id": range(16), "azimuth_deg": range(16, 0, -1)}).to_csv(tmp_path / "book.csv")
    data = Data(path=str(site / "other.npz"), beam_book=str(tmp_path / "book.csv"))
    with pytest.raises(InputError, match="another beam book"):
        experiment.evaluate(Job(data=data, tracker="hold"), load_models(site / "run"))


def test_a_preset_keeps_the_runs_file_and_further_rivals_are_trained(evaluate, site, tmp_path):
    evaluate("+exp=raytrace", "rivals=[markov]", "retune=false", "report=true")
    assert load_job(tmp_path).data.path == str(site / "survey.csv")
    assert load_job(tmp_path).data.test_share == 0.25
    models, before = load_models(tmp_path), load_models(site / "run")
    assert models["hold"].curve == before["hold"].curve
    np.testing.assert_array_equal(models["markov"].trained_on, before["hold"].trained_on)
    assert "markov" in (tmp_path / "report.html").read_text()
    assert list(json.loads((tmp_path / "metrics.json").read_text())) == ["hold", "markov"]


@pytest.mark.parametrize(
    "word", ["scene=florence", "radio=panels", "mobility=vehicle", "study.routes=2"]
)
def test_evaluate_refuses_what_a_measured_run_cannot_use(evaluate, word):
    assert f"{word.split('=')[0]} has no effect" in evaluate(word, fails=True)


@pytest.mark.parametrize(
    "words",
    [
        ("train", "geometric.clusters=9"),
        ("train", "study.codebooks=[8]"),
        ("describe", "data.unit=db"),
        ("describe", "scene=urban", "scene.depth=2"),
        ("emulate", "out=rig", "condition.reading_error_db=1"),
    ],
)
def test_other_commands_refuse_what_they_cannot_use(cli, words):
    assert f"{words[-1].split('=')[0]} has no effect" in cli(*words, fails=True)
