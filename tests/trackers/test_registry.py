import pytest

from ccjax.errors import InputError
from ccjax.settings import Job
from ccjax.trackers.registry import built_in, fitters


def test_the_yaml_files_state_the_defaults():
    for name, (_, options) in fitters(Job(rivals=tuple(built_in()))).items():
        assert options == type(options)() or name in ("mlp", "forest")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Job(tracker="oracle"), "tracker=oracle: should be one of bfs, ekf"),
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
        fitters(job)
