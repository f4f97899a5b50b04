import re

import numpy as np
import pytest

from ccjax.base.errors import InputError
from ccjax.settings import Data
from ccjax.survey.readers.any_format import read_survey
from ccjax.survey.summary import summarise

CLEAN = """route,time_s,x,y,beam_0,beam_1,beam_2
a,0.0,1.5,2,-60.5,-70.25,-80
a,0.1,2.5,2,-61.5,,-79
b,5.0,3.5,2,-75,-62.5,-77
b,5.1,4.5,2,-76,-71,-63.5
"""
POWER = np.array([[-60.5, -70.25, -80], [-61.5, np.nan, -79], [-75, -62.5, -77], [-76, -71, -63.5]])
LINES = CLEAN.splitlines()


def read(tmp_path, text, **settings):
    path = tmp_path / "survey.csv"
    path.write_bytes(text.encode())
    return read_survey(path, Data(**settings))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", " , "),
        "Sweeps of beam 0 to beam 2, by night\n\n" + CLEAN.replace("\n", "\n,,,,,,\n\n"),
        CLEAN.replace("\n", ",\n"),
        re.sub(r"beam_(\d)", r"Beam \1 (dBm)", CLEAN),
        re.sub(r"([^,\n]+)", r'"\1"', CLEAN),
        CLEAN.replace(",,", ",N/A,").replace("-", "−"),
        CLEAN.replace(",,", ",-999,"),
        "\n".join(f"{i - 1 if i else ''},{line}" for i, line in enumerate(LINES)),
        "\n".join([LINES[0], *LINES[:0:-1]]),
        "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
        "\n".join(",".join(line.split(",")[::-1]) for line in LINES),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    survey = read(tmp_path, text)
    np.testing.assert_array_equal(survey.power_db[..., 0], POWER)
    assert survey.route.tolist() == [0, 0, 1, 1]
    assert survey.time_s.tolist() == [0, 0.1, 5, 5.1]
    assert survey.position_m[:, 0].tolist() == [1.5, 2.5, 3.5, 4.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (LINES[0], "no rows under the header"),
        (CLEAN[:-12], "line 5: 5 values under 7 names; the file is cut off"),
        (CLEAN.replace("-79", "-79,4"), "line 3: 8 values under 7 names; the table is ragged"),
        (CLEAN.replace("-62.5", "oops"), "line 4, column 'beam_1': 'oops' is not a number"),
        (CLEAN.replace("-", ""), "set data.unit"),
        (CLEAN.replace("beam_2", "Beam 1"), "are one beam"),
        (CLEAN.replace("beam_", "c"), "no header row with beam columns"),
        (CLEAN.replace("b,5.0", ",5.0"), "line 4, column 'route': it is empty"),
        ("t,beam_0,beam_1\n0,-5,-6\n1,-5,-6\n0,-5,-6\n", "line 4: time runs backwards"),
        ("beam_0,beam_1\n" + "-50.25,-60.25\n" * 20 + "-50.25,-6", "cut off in its last value"),
    ],
)
def test_a_bad_table_gets_a_line_with_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        read(tmp_path, text)
    assert "survey.csv" in str(error.value)
    assert "\n" not in str(error.value)


def test_pairs_are_placed_by_their_numbers_and_linear_zeros_are_missing(tmp_path):
    survey = read(tmp_path, "tx10_rx1,tx2_rx2,tx2_rx1\n0.1,0.01,0\n")
    np.testing.assert_allclose(survey.power_db[0], [[np.nan, -20], [-10, np.nan]], atol=1e-5)
    assert survey.book.tx.id.tolist() == [2, 10]


def test_the_unit_setting_settles_positive_values(tmp_path):
    text = "beam_0,beam_1\n10,100\n"
    assert read(tmp_path, text, unit="db").power_db.ravel().tolist() == [10, 100]
    assert read(tmp_path, text, unit="linear").power_db.ravel().tolist() == pytest.approx([10, 20])


def test_a_beam_book_puts_beams_in_angle_order_and_remembers_their_columns(tmp_path):
    (tmp_path / "book.csv").write_text("ID;Azimuth (deg)\n2;0\n0;30\n1;-30\n")
    survey = read(tmp_path, CLEAN, beam_book=str(tmp_path / "book.csv"))
    np.testing.assert_array_equal(survey.power_db[..., 0], POWER[:, [1, 2, 0]])
    assert survey.book.indices(np.arange(3))[:, 0].tolist() == [1, 2, 0]


