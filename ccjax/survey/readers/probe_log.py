"""The log that `ccjax.track` writes: a line for each probe, and one for each pair served."""

from pathlib import Path

import numpy as np
import pandas as pd

from ccjax.base.errors import InputError
from ccjax.settings import PLAUSIBLE_DB
from ccjax.survey.readers.delimited import Sheet, plain, read_sheet

LOGGED = "slot", "event", "tx", "rx"


def events(sheet: Sheet, numbers: tuple[str, ...] = ()) -> pd.DataFrame:
    """Each line's slot and beams, any further `numbers`, and whether it is a probe."""
    column = {plain(name): index for index, name in enumerate(sheet.names)}
    event = sheet.text(column["event"]).str.lower().to_numpy()
    if not (known := np.isin(event, ("probe", "serve", "serve_failed"))).all():
        raise sheet.fault(int(known.argmin()), column["event"], "should be probe or serve")
    read = {name: sheet.numbers(column[name]) for name in ("slot", "tx", "rx", *numbers)}
    return pd.DataFrame(read | {"probe": event == "probe"})


def _read(path: str | Path, beams: tuple[int, int]) -> tuple[Sheet, pd.DataFrame]:
    wanted = *LOGGED, "power_db"
    sheet = read_sheet(
        Path(path), lambda names: set(wanted) <= set(names), f"the columns {', '.join(wanted)}"
    )
    lines, names = events(sheet, ("power_db",)), [plain(name) for name in sheet.names]
    for name, count in zip(("slot", "tx", "rx"), (2**31, *beams), strict=True):
        if not (good := lines[name].between(0, count - 1) & (lines[name] % 1 == 0)).all():
            problem = f"should be a whole number from 0 to {count - 1}"
            raise sheet.fault(int(good.argmin()), names.index(name), problem)
    return sheet, lines.astype({"slot": int, "tx": int, "rx": int})


def read_probes(path: str | Path, beams: tuple[int, int]) -> pd.DataFrame:
    """The `slot`, `tx`, `rx` and `power_db` of each probe, on a rig with so many `beams`."""
    lines = _read(path, beams)[1]
    return lines[lines.probe].drop(columns="probe")


def read_served(path: str | Path) -> pd.DataFrame:
    """A row for each slot: its serving line, its `probes`, how many `failed`, and why it swept.

    The columns that a log lacks are empty.
    """
    sheet, lines = _read(path, (2**31, 2**31))
    if lines.probe.all():
        raise InputError(f"{path}: no line serves a pair, so it holds no whole slot")
    for name in ("time_s", "estimated_accuracy"):
        lines[name] = np.nan if (column := sheet.find(name)) is None else sheet.numbers(column)
    lines["power_db"] = lines.power_db.where(lines.power_db.abs() < PLAUSIBLE_DB)
    why = (
        pd.Series(index=lines.index)
        if (column := sheet.find("sweep")) is None
        else sheet.cells[column]
    )
    why = why.astype("string").str.strip().str.lower().replace("", None)
    counts = pd.DataFrame({"probes": lines.probe, "failed": lines.probe & lines.power_db.isna()})
    slot = (~lines.probe).cumsum() - ~lines.probe
    served = lines[~lines.probe].drop(columns="probe").reset_index(drop=True)
    return served.join(counts.groupby(slot).sum()).assign(sweep=why.groupby(slot).last())
