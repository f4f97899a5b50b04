"""A run's folder is finished, or plainly unfinished, and never a mixture of two runs.

A job works in the subfolder WORK, and moves its files into place only once all are written.
`metrics.json` is the first to go and the last to come, so a folder that has it is finished.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ccjax.base.errors import InputError

WORK = "unfinished-run"  # named so that a listing of the folder says what state it is in
PUBLISHING = "publishing"  # in WORK, from when the files in the folder begin to be replaced
METRICS = "metrics.json"
_FIGURES = (
    "accuracy_against_probes map_and_chart route_* loss_cdf training tuning "
    "change cold_start field scene timeliness"
)
RUN_FILES = (
    METRICS,
    *("run.json", "model.safetensors", "rivals/*.safetensors", "records/*.csv"),
    *("splits.npz", "sample.npz", "report.html", "results.csv", "results.tex"),
    *(f"figures/{stem}.{kind}" for stem in _FIGURES.split() for kind in ("png", "pdf")),
    *("field/bundle/*", "field/rig/*", ".hydra/*.yaml"),
)
"""All that a run may hold. Any other file in its folder is the user's, and is never touched."""


class Work(NamedTuple):
    """Where an unfinished run writes."""

    stages: Path  # finished stages and checkpoints, which outlive a failure
    draft: Path  # the run's files, as they will stand in its folder


def _run_files(folder: Path) -> list[Path]:
    """`metrics.json` comes first."""
    return [path for pattern in RUN_FILES for path in sorted(folder.glob(pattern))]


def is_finished(folder: Path) -> bool:
    return (folder / METRICS).is_file()


def error_files(folder: Path) -> tuple[Path, Path]:
    """Where a job of a multirun says why it failed: in its folder, or beside a finished run."""
    return folder / "error.txt", folder.with_name(f"{folder.name}.error.txt")


def require_finished(folder: Path) -> None:
    """Refuse to read a folder that holds no run, or only part of one."""
    if is_finished(folder):
        return
    if (folder / WORK).exists() or (folder / "run.json").exists():
        raise InputError(
            f"run={folder}: the run is unfinished; repeat the command that began it, to resume"
        )
    raise InputError(f"run={folder}: not the folder of a finished run")


def check_destination(folder: Path, overwrite: bool) -> None:
    """Refuse to replace a finished run unasked, or any file that is no part of a run."""
    if is_finished(folder):
        if not overwrite:
            raise InputError(
                f"{folder}: it holds a finished run; choose another folder, or set overwrite=true"
            )
    elif not (folder / WORK / PUBLISHING).exists():
        # Version 1 wrote in place, so its unfinished runs have Hydra's files, and perhaps more.
        taken = [path for path in _run_files(folder) if path.parent.name != ".hydra"]
        was_a_run = (folder / "run.json").exists() or (folder / ".hydra").exists()
        if taken and not (overwrite and was_a_run):
            raise InputError(
                f"{folder}: it holds {taken[0].relative_to(folder)}, which a run would replace; "
                f"choose another folder{', or set overwrite=true' * was_a_run}"
            )


def _publish(draft: Path, folder: Path) -> None:
    (folder / WORK / PUBLISHING).touch()
    for old in _run_files(folder):
        old.unlink()
    for new in reversed(_run_files(draft)):
        (path := folder / new.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
        new.replace(path)


@contextmanager
def writing(folder: Path, overwrite: bool = False) -> Iterator[Work]:
    """Hold a folder for one job. The draft becomes its run if the block succeeds."""
    check_destination(folder, overwrite)
    work = Work(stages=folder / WORK / "stages", draft=folder / WORK / "draft")
    work.stages.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / WORK / "lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"{folder}: another job is writing there; choose another folder") from None
    with lock:
        shutil.rmtree(work.draft, ignore_errors=True)
        work.draft.mkdir()
        try:
            yield work
            check_destination(folder, overwrite)  # the job may have taken hours
            _publish(work.draft, folder)
        except BaseException as error:
            if any(work.stages.iterdir()):
                error.add_note(f"Finished work is kept in {folder / WORK}, and a repeat resumes it")
            elif not is_finished(work.draft) and not (folder / WORK / PUBLISHING).exists():
                shutil.rmtree(folder / WORK, ignore_errors=True)
            raise
        shutil.rmtree(folder / WORK, ignore_errors=True)
