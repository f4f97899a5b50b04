"""Gather a multirun into a table and a figure, with the mean and an interval over seeds."""

import sys
from pathlib import Path
from typing import Annotated, Any

from hydra.experimental.callback import Callback
from pydantic import Field

from ccjax.base.errors import InputError
from ccjax.cli.command import run_command
from ccjax.settings import Settings


class Gathering(Settings):
    """`x` is a key that was varied, by default the last. `y` names figures of `metrics.json`."""

    sweep: str = Field(description="the folder of a multirun")
    x: str | None = None
    y: Annotated[tuple[str, ...], Field(min_length=1)] = (
        "accuracy",
        "probes_per_slot",
        "probes_at_target",
    )


def gather(given: Gathering) -> None:
    from ccjax.multirun.jobs import read_multirun
    from ccjax.multirun.summary import write_summary

    folder = Path(given.sweep)
    multirun = read_multirun(folder)
    if len(multirun.figures):
        write_summary(folder, multirun, given.x, given.y)
    for failure in multirun.failures:
        print(failure, file=sys.stderr)
    if multirun.failures:
        raise InputError(f"{len(multirun.failures)} of the jobs in {folder} did not finish")


class GatherAtEnd(Callback):
    """Ends each multirun with `gather`."""

    def __init__(self, **choices: Any) -> None:
        self.choices = choices

    def on_multirun_start(self, config: Any, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        taken = [
            path for path in folder.glob("summary.*") if path.suffix in (".csv", ".png", ".pdf")
        ]
        if taken and not (folder / "multirun.yaml").exists():
            sys.exit(f"Error: {taken[0]}: a multirun would replace it; choose another folder")

    def on_multirun_end(self, config: Any, **_: Any) -> None:
        try:
            gather(Gathering(sweep=str(config.hydra.sweep.dir), **self.choices))
        except InputError as error:
            sys.exit(f"Error: {error}")


def main() -> None:
    run_command(Gathering, gather)
