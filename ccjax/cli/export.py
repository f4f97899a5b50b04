"""Export a run's tracker, or the one that needs no run, as a bundle for `ccjax.driver`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np
from pydantic import Field

from ccjax.base.errors import InputError
from ccjax.cli.command import run_command
from ccjax.cli.from_run import FromRun, job_from_run, saved_models
from ccjax.cli.unused import because, is_under, mention, overridden_keys, refuse, unused_by_source
from ccjax.hardware.bundle import check_destination
from ccjax.radio.beams import BeamBook, dft_book
from ccjax.runs.run_settings import load_job
from ccjax.settings import PHASE_BITS, Count, Job, Radio

if TYPE_CHECKING:
    from ccjax.evaluation.model import Model
    from ccjax.runs.sample import Sample

FOR_PHASES = "radio", "scene.frequency_hz"
"""What a measured survey does not say of its arrays, and the beam table needs."""
LINK_BUDGET = "bandwidth_hz", "power_dbm", "noise_dbm"


class Export(FromRun):
    """`beams` is the number at each end, for `tracker=adaptive` without a run.

    Its table can then be filled from the survey in `data.path`, and from a `log` of ccjax.track.
    """

    run: str = ""
    beams: tuple[Count, Count] | None = None
    log: str | None = None
    out: str = Field(description="the folder to write the bundle to")
    phase_bits: Annotated[int, Field(ge=1, le=16)] = PHASE_BITS


class _Source(NamedTuple):
    job: Job
    model: "Model"
    sample: "Sample"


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
    if model.tracker.setting_for(job.target_accuracy):
        return model
    if not (reason := _why_tune_again(model, job, load_job(run))):
        return model
    print(f"Tuning {job.tracker} again, since {reason}.", flush=True)
    brief = job.model_copy(update={"all_in": True, "in_service": False})
    try:
        outcome = experiment.evaluate(brief, saved_models(run, (job.tracker,)), retune=True)
    except InputError as error:
        raise InputError(f"tuning again needs the run's survey; see data.path: {error}") from error
    return outcome.results[job.tracker].model


def _sets_radio(job: Job) -> bool:
    return job.radio != Radio() or any(is_under(key, "radio") for key in overridden_keys())


def _from_run(given: Export) -> _Source:
    job = job_from_run(given)
    refuse(unused_by_source(job), spared=FOR_PHASES)
    refuse(because("export keeps the model as it was trained", "study", "data.train_fraction"))
    refuse(because("the run has its own beams", "beams"))
    refuse(because("it fills the table of tracker=adaptive, without a run", "log"))

    from ccjax.runs.sample import load_sample

    model, sample = _tuned_for(job, given.run), load_sample(given.run)
    if "scene.frequency_hz" in overridden_keys():
        sample = sample._replace(frequency_hz=job.scene.frequency_hz)
    return _Source(job=job, model=model, sample=sample)


def _book(given: Export) -> BeamBook:
    """Lines of `beams`, or the beams of a book, or else the DFT beams of the `radio`."""
    if given.beams or given.data.beam_book:
        from ccjax.survey.readers.beam_book import read_beam_book

        return read_beam_book(given.data.beam_book, given.beams)
    if not _sets_radio(given):
        raise InputError(
            "beams is missing: give beams=[TX,RX], or describe the arrays with data.beam_book or "
            "with radio settings"
        )
    return dft_book(given.radio, given.scene.frequency_hz)


def _without_survey(given: Export) -> _Source:
    surveyed = "data", "scene", "geometric", "mobility", "condition", "seed"
    reasons = because("there is no survey; see data.path", *surveyed)
    reasons |= because("nothing is simulated", *(f"radio.{name}" for name in LINK_BUDGET))
    refuse(reasons, spared=(*FOR_PHASES[1:], "data.beam_book"))
    book = _book(given)

    from ccjax.deploy.unsurveyed import made_up_routes, pretrained_model
    from ccjax.runs.sample import Sample

    sample = Sample(routes=made_up_routes(book), frequency_hz=given.scene.frequency_hz)
    return _Source(job=given, model=pretrained_model(book, None, given.log), sample=sample)


def _from_survey(given: Export) -> _Source:
    shares = "validation_share", "test_share", "train_fraction", "withheld_share"
    reasons = because("the whole survey fills the table", *(f"data.{name}" for name in shares))
    reasons |= because("the survey has its own beams", "beams")
    refuse(reasons | unused_by_source(given), spared=FOR_PHASES)

    from ccjax.deploy.unsurveyed import pretrained_model
    from ccjax.runs.sample import Sample, by_route, first_readings
    from ccjax.runs.source import load_survey
    from ccjax.survey.sweeps import take_sweeps

    survey = load_survey(given)
    row = np.arange(survey.slots)
    sweeps, _ = take_sweeps(survey, row, given.condition, given.seed, truth=False)
    frequency_hz = survey.frequency_hz or given.scene.frequency_hz
    routes = by_route(*first_readings(sweeps, row))
    sample = Sample(routes=routes, frequency_hz=frequency_hz, period_s=survey.slot_s)
    return _Source(job=given, model=pretrained_model(survey.book, sweeps, given.log), sample=sample)


def _without_run(given: Export) -> _Source:
    if given.tracker != "adaptive":
        raise InputError(
            "run is missing: give run=<the folder of a training run>, or tracker=adaptive, which "
            "needs none"
        )
    refuse(because("without a run nothing is tuned", "study", "all_in", "tuning_trials", "imports"))
    return _from_survey(given) if given.data.path else _without_survey(given)


def export(given: Export) -> None:
    check_destination(Path(given.out))
    job, model, sample = _from_run(given) if given.run else _without_run(given)

    from ccjax.deploy.beam_table import beam_table
    from ccjax.deploy.exporter import export_bundle

    radio = job.radio if model.book.wrap or _sets_radio(job) else None
    beams = beam_table(model.book, radio, sample.frequency_hz, given.phase_bits)
    about = export_bundle(given.out, model, sample, beams, job.scoring)
    if tuned := about["validation"]:
        promise = (
            f"On the {tuned['routes']} that it was tuned on, it gave {tuned['accuracy']:.2%}, less "
            f"a margin of {tuned['margin']:.2%} for luck, at {tuned['probes_per_slot']:.2f} probes "
            f"per slot{', before its audits' * model.tracker.wants_audits}."
        )
    else:
        promise = f"It learns the site as it serves, and steers to {job.target_accuracy:.1%}."
    print(f"Wrote {given.out}: {job.tracker}. {promise}")
    if about["warning"]:
        print(about["warning"])
    replay = about["replay"]
    print(f"The bundle and JAX agree on {replay['steps']} steps, with {replay['ties']} ties.")
    if not about["native"]:
        print(f"It has no c/, and runs on ONNX Runtime, since {about['why_not_native']}.")
    if "phase_deg_0" not in beams:
        print(
            "beams.csv has no phases. They need the beams' angles, from data.beam_book, and the "
            "arrays, as radio.tx.columns=…"
        )
    idle = "rivals", "trackers", "report", "in_service", "probe_share"
    mention(because("export trains and scores nothing", *idle))


def main() -> None:
    run_command(Export, export, "describe")
