"""Run a step's compiled C, on structs that NumPy holds."""

import ctypes

import numpy as np

from ccjax.native.build import Build
from ccjax.native.protocol import LINK, SITE, Asked, Sweep, every_pair


def _struct(**fields: tuple[str, int]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A struct of step.h as 32-bit words, and a view of each field."""
    ends = np.cumsum([size for _, size in fields.values()])
    words = np.zeros(ends[-1], "i4")
    parts = zip(fields.items(), np.split(words, ends[:-1]), strict=True)
    return words, {name: part.view(kind) for (name, (kind, _)), part in parts}


class NativeEngine:
    """An `Engine`. The site stays where it is, and a link is small enough to copy."""

    def __init__(self, build: Build, start: dict[str, np.ndarray]) -> None:
        library, most = ctypes.CDLL(str(build.library())), build.sizes.most_pairs
        self._begin, self._step = library.ccjax_begin, library.ccjax_step
        self._begin.restype = self._step.restype = None
        state = {name: (start[name].dtype.str, start[name].size) for name in (*LINK, *SITE)}
        self._link, link = _struct(
            over=("i4", 1),
            served=("i4", 2),
            estimate=("f4", 1),
            next=("i4", 3 + 3 * most),
            **{name: state[name] for name in LINK},
        )
        self._site, site = _struct(**{name: state[name] for name in SITE})
        self.buffers, self._start = link | site, {name: start[name] for name in LINK}
        for name in SITE:
            site[name][:] = start[name]
        self._structs = [ctypes.c_void_p(x.ctypes.data) for x in (self._link, self._site)]
        self._words, self._next = self._link.data, link["next"].data
        self._pairs = link["next"][3 : 3 + 2 * most].reshape(-1, 2)
        self._every = every_pair(build.sizes.beams)

    def new_link(self) -> None:
        for name, values in self._start.items():
            self.buffers[name][:] = values
        self._begin(*self._structs)

    def asked(self) -> Asked:
        words = self._next
        pairs = self._every if words[0] == Sweep.FULL else self._pairs[: words[2]].copy()
        return Asked(words[0], words[1], pairs, words.tobytes())

    def places(self) -> np.ndarray:
        return self.buffers["next"][3 + self._pairs.size :][: self._next[2]].copy()

    def take(self, measured: Asked | None, power_db: np.ndarray) -> bool:
        self._step(*self._structs, measured and measured.token, power_db.tobytes())
        return self._words[0] != 0

    def mark(self) -> np.ndarray:
        return self._link.copy()

    def undo(self, mark: np.ndarray) -> None:
        self._link[:] = mark
