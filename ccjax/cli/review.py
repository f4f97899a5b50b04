"""Turn the log of a link into a report."""

from pathlib import Path

from pydantic import Field

from ccjax.cli.command import run_command
from ccjax.settings import Settings


class Review(Settings):
    """`out` is the report's folder. By default it lies beside the log, and is named after it."""

    log: str = Field(description="a log of ccjax.track or of a Driver")
    out: str | None = None


def review(given: Review) -> None:
    from ccjax.report.link_page import write_link_report

    log = Path(given.log)
    print(f"See {write_link_report(log, Path(given.out or log.parent / f'{log.stem}-report'))}")


def main() -> None:
    run_command(Review, review)
