"""A bundle that was exported with no run, as a rig's host would use it."""

from contextlib import closing

import chex
import numpy as np
import pandas as pd
import pytest

from ccjax.base.errors import InputError
from ccjax.deploy.unsurveyed import pretrained_model
from ccjax.driver import Driver
from ccjax.hardware.readings import UnitCheck
from ccjax.settings import Condition, Panel, Radio
from ccjax.survey.readers.beam_book import read_beam_book
from ccjax.survey.sweeps import take_sweeps

BEAMS, ROUTES = (16, 4), 48


@pytest.fixture
def bundle(bundles):
    return bundles / "adaptive"


@pytest.fixture(scope="module")
def link(munich):
    """Readings [route, slot, tx, rx], and the truth about them."""
    radio = Radio(tx=Panel(columns=BEAMS[0]), rx=Panel(columns=BEAMS[1]), power_dbm=40)
    sweeps, truth = take_sweeps(munich.with_radio(radio), np.arange(ROUTES * 128), Condition())
    return (np.asarray(sweeps.data.reading) / 100).reshape(ROUTES, 128, *BEAMS), truth


def drive(driver, routes):
    served, asked = [], []
    for route in routes:
        driver.reset()
        for now in route:
            served.append(driver.step(lambda p, now=now: asked.append(len(p)) or now[*p.T]))
    return np.ravel_multi_index(np.transpose(served), BEAMS), sum(asked) / len(served)


def test_it_serves_well_from_nothing_and_says_how_well(bundle, link):
    (routes, truth), driver = link, Driver.load(bundle)
    assert driver.estimated_accuracy is None
    parts = [(*drive(driver, part), driver.estimated_accuracy) for part in np.split(routes, 4)]
    served, probes, estimates = zip(*parts, strict=True)
    hit = truth.loss_db(np.arange(ROUTES * 128), np.concatenate(served)) <= 1
    by_part = zip(np.split(hit, 4), np.split(truth.scored, 4), strict=True)
    hits = [part[scored] for part, scored in by_part]
    assert hits[0].mean() > 0.925 and probes[0] < np.prod(BEAMS) / 8
    assert max(probes[2:]) < 5
    errors = np.subtract(estimates, [part[-1000:].mean() for part in hits])
    assert np.abs(errors).max() < 0.05 and np.abs(errors).mean() < 0.03


def test_the_power_reference_does_not_matter(bundle, link):
    usual, higher = (drive(Driver.load(bundle), link[0][:1] + gain_db)[0] for gain_db in (0, 64))
    assert (usual == higher).mean() > 0.95


def test_what_it_has_learnt_is_saved_and_restored(bundle, link, tmp_path):
    driver = Driver.load(bundle)
    drive(driver, link[0][:2])
    driver.save(tmp_path / "learnt")
    again, blank = Driver.load(bundle, tmp_path / "learnt"), Driver.load(bundle)
    kept, restored, new = (drive(each, link[0][:1]) for each in (driver, again, blank))
    assert (kept[0] == restored[0]).all() and kept[1] == restored[1] < new[1]


def write_log(path, bundle, routes):
    with closing(Driver.load(bundle, log=path)) as driver:
        return drive(driver, routes)


def test_a_survey_fills_the_table(cli, bundle, link, tmp_path):
    routes, survey = link[0], tmp_path / "survey.npz"
    np.savez(survey, power_db=np.concatenate(routes[:8]), route=np.arange(8).repeat(128))
    filled = tmp_path / "filled"
    cli(
        "export", "tracker=adaptive", f"data.path={survey}", "target_accuracy=0.95", f"out={filled}"
    )
    blank, informed = (drive(Driver.load(each), routes[8:12])[1] for each in (bundle, filled))
    assert informed < 0.85 * blank


