import jax.numpy as jnp
import pytest

from ccjax.base.errors import InputError
from ccjax.settings import Job
from ccjax.trackers.options import listed
from ccjax.trackers.registry import built_in, recipes


def test_the_listed_options_are_those_of_each_fit():
    for name, recipe in recipes(list(listed()), listed()).items():
        plain = recipes([name], {})[name].options
        assert recipe.options.model_dump(exclude={"features"}) == plain.model_dump(
            exclude={"features"}
        )
    assert set(listed()) < set(built_in())


def test_an_option_is_text_and_never_an_interpolation(monkeypatch):
    monkeypatch.setenv("SECRET", "pca")
    with pytest.raises(InputError, match=r"method=\$\{oc.env:SECRET\}"):
        recipes(["paper"], {"paper": {"method": "${oc.env:SECRET}"}})


def test_a_loss_can_be_given_as_a_partial():
    loss = {"_target_": "ccjax.chart.losses.triplet", "_partial_": True, "margin": 3.0}
    options = recipes(["paper"], {"paper": {"loss": loss}})["paper"].options
    assert options.loss(*jnp.zeros((3, 2))) == pytest.approx(3)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(tracker="oracle"), "tracker=oracle: should be one of adaptive, bfs, ekf"),
        (
            Job(trackers={"recurrent": {"hidden": 2}}),
            "trackers.recurrent.hidden=2: should be greater than or equal to 8",
        ),
        (
            Job(trackers={"recurrent": {"hiden": 20}}),
            "trackers.recurrent.hiden=20: no such setting",
        ),
        (Job(tracker="mine", trackers={"mine": {"_target_": "nowhere.fit"}}), "trackers.mine: "),
    ],
)
def test_a_wrong_tracker_setting_is_named(job, message):
    with pytest.raises(InputError, match=message):
        recipes(job.tracker_names, job.trackers)
