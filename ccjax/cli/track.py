"""Run a bundle on a rig, with a live panel and a log of every probe."""

from ccjax.cli.command import run_command
from ccjax.settings import Tracking


def track(given: Tracking) -> None:
    from ccjax.deploy import tracking

    tracking.track(given)


def main() -> None:
    run_command(Tracking, track)
