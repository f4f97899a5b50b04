"""The log that `ccjax.track` writes: a line for each probe, and one for each pair served."""

from pathlib import Path

import numpy as np
import pandas as pd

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


def read_probes(path: str | Path, beams: tuple[int, int]) -> pd.DataFrame:
    """The `slot`, `tx`, `rx` and `power_db` of each probe, on a rig with so many `beams`."""
    wanted = *LOGGED, "power_db"
    sheet = read_sheet(
        Path(path), lambda names: set(wanted) <= set(names), f"the columns {', '.join(wanted)}"
    )
    lines, names = events(sheet, ("power_db",)), [plain(name) for name in sheet.names]
    for name, count in zip(("slot", "tx", "rx"), (2**31, *beams), strict=True):
        if not (good := lines[name].between(0, count - 1) & (lines[name] % 1 == 0)).all():
            problem = f"should be a whole number from 0 to {count - 1}"
            raise sheet.fault(int(good.argmin()), names.index(name), problem)
    return lines[lines.probe].drop(columns="probe").astype({"slot": int, "tx": int, "rx": int})
