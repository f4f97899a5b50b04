"""Gather a sweep into a table and a figure, with the mean and an interval over seeds."""

import sys
from pathlib import Path
from typing import Annotated, Any

from hydra.experimental.callback import Callback
from pydantic import Field

from ccjax.cli import command
from ccjax.errors import InputError
from ccjax.settings import Settings


class Gathering(Settings):
    """`x` is a key that was swept, by default the last. `y` names figures of `metrics.json`."""

    sweep: str = Field(description="the folder of a multirun")
    x: str | None = None
    y: Annotated[tuple[str, ...], Field(min_length=1)] = (
        "accuracy",
        "probes_per_slot",
        "probes_at_target",
    )


def gather(given: Gathering) -> None:
    from ccjax.report.sweep import write_summary
    from ccjax.studies.jobs import read_sweep

    folder = Path(given.sweep)
    sweep = read_sweep(folder)
    if len(sweep.figures):
        write_summary(folder, sweep, given.x, given.y)
    for failure in sweep.failures:
        print(failure, file=sys.stderr)
    if sweep.failures:
        raise InputError(f"{len(sweep.failures)} of the jobs in {folder} did not finish")


class AfterSweep(Callback):
    """Ends each multirun with `gather`."""

    def __init__(self, **choices: Any) -> None:
        self.choices = choices

    def on_multirun_end(self, config: Any, **_: Any) -> None:
        try:
            gather(Gathering(sweep=str(config.hydra.sweep.dir), **self.choices))
        except InputError as error:
            sys.exit(f"Error: {error}")


if __name__ == "__main__":
    command(Gathering)(gather)()
