"""Run a step on ONNX Runtime: one of version 1, or one that cannot become C."""

from math import prod
from typing import Any

import numpy as np
import onnxruntime

from ccjax.native.protocol import (
    LINK,
    NEW,
    ONLY_IF,
    SITE,
    Asked,
    Sweep,
    every_pair,
    place_of,
)
from ccjax.settings import PLAUSIBLE_DB


def _session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_mem_reuse = False  # it costs more than it saves on arrays this small
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def report(
    measured: Asked | None, places: Any, power_db: np.ndarray, width: int, reported: int
) -> dict[str, np.ndarray]:
    """The buffers HEARD: a round's readings at their `places`, or the strongest of a sweep."""
    pairs, placed_db = np.full((width, 2), -1, "i4"), np.full(width, np.nan, "f4")
    if measured and measured.sweep:
        good = np.flatnonzero(np.abs(power_db) < PLAUSIBLE_DB)
        top = good[np.argsort(-power_db[good], kind="stable")[:reported]]
        pairs[: len(top)], placed_db[: len(top)] = measured.pairs[top], power_db[top]
    elif measured:
        pairs[places], placed_db[places] = measured.pairs, power_db
    swept = np.array([measured.sweep if measured else 0], "i4")
    return {"pairs": pairs.ravel(), "power_db": placed_db, "swept": swept}


class _OnOnnx:
    """What both versions share. The token of a round is where its pairs were listed."""

    def __init__(self, start: dict[str, np.ndarray], beams: list[int], reported: int) -> None:
        self._start, self._every, self._reported = start, every_pair(beams), reported
        self.buffers = {name: values.copy() for name, values in start.items()}

    def _round(self) -> None:
        raise NotImplementedError

    def new_link(self) -> None:
        self.buffers |= {name: x.copy() for name, x in self._start.items() if name not in SITE}

    def _listed(self) -> np.ndarray:
        sweep = self.buffers["sweep"][0]
        pairs = self.buffers["next_sweep" if sweep == Sweep.PARTIAL else "next_pairs"]
        return pairs.reshape(-1, 2)[: 0 if sweep == Sweep.FULL else None]

    def places(self) -> np.ndarray:
        return np.flatnonzero(self._listed()[:, 0] >= 0)

    def asked(self) -> Asked:
        sweep, reason = (int(self.buffers[name][0]) for name in ("sweep", "reason"))
        places = self.places()
        pairs = self._every if sweep == Sweep.FULL else self._listed()[places]
        return Asked(sweep, reason, pairs, places)

    def take(self, measured: Asked | None, power_db: np.ndarray) -> bool:
        width = self.buffers["next_pairs"].size // 2
        self.buffers |= report(
            measured, measured and measured.token, power_db, width, self._reported
        )
        self._round()
        return bool(self.buffers["over"][0])

    def undo(self, mark: dict[str, np.ndarray]) -> None:
        self.buffers |= mark


class OnnxEngine(_OnOnnx):
    """An `Engine` that follows `ccjax.native.protocol`."""

    def __init__(self, graphs: dict[str, bytes], *shared: Any) -> None:
        super().__init__(*shared)
        self._parts = {}
        for name, graph in graphs.items():
            session = _session(graph)
            inputs = [(x.name, place_of(x.name), x.shape) for x in session.get_inputs()]
            outputs = {x.name: place_of(x.name) for x in session.get_outputs()}
            self._parts[name] = session, inputs, outputs

    def _run(self, part: str) -> None:
        (session, inputs, outputs), buffers = self._parts[part], self.buffers
        feed = {
            name: buffers[at.buffer][at.offset : at.offset + prod(shape)].reshape(shape)
            for name, at, shape in inputs
            if at
        }
        results = dict(zip(outputs, session.run(None, feed), strict=True))
        for name, at in outputs.items():
            if at:
                begin = at.offset + (int(results[NEW + at.shift][0]) if at.shift else 0)
                buffers[at.buffer][begin : begin + len(results[name])] = results[name]

    def new_link(self) -> None:
        super().new_link()
        self._run("propose")

    def _round(self) -> None:
        for part in self._parts:
            if part not in ONLY_IF or self.buffers[ONLY_IF[part]][0]:
                self._run(part)

    def mark(self) -> dict[str, np.ndarray]:
        return {name: x.copy() for name, x in self.buffers.items() if name not in SITE}


def _from_version_1(outputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    sweep, over, served = np.split(outputs["control"], [1, 2])
    state = {name: outputs[f"next_{name}"] for name in (*LINK, *SITE)}
    asked = {"next_pairs": outputs["next_pairs"], "sweep": sweep, "served": served, "over": over}
    return state | asked | {"reason": np.zeros(1, "i4"), "estimate": np.full(1, np.nan, "f4")}


class Version1Engine(_OnOnnx):
    """An `Engine` for the one graph of version 1, which returns its whole state each round."""

    def __init__(self, graph: bytes, start: dict[str, np.ndarray], *shared: Any) -> None:
        super().__init__(_from_version_1(start), *shared)
        self._session, self._outputs = _session(graph), list(start)

    def _round(self) -> None:
        feed = {name: self.buffers[name] for name in (*LINK, *SITE, "power_db", "swept")}
        feed["pairs"] = self.buffers["pairs"].reshape(-1, 2)
        outputs = self._session.run(self._outputs, feed)
        self.buffers |= _from_version_1(dict(zip(self._outputs, outputs, strict=True)))

    def mark(self) -> dict[str, np.ndarray]:
        return dict(self.buffers)