def test_a_log_fills_the_table_with_the_moves_that_it_holds(bundle, link, tmp_path):
    book = read_beam_book(None, BEAMS)
    write_log(tmp_path / "log.csv", bundle, link[0][:4])
    pd.read_csv(tmp_path / "log.csv").to_csv(tmp_path / "saved.csv", sep=";", decimal=",")
    site, same = (
        pretrained_model(book, None, str(tmp_path / name)).tracker.site
        for name in ("log.csv", "saved.csv")
    )
    chex.assert_trees_all_close(site, same, atol=1e-4)
    served = pd.read_csv(tmp_path / "log.csv").query("event == 'serve'")
    pair = book.pairs(served.tx.to_numpy(), served.rx.to_numpy())
    moves = np.bincount(pair[1:][(np.diff(pair) != 0) & link[1].covered[1:512]], minlength=64)
    assert set(np.argsort(-moves)[:3]) <= set(site.tally.order[:10].tolist())
    assert set(np.flatnonzero(moves > 1)) <= set(site.table.labels.tolist())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0,probe,16,0,-50", "from 0 to 15"),
        ("0,probe,1,0,", "no probe with a reading"),
        ("0,listen,1,0,-50", "should be probe or serve"),
    ],
)
def test_a_log_that_cannot_be_of_this_rig_is_refused(tmp_path, line, message):
    (tmp_path / "log.csv").write_text(f"slot,event,tx,rx,power_db\n{line}\n0,serve,1,0,-50\n")
    with pytest.raises(InputError, match=message):
        pretrained_model(read_beam_book(None, BEAMS), None, str(tmp_path / "log.csv"))


def test_failed_readings_hold_the_pair_and_teach_nothing(bundle, link, tmp_path):
    driver = Driver.load(bundle)
    last = np.unravel_index(drive(driver, link[0][:1, :30])[0][-1], BEAMS)
    driver.save(tmp_path / "before")
    assert all(driver.step(lambda p: np.full(len(p), np.nan)) == last for _ in range(20))
    driver.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


def test_a_still_link_finds_a_better_pair_that_gave_no_sign(bundle, link):
    driver, rng = Driver.load(bundle), np.random.default_rng(0)
    drive(driver, link[0][:4])
    still = link[0][0, 0] + rng.normal(0, 0.5, (520, *BEAMS))
    weakest = np.unravel_index(link[0].mean(axis=(0, 1)).argmin(), BEAMS)
    still[20:, *weakest] = still.max() + 6
    assert drive(driver, [still])[0][-1] == np.ravel_multi_index(weakest, BEAMS)


def test_linear_readings_are_refused(bundle, link):
    with pytest.raises(InputError, match="look like linear powers"):
        drive(Driver.load(bundle), 10 ** (link[0][:1] / 10))


@pytest.mark.parametrize("peak", [1e-9, 0.8, 40, 1e6])
def test_linear_powers_are_told_from_db_at_any_scale(peak):
    power_db = -np.minimum(np.arange(32.0) ** 2, 25) + np.random.default_rng(0).random(32) - 1
    with pytest.raises(InputError, match="linear"):
        UnitCheck()(peak * 10 ** (power_db / 10))
    for reference_db in (-60, 20, 27, 120):
        UnitCheck()(np.r_[power_db + reference_db, 999, np.nan])
    UnitCheck()((power_db + 22).clip(0))


def test_a_beam_book_gives_the_grid_by_itself(tmp_path):
    azimuth, elevation = (x.ravel() for x in np.meshgrid([30, -30, 10, -10], [5, -5]))
    book = pd.DataFrame({"id": np.arange(8) + 1, "azimuth": azimuth, "elevation": elevation})
    book.to_csv(tmp_path / "book.csv")
    read = read_beam_book(str(tmp_path / "book.csv"), None)
    assert read.grid.shape == (2, 4, 1, 1) and read.tx.id.tolist() == [6, 8, 7, 5, 2, 4, 3, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("beams=[16,4]", "run is missing"),
        ("tracker=adaptive", "beams is missing"),
        ("tracker=adaptive beams=[16,4] data.path=x.csv", "beams has no effect"),
        ("tracker=adaptive beams=[16,4] data.unit=db", "data.unit has no effect"),
        ("tracker=adaptive beams=[128,64]", "8 to 4096 pairs"),
    ],
)
def test_export_says_what_it_lacks(cli, tmp_path, words, message):
    assert message in cli("export", *words.split(), f"out={tmp_path}", fails=True)
