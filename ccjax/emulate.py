"""Play traced routes as a rig, until Ctrl-C. It writes `rig.yaml` into `out`."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ccjax.cli import command
from ccjax.errors import InputError
from ccjax.settings import Count, Job


class Emulation(Job):
    """The rig's route 0 is the survey's `first_route`. Each fault lasts for the slots listed."""

    out: str = Field(description="the folder for the rig's ports and files")
    first_route: int = Field(0, ge=0)
    routes: Count = 16
    faults: dict[Literal["drop", "stall", "disconnect", "clip"], tuple[int, ...]] = Field(
        default={"drop": (), "stall": (), "disconnect": (), "clip": ()}
    )


@command(Emulation, "describe")
def main(given: Emulation) -> None:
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
    start, length = (x[given.first_route :][: given.routes] for x in runs(survey.route))
    if not len(start) or length.min() < 2:
        raise InputError(
            f"first_route={given.first_route}: no routes of two slots or more start there"
        )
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
    main()
