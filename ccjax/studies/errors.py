"""The paper's positioning and prediction errors alone (V-C), which need no closed loop."""

from ccjax.evaluation.paper_counting import errors, try_knobs
from ccjax.run_folder import save_metrics
from ccjax.runs.folder import Work
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.studies.common import fit_candidate_sets, require_paper, swept
from ccjax.trackers.registry import recipes


def run(job: Job, work: Work) -> None:
    """Write the errors for each side, at three scans a side, to `metrics.json`."""
    require_paper(job.tracker)
    recipe = recipes(["paper"], job.trackers)["paper"]
    sweeps, (validation, test) = swept(load_survey(job), job.data, job.condition, job.scoring)
    tracker = fit_candidate_sets(Stages(work.stages), recipe, sweeps, job.seed)
    save_metrics(work.draft, {"paper": errors(tracker, try_knobs(tracker, validation), test)})
