"""A survey of the geometric channel: one long walk through a sector, cut into routes."""

import jax
import numpy as np
from scipy import ndimage

from ccjax.base.errors import InputError
from ccjax.base.progress import progress
from ccjax.radio.geometric import paths_at
from ccjax.settings import Geometric, Radio, Scene
from ccjax.survey.survey import Mount, Simulation, Survey

NEAREST_M = 20.0  # of a waypoint; the walk between two then stays 10 m from the site
HALF_SECTOR = np.deg2rad(60)  # a site usually has three sectors
CHUNK = 256  # slots in one compiled call, which bounds its memory


def walk(scene: Scene) -> np.ndarray:
    """Offsets [slot, 3] from the site, between random waypoints in front of the array."""
    rng = np.random.default_rng(scene.seed)
    speed_mps = rng.uniform(*scene.speed_mps, scene.routes).repeat(scene.slots)
    along = np.cumsum(speed_mps * scene.slot_s)
    count = int(8 * along[-1] / scene.radius_m) + 16
    radius = np.sqrt(rng.uniform(NEAREST_M**2, scene.radius_m**2, count))
    bearing = np.deg2rad(scene.bearing_deg) + rng.uniform(-HALF_SECTOR, HALF_SECTOR, count)
    waypoints = radius * np.exp(1j * bearing)
    place = np.interp(along, np.r_[0, np.abs(np.diff(waypoints)).cumsum()], waypoints)
    place = ndimage.gaussian_filter1d(place, 2.0, mode="nearest")
    rise_m = np.full(len(place), scene.height_m - scene.site_m[2])
    return np.column_stack([place.real, place.imag, rise_m]).astype("f4")


def geometric_survey(scene: Scene, model: Geometric, radio: Radio) -> Survey:
    """Time runs on from each route to the next, so later routes meet an older channel."""
    if scene.radius_m < 1.5 * NEAREST_M or scene.obstacles:
        raise InputError(
            f"scene.name={scene.name}: it needs scene.radius_m of {1.5 * NEAREST_M:g} or more, "
            "and takes no scene.obstacles"
        )
    offset_m, key = walk(scene), jax.random.key(scene.seed)
    slot = np.arange(len(offset_m))
    time_s, chunks = slot * scene.slot_s, []
    for at in progress(list(np.resize(slot, (-(-len(slot) // CHUNK), CHUNK))), "Drawing paths"):
        chunks.append(
            jax.device_get(paths_at(key, model, scene.frequency_hz, offset_m[at], time_s[at]))
        )
    paths, sight = jax.tree.map(lambda *x: np.concatenate(x)[: len(slot)], *chunks)
    mount = Mount.of(scene)
    simulation, site_m = Simulation(paths, mount, radio), np.array(scene.site_m)
    route = slot // scene.slots
    return Survey(
        route=route,
        book=simulation.book,
        simulation=simulation,
        time_s=time_s,
        position_m=offset_m + site_m,
        line_of_sight=sight,
        site_m=site_m,
    )
