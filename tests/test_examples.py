import json
from pathlib import Path

import numpy as np

from ccjax.driver import Driver

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_tracker_from_outside_trains_saves_evaluates_and_exports(
    cli, drifting, tmp_path, monkeypatch, unoptimised
):
    np.savez(tmp_path / "survey.npz", **drifting())
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES))
    mine = "--config-dir", EXAMPLES / "conf", "+trackers@trackers=momentum", "tracker=momentum"
    data = "+exp=measured", f"data.path={tmp_path}/survey.npz", "rivals=[hold]", "report=false"
    cli("train", *mine, *data, f"hydra.run.dir={tmp_path}/run")
    figures = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert figures["momentum"]["probes_at_target"] <= 3 < figures["hold"]["probes_at_target"]
    again = "evaluate", f"run={tmp_path}/run", "rivals=[]", "max_rounds=1"
    assert "add imports=[momentum]" in cli(*again, fails=True)
    assert "momentum" in cli(*again, "imports=[momentum]")
    assert "momentum" in cli("update", *mine, f"run={tmp_path}/run", "rivals=[]")
    cli("export", f"run={tmp_path}/run", "imports=[momentum]", f"out={tmp_path}/bundle")
    driver, route = Driver.load(tmp_path / "bundle"), drifting()["power_db"][:40]
    losses = [now.max() - now[driver.step(lambda pairs, now=now: now[*pairs.T])] for now in route]
    assert np.mean(np.array(losses) <= 1) > 0.9
