"""Run an exported tracker on a rig's host. It imports neither JAX nor Sionna.

    driver = Driver.load("BUNDLE")
    driver.reset()
    tx, rx = driver.step(measure)

The driver only carries probes and readings. Every decision is the exported step's.
"""

from collections.abc import Callable
from math import isnan
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ccjax.hardware.bundle import engine_of, read_bundle
from ccjax.hardware.learnt import read_learnt, write_learnt
from ccjax.hardware.log import Log
from ccjax.hardware.readings import UnitCheck, powers
from ccjax.native.protocol import Asked, Engine

Measure = Callable[[np.ndarray], ArrayLike | Callable[[], ArrayLike]]
"""From pairs [n, 2] of 0-based (tx, rx) to their powers [n] in dB, with NaN for a failure.

With late feedback it may return a function instead, which is called for them once they are due.
"""
Serve = Callable[[int, int], bool | None]
"""Steers the arrays to a pair, and returns False if it could not."""
NO_POWERS = np.zeros(0, np.float32)


class Driver:
    """One link's tracker."""

    def __init__(self, manifest: dict[str, Any], engine: Engine) -> None:
        self.manifest, self.engine = manifest, engine
        # Version 1 was exported without tuning for a delay, and always had its readings at once.
        self._delay = int(manifest["knobs"]["feedback_delay"]) if manifest["version"] > 1 else 0
        self._in_flight: list[tuple[Asked, Any]] = []
        self._check_unit = UnitCheck()
        self.log: Log | None = None
        self.linked = False
        """Whether any pair has been read since `reset`. Until then, `step` returns (0, 0)."""
        engine.new_link()

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        learnt: str | Path | None = None,
        log: str | Path | None = None,
        native: bool = True,
    ) -> Self:
        """Open a bundle, and what `save` wrote to `learnt` if that file exists.

        Every probe goes into the new file `log`, until `close`. Without `native`, the step runs on
        ONNX Runtime, which is slower and needs no compiler.
        """
        manifest, contents = read_bundle(bundle)
        engine = engine_of(manifest, contents, native)
        if learnt is not None and Path(learnt).exists():
            for name, values in read_learnt(Path(learnt), engine.buffers, manifest).items():
                engine.buffers[name][:] = values
        driver = cls(manifest, engine)
        driver.log = None if log is None else Log(log)
        return driver

    @property
    def estimated_accuracy(self) -> float | None:
        """The share of its last thousand or so slots that the tracker believes were within 1 dB.

        It is None until a slot has been served, and for a tracker that does not audit itself.
        """
        estimate = float(self.engine.buffers["estimate"][0])
        return None if isnan(estimate) else estimate

    def reset(self) -> None:
        """Begin a new link: the next step acquires. What was learnt in service is kept."""
        self.engine.new_link()
        self._in_flight, self.linked = [], False
        if self.log:
            self.log.new_link()

    def step(self, measure: Measure, serve: Serve | None = None) -> tuple[int, int]:
        """Run one slot, and return the pair to serve. If `measure` raises, the slot is undone."""
        engine, in_flight = self.engine, self._in_flight.copy()
        mark = engine.mark()
        try:
            while not self._round(measure, in_flight):
                pass
        except BaseException:
            # Ctrl-C may come just after the slot has ended, and has changed the site.
            if not engine.buffers["over"][0]:
                engine.undo(mark)
            raise
        tx, rx = engine.buffers["served"].tolist()
        self._in_flight, self.linked = in_flight, tx >= 0
        pair = (tx, rx) if self.linked else (0, 0)
        steered = serve(*pair) if serve else None
        if self.log:
            self.log.served(pair, steered is None or bool(steered), self.estimated_accuracy)
        return pair

    def _round(self, measure: Measure, in_flight: list[tuple[Asked, Any]]) -> bool:
        """Take the probes that the step asks for, and give it the report that is due."""
        asked = self.engine.asked()
        answer = measure(asked.pairs.copy()) if len(asked.pairs) else NO_POWERS
        in_flight.append((asked, answer if callable(answer) else self._read(asked, answer)))
        if len(in_flight) <= self._delay:
            return self.engine.take(None, NO_POWERS)
        asked, read = in_flight.pop(0)
        return self.engine.take(asked, self._read(asked, read()) if callable(read) else read)

    def _read(self, asked: Asked, answer: Any) -> np.ndarray:
        if answer is NO_POWERS:
            return NO_POWERS
        power_db = powers(answer, len(asked.pairs))
        self._check_unit(power_db)
        if self.log:
            self.log.probed(asked, power_db)
        return power_db

    def save(self, learnt: str | Path) -> None:
        """Write what was learnt in service. A kill in mid-write leaves the previous file."""
        write_learnt(Path(learnt), self.engine.buffers, self.manifest)

    def close(self) -> None:
        """Close the log, if there is one."""
        if self.log:
            self.log.close()
        self.log = None
