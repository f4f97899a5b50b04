"""Record, train, export and track against the emulated rig, through the real adapters."""

import numpy as np
import pandas as pd
import pytest

from ccjax.hardware.bundle import read_bundle

FAULTS = {"drop": 70, "stall": 80, "disconnect": 90, "clip": 100}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """One path that swings across six beams, and back, on each of 24 routes."""
    slot, phase = np.arange(120), np.random.default_rng(0).uniform(0, 7, (24, 1))
    azimuth = (35 * np.sin(slot / 9 + phase)).reshape(-1, 1)
    zero = 0 * azimuth
    angles = {"departure_azimuth_deg": azimuth, "arrival_azimuth_deg": zero + 180}
    angles |= {"departure_elevation_deg": zero, "arrival_elevation_deg": zero}
    path = tmp_path_factory.mktemp("street") / "paths.npz"
    np.savez(path, gain=zero + 1e-5, delay_s=zero, route=np.arange(24).repeat(120), **angles)
    return [f"data.path={path}", "radio.tx.columns=6", "radio.rx.columns=2"]


def test_record_train_export_and_track_through_faults(
    cli, background, street, short, tmp_path, unoptimised
):
    rig, survey = tmp_path / "rig" / "rig.yaml", tmp_path / "survey.npz"
    street = [*street, f"routes={list(range(24))}"]
    # With under about 1,000 slots, only a setting with no miss at all could assure 98%.
    faults = [f"faults.{name}=[{slot}]" for name, slot in FAULTS.items()]
    with background("emulate", f"out={rig.parent}", *street, *faults, ready=rig.exists):
        cli("record", f"rig={rig}", f"out={survey}", "routes=17", "slots=60")
        cli("record", f"rig={rig}", f"out={survey}", "slots=60", "append=true")
        assert "it exists" in cli("record", f"rig={rig}", f"out={survey}", fails=True)
    recorded = pd.read_csv(rig.parent / "truth.csv")
    data = f"data.path={survey}", f"data.beam_book={rig.parent / 'beams.csv'}", "data.test_share=0"
    options = "rivals=[]", "report=false", "target_accuracy=0.98", "data.validation_share=0.3"
    cli("train", "+exp=measured", *data, *short, *options, f"hydra.run.dir={tmp_path}/run")
    cli("export", f"run={tmp_path}/run", f"out={tmp_path}/bundle")
    rig = tmp_path / "later" / "rig.yaml"
    with background("emulate", f"out={rig.parent}", *street, *faults, ready=rig.exists):
        files = f"bundle={tmp_path}/bundle", f"rig={rig}", f"log={tmp_path}/log.csv"
        cli("track", *files, "route=23", "slots=120", "period_s=0")
    tracked = pd.read_csv(rig.parent / "truth.csv").query("route == 23").set_index("slot")
    best_db = np.nanmax(np.load(survey)["power_db"], axis=(1, 2))
    assert (np.abs(best_db - recorded.best_dbm) < 0.2).mean() > 0.97
    period_s = np.median(np.diff(np.load(survey)["time_s"]))
    assert read_bundle(tmp_path / "bundle")[0]["period_s"] == pytest.approx(period_s, rel=0.05)
    good = tracked.best_dbm - tracked.served_dbm <= 1
    assert good.mean() > 0.85
    assert all(good.loc[slot + 1 : slot + 3].any() for slot in FAULTS.values())
    log = pd.read_csv(tmp_path / "log.csv")
    probes = log[log.event == "probe"]
    assert len(log) - len(probes) == 120
    assert len(probes) < 120 * 6
    assert probes[probes.slot.isin([80, 90, 100])].power_db.isna().all()


def test_ctrl_c_keeps_the_survey_the_log_and_the_table(background, bundles, paths_file, tmp_path):
    rig, truth, bundle = tmp_path / "rig.yaml", tmp_path / "truth.csv", bundles / "paper"

    def slots_played(count):
        return lambda: truth.read_text().count("\n") > count

    radio = (
        f"data.path={paths_file}",
        "radio.tx.columns=16",
        "radio.rx.columns=4",
        "condition=posture",
    )
    with background("emulate", f"out={tmp_path}", *radio, ready=rig.exists):
        with background(
            "record", f"rig={rig}", f"out={tmp_path}/survey.npz", ready=slots_played(2)
        ):
            pass
        outputs = f"log={tmp_path}/log.csv", f"learnt={tmp_path}/learnt"
        with background(
            "track", f"bundle={bundle}", f"rig={rig}", *outputs, ready=slots_played(30)
        ):
            pass
    assert np.isfinite(np.load(tmp_path / "survey.npz")["power_db"][:2]).mean() > 0.9
    assert (pd.read_csv(tmp_path / "log.csv").event == "serve").sum() >= 20
    assert (tmp_path / "learnt").exists()


def test_the_emulator_spares_a_users_files(cli, street, tmp_path):
    (tmp_path / "beams.csv").write_text("mine")
    assert "it holds beams.csv" in cli("emulate", f"out={tmp_path}", *street, fails=True)
