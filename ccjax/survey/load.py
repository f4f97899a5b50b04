"""From settings to a survey, whatever its source."""

from pathlib import Path

from ccjax.errors import InputError
from ccjax.settings import Data, Job, Radio
from ccjax.survey.csv_survey import has_beams, table_recording
from ccjax.survey.deepsense import find_index, has_power_files, scenario_recording
from ccjax.survey.delimited import plain, read_sheet
from ccjax.survey.npz import read_npz
from ccjax.survey.recording import to_survey
from ccjax.survey.survey import Survey, check_size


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


def _source(job: Job) -> Survey:
    if job.data.path is not None:
        survey = read_survey(job.data.path, job.data, job.radio)
        check_size(job.data.path, survey.slots, survey.book.grid.pairs)
        return survey
    check_size("scene and radio", job.scene.routes * job.scene.slots, job.radio.pairs)
    if job.scene.name == "urban":
        from ccjax.survey.geometric import geometric_survey

        return geometric_survey(job.scene, job.geometric, job.radio)
    from ccjax.raytrace.survey import scene_survey

    return scene_survey(job.scene, job.radio)


def load_survey(job: Job) -> Survey:
    """The file at `data.path`, or else the scene's paths, at the job's tracking period."""
    survey = _source(job)
    return survey.every(job.data.period_s) if job.data.period_s else survey
