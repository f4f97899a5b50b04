"""A number for each slot that follows it into any file or split, so that seen data can be known."""

import numpy as np

from ccjax.survey.survey import Survey

SEEN_SHARE = 1 / 3  # of a route's slots; fewer can match by chance where readings are coarse
CHUNK = 4096  # slots at a time, which bounds the memory


def fingerprints(survey: Survey) -> np.ndarray:
    """A hash [slot] of the powers to 0.01 dB or, in simulation, of the place to a millimetre.

    So a simulated route stays the same under any radio, condition or obstacle.
    """
    if survey.simulation is None:
        values, step = np.asarray(survey.power_db).reshape(survey.slots, -1), 0.01
    elif survey.position_m is not None:
        values, step = survey.position_m[:, :2], 1e-3
    else:
        paths = survey.simulation.paths
        values, step = np.c_[paths.departure[:, 0], paths.delay_s[:, 0] * 1e6], 1e-5
    factors = np.random.PCG64(0).random_raw(values.shape[1]) | np.uint64(1)
    hashes = [
        np.nan_to_num(part / step).round().astype(np.int64).view(np.uint64) @ factors
        for part in np.split(values, range(CHUNK, survey.slots, CHUNK))
    ]
    return (np.concatenate(hashes) >> np.uint64(32)).astype(np.uint32)


def on_seen_routes(prints: np.ndarray, route: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Which slots belong to a route that is among the fingerprints `seen`."""
    return (np.bincount(route, np.isin(prints, seen)) > SEEN_SHARE * np.bincount(route))[route]
