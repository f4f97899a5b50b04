"""Export a run's tracker as a bundle for `ccjax.driver`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ccjax.base.errors import InputError
from ccjax.cli.command import run_command
from ccjax.cli.from_run import FromRun, job_from_run, saved_models
from ccjax.cli.unused import because, is_under, mention, overridden_keys, refuse, unused_by_source
from ccjax.hardware.bundle import check_destination
from ccjax.runs.run_settings import load_job
from ccjax.settings import PHASE_BITS, Job, Radio

if TYPE_CHECKING:
    from ccjax.evaluation.model import Model

FOR_PHASES = "radio", "scene.frequency_hz"
"""What a measured survey does not say of its arrays, and the beam table needs."""


class Export(FromRun):
    out: str = Field(description="the folder to write the bundle to")
    phase_bits: Annotated[int, Field(ge=1, le=16)] = PHASE_BITS


def _why_tune_again(model: "Model", job: Job, saved: Job) -> str | None:
    """Why the saved knobs are not those for this export, if they are not."""
    # Version 1 does not say what it was tuned for, and it scored late feedback too kindly.
    rules = model.rules or saved.rules | {"feedback_delay": 0}
    if rules != job.rules:
        return "it was tuned for other max_rounds or feedback_delay"
    tuning = {"data", "condition", "seed", "tuning_trials", "all_in"}
    tuning |= {"scene", "geometric", "radio"} if model.book.wrap else set()
    changed = sorted(name for name in tuning if getattr(job, name) != getattr(saved, name))
    return f"{changed[0]} differs from the run's" if changed else None


def _tuned_for(job: Job, run: str) -> "Model":
    from ccjax import experiment
    from ccjax.run_folder import load_models

    model = load_models(run, (job.tracker,))[job.tracker]
    if not (reason := _why_tune_again(model, job, load_job(run))):
        return model
    print(f"Tuning {job.tracker} again, since {reason}.", flush=True)
    brief = job.model_copy(update={"all_in": True, "in_service": False})
    try:
        outcome = experiment.evaluate(brief, saved_models(run, (job.tracker,)), retune=True)
    except InputError as error:
        raise InputError(f"tuning again needs the run's survey; see data.path: {error}") from error
    return outcome.results[job.tracker].model


def export(given: Export) -> None:
    check_destination(Path(given.out))
    job, keys = job_from_run(given), overridden_keys()
    refuse(unused_by_source(job), spared=FOR_PHASES)
    refuse(because("export keeps the model as it was trained", "study", "data.train_fraction"))

    from ccjax.deploy.beam_table import beam_table
    from ccjax.deploy.exporter import export_bundle
    from ccjax.runs.sample import load_sample

    model, sample = _tuned_for(job, given.run), load_sample(given.run)
    described = model.book.wrap or job.radio != Radio() or any(is_under(k, "radio") for k in keys)
    frequency_hz = job.scene.frequency_hz if "scene.frequency_hz" in keys else sample.frequency_hz
    beams = beam_table(model.book, job.radio if described else None, frequency_hz, given.phase_bits)
    about = export_bundle(given.out, model, sample.routes, beams, job.scoring)
    tuned, replay = about["validation"], about["replay"]
    print(
        f"Wrote {given.out}: {job.tracker}. On the {tuned['routes']} that it was tuned on, it gave "
        f"{tuned['accuracy']:.2%}, less a margin of {tuned['margin']:.2%} for luck, at "
        f"{tuned['probes_per_slot']:.2f} probes per slot."
    )
    if warning := model.warning(job.target_accuracy):
        print(warning)
    print(f"The bundle and JAX agree on {replay['steps']} steps, with {replay['ties']} ties.")
    if not described:
        print("beams.csv has no phases; describe the arrays with radio.tx.columns=… to get them.")
    idle = "rivals", "trackers", "report", "in_service", "probe_share"
    mention(because("export trains and scores nothing", *idle))


def main() -> None:
    run_command(Export, export, "describe")
