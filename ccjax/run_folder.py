"""A run's folder: the models, settings, versions, splits, records, figures and report."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.errors import InputError
from ccjax.experiment import Outcome, distance_to_training
from ccjax.files import atomic_write, write_text
from ccjax.model import Model, load_model, save_model
from ccjax.run_settings import VERSION, load_job, with_full_paths
from ccjax.settings import Job
from ccjax.survey.npz import write_npz
from ccjax.survey.survey import runs

SAMPLE_SLOTS = 512
SAMPLE_READINGS = 2**20
PACKAGES = "ccjax", "jax", "flax", "optax", "numpy", "sionna-rt"


def _model_path(folder: Path, job: Job, name: str) -> Path:
    return folder / ("model.safetensors" if name == job.tracker else f"rivals/{name}.safetensors")


def _sample(outcome: Outcome) -> dict[str, Any]:
    """Readings of the first scored routes, so that export needs nothing but the run's folder."""
    sweeps, book, simulation = outcome.test.sweeps, outcome.survey.book, outcome.survey.simulation
    row = np.flatnonzero(outcome.test.rows)[: min(SAMPLE_SLOTS, SAMPLE_READINGS // book.grid.pairs)]
    power_db = np.empty((len(row), book.grid.tx_beams, book.grid.rx_beams), np.float32)
    pair = np.arange(book.grid.pairs)
    power_db[:, *book.indices(pair).T] = sweeps.power_db(row[:, None], pair)
    frequency_hz = simulation.mount.frequency_hz if simulation else outcome.job.scene.frequency_hz
    return {"power_db": power_db, "route": sweeps.route[row], "frequency_hz": frequency_hz}


def load_sample(folder: str | Path) -> tuple[list[np.ndarray], float]:
    """A few routes of readings [slot, tx, rx] from a run, and its carrier frequency."""
    with np.load(Path(folder) / "sample.npz") as file:
        return np.split(file["power_db"], runs(file["route"])[0][1:]), float(file["frequency_hz"])


def save_run(folder: str | Path, outcome: Outcome, lineage: list[Job] | None = None) -> None:
    """Write everything. `metrics.json` comes last, so a folder that has it is complete.

    `lineage` is the jobs that the models have learnt from, if not just this one.
    """
    folder, job = Path(folder), outcome.job
    (folder / "metrics.json").unlink(missing_ok=True)
    for name, result in outcome.results.items():
        save_model(_model_path(folder, job, name), result.model)
        write_text(
            folder / "records" / f"{name}.csv",
            result.slots.to_csv(index=False, float_format="%.2f"),
        )
    with atomic_write(folder / "splits.npz") as file:
        np.savez_compressed(file, **outcome.splits._asdict())
    write_npz(folder / "sample.npz", **_sample(outcome))
    about = {
        "version": VERSION,
        "config": with_full_paths(job) | {"rivals": list(outcome.results)[1:]},
        "lineage": [with_full_paths(source) for source in lineage or [job]],
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in PACKAGES},
        "distance_to_training_m": distance_to_training(outcome.survey, outcome.splits),
        "training": outcome.histories,
    }
    write_text(folder / "run.json", json.dumps(about, indent=1))
    if job.report:
        from ccjax.report.page import write_report  # Matplotlib is slow to load

        write_report(folder, outcome, about)
    save_metrics(folder, {name: result.metrics for name, result in outcome.results.items()})


def save_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    """Write each tracker's figures."""
    write_text(folder / "metrics.json", json.dumps(metrics, indent=1, allow_nan=False))


def load_models(folder: str | Path, names: tuple[str, ...] | None = None) -> dict[str, Model]:
    """Some of a run's models by name, or all of them."""
    job = load_job(folder)
    saved = job.tracker, *job.rivals
    for name in names or ():
        if name not in saved:
            raise InputError(f"run={folder}: it has no tracker {name}, only {', '.join(saved)}")
    return {name: load_model(_model_path(Path(folder), job, name)) for name in names or saved}
