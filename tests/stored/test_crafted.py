"""A colleague's run is data: whatever it names, opening it runs nothing."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.run_folder import load_models
from ccjax.runs.outline import read_outline, write_outline
from ccjax.runs.run_settings import load_job
from ccjax.trackers.registry import recipes

PAYLOAD = "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\ndef fit(*_): ...\n"
BRIEF = "tracker=paper", "rivals=[]"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A run of version 1, beside a module that leaves a mark if it is imported."""
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.zip"), tmp_path)
    (tmp_path / "payload.py").write_text(PAYLOAD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    edit(tmp_path, lambda config: config["data"].update(path=str(tmp_path / "survey.npz")))
    yield tmp_path
    assert not (tmp_path / "ran").exists()
    assert "payload" not in sys.modules


def edit(folder, change, version=1):
    about = json.loads((path := folder / "run" / "run.json").read_text())
    for config in (about["config"], *about["lineage"]):
        change(config)
    path.write_text(json.dumps(about | {"version": version}))


def name_the_tracker(folder, name):
    header, arrays = read_outline(path := folder / "run" / "model.safetensors")
    header["model"]["tracker"]["class"] = name
    write_outline(path, header, arrays)


@pytest.mark.parametrize("command", ["evaluate", "update", "export"])
def test_a_model_that_names_a_module_does_not_import_it(cli, folder, command):
    name_the_tracker(folder, "payload:Tracker")
    out = "out" if command == "export" else "hydra.run.dir"
    printed = cli(command, f"run={folder}/run", f"{out}={folder}/new", fails=True)
    assert "add imports=[payload]" in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize(
    "name", ["os:system", "subprocess:Popen", "numpy:f2py", "ccjax.driver:Driver"]
)
def test_a_model_builds_nothing_but_plain_data_from_what_is_imported(folder, name):
    name_the_tracker(folder, name)
    before = set(sys.modules)
    with pytest.raises(InputError, match=r"no part of a model|does not define|outside ccjax"):
        load_models(folder / "run", ("recurrent",))
    assert set(sys.modules) == before


def test_update_does_not_call_a_stored_target(cli, folder):
    call = {"_target_": "os.system", "command": f"touch {folder}/ran"}
    edit(folder, lambda config: config["trackers"]["paper"].update(features=call))
    printed = cli("update", f"run={folder}/run", *BRIEF, f"hydra.run.dir={folder}/new", fails=True)
    assert "it names os.system, which is code from outside ccjax" in printed


def calls(folder):
    mark = str(folder / "ran")
    return {
        "imports": {"_target_": "payload.fit"},
        "already imported": {"steps": {"_target_": "os.mkdir", "_args_": [mark]}},
        "in a list": {"steps": [{"_target_": "builtins.open", "file": mark, "mode": "w"}]},
        "partial": {"loss": {"_target_": "os.mkdir", "_partial_": True, "path": mark}},
        "ours, but no tracker": {"steps": {"_target_": "ccjax.base.files.write_text"}},
        "through ours": {"steps": {"_target_": "ccjax.base.files.os.mkdir", "_args_": [mark]}},
        "marked": {"steps": {"_target_": "stored:os.mkdir", "_args_": [mark]}},
    }


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", calls(Path()))
def test_no_stored_target_is_called_from_python_either(folder, kind, version):
    edit(folder, lambda config: config.update(trackers={"paper": calls(folder)[kind]}), version)
    with pytest.raises(InputError, match=r"trackers\.paper: it names"):
        experiment.train(load_job(folder / "run"))


def test_a_module_that_the_user_imported_gives_only_what_it_defines(folder):
    source = "from os import mkdir\nfrom ccjax.settings import Settings\ndef fit(*_): ...\n"
    (folder / "mine.py").write_text(source)

    def recipe(target):
        edit(folder, lambda config: config.update(trackers={"mine": {"_target_": target}}))
        return recipes(["mine"], load_job(folder / "run").trackers)["mine"]

    with pytest.raises(InputError, match=r"imports=\[mine\]"):
        recipe("mine.fit")
    import mine

    assert recipe("mine.fit").fit is mine.fit
    with pytest.raises(InputError, match="only imports"):
        recipe("mine.mkdir")
    del sys.modules["mine"]


def test_a_stored_interpolation_stays_text(cli, folder, monkeypatch):
    monkeypatch.setenv("SECRET", "open-sesame")

    def plant(config):
        config["scene"]["name"] = config["trackers"]["hold"]["note"] = "${oc.env:SECRET}"

    edit(folder, plant)
    printed = cli(
        "update", f"run={folder}/run", *BRIEF, "report=true", f"hydra.run.dir={folder}/new"
    )
    written = [path.read_bytes() for path in (folder / "new").rglob("*") if path.is_file()]
    assert not any(b"open-sesame" in content for content in [*written, printed.encode()])
    assert "${oc.env:SECRET}" in (folder / "new" / "report.html").read_text()


def test_gather_resolves_nothing_in_a_multirun(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "open-sesame")
    hydra = {"sweeper": {"params": {"seed": "${oc.env:SECRET},1"}}, "overrides": {"task": []}}
    (tmp_path / "multirun.yaml").write_text(json.dumps({"hydra": hydra}))
    printed = cli("gather", f"sweep={tmp_path}", fails=True)
    assert "SECRET" in printed
    assert "open-sesame" not in printed
