"""Play traced routes as a rig, until Ctrl-C. It writes `rig.yaml` into `out`."""

from pathlib import Path
from typing import Annotated, get_args

from pydantic import Field

from ccjax.cli.command import run_command
from ccjax.cli.unused import because, mention, refuse, unused_by_source
from ccjax.settings import Fault, Job, Source


class Emulation(Job):
    """The rig numbers `routes` of the survey from 0. Each fault lasts for the slots listed."""

    out: str = Field(description="the folder for the rig's ports and files")
    routes: tuple[Annotated[int, Field(ge=0)], ...] = ()  # by default, the first sixteen
    faults: dict[Fault, tuple[int, ...]] = Field(default=dict.fromkeys(get_args(Fault), ()))


def emulate(given: Emulation) -> None:
    from ccjax.hardware.emulator import check_folder, serve

    check_folder(folder := Path(given.out))
    noise = "reading_error_db", "gain_offset_db", "position_error_m", "reading_step_db"
    by_the_host = [f"condition.{key}" for key in (*noise, "posture_compensation")]
    refuse(unused_by_source(given) | because("the rig plays true powers", *by_the_host))
    others = Job.model_fields.keys() - Source.model_fields.keys() - {"condition", "seed"}
    mention(because("the emulator only plays the survey", *others))

    from ccjax.deploy.beam_table import beam_table
    from ccjax.deploy.emulation import world_of
    from ccjax.runs.source import load_survey

    survey = load_survey(given)
    world = world_of(survey, given.routes, given.condition, given.seed)
    faults = {slot: fault for fault, when in given.faults.items() for slot in when}
    serve(folder, world, beam_table(survey.book).to_csv(index=False), faults)


def main() -> None:
    run_command(Emulation, emulate, "describe")