def test_a_beam_book_with_rows_makes_a_planar_grid(tmp_path):
    (tmp_path / "book.csv").write_text("id,az,el\n1,-5,0\n2,-5,9\n3,5,0\n4,5,9\n")
    np.savez(tmp_path / "s.npz", power_db=np.arange(4.0)[None], route=[0])
    survey = read_survey(tmp_path / "s.npz", Data(beam_book=str(tmp_path / "book.csv")))
    assert survey.book.grid.shape == (2, 2, 1, 1)
    assert survey.power_db.ravel().tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"powers": POWER}, "no array power_db; it holds powers"),
        ({"power_db": POWER, "route": [0, 1]}, "route is int64 [2]"),
        ({"power_db": np.array([{}], object)}, "plain numeric arrays"),
        ({"power_db": POWER * np.nan}, "every reading is missing"),
        ({"power_db": np.zeros((1, 300, 300))}, "past the limits"),
        ({"power_db": POWER, "version": 2}, "needs a newer ccjax"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "s.npz", **arrays)
    with pytest.raises(InputError, match=re.escape(message)):
        read_survey(tmp_path / "s.npz")


def test_a_cut_off_archive_is_refused(tmp_path):
    path = tmp_path / "s.npz"
    np.savez(path, power_db=POWER)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut off"):
        read_survey(path)


def test_a_file_of_paths_gives_back_the_paths(paths_file, munich):
    survey = read_survey(paths_file)
    expected = munich.simulation.paths.take(slice(survey.slots))
    np.testing.assert_allclose(
        np.abs(survey.simulation.paths.gain), np.abs(expected.gain), rtol=1e-5
    )
    np.testing.assert_allclose(
        survey.simulation.paths.arrival[:, 0], expected.arrival[:, 0], atol=1e-5
    )


def test_a_deepsense_folder_follows_its_index_and_ignores_its_labels(tmp_path):
    root = tmp_path / "download" / "Scenario9"
    (root / "unit1").mkdir(parents=True)
    rows = ["index,unit1_pwr_60ghz,unit2_loc,,unit1_beam_index,seq_index,time_stamp[UTC]"]
    stamps = "23-59-59-900", "00-00-00-0", "00-00-07-50", "00-00-07-150"
    for row, number in enumerate([3, 10, 2, 0]):
        np.savetxt(root / f"unit1/power_{number}.txt", 10 ** (POWER[row] / 10))
        np.savetxt(root / f"gps_{number}.txt", [33 + row * 1e-5, -111])
        rows.append(
            f"{row + 1},./unit1/power_{number}.txt,./gps_{number}.txt,,64,"
            f"{1 + row // 2},['{stamps[row]}']"
        )
    (root / "scenario9.csv").write_text("\n".join(rows))
    survey = read_survey(tmp_path / "download")
    np.testing.assert_allclose(survey.power_db[..., 0], POWER, atol=1e-4)
    assert survey.route.tolist() == [0, 0, 1, 1]
    np.testing.assert_allclose(np.diff(survey.time_s), [0.1, 7.05, 0.1], atol=1e-6)
    np.testing.assert_allclose(np.diff(survey.position_m[:, 1]), 1.112, atol=1e-3)
    (root / "unit1/power_2.txt").write_text("0.1\n")
    with pytest.raises(InputError, match=r"power_2\.txt: 1 powers where the others have 3"):
        read_survey(root)


def test_the_summary_matches_a_count_by_eye(tmp_path):
    summary = summarise(read(tmp_path, CLEAN))
    assert (summary["slots"], summary["routes"], summary["missing_readings"]) == (4, 2, 1)
    assert (summary["hold_within_1_db"], summary["hold_loses_10_db"]) == (0.5, 0)


def test_a_total_is_no_slot_and_a_spreadsheet_error_is_no_comment(tmp_path):
    (tmp_path / "s.csv").write_text("beam_0,beam_1\n-60,-61\n# moved\n#N/A,-62\nTotal,-123\n")
    power_db = read_survey(tmp_path / "s.csv").power_db[..., 0]
    np.testing.assert_array_equal(power_db, [[-60, -61], [np.nan, -62]])
