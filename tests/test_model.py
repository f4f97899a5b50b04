import json

import pytest
from safetensors.numpy import save_file

from ccjax.errors import InputError
from ccjax.model import load_model


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"version": 2, "model": {}}, "needs a newer ccjax"),
        (
            {"version": 1, "model": {"tracker": {"class": "pathlib:Path", "fields": {}}}},
            "no part of a model",
        ),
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
