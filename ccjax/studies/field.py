"""The field test in kind (V-D, Fig. 11): a bundle tracks test routes on the emulated rig."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.deploy.beam_table import beam_table
from ccjax.deploy.emulation import require_paths, world_of
from ccjax.deploy.exporter import export_bundle
from ccjax.deploy.tracking import track
from ccjax.deploy.unsurveyed import made_up_routes, pretrained_model
from ccjax.evaluation.episodes import Episodes, held_out
from ccjax.evaluation.model import Model
from ccjax.hardware.emulator import World, serve
from ccjax.report import style
from ccjax.run_folder import save_metrics, write_draft
from ccjax.runs.folder import Work
from ccjax.runs.sample import Sample, load_sample
from ccjax.runs.source import load_survey
from ccjax.settings import TOLERANCE_DB, Job, Tracking
from ccjax.survey.splits import split
from ccjax.survey.survey import Survey


def mixed_routes(survey: Survey, test: Episodes, count: int) -> list[int]:
    """Test routes with coverage throughout, those nearest to half line of sight first."""
    slot, sight = test.sweeps.slot, survey.line_of_sight
    slots = pd.DataFrame(
        {"covered": test.truth.covered, "sight": 0.5 if sight is None else sight[slot]}
    )
    routes = slots[test.rows].groupby(survey.route[slot[test.rows]]).mean()
    ranked = routes.assign(dark=1 - routes.covered, uneven=(routes.sight - 0.5).abs())
    return ranked.sort_values(["dark", "uneven"]).index[:count].tolist()


@contextmanager
def emulated(folder: Path, world: World, beams_csv: str) -> Iterator[Path]:
    """The file of a rig that runs in its own process."""
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=(folder, world, beams_csv, {})
    )
    process.start()
    rig = folder / "rig.yaml"
    try:
        while not rig.exists():
            process.join(0.1)
            if not process.is_alive():
                raise InputError("the emulated rig did not start")
        yield rig
    finally:
        process.terminate()
        process.join()


def _draw(route: pd.DataFrame, name: str) -> Figure:
    figure, (power, turn) = style.panels(2, 1, (7.5, 4.4), sharex=True, height_ratios=(3, 1))
    power.plot(route.slot, route.best_dbm, "k-", lw=1, label="best pair")
    power.plot(route.slot, route.served_dbm, ".", c=style.look(name)["color"], label="tracked")
    shade = {"transform": power.get_xaxis_transform(), "step": "mid", "color": "0.9", "zorder": 0}
    power.fill_between(route.slot, 1 - route.line_of_sight, label="no line of sight", **shade)
    power.set_ylabel("Received power (dBm)")
    turn.plot(route.slot, route.yaw_deg)
    turn.set(xlabel="Slot", ylabel="Yaw (°)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


class _Ready(NamedTuple):
    model: Model
    sample: Sample
    test: Episodes
    metrics: dict[str, Any]


def _trained(job: Job, survey: Survey, work: Work) -> _Ready:
    outcome = experiment.train(job, survey, work.stages)
    write_draft(work.draft, outcome)
    model = outcome.results[job.tracker].model
    return _Ready(model, load_sample(work.draft), outcome.test, outcome.metrics)


def _from_nothing(job: Job, survey: Survey) -> _Ready:
    """`adaptive` sees none of the survey. The split only picks the others' routes for it."""
    test = held_out(survey, split(survey, job.data), job.condition, job.scoring).test
    sample = Sample(made_up_routes(survey.book), job.scene.frequency_hz, survey.slot_s)
    return _Ready(pretrained_model(survey.book, None, None), sample, test, {job.tracker: {}})


def run(job: Job, work: Work) -> str:
    """Export, and track one route after another. Every slot counts, from the one that acquires."""
    require_paths(survey := load_survey(job))
    ready = _from_nothing(job, survey) if job.tracker == "adaptive" else _trained(job, survey, work)
    folder, beams = work.draft / "field", beam_table(survey.book)
    export_bundle(folder / "bundle", ready.model, ready.sample, beams, job.scoring)
    routes, rig_folder = mixed_routes(survey, ready.test, job.study.routes), folder / "rig"
    world = world_of(survey, routes, job.condition, job.seed)
    logs = [rig_folder / f"probes-{route}.csv" for route in routes]
    with emulated(rig_folder, world, beams.to_csv(index=False)) as rig:
        for index, log in enumerate(logs):
            given = Tracking(
                bundle=str(folder / "bundle"),
                rig=str(rig),
                log=str(log),
                learnt=str(folder / "learnt.safetensors"),
                route=index,
                slots=world.yaw.shape[1],
                period_s=0,
            )
            track(given)
    truth = pd.read_csv(rig_folder / "truth.csv")
    loss_db, lines = truth.best_dbm - truth.served_dbm, [pd.read_csv(log) for log in logs]
    estimates = lines[-1].estimated_accuracy.dropna()
    field = {
        "mean_loss_db": loss_db.mean(),
        "mean_loss_db_by_route": loss_db.groupby(truth.route).mean().tolist(),
        "accuracy": (loss_db <= TOLERANCE_DB).mean(),
        "probes_per_slot": (pd.concat(lines).event == "probe").sum() / len(truth),
        "probes_per_slot_by_route": [
            (x.event == "probe").sum() / world.yaw.shape[1] for x in lines
        ],
        "estimated_accuracy": estimates.iloc[-1].item() if len(estimates) else None,
        "line_of_sight": truth.line_of_sight.mean(),
    }
    ready.metrics[job.tracker]["field"] = field
    save_metrics(work.draft, ready.metrics)
    style.save(_draw(truth[truth.route == 0], job.tracker), work.draft / "figures" / "field")
    print(
        f"On {len(routes)} routes the tracked power is {field['mean_loss_db']:.2f} dB under the "
        f"best pair's on average, and within 1 dB in {field['accuracy']:.1%} of slots, "
        f"at {field['probes_per_slot']:.1f} probes per slot."
    )
    return "figures/field.png"
