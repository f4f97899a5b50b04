"""Say whether a site has changed enough to update the model, from two logs of its tracker."""

from pydantic import Field

from ccjax.cli.command import run_command
from ccjax.settings import Settings


class Logs(Settings):
    """Each is a log of `ccjax.track`, or a file from a run's `records` folder."""

    before: str = Field(description="a log from when the model was new")
    now: str = Field(description="a recent log")


def drift(given: Logs) -> None:
    from ccjax.evaluation.drift import ALARM, drift_scores, read_slots

    scores = drift_scores(read_slots(given.before), read_slots(given.now))
    for name, (before, now, score) in scores.items():
        print(f"{name:<22}{before:8.4f} before{now:8.4f} now{score:+7.1f} standard errors")
    due = max(signal.score for signal in scores.values()) > ALARM
    print("An update is due." if due else "No update is due.")


def main() -> None:
    run_command(Logs, drift)
