"""Play traced routes as a rig, until Ctrl-C. It writes `rig.yaml` into `out`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ccjax.cli import command
from ccjax.errors import InputError
from ccjax.settings import Job


class Emulation(Job):
    """The rig numbers `routes` of the survey from 0. Each fault lasts for the slots listed."""

    out: str = Field(description="the folder for the rig's ports and files")
    routes: tuple[Annotated[int, Field(ge=0)], ...] = ()  # by default, the first sixteen
    faults: dict[Literal["drop", "stall", "disconnect", "clip"], tuple[int, ...]] = Field(
        default={"drop": (), "stall": (), "disconnect": (), "clip": ()}
    )


def emulate(given: Emulation) -> None:
    import numpy as np

    from ccjax.files import write_text
    from ccjax.hardware.beam_table import beam_table
    from ccjax.hardware.emulator import Emulator, World
    from ccjax.hardware.pacing import stop_requests
    from ccjax.survey.load import load_survey
    from ccjax.survey.simulate import disturbances, simulate
    from ccjax.survey.survey import runs

    folder = Path(given.out)
    if (folder / "rig.yaml").exists() and not (folder / "truth.csv").exists():
        raise InputError(
            f"out={folder}: it holds the rig.yaml of a real rig; choose another folder"
        )
    survey = load_survey(given)
    if survey.simulation is None:
        raise InputError("data.path: the emulator needs paths, and this survey holds powers")
    start, length = runs(survey.route)
    played = list(given.routes or range(min(len(start), 16)))
    if max(played) >= len(start) or length[played].min() < 2:
        raise InputError(
            f"routes={played}: each should be under {len(start)}, with two slots or more"
        )
    start, length = start[played], length[played]
    slots = start[:, None] + np.arange(length.min())
    # The rig's host realigns the beam, so the emulator gives powers as the array itself sees them.
    condition = given.condition.model_copy(update={"posture_compensation": False})
    power = np.concatenate(
        [true for true, _ in simulate(survey, slots.ravel(), condition, given.seed)]
    )
    power = power[: slots.size].reshape(*slots.shape, survey.book.grid.tx_beams, -1)
    exact = condition.model_copy(update={"posture_error_deg": 0.0})
    sight = np.ones(survey.slots, bool) if survey.line_of_sight is None else survey.line_of_sight
    world = World(
        power,
        disturbances(survey, exact, given.seed)[1][slots],
        sight[slots],
        given.radio.noise_dbm,
    )
    write_text(folder / "beams.csv", beam_table(survey.book).to_csv(index=False))
    faults = {slot: fault for fault, when in given.faults.items() for slot in when}
    print(f"The rig is {folder / 'rig.yaml'}. Stop it with Ctrl-C.", flush=True)
    with stop_requests() as stop:
        Emulator(folder, world, faults).run(stop)


if __name__ == "__main__":
    command(Emulation, "describe")(emulate)()
