"""Sweep a rig in every slot, into a survey."""

import time

import numpy as np

from ccjax.base.progress import console
from ccjax.hardware.pacing import BETWEEN_STOPS, slots_until, stop_requests
from ccjax.hardware.rig import Rig
from ccjax.survey.growing import GrowingSurvey

SAVE_EVERY_S = 30.0  # the most that a kill loses; each save writes the whole file


def record_routes(
    rig: Rig, survey: GrowingSurvey, routes: int, slots: int | None, period_s: float
) -> None:
    """Add routes of `slots` slots. Ctrl-C or an error ends it, and keeps what was measured."""
    first, pairs = survey.first_free_route, np.indices(survey.beams).reshape(2, -1).T
    saved_at = time.monotonic()
    with stop_requests() as stop, console.status("") as status:
        try:
            for route in range(first, first + routes):
                for slot in slots_until(stop, slots, period_s):
                    rig.begin_slot(route, slot)
                    now, power_db = time.time(), np.full(len(pairs), np.nan, np.float32)
                    for at in range(0, len(pairs), BETWEEN_STOPS):
                        if not stop.is_set():
                            part = slice(at, at + BETWEEN_STOPS)
                            power_db[part] = rig.measure(pairs[part])
                    survey.add(power_db.reshape(survey.beams), route, now)
                    status.update(
                        f"Route {route}, slot {slot}: best {np.fmax.reduce(power_db):.1f} "
                        f"dB, {np.isnan(power_db).sum()} readings failed"
                        + "; the posture sensor is silent"
                        * rig.posture_is_stale
                    )
                    if time.monotonic() - saved_at > SAVE_EVERY_S:
                        survey.save()
                        saved_at = time.monotonic()
        finally:
            survey.save()
