"""Signs of a changed site, made only of what a tracker sees: what it served and what it spent."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ccjax.base.errors import InputError
from ccjax.survey.readers.delimited import plain, read_sheet
from ccjax.survey.readers.probe_log import LOGGED, events

BLOCK = 128  # slots: about one pass, so that blocks are nearly independent
FEWEST_BLOCKS = 8  # for a standard error
ALARM = 5.0  # two sets of routes through one unchanged site can differ by over 3
RECORDED = "slot", "served_tx", "served_rx", "probes"  # the columns of a run's records


class Signal(NamedTuple):
    before: float
    now: float
    score: float  # the rise, in standard errors over blocks of slots


def read_slots(path: str | Path) -> pd.DataFrame:
    """The RECORDED columns of a run's records, or of a log of probes."""

    def is_header(names: list[str]) -> bool:
        return set(RECORDED) <= set(names) or set(LOGGED) <= set(names)

    sheet = read_sheet(Path(path), is_header, f"the columns {', '.join(LOGGED)}")
    column = {plain(name): index for index, name in enumerate(sheet.names)}
    if set(RECORDED) <= set(column):
        slots = pd.DataFrame({name: sheet.numbers(column[name]) for name in RECORDED})
    else:
        lines = events(sheet)
        served = lines[~lines.probe]
        probes = np.diff(served.index, prepend=-1) - 1
        columns = served.slot.array, served.tx.array, served.rx.array, probes
        slots = pd.DataFrame(dict(zip(RECORDED, columns, strict=True)))
    return slots.dropna()


def _blocks(slots: pd.DataFrame) -> pd.DataFrame:
    """Each slot's block, its effort, and its move: this pair and the last, in either order."""
    pair = (slots.served_tx * 2**16 + slots.served_rx).clip(lower=0).astype("u8").to_numpy()
    last = np.where(slots.slot.diff() == 1, np.roll(pair, 1), pair)
    move = np.minimum(pair, last) << np.uint64(32) | np.maximum(pair, last)
    block = np.arange(len(slots)) * (len(slots) // BLOCK) // len(slots)
    effort = np.log2(slots.probes.clip(lower=1).to_numpy())
    return pd.DataFrame({"block": block, "move": move, "effort": effort})


def drift_scores(before: pd.DataFrame, now: pd.DataFrame) -> dict[str, Signal]:
    """How the share of unfamiliar moves between pairs has risen, and how the effort has.

    A move is unfamiliar if `before` lacks it. Within `before`, that leaves out its own block and
    the next, which may hold the same pass.
    """
    for name, slots in (("before", before), ("now", now)):
        if len(slots) < BLOCK * FEWEST_BLOCKS:
            raise InputError(f"{name}: it has {len(slots)} of {BLOCK * FEWEST_BLOCKS} slots needed")
    old, new = _blocks(before), _blocks(now)
    blocks = old.groupby("move").block
    old["novel"] = blocks.transform("max") - blocks.transform("min") <= 1
    new["novel"] = ~new.move.isin(old.move)
    scores = {}
    for title, column in (("Unfamiliar moves", "novel"), ("log2 of probes", "effort")):
        was, got = (slots.groupby("block")[column].mean() for slots in (old, new))
        error = np.hypot(was.sem(), got.sem()).clip(1 / len(now))
        rise = float((got.mean() - was.mean()) / error)
        scores[title] = Signal(before=float(was.mean()), now=float(got.mean()), score=rise)
    return scores
