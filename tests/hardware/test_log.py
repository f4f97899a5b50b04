"""A driver's log, the panel that shows it, and the report that is made from it."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from ccjax.base.errors import InputError
from ccjax.deploy.panel import panel
from ccjax.driver import Driver
from ccjax.hardware.log import COLUMNS
from ccjax.report.link_page import summary, write_link_report
from ccjax.survey.readers.probe_log import read_served

SLOTS, FAILING = 400, range(300, 310)
STILL_DB = -50.0 - 4 * np.abs(np.indices((16, 4)) - np.reshape([5, 2], (2, 1, 1))).sum(axis=0)


@pytest.fixture
def logged(bundles, tmp_path):
    """A still link, the probes of each slot, and the panel at its end."""
    rng, probes = np.random.default_rng(0), np.zeros(SLOTS, int)
    with closing(Driver.load(bundles / "adaptive", log=tmp_path / "log.csv")) as driver:
        for slot in range(SLOTS):

            def measure(pairs, slot=slot):
                probes[slot] += len(pairs)
                return rng.normal(STILL_DB[*pairs.T], 0.3) * (np.nan if slot in FAILING else 1)

            pair = driver.step(measure, lambda tx, rx, slot=slot: slot != 7)
        console = Console()
        with console.capture() as shown:
            console.print(panel(driver.log, pair, driver.estimated_accuracy, False))
    return tmp_path / "log.csv", probes, shown.get(), driver.estimated_accuracy


def test_a_bare_driver_logs_every_probe_and_why_it_swept(logged):
    lines, probes = pd.read_csv(logged[0]), logged[1]
    assert tuple(lines.columns) == COLUMNS
    assert lines.query("event == 'probe'").groupby("slot").size().tolist() == probes.tolist()
    assert lines.query("event == 'serve_failed'").slot.tolist() == [7]
    assert (lines.power_db - STILL_DB[lines.tx, lines.rx]).abs().max() < 1.5
    why = lines.dropna(subset="sweep").groupby("slot").sweep.first()
    assert why[0] == "acquiring" and "audit" in why.loc[200:299].tolist()
    assert set(why.loc[301:309]) == {"failures"}


def test_the_panel_shows_the_link_as_it_stands(logged):
    path, probes, shown, estimate = logged
    last = pd.read_csv(path).dropna(subset="sweep").slot.max()
    for text in ("tx 5, rx 2", f"{probes[-200:].mean():.2f} in the last", f"in slot {last}: "):
        assert text in shown
    assert f"{estimate:.1%} within 1 dB" in shown


def test_a_log_is_never_replaced(bundles, logged):
    before = logged[0].read_bytes()
    with pytest.raises(InputError, match="it exists"):
        Driver.load(bundles / "adaptive", log=logged[0])
    assert logged[0].read_bytes() == before


def test_one_command_makes_the_report(cli, logged):
    path, probes, _, estimate = logged
    path = path.rename(path.with_name("<b>.csv"))
    printed = cli("review", f"log='{path}'")
    assert f"{estimate:.1%}" in printed and f"{probes.mean():.2f}" in printed
    page = (path.parent / "<b>-report" / "link.html").read_text()
    assert "&lt;b&gt;.csv" in page and "<b>" not in page and "data:image/png" in page
    with pytest.raises(InputError, match="holds something else"):
        write_link_report(path, path.parent)


def test_a_log_of_the_first_release_or_from_a_spreadsheet_reads_alike(logged, tmp_path):
    lines, rows = pd.read_csv(logged[0]), summary(read_served(logged[0]))
    assert rows["Slots with no reading of the served pair"] == "10"
    assert rows["Failed readings"] == str(logged[1][FAILING].sum())
    lines.rename(columns=str.upper).to_csv(tmp_path / "saved.csv", sep=";", decimal=",")
    assert summary(read_served(tmp_path / "saved.csv")) == rows
    lines.iloc[:, :6].to_csv(tmp_path / "old.csv", index=False)
    assert summary(read_served(tmp_path / "old.csv")).items() < rows.items()
    assert write_link_report(tmp_path / "old.csv", tmp_path / "report").exists()
