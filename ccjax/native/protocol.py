"""How the parts of an exported step meet: the buffers that they share, and the order of calls.

Each part is an ONNX graph. The name of an input says where in a buffer it lies, as in
`floats[120]`, and that of an output where it goes once the part has run, as in `new floats[120]`.
One named `new table_floats[64+shift0]` goes further on, by the output `new shift0`.
"""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

OPSET = 26
NEW = "new "
PARTS = "learn", "decide", "plan_sweep", "end_slot", "propose"
"""In the order of a round. Only `learn` and `end_slot` change the site, and the slot then ends."""

LINK = "floats", "ints"
SITE = "table_floats", "table_ints"
HEARD = "pairs", "power_db", "swept"  # the host fills these
DECIDED = "sweeping", "over", "transition"
ASKED = "next_pairs", "next_sweep", "sweep", "reason", "served", "estimate"
BUFFERS = *LINK, *SITE, *HEARD, *DECIDED, *ASKED
FLOATS = "floats", "table_floats", "power_db", "estimate"  # the others are int32
ONLY_IF = {"learn": "swept", "plan_sweep": "sweeping", "end_slot": "over"}
"""A part is skipped while this buffer holds 0."""


class Sweep(IntEnum):
    """The values of the buffers `sweep` and `swept`."""

    NONE = 0
    FULL = 1
    PARTIAL = 2


class Place(NamedTuple):
    """Where an input or an output begins."""

    buffer: str
    offset: int = 0
    shift: str = ""  # the name of another output

    def __str__(self) -> str:
        return f"{self.buffer}[{self.offset}{'+' * bool(self.shift)}{self.shift}]"


def place_of(name: str) -> Place | None:
    """The place in a name. A shift has none."""
    pattern = rf"(?:{NEW})?({'|'.join(BUFFERS)})\[([0-9]{{1,9}})(?:\+(shift[0-9]+))?\]"
    found = re.fullmatch(pattern, name)
    return Place(found[1], int(found[2]), found[3] or "") if found else None


class Sizes(NamedTuple):
    """The numbers that a step's C is built around."""

    beams: tuple[int, int]
    reported: int  # of a sweep's readings, the strongest, go into the step
    buffers: dict[str, int]

    @property
    def most_pairs(self) -> int:
        """In a round or a partial sweep."""
        return max(self.buffers["next_pairs"], self.buffers["next_sweep"]) // 2


def sizes_of(beams: Sequence[int], reported: int, start: dict[str, np.ndarray]) -> Sizes:
    """From a manifest and the buffers at the start, which must agree with one another."""
    buffers = {name: start[name].size for name in BUFFERS}
    width, (tx, rx) = buffers["power_db"], map(int, beams)
    fixed = dict.fromkeys(("swept", *DECIDED, "sweep", "reason", "estimate"), 1)
    fixed |= {"served": 2, "pairs": 2 * width, "next_pairs": 2 * width}
    typed = all(start[name].dtype == ("f4" if name in FLOATS else "i4") for name in BUFFERS)
    plausible = min(tx, rx, *buffers.values()) > 0 and tx * rx < 2**24 and 0 < reported <= width
    if not (typed and plausible and buffers | fixed == buffers and buffers["next_sweep"] % 2 == 0):
        raise ValueError("its buffers do not fit one another")
    return Sizes(beams=(tx, rx), reported=int(reported), buffers=buffers)


class Asked(NamedTuple):
    """What to measure."""

    sweep: int
    reason: int
    pairs: np.ndarray  # [probe, 2]; every pair, for a full sweep
    token: Any  # what the engine needs, beside the powers, to take in the answer


class Engine(Protocol):
    """Runs one link's step. A driver adds the order of calls, the delay and the files."""

    buffers: dict[str, np.ndarray]  # at least LINK, SITE, `over`, `served` and `estimate`

    def new_link(self) -> None:
        """Begin a link at the site as it stands."""

    def asked(self) -> Asked: ...

    def places(self) -> np.ndarray:
        """Where the tracker listed each pair that is `asked`. A full sweep has none."""

    def take(self, measured: Asked | None, power_db: np.ndarray) -> bool:
        """Take in a report, or the lack of one, and say whether the slot is over."""

    def mark(self) -> Any:
        """What `undo` needs, to return to this point within a slot."""

    def undo(self, mark: Any) -> None: ...


def every_pair(beams: Sequence[int]) -> np.ndarray:
    """The pairs of a full sweep."""
    return np.indices(beams, "i4").reshape(2, -1).T.copy()
