import numpy as np
import pandas as pd
import pytest

from ccjax.base.errors import InputError
from ccjax.evaluation.drift import ALARM, drift_scores, read_slots


def slots(seed, jumps=0.0, count=4096):
    rng = np.random.default_rng(seed)
    tx = (np.cumsum(rng.integers(-1, 2, count)) + 8 * (rng.random(count) < jumps)) % 16
    columns = {"served_tx": tx, "served_rx": 0, "probes": rng.integers(1, 4, count)}
    return pd.DataFrame({"slot": np.arange(count)} | columns)


def test_new_moves_raise_the_alarm_and_the_same_site_does_not():
    for seed in range(1, 6):
        assert max(s.score for s in drift_scores(slots(0), slots(seed)).values()) < ALARM
    assert drift_scores(slots(0), slots(1, jumps=0.02))["Unfamiliar moves"].score > ALARM
    with pytest.raises(InputError, match="now: it has 100 of 1024"):
        drift_scores(slots(0), slots(1, count=100))


def test_a_log_of_probes_reads_as_its_slots(tmp_path):
    rows = (
        "0,probe,1,0",
        "0,probe,2,0",
        "0,serve,2,0",
        "1,probe,3,1",
        "1,serve_failed,3,1",
        "2,probe,3,1",
    )
    (tmp_path / "log.csv").write_text("\n".join(["slot,event,tx,rx", *rows, ""]))
    assert read_slots(tmp_path / "log.csv").to_numpy().tolist() == [[0, 2, 0, 2], [1, 3, 1, 1]]


def test_the_command_says_when_an_update_is_due(cli, tmp_path):
    slots(0).to_csv(tmp_path / "before.csv")
    slots(1, jumps=0.05).to_csv(tmp_path / "now.csv")
    assert "An update is due" in cli(
        "drift", f"before={tmp_path}/before.csv", f"now={tmp_path}/now.csv"
    )
