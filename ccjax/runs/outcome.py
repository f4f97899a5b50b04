"""All that a run finds."""

from typing import Any, NamedTuple

from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.score import Result
from ccjax.settings import Job
from ccjax.survey.splits import Splits
from ccjax.survey.survey import Survey
from ccjax.training import History


class Outcome(NamedTuple):
    """The first result is that of the job's own tracker."""

    job: Job
    survey: Survey
    splits: Splits
    test: Episodes
    results: dict[str, Result]
    histories: dict[str, History]
    distance_m: dict[str, float] | None  # from the scored slots to those that were trained on

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each tracker's figures, as in `metrics.json`."""
        return {name: result.metrics for name, result in self.results.items()}
