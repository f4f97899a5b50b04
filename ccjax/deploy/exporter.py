"""From a model to a bundle, checked by replaying routes through both it and JAX."""

import hashlib
import logging
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax.extend.core import jaxpr_as_fun
from safetensors.numpy import save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write, write_text
from ccjax.deploy.flat_step import FlatStep, flat_step
from ccjax.driver import Driver
from ccjax.evaluation.episodes import Setting
from ccjax.evaluation.model import Model
from ccjax.hardware.bundle import CONTROL, INPUTS, OUTPUTS, VERSION, replacing, write_manifest
from ccjax.runs.model_file import save_model
from ccjax.runs.sample import Sample
from ccjax.settings import PLAUSIBLE_DB, Scoring
from ccjax.survey.sweeps import REPORTED
from ccjax.trackers.contract import Tracker

RECORDED = 64  # calls that a bundle keeps for other hosts: enough to hold a sweep and both rounds
RECORDED_BYTES = 2**24  # and fewer if their states would pass this, as a large table does
FAILED_SHARE = 0.02  # of the replayed readings, so that the check covers failures too
NUDGES = 24  # tries to reproduce a tie; a true tie falls either way about as often
# Written into each manifest, for hosts in other languages.
CONVENTIONS = {
    "pairs": "rows of 0-based (tx, rx), as the survey's columns are ordered; -1 where unused",
    "power_db": "against the survey's reference, or any for a chart tracker; NaN for a failure",
    "sweep": "1: measure every pair; 2: those of `next_sweep`. Pass the `reported` strongest",
    "control": CONTROL,
    "estimate": "the tracker's own estimate of its recent accuracy, or NaN if it has none",
    "angles": "degrees from boresight: azimuth to the left, elevation up",
    "phases": "to apply at each element, row by row from the bottom, from right to left",
}


def to_onnx(flat: FlatStep) -> bytes:
    """Compile the step."""
    import jax2onnx

    from ccjax.deploy.slim import slimmed

    example = *flat.start[:5], np.zeros(len(flat.start[4]), "f4"), np.zeros(1, "i4")
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in example]
    # jax2onnx swaps jax.numpy for stricter stand-ins while it traces, so it is given the traced
    # program instead of the Python that made it.
    traced = jaxpr_as_fun(jax.make_jaxpr(flat.function)(*shapes))
    graph: Any = jax2onnx.to_onnx(
        traced, shapes, opset=21, input_names=INPUTS, output_names=OUTPUTS
    )
    return slimmed(graph).SerializeToString()


def _agree(got: list[np.ndarray], expected: Any) -> bool:
    """Equal decisions and close states. The order of a round's probes does not matter."""
    got, expected = (
        [*x[:4], np.unique(x[4], axis=0), *x[5:]] for x in (got, jax.device_get(expected))
    )
    return all(
        a.shape == b.shape and np.allclose(a, b, 1e-3 * (a.dtype.kind == "f"), 1e-3, True)
        for a, b in zip(got, expected, strict=True)
    )


class _Checked:
    """Stands in for the driver's session, and repeats each call in JAX.

    A call that differs is a tie if JAX gives the bundle's answer once its inputs are nudged by
    rounding error.
    """

    def __init__(self, session: Any, flat: FlatStep) -> None:
        self.session, self.reference = session, jax.jit(flat.function)
        self.rng = np.random.default_rng(0)
        self.steps = self.ties = 0
        self.first: list[list[np.ndarray]] = []  # the inputs and outputs of the first calls

    def _nudged(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return [
            x * np.float32(1 + 2e-5 * self.rng.normal(size=x.shape)) if x.dtype.kind == "f" else x
            for x in inputs
        ]

    def run(self, names: Any, feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        inputs, outputs = list(feed.values()), self.session.run(names, feed)
        if not _agree(outputs, self.reference(*inputs)):
            self.ties += 1
            if not any(
                _agree(outputs, self.reference(*self._nudged(inputs))) for _ in range(NUDGES)
            ):
                raise InputError(
                    f"the bundle and JAX disagree at step {self.steps} of the replay, so "
                    "nothing was written"
                )
        if self.steps < min(RECORDED, RECORDED_BYTES / sum(x.nbytes for x in inputs + outputs)):
            self.first.append(inputs + outputs)
        self.steps += 1
        return outputs


def replay(driver: Driver, flat: FlatStep, routes: list[np.ndarray]) -> dict[str, Any]:
    """Drive routes of readings [slot, tx, rx], some of them failed, and check each call."""
    rng, checked = np.random.default_rng(0), _Checked(driver.session, flat)
    driver.session = checked
    for route in routes:
        driver.reset()
        for power_db in np.where(rng.random(route.shape) < FAILED_SHARE, np.nan, route):
            driver.step(lambda pairs, now=power_db: now[pairs[:, 0], pairs[:, 1]])  # type: ignore[misc]
    driver.session = checked.session
    columns = map(np.stack, zip(*checked.first, strict=True))
    recorded = dict(zip(INPUTS + OUTPUTS, columns, strict=True))
    return {"steps": checked.steps, "ties": checked.ties, "recorded": recorded}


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
    flat = flat_step(running, model.book, setting | scoring.rules)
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
        contents = {
            "step.onnx": to_onnx(flat),
            "start.safetensors": save(dict(zip(OUTPUTS, flat.start, strict=True))),
        }
        about["replay"] = checked = replay(Driver(about, contents), flat, sample.routes)
        contents["replay.safetensors"] = save(checked.pop("recorded"))
        for name, content in contents.items():
            with atomic_write(draft / name) as file:
                file.write(content)
        save_model(draft / "model.safetensors", model)
        write_text(draft / "beams.csv", beams.to_csv(index=False))
        write_manifest(draft, about)
    return about
