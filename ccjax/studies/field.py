"""The field test in kind (V-D, Fig. 11): a bundle tracks test routes on the emulated rig."""

import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ccjax import experiment
from ccjax.base.errors import InputError
from ccjax.deploy.beam_table import beam_table
from ccjax.deploy.emulation import require_paths, world_of
from ccjax.deploy.exporter import export_bundle
from ccjax.deploy.tracking import track
from ccjax.hardware.emulator import World, serve
from ccjax.report import style
from ccjax.run_folder import save_metrics, write_draft
from ccjax.runs.folder import Work
from ccjax.runs.outcome import Outcome
from ccjax.runs.sample import load_sample
from ccjax.runs.source import load_survey
from ccjax.settings import TOLERANCE_DB, Job, Tracking


def mixed_routes(outcome: Outcome, count: int) -> list[int]:
    """Test routes with coverage throughout, those nearest to half line of sight first."""
    sweeps, sight = outcome.test.sweeps, outcome.survey.line_of_sight
    slots = pd.DataFrame(
        {
            "covered": outcome.test.truth.covered,
            "sight": 0.5 if sight is None else sight[sweeps.slot],
        }
    )
    routes = (
        slots[outcome.test.rows]
        .groupby(outcome.survey.route[sweeps.slot[outcome.test.rows]])
        .mean()
    )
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


def _draw(route: pd.DataFrame) -> Figure:
    figure, (power, turn) = style.panels(2, 1, (7.5, 4.4), sharex=True, height_ratios=(3, 1))
    power.plot(route.slot, route.best_dbm, "k-", lw=1, label="best pair")
    power.plot(
        route.slot, route.served_dbm, ".", c=style.look("recurrent")["color"], label="tracked"
    )
    shade = {"transform": power.get_xaxis_transform(), "step": "mid", "color": "0.9", "zorder": 0}
    power.fill_between(route.slot, 1 - route.line_of_sight, label="no line of sight", **shade)
    power.set_ylabel("Received power (dBm)")
    turn.plot(route.slot, route.yaw_deg)
    turn.set(xlabel="Slot", ylabel="Yaw (°)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def run(job: Job, work: Work) -> str:
    """Train, export and track. Every slot counts, from the first one, which acquires."""
    require_paths(survey := load_survey(job))
    outcome = experiment.train(job, survey, work.stages)
    write_draft(work.draft, outcome)
    model, beams = outcome.results[job.tracker].model, beam_table(survey.book)
    bundle, rig_folder = work.draft / "field" / "bundle", work.draft / "field" / "rig"
    export_bundle(bundle, model, load_sample(work.draft), beams, job.scoring)
    routes = mixed_routes(outcome, job.study.routes)
    world = world_of(survey, routes, job.condition, job.seed)
    logs = [rig_folder / f"probes-{route}.csv" for route in routes]
    with emulated(rig_folder, world, beams.to_csv(index=False)) as rig:
        for index, log in enumerate(logs):
            files: dict[str, Any] = {"bundle": str(bundle), "rig": str(rig), "log": str(log)}
            track(Tracking(**files, route=index, slots=world.yaw.shape[1], period_s=0))
    truth = pd.read_csv(rig_folder / "truth.csv")
    loss_db, probes = truth.best_dbm - truth.served_dbm, pd.concat(map(pd.read_csv, logs))
    field = {
        "mean_loss_db": loss_db.mean(),
        "mean_loss_db_by_route": loss_db.groupby(truth.route).mean().tolist(),
        "accuracy": (loss_db <= TOLERANCE_DB).mean(),
        "probes_per_slot": (probes.event == "probe").sum() / len(truth),
        "line_of_sight": truth.line_of_sight.mean(),
    }
    outcome.metrics[job.tracker]["field"] = field
    save_metrics(work.draft, outcome.metrics)
    style.save(_draw(truth[truth.route == 0]), work.draft / "figures" / "field")
    print(
        f"On {len(routes)} routes the tracked power is {field['mean_loss_db']:.2f} dB under the "
        f"best pair's on average, and within 1 dB in {field['accuracy']:.1%} of slots, "
        f"at {field['probes_per_slot']:.1f} probes per slot."
    )
    return "figures/field.png"
