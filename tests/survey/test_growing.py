import numpy as np
import pytest

from ccjax.base.errors import InputError
from ccjax.survey.growing import GrowingSurvey
from ccjax.survey.readers.any_format import read_survey

POWER_DB = np.array([[-50.123456789, -999], [-60, -61], [-70, -71]])


@pytest.mark.parametrize(
    ("route", "added"),
    [([40, 40, 7], 41), (["north", "north", "2"], "3"), ([b"a", b"a", b"b"], b"2"), (None, 1)],
)
def test_appending_keeps_all_that_the_file_held(tmp_path, route, added):
    old = {
        "Power_dB": POWER_DB,
        "time_s": [[5.0], [6], [1 if route else 7]],
        "Operator": "A",
        "gain_db": [1, 2, 3],
    }
    np.savez_compressed(path := tmp_path / "s.npz", **old, **{"route": route} if route else {})
    survey = GrowingSurvey(path, (2, 1))
    survey.add(np.array([[-1], [-2]], "f4"), survey.first_free_route, 99.0)
    survey.save()
    with np.load(path) as new:
        assert new["route"].tolist() == [*(route or [0] * 3), added]
        assert new["power_db"].tolist() == [*POWER_DB.tolist(), [-1, -2]]
        assert new["time_s"].tolist() == [*old["time_s"], [99]]
        assert (new["Operator"], new["gain_db"].tolist()) == ("A", [1, 2, 3])
    assert read_survey(path).slots == survey.slots == 4


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"position_m": np.zeros((3, 2))}, "no positions"),
        ({"power_db": np.zeros((3, 4))}, "these beams"),
    ],
)
def test_a_file_that_the_rigs_slots_do_not_fit_is_refused(tmp_path, more, message):
    np.savez(tmp_path / "s.npz", **{"power_db": POWER_DB, "time_s": np.arange(3)} | more)
    with pytest.raises(InputError, match=message):
        GrowingSurvey(tmp_path / "s.npz", (2, 1))


def test_record_checks_that_it_can_write_before_it_opens_the_rig(cli, tmp_path):
    rig = (
        f"beams: [2, 1]\ntx: {{port: {tmp_path}/absent}}\nmeter: {{address: 'ipc://{tmp_path}/m'}}"
    )
    (tmp_path / "rig.yaml").write_text(rig)
    out = tmp_path / "rig.yaml" / "survey.npz"
    assert "cannot be written" in cli(
        "record", f"rig={tmp_path}/rig.yaml", f"out={out}", fails=True
    )
