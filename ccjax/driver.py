"""Run an exported tracker on a rig's host. It imports neither JAX nor Sionna.

    driver = Driver.load("BUNDLE")
    driver.reset()
    tx, rx = driver.step(measure)

The driver only carries probes and readings. Every decision is the exported step's.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.hardware.bundle import INPUTS, OUTPUTS, SITE, STATE, Sweep, learnt_from_1, read_bundle
from ccjax.hardware.readings import UnitCheck, powers

Measure = Callable[[np.ndarray], ArrayLike | Callable[[], ArrayLike]]
"""From pairs [n, 2] of 0-based (tx, rx) to their powers [n] in dB, with NaN for a failure.

With late feedback it may return a function instead, which is called for them once they are due.
"""
LEARNT_VERSION = 2  # a bundle of version 1 writes version 1


class _Outputs(NamedTuple):
    """The step's OUTPUTS. A bundle of version 1 lacks the last two."""

    floats: np.ndarray
    ints: np.ndarray
    table_floats: np.ndarray
    table_ints: np.ndarray
    pairs: np.ndarray
    control: np.ndarray
    sweep: np.ndarray = np.zeros((0, 2), np.int32)
    estimate: np.ndarray = np.full(1, np.nan)


class _Round(NamedTuple):
    """What was measured, and the answer."""

    sweep: int
    pairs: np.ndarray  # padded with -1, unless it is a sweep
    answer: Any


class Driver:
    """One link's tracker."""

    def __init__(self, manifest: dict[str, Any], contents: dict[str, bytes]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_reuse = False  # it costs more than it saves on arrays this small
        self.session = onnxruntime.InferenceSession(
            contents["step.onnx"], options, ["CPUExecutionProvider"]
        )
        self.manifest = manifest
        start = load(contents["start.safetensors"])
        self._names = [name for name in OUTPUTS if name in start]
        self._start = self._outputs = _Outputs(*(start[name] for name in self._names))
        # Version 1 was exported without tuning for a delay, and always had its readings at once.
        self._delay = int(manifest["knobs"]["feedback_delay"]) if manifest["version"] > 1 else 0
        self._in_flight: list[_Round] = []
        self._check_unit = UnitCheck()
        self._every = np.indices(manifest["beams"]).reshape(2, -1).T
        self._every.flags.writeable = False
        self.linked = False
        """Whether any pair has been read since `reset`. Until then, `step` returns (0, 0)."""

    @property
    def estimated_accuracy(self) -> float | None:
        """The share of its last thousand or so slots that the tracker believes were within 1 dB.

        It is None until a slot has been served, and for a tracker that does not audit itself.
        """
        estimate = float(self._outputs.estimate[0])
        return None if np.isnan(estimate) else estimate

    @classmethod
    def load(cls, bundle: str | Path, learnt: str | Path | None = None) -> "Driver":
        """Open a bundle, and what `save` wrote to `learnt` if that file exists."""
        driver = cls(*read_bundle(bundle))
        if learnt is not None and Path(learnt).exists():
            driver._restore(Path(learnt))
        return driver

    def reset(self) -> None:
        """Begin a new link: the next step acquires. What was learnt in service is kept."""
        kept = {name: getattr(self._outputs, name) for name in (*SITE, "estimate")}
        self._outputs = self._start._replace(**kept)
        self._in_flight, self.linked = [], False

    def step(self, measure: Measure) -> tuple[int, int]:
        """Run one slot, and return the pair to serve. If `measure` raises, the slot is undone."""
        outputs, in_flight = self._outputs, self._in_flight
        while True:
            in_flight = [*in_flight, self._measure(measure, outputs)]
            if len(in_flight) > self._delay:
                arrived, *in_flight = in_flight
            else:
                arrived = _Round(Sweep.NONE, np.full_like(outputs.pairs, -1), ())
            feed = (
                *outputs[: len(STATE)],
                *self._report(arrived),
                np.array([arrived.sweep], np.int32),
            )
            outputs = _Outputs(*self.session.run(self._names, dict(zip(INPUTS, feed, strict=True))))
            _, over, tx, rx = outputs.control.tolist()
            if over:
                self._outputs, self._in_flight, self.linked = outputs, in_flight, tx >= 0
                return max(tx, 0), max(rx, 0)

    def _measure(self, measure: Measure, outputs: _Outputs) -> _Round:
        """Take the probes that the step asks for."""
        sweep = int(outputs.control[0])
        pairs = self._every if sweep == Sweep.FULL else outputs.sweep if sweep else outputs.pairs
        asked = pairs if sweep == Sweep.FULL else pairs[pairs[:, 0] >= 0]
        answer = measure(asked) if len(asked) else ()
        return _Round(
            sweep,
            asked if sweep else pairs,
            answer if callable(answer) else powers(answer, len(asked)),
        )

    def _report(self, measured: _Round) -> tuple[np.ndarray, np.ndarray]:
        """The step's inputs: a round's readings, or the strongest of a sweep."""
        sweep, asked, read = measured
        used = asked[:, 0] >= 0
        read = powers(read(), int(used.sum())) if callable(read) else read
        self._check_unit(np.asarray(read))
        power_db = np.full(len(self._start.pairs), np.nan, np.float32)
        if not sweep:
            power_db[used] = read
            return asked, power_db
        good = np.flatnonzero(np.abs(read) < self.manifest["plausible_db"])
        top = good[np.argsort(-read[good], kind="stable")[: self.manifest["reported"]]]
        pairs = np.full_like(self._start.pairs, -1)
        pairs[: len(top)], power_db[: len(top)] = asked[top], read[top]
        return pairs, power_db

    def _tag(self) -> np.ndarray:
        """Ties what is learnt to the model that learnt it, whatever the knobs."""
        return np.frombuffer(bytes.fromhex(self.manifest["chart"]), np.uint8)

    def save(self, learnt: str | Path) -> None:
        """Write what was learnt in service. A kill in mid-write leaves the previous file."""
        arrays = {name: getattr(self._outputs, name) for name in SITE}
        version = min(LEARNT_VERSION, self.manifest["version"])
        with atomic_write(Path(learnt)) as file:
            file.write(save(arrays | {"chart": self._tag(), "version": np.array([version])}))

    def _restore(self, learnt: Path) -> None:
        try:
            arrays = load(learnt.read_bytes())
            version, chart = arrays["version"], arrays["chart"]
            site = {name: arrays[name] for name in SITE}
        except (SafetensorError, KeyError) as error:
            raise InputError(f"{learnt}: damaged, or not written by Driver.save") from error
        if version[0] > LEARNT_VERSION:
            raise InputError(f"{learnt}: format {version[0]} needs a newer ccjax")
        if not np.array_equal(chart, self._tag()):
            raise InputError(
                f"{learnt}: it was learnt with another model; give this one a new file"
            )
        start = {name: getattr(self._start, name) for name in SITE}
        if version[0] < min(LEARNT_VERSION, self.manifest["version"]):
            site = learnt_from_1(site, start, self.manifest["tracker"])
        if any(site[name].shape != start[name].shape for name in SITE):
            raise InputError(f"{learnt}: it was saved from a newer export; use that bundle")
        self._outputs = self._outputs._replace(**site)
