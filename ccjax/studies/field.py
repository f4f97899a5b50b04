"""The field test in kind (V-D, Fig. 11): a bundle tracks test routes on the emulated rig."""

import multiprocessing
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ccjax import experiment
from ccjax.emulate import Emulation, emulate
from ccjax.errors import InputError
from ccjax.hardware.beam_table import beam_table
from ccjax.hardware.exporter import export_bundle
from ccjax.report import style
from ccjax.run_folder import load_sample, save_metrics, save_run
from ccjax.settings import TOLERANCE_DB, Job
from ccjax.track import Tracking, track


def mixed_routes(outcome: experiment.Outcome, count: int) -> list[int]:
    """Test routes with coverage throughout, those nearest to half line of sight first."""
    sweeps, sight = outcome.test.sweeps, outcome.survey.line_of_sight
    slots = pd.DataFrame(
        {"covered": sweeps.covered, "sight": 0.5 if sight is None else sight[sweeps.slot]}
    )
    routes = (
        slots[outcome.test.rows]
        .groupby(outcome.survey.route[sweeps.slot[outcome.test.rows]])
        .mean()
    )
    ranked = routes.assign(dark=1 - routes.covered, uneven=(routes.sight - 0.5).abs())
    return ranked.sort_values(["dark", "uneven"]).index[:count].tolist()


@contextmanager
def emulated(given: Emulation) -> Iterator[Path]:
    """The file of a rig that runs in its own process."""
    process = multiprocessing.get_context("spawn").Process(target=emulate, args=(given,))
    process.start()
    rig = Path(given.out) / "rig.yaml"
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
    power.plot(route.slot, route.served_dbm, ".", c=style.colour("recurrent"), label="tracked")
    shade = {"transform": power.get_xaxis_transform(), "step": "mid", "color": "0.9", "zorder": 0}
    power.fill_between(route.slot, 1 - route.line_of_sight, label="no line of sight", **shade)
    power.set_ylabel("Received power (dBm)")
    turn.plot(route.slot, route.yaw_deg)
    turn.set(xlabel="Slot", ylabel="Yaw (°)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def run(job: Job, folder: Path) -> None:
    """Train, export and track. Every slot counts, from the first one, which acquires."""
    outcome = experiment.train(job, folder=folder)
    if outcome.survey.simulation is None:
        raise InputError("data.path: the emulator needs paths, and this survey holds powers")
    save_run(folder, outcome)
    model, bundle, rig_folder = (
        outcome.results[job.tracker].model,
        folder / "bundle",
        folder / "rig",
    )
    export_bundle(
        bundle, model, load_sample(folder)[0], beam_table(model.book), job.target_accuracy
    )
    routes = mixed_routes(outcome, job.study.routes)
    slots = int(np.bincount(outcome.survey.route)[routes].min())
    shutil.rmtree(rig_folder, ignore_errors=True)
    logs = [rig_folder / f"probes-{route}.csv" for route in routes]
    with emulated(Emulation(**dict(job), out=str(rig_folder), routes=tuple(routes))) as rig:
        for index, log in enumerate(logs):
            files: dict[str, Any] = {"bundle": str(bundle), "rig": str(rig), "log": str(log)}
            track(Tracking(**files, route=index, slots=slots, period_s=0))
    truth = pd.read_csv(rig_folder / "truth.csv")
    loss_db, probes = truth.best_dbm - truth.served_dbm, pd.concat(map(pd.read_csv, logs))
    field = {
        "mean_loss_db": loss_db.mean(),
        "mean_loss_db_by_route": loss_db.groupby(truth.route).mean().tolist(),
        "accuracy": (loss_db <= TOLERANCE_DB).mean(),
        "probes_per_slot": (probes.event == "probe").sum() / len(truth),
        "line_of_sight": truth.line_of_sight.mean(),
    }
    metrics = {name: result.metrics for name, result in outcome.results.items()}
    metrics[job.tracker]["field"] = field
    image = style.save(_draw(truth[truth.route == 0]), folder / "figures" / "field")
    save_metrics(folder, metrics)
    print(
        f"On {len(routes)} routes the tracked power is {field['mean_loss_db']:.2f} dB under the "
        f"best pair's on average, and within 1 dB in {field['accuracy']:.1%} of slots, "
        f"at {field['probes_per_slot']:.1f} probes per slot.\nFigure: {image}"
    )
