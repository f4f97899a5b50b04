"""Read a survey with the reader that its file needs."""

from pathlib import Path

from ccjax.base.errors import InputError
from ccjax.settings import Data, Radio
from ccjax.survey.readers.deepsense import find_index, has_power_files, scenario_recording
from ccjax.survey.readers.delimited import plain, read_sheet
from ccjax.survey.readers.npz import read_npz
from ccjax.survey.readers.recording import to_survey
from ccjax.survey.readers.table import has_beams, table_recording
from ccjax.survey.survey import Survey


def read_survey(path: str | Path, data: Data | None = None, radio: Radio | None = None) -> Survey:
    """Read an .npz of powers or of paths, a table, or a DeepSense folder."""
    path, data = Path(path).expanduser(), data or Data()
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix.lower() == ".npz":
        return read_npz(path, data, radio or Radio())
    sheet = read_sheet(
        find_index(path) if path.is_dir() else path,
        lambda names: has_beams(names) or has_power_files(names),
        "beam columns such as beam_0, beam_1 or tx0_rx0, tx0_rx1",
    )
    if has_power_files([plain(name) for name in sheet.names]):
        return to_survey(scenario_recording(sheet, data.array), data)
    return to_survey(table_recording(sheet), data)
