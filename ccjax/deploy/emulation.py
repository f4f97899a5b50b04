"""From a simulated survey to the world that the emulated rig plays."""

from collections.abc import Sequence

import numpy as np

from ccjax.base.errors import InputError
from ccjax.hardware.emulator import World
from ccjax.settings import Condition
from ccjax.survey.simulate import disturbances, simulate
from ccjax.survey.survey import Simulation, Survey, runs

USUAL_ROUTES = 16  # enough to record a survey on some and to track on others


def require_paths(survey: Survey) -> Simulation:
    if survey.simulation is None:
        raise InputError("data.path: the emulator needs paths, and this survey holds powers")
    return survey.simulation


def world_of(survey: Survey, routes: Sequence[int], condition: Condition, seed: int) -> World:
    """The true powers along some routes, or else the first few, cut to the shortest of them."""
    noise_dbm, (start, length) = require_paths(survey).radio.noise_dbm, runs(survey.route)
    played = list(routes or range(min(len(start), USUAL_ROUTES)))
    if max(played) >= len(start) or length[played].min() < 2:
        raise InputError(
            f"routes={played}: each should be under {len(start)}, with two slots or more"
        )
    slots = start[played, None] + np.arange(length[played].min())
    # The rig's host realigns the beam, so the emulator gives powers as the array itself sees them.
    condition = condition.model_copy(update={"posture_compensation": False})
    power = np.concatenate([true for true, _ in simulate(survey, slots.ravel(), condition, seed)])
    exact = condition.model_copy(update={"posture_error_deg": 0.0})
    sight = np.ones(survey.slots, bool) if survey.line_of_sight is None else survey.line_of_sight
    return World(
        power_dbm=power[: slots.size].reshape(*slots.shape, survey.book.grid.tx_beams, -1),
        yaw=disturbances(survey, exact, seed)[1][slots],
        line_of_sight=sight[slots],
        noise_dbm=noise_dbm,
    )
