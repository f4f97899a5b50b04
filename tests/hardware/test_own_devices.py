"""Rigs that the user's own classes drive."""

import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ccjax.base.errors import InputError
from ccjax.hardware.bundle import read_bundle, write_manifest
from ccjax.hardware.rig import Rig, read_rig

EXAMPLES = Path(__file__).parents[2] / "examples"
SDK = """
OK, beams = 0, {"A1": 0, "A2": 0}

class open_beamformer:
    def __init__(self, name): self.name = name
    def select_beam(self, number): beams[self.name] = number - 1; return OK
    def disconnect(self): print("closed", self.name)

class open_analyser:
    def __init__(self, resource): pass
    def channel_power_dbm(self): return -50 - 4 * abs(beams["A1"] - 5) - 6 * abs(beams["A2"] - 2)
"""
WHOLE = """
served = []

class Radio:
    def __init__(self, level_db): self.level_db = level_db
    def serve(self, tx, rx): served.append((tx, rx))
    def measure(self, pairs):
        if len(pairs) == 1: raise TimeoutError
        return [self.level_db - 10 * tx - rx for tx, rx in pairs[:3]]
"""


def test_the_example_records_and_tracks_at_the_bundles_period(cli, bundles, tmp_path):
    for name in ("vendor_rig.py", "vendor_rig.yaml"):
        shutil.copy(EXAMPLES / name, tmp_path)
    (tmp_path / "vendor_sdk.py").write_text(SDK)
    rig, log = f"rig={tmp_path}/vendor_rig.yaml", tmp_path / "log.csv"
    assert "closed A2" in cli("record", rig, f"out={tmp_path}/survey.npz", "slots=2")
    tx, rx = np.indices((16, 4))
    assert (
        np.load(tmp_path / "survey.npz")["power_db"] == -50 - 4 * abs(tx - 5) - 6 * abs(rx - 2)
    ).all()
    bundle = shutil.copytree(bundles / "paper", tmp_path / "bundle")
    write_manifest(bundle, read_bundle(bundle)[0] | {"period_s": 0.2})
    cli("track", rig, f"bundle={bundle}", "slots=12", f"log={log}")
    lines = pd.read_csv(log)
    served = lines.query("event == 'serve'")
    assert (lines.power_db == -50 - 4 * abs(lines.tx - 5) - 6 * abs(lines.rx - 2)).all()
    assert served.power_db.tolist() == lines.groupby("slot").power_db.max().tolist()
    assert np.ptp(served.time_s) > 8 * 0.2


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "whole.py").write_text(WHOLE)

    def opened(devices):
        (tmp_path / "rig.yaml").write_text(f"beams: [4, 2]\n{devices}")
        return closing(Rig(*read_rig(tmp_path / "rig.yaml")))

    yield opened
    sys.modules.pop("whole", None)


def test_one_class_can_be_the_whole_rig(rig):
    with rig("measure: {_target_: whole.Radio, level_db: -40}") as opened:
        assert opened.measure(np.array([[1, 0], [3, 1]])).tolist() == [-50, -71]
        assert np.isnan(opened.measure(np.array([[1, 0]]))).all()
        assert opened.serve(3, 1) and sys.modules["whole"].served == [(3, 1)]
        with pytest.raises(InputError, match="3 powers for 4 pairs"):
            opened.measure(np.zeros((4, 2), int))


@pytest.mark.parametrize(
    ("devices", "message"),
    [
        ("measure: {_target_: nowhere.Radio}", "No module named 'nowhere'"),
        ("measure: {_target_: whole.Radar}", "has no attribute 'Radar'"),
        ("measure: {_target_: whole.Radio, level: 1}", "level"),
        ("measure: {_target_: whole.Radio}\nmeter: {address: x}", "takes the place of"),
        ("tx: {port: x}", "meter is missing"),
        ("meter: {address: x, sample: 1}", "meter.sample=1: no such setting"),
        (
            "tx: &x {_target_: whole.Radio, level_db: 0}\nrx: *x\nmeter: *x",
            "it needs a method steer",
        ),
    ],
)
def test_a_mistake_in_the_rigs_file_is_named(rig, devices, message):
    with pytest.raises(InputError, match=message):
        rig(devices)
