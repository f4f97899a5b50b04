"""Record a survey from a rig: a full sweep in each slot."""

import time
from contextlib import closing
from pathlib import Path

from pydantic import Field

from ccjax.cli import command
from ccjax.errors import InputError
from ccjax.settings import Count, NonNegative, Settings

SAVE_EVERY_S = 30.0
BATCH = 64


class Recording(Settings):
    """Without `slots`, one route goes on until Ctrl-C. `append` adds routes to an existing file."""

    rig: str = Field(description="the rig's YAML file")
    out: str = Field(description="the .npz file to write")
    routes: Count = 1
    slots: Count | None = None
    period_s: NonNegative = 0.0
    append: bool = False


def record(given: Recording) -> None:
    import numpy as np

    from ccjax.hardware.pacing import slots_until, stop_requests
    from ccjax.hardware.rig import Rig, read_rig
    from ccjax.progress import console
    from ccjax.survey.load import read_survey
    from ccjax.survey.npz import write_npz

    settings, book = read_rig(given.rig)
    out, rows = Path(given.out), []
    if out.suffix != ".npz":
        raise InputError(f"out={out}: its name should end in .npz")
    if out.exists():
        if not given.append:
            raise InputError(f"out={out}: it exists; choose another name, or set append=true")
        old = read_survey(out)
        if (
            old.power_db is None
            or old.time_s is None
            or old.position_m is not None
            or old.power_db.shape[1:] != settings.beams
        ):
            raise InputError(f"out={out}: it was not recorded from a rig with these beams")
        rows = list(zip(old.power_db, old.route, old.time_s, strict=True))
    first, pairs = int(rows[-1][1]) + 1 if rows else 0, np.indices(settings.beams).reshape(2, -1).T

    def save() -> None:
        if rows:
            power_db, route, time_s = map(np.array, zip(*rows, strict=True))
            write_npz(out, power_db, route, time_s=time_s)

    saved_at = time.time()
    with stop_requests() as stop, closing(Rig(settings, book)) as rig, console.status("") as status:
        try:
            for route in range(first, first + given.routes):
                for slot in slots_until(stop, given.slots, given.period_s):
                    rig.begin_slot(route, slot)
                    now, power_db = time.time(), np.full(len(pairs), np.nan, np.float32)
                    for at in range(0, len(pairs), BATCH):
                        if not stop.is_set():
                            power_db[at : at + BATCH] = rig.measure(pairs[at : at + BATCH])
                    rows.append((power_db.reshape(settings.beams), route, now))
                    status.update(
                        f"Route {route}, slot {slot}: best {np.fmax.reduce(power_db):.1f} "
                        f"dB, {np.isnan(power_db).sum()} readings failed"
                    )
                    if now - saved_at > SAVE_EVERY_S:
                        save()
                        saved_at = time.time()
        finally:
            save()
    print(f"{out} holds {len(rows)} slots.")


if __name__ == "__main__":
    command(Recording)(record)()
