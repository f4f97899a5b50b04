"""Save all that a run found to its folder, and load its models again."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write, write_text
from ccjax.evaluation.model import Model
from ccjax.runs.folder import METRICS, writing
from ccjax.runs.model_file import load_model, save_model
from ccjax.runs.outcome import Outcome
from ccjax.runs.run_settings import VERSION, load_job, stored_form
from ccjax.runs.sample import save_sample
from ccjax.settings import Job

PACKAGES = "ccjax", "jax", "flax", "optax", "numpy", "sionna-rt"
"""Those whose versions can change a run's figures."""


def _model_path(folder: Path, name: str, own: str) -> Path:
    return folder / ("model.safetensors" if name == own else f"rivals/{name}.safetensors")


def save_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    """Write each tracker's figures."""
    write_text(folder / METRICS, json.dumps(metrics, indent=1, allow_nan=False))


def write_draft(draft: Path, outcome: Outcome, lineage: list[Job] | None = None) -> None:
    """Write a run's files. The report comes last, so that a failure there leaves the rest."""
    job = outcome.job
    save_metrics(draft, outcome.metrics)
    for name, result in outcome.results.items():
        save_model(_model_path(draft, name, job.tracker), result.model)
        records = result.slots.to_csv(index=False, float_format="%.2f")
        write_text(draft / "records" / f"{name}.csv", records)
    with atomic_write(draft / "splits.npz") as file:
        np.savez_compressed(file, **outcome.splits._asdict())
    frequency_hz = outcome.survey.frequency_hz or job.scene.frequency_hz
    save_sample(draft, outcome.test, frequency_hz, outcome.survey.slot_s)
    versions = {name: version(name) for name in PACKAGES}
    about = {
        "version": VERSION,
        "config": stored_form(job) | {"rivals": list(outcome.results)[1:]},
        "lineage": [stored_form(source) for source in lineage or [job]],
        "versions": {"python": platform.python_version()} | versions,
        "distance_to_training_m": outcome.distance_m,
        "training": outcome.histories,
    }
    write_text(draft / "run.json", json.dumps(about, indent=1))
    if job.report:
        from ccjax.report.page import write_report  # Matplotlib is slow to load

        write_report(draft, outcome, about)


def save_run(
    folder: str | Path, outcome: Outcome, lineage: list[Job] | None = None, overwrite: bool = False
) -> None:
    """Make a finished run of an outcome. One that is there already needs `overwrite`.

    `lineage` is the jobs that the models have learnt from, if not just this one.
    """
    with writing(Path(folder), overwrite) as work:
        write_draft(work.draft, outcome, lineage)


def load_models(folder: str | Path, names: tuple[str, ...] | None = None) -> dict[str, Model]:
    """Some of a run's models by name, or all of them."""
    saved = load_job(folder).tracker_names
    for name in names or ():
        if name not in saved:
            raise InputError(f"run={folder}: it has no tracker {name}, only {', '.join(saved)}")
    return {
        name: load_model(_model_path(Path(folder), name, saved[0]))
        for name in (saved if names is None else names)
    }
