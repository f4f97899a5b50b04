import json

import pytest
from hydra.utils import get_object
from safetensors.numpy import save_file

from ccjax.base.errors import InputError
from ccjax.runs.model_file import load_model
from ccjax.runs.tags import CLASSES, TARGETS
from ccjax.trackers.registry import built_in, targets


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": 3, "model": {}}, "needs a newer ccjax"),
        ({"version": 2, "model": {"outside": "pathlib:Path", "fields": {}}}, "no part of a model"),
        ({"version": 2, "model": {"tag": "pathlib.Path", "fields": {}}}, "damaged"),
    ],
)
def test_a_newer_or_foreign_model_is_refused(tmp_path, header, message):
    save_file({}, tmp_path / "model", {"ccjax": json.dumps(header)})
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model")


def test_a_cut_off_model_is_refused(run, tmp_path):
    (tmp_path / "model").write_bytes((run / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "model")


def test_a_run_names_none_of_ccjaxs_modules(run):
    for name in ("model.safetensors", "rivals/paper.safetensors", "run.json"):
        assert b"ccjax." not in (run / name).read_bytes()


def test_every_tag_leads_to_code_and_every_built_in_target_has_one():
    for path in (*CLASSES.values(), *TARGETS.values()):
        assert f"{(found := get_object(path)).__module__}.{found.__name__}" == path
    assert set(targets(built_in())) <= set(TARGETS.values())
