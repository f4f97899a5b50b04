import json

import numpy as np
import pytest

from ccjax import experiment
from ccjax.evaluation.support import folds
from ccjax.runs.source import load_survey
from ccjax.settings import Data, Job
from ccjax.survey.splits import split


@pytest.fixture
def job(drifting, tmp_path):
    np.savez(tmp_path / "s.npz", **drifting())
    data = Data(path=str(tmp_path / "s.npz"))
    return Job(data=data, tracker="markov", target_accuracy=0.95, all_in=False, tuning_trials=2)


def test_each_route_but_the_test_ones_is_validated_once_without_being_trained_on(job):
    splits = split(load_survey(job), job.data)
    parts = folds(splits, job.target_accuracy)
    assert sorted(np.concatenate([p.validation for p in parts])) == list(range(splits.test[0]))
    for part in parts:
        assert not set(splits.route[part.train]) & set(
            splits.route[np.r_[part.validation, splits.test]]
        )
    assert len(folds(splits, 0.8)) == 1


def test_cross_validation_lets_a_small_survey_support_its_target(job):
    result = experiment.train(job).results["markov"]
    assert result.model.support.slots == 8 * 39
    assert result.metrics["warning"] is None
    assert result.metrics["accuracy"] >= 0.95


def test_a_survey_that_is_too_small_says_so_in_each_command(cli, drifting, short, tmp_path):
    np.savez(tmp_path / "s.npz", **drifting(routes=2, slots=32))
    data = "+exp=measured", f"data.path={tmp_path}/s.npz", "data.test_share=0"
    printed = [
        cli("describe", *data),
        cli("train", *data, *short, "tracker=paper", "rivals=[]", f"hydra.run.dir={tmp_path}/run"),
        cli("export", f"run={tmp_path}/run", f"out={tmp_path}/bundle"),
    ]
    for text in (*printed, (tmp_path / "run" / "report.html").read_text()):
        assert "too small to support target_accuracy=0.95" in text
        assert "record at least 260 more slots" in text
    low, high = json.loads((tmp_path / "run" / "metrics.json").read_text())["paper"]["intervals"][
        "accuracy"
    ]
    assert high - low > 0.5
