"""Record a survey from a rig: a full sweep in each slot."""

from contextlib import closing
from pathlib import Path

from pydantic import Field

from ccjax.base.errors import InputError
from ccjax.cli.command import run_command
from ccjax.settings import Count, NonNegative, Settings


class Recording(Settings):
    """Without `slots`, one route goes on until Ctrl-C. `append` adds routes to an existing file."""

    rig: str = Field(description="the rig's YAML file")
    out: str = Field(description="the .npz file to write")
    routes: Count = 1
    slots: Count | None = None
    period_s: NonNegative = 0.0
    append: bool = False


def record(given: Recording) -> None:
    from ccjax.hardware.recorder import record_routes
    from ccjax.hardware.rig import Rig, read_rig
    from ccjax.survey.growing import GrowingSurvey

    (settings, book), out = read_rig(given.rig), Path(given.out)
    if out.suffix != ".npz":
        raise InputError(f"out={out}: its name should end in .npz")
    if out.exists() and not given.append:
        raise InputError(f"out={out}: it exists; choose another name, or set append=true")
    survey = GrowingSurvey(out, settings.beams)
    with closing(Rig(settings, book)) as rig:
        record_routes(rig, survey, given.routes, given.slots, given.period_s)
    print(f"{out} holds {survey.slots} slots.")


def main() -> None:
    run_command(Recording, record)
