"""From a model to a bundle, checked by replaying routes through both it and JAX."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from safetensors.numpy import save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write, write_text
from ccjax.deploy.c_folder import c_files
from ccjax.deploy.flat_step import FlatStep
from ccjax.deploy.graphs import step_graphs
from ccjax.deploy.replay import recorded_arrays, replay
from ccjax.evaluation.episodes import Setting
from ccjax.evaluation.model import Model
from ccjax.hardware.bundle import C_FOLDER, VERSION, replacing, write_manifest
from ccjax.hardware.onnx_engines import OnnxEngine
from ccjax.native.build import Build
from ccjax.native.engine import NativeEngine
from ccjax.native.guards import CannotBecomeC
from ccjax.native.protocol import Engine, sizes_of
from ccjax.runs.model_file import save_model
from ccjax.runs.sample import Sample
from ccjax.settings import PLAUSIBLE_DB, Scoring
from ccjax.survey.sweeps import REPORTED
from ccjax.trackers.contract import Tracker

# Written into each manifest, for hosts in other languages.
CONVENTIONS = {
    "pairs": "rows of 0-based (tx, rx), as the survey's columns are ordered; -1 where unused",
    "power_db": "against the survey's reference, or any for a chart tracker; NaN for a failure",
    "sweep": "1: measure every pair; 2: those of `next_sweep`. Pass the `reported` strongest",
    "estimate": "the tracker's own estimate of its recent accuracy, or NaN if it has none",
    "angles": "degrees from boresight: azimuth to the left, elevation up",
    "phases": "to apply at each element, row by row from the bottom, from right to left",
}


class _Exported(NamedTuple):
    tracker: Tracker
    setting: Setting  # of that tracker
    knobs: Setting  # that it starts at, for the manifest
    validation: dict[str, Any] | None  # how those did, if that is where they came from


def _exported(model: Model, target_accuracy: float) -> _Exported:
    tracker, all_in = model.tracker, bool(model.all_in_curve)
    if setting := tracker.setting_for(target_accuracy):
        return _Exported(tracker=tracker, setting=setting, knobs=setting, validation=None)
    point = model.point(target_accuracy, all_in)
    setting = point.setting
    if tracker.wants_audits:
        tracker = model.audited(all_in)
        setting = model.audited_setting(point, target_accuracy, all_in)
    validation = {
        "routes": "uncut routes" if all_in else "stretches",
        "accuracy": point.accuracy,
        "margin": point.accuracy - point.assured,
        "probes_per_slot": point.cost,
    }
    return _Exported(tracker=tracker, setting=setting, knobs=point.setting, validation=validation)


def _step_files(
    about: dict[str, Any], flat: FlatStep, routes: list[np.ndarray]
) -> tuple[dict[str, bytes], dict[str, Any]]:
    """The files of a step that agrees with JAX, and what the manifest says of them."""
    graphs, start = step_graphs(flat), flat.start()
    build, why_not = Build(graphs, sizes_of(about["beams"], REPORTED, start)), None
    try:
        _ = build.sources
        engine: Engine = NativeEngine(build, start)
    except CannotBecomeC as error:
        engine, why_not = OnnxEngine(graphs, start, about["beams"], REPORTED), str(error)
    checked = replay(about, engine, flat, routes)
    files = {f"{part}.onnx": graph for part, graph in graphs.items()}
    files["start.safetensors"] = save(start)
    files["replay.safetensors"] = save(recorded_arrays(checked.calls))
    if not why_not:
        texts = c_files(build, start, checked.calls)
        files |= {f"{C_FOLDER}/{name}": text.encode() for name, text in texts.items()}
    said = {"native": not why_not, "why_not_native": why_not}
    return files, said | {"replay": {"steps": checked.steps, "ties": checked.ties}}


def export_bundle(
    folder: str | Path,
    model: Model,
    sample: Sample,
    beams: pd.DataFrame,
    scoring: Scoring,
) -> dict[str, Any]:
    """Write a bundle for the target, as tuned on uncut routes, and return its manifest."""
    tracker = model.tracker
    if tracker.uses_position or tracker.uses_wide_beams:
        raise InputError(
            f"{type(tracker).__name__} needs positions or wide beams, which a driver does not carry"
        )
    running, setting, knobs, validation = _exported(model, scoring.target_accuracy)
    flat = FlatStep(running, model.book, setting | scoring.rules)
    about = {
        "version": VERSION,
        "tracker": type(tracker).__name__.lower(),
        "chart": hashlib.sha256(
            b"".join(np.asarray(x).tobytes() for x in jax.tree.leaves(tracker))
        ).hexdigest(),
        "beams": [tracker.grid.tx_beams, tracker.grid.rx_beams],
        "reported": REPORTED,
        "plausible_db": PLAUSIBLE_DB,
        "target_accuracy": scoring.target_accuracy,
        "period_s": sample.period_s,
        "knobs": knobs | scoring.rules,
        "validation": validation,
        "warning": model.warning(scoring.target_accuracy) if validation else None,
        "conventions": CONVENTIONS,
    }
    with replacing(Path(folder)) as draft:
        files, said = _step_files(about, flat, sample.routes)
        about |= said
        for name, content in files.items():
            with atomic_write(draft / name) as file:
                file.write(content)
        save_model(draft / "model.safetensors", model)
        write_text(draft / "beams.csv", beams.to_csv(index=False))
        write_manifest(draft, about)
    return about
