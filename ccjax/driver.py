"""Run an exported tracker on a rig's host. It imports neither JAX nor Sionna.

    driver = Driver.load("BUNDLE")
    driver.reset()
    tx, rx = driver.step(measure)

The driver only carries probes and readings. Every decision is the exported step's.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike
from safetensors import SafetensorError
from safetensors.numpy import load, save

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.hardware.bundle import INPUTS, OUTPUTS, STATE, read_bundle

Measure = Callable[[np.ndarray], ArrayLike]
"""From pairs [n, 2] of 0-based (tx, rx) to their powers [n] in dB, with NaN for a failure."""
LEARNT_VERSION = 1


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
        self._start = self._outputs = [start[name] for name in OUTPUTS]
        self._every = np.indices(manifest["beams"]).reshape(2, -1).T
        self._every.flags.writeable = False
        self.linked = False
        """Whether any pair has been read since `reset`. Until then, `step` returns (0, 0)."""

    @classmethod
    def load(cls, bundle: str | Path, learnt: str | Path | None = None) -> "Driver":
        """Open a bundle, and what `save` wrote to `learnt` if that file exists."""
        driver = cls(*read_bundle(bundle))
        if learnt is not None and Path(learnt).exists():
            driver._restore(Path(learnt))
        return driver

    def reset(self) -> None:
        """Begin a new link: the next step acquires. What was learnt in service is kept."""
        self._outputs = [*self._start[:2], *self._outputs[2:4], *self._start[4:]]
        self.linked = False

    def step(self, measure: Measure) -> tuple[int, int]:
        """Run one slot, and return the pair to serve. If `measure` raises, the slot is undone."""
        outputs = self._outputs
        sweep = outputs[5][0]
        while True:
            pairs, power_db = self._measure(measure, outputs[4], sweep)
            feed = dict(zip(INPUTS, (*outputs[:4], pairs, power_db, outputs[5][:1]), strict=True))
            outputs = self.session.run(OUTPUTS, feed)
            sweep, over, tx, rx = outputs[5].tolist()
            if over:
                self._outputs, self.linked = outputs, tx >= 0
                return max(tx, 0), max(rx, 0)

    def _measure(self, measure: Measure, pairs: np.ndarray, sweep: bool) -> Any:
        """The step's inputs: a round's readings, or the strongest of a full sweep."""
        power_db = np.full(len(pairs), np.nan, np.float32)
        used = pairs[:, 0] >= 0
        asked = self._every if sweep else pairs[used]
        if not len(asked):
            return pairs, power_db
        answer: Any = measure(asked)
        read = np.asarray(
            answer.filled(np.nan) if np.ma.isMA(answer) else answer, np.float32
        ).ravel()
        if len(read) != len(asked):
            raise ValueError(f"measure returned {len(read)} powers for {len(asked)} pairs")
        if not sweep:
            power_db[used] = read
            return pairs, power_db
        good = np.flatnonzero(np.abs(read) < self.manifest["plausible_db"])
        top = good[np.argsort(-read[good], kind="stable")[: self.manifest["reported"]]]
        pairs = np.full_like(pairs, -1)
        pairs[: len(top)], power_db[: len(top)] = asked[top], read[top]
        return pairs, power_db

    def _tag(self) -> np.ndarray:
        """Ties a table to the chart that it was learnt on, whatever the knobs."""
        return np.frombuffer(bytes.fromhex(self.manifest["chart"]), np.uint8)

    def save(self, learnt: str | Path) -> None:
        """Write what was learnt in service. A kill in mid-write leaves the previous file."""
        arrays = dict(zip(STATE[2:], self._outputs[2:4], strict=True))
        with atomic_write(Path(learnt)) as file:
            file.write(save(arrays | {"chart": self._tag(), "version": np.array([LEARNT_VERSION])}))

    def _restore(self, learnt: Path) -> None:
        try:
            arrays = load(learnt.read_bytes())
            version, chart, *table = (arrays[name] for name in ("version", "chart", *STATE[2:]))
        except (SafetensorError, KeyError) as error:
            raise InputError(f"{learnt}: damaged, or not written by Driver.save") from error
        if version[0] > LEARNT_VERSION:
            raise InputError(f"{learnt}: format {version[0]} needs a newer ccjax")
        if not np.array_equal(chart, self._tag()):
            raise InputError(
                f"{learnt}: it was learnt with another model; give this one a new file"
            )
        self._outputs = [*self._outputs[:2], *table, *self._outputs[4:]]
