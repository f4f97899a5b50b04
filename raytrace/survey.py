"""A scene's survey: from the shipped trace, from the cache, or traced now and cached."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ccjax.base.caches import cache_dir
from ccjax.base.progress import progress
from ccjax.raytrace import store
from ccjax.settings import Radio, Scene
from ccjax.survey.survey import Mount, Simulation, Survey

SHIPPED = Path(__file__).with_name("munich.npz")
PART_SLOTS = 2048  # traced and cached together: a few seconds' work, which is all that a kill loses


def _what_is_traced(settings: Scene) -> str:
    """The settings less the aim of the array, which only matters when paths are swept."""
    unused = () if settings.obstacles else ("obstacles",)
    return settings.model_dump_json(exclude={"bearing_deg", "downtilt_deg", *unused})


def cache_folder(settings: Scene) -> Path:
    """A folder named by the settings and, for the user's own scene, by its XML and meshes."""
    digest = hashlib.sha256(f"{store.VERSION}{_what_is_traced(settings)}".encode())
    if (xml := Path(settings.name)).is_file():
        meshes = re.findall(r'name="filename"\s+value="([^"]+)"', xml.read_text("utf-8"))
        for path in filter(Path.is_file, [xml, *(xml.parent / name for name in meshes)]):
            digest.update(path.read_bytes())
    return cache_dir() / "traces" / f"{xml.stem}-{digest.hexdigest()[:16]}"


def live_tracer(settings: Scene) -> Callable[[range], store.Trace]:
    """Load Sionna and the scene, and return a function that traces routes by index."""
    from ccjax.raytrace import chains, routes, scenes, solver

    town = scene = scenes.load_scene(settings)
    if settings.obstacles:
        scene = scenes.with_obstacles(scenes.load_scene(settings), settings.obstacles)
    streets = routes.find_streets(town, settings)
    found = chains.find_chains(scene, settings.site_m, settings.rays, settings.depth)

    def trace(indices: range) -> store.Trace:
        position = np.concatenate([routes.draw_route(town, streets, settings, i) for i in indices])
        hidden = scenes.blocked(scene, position, np.array([settings.site_m]))
        return store.pack(solver.solve(scene, found, position), position, ~hidden)

    return trace


def cached_trace(settings: Scene) -> store.Trace:
    """Trace the parts that the cache lacks. Jobs that ask at once share the parts out."""
    folder = cache_folder(settings)
    size = max(1, PART_SLOTS // settings.slots)
    parts = {
        folder / f"{first:06d}.npz": range(first, min(first + size, settings.routes))
        for first in range(0, settings.routes, size)
    }
    tracer = cache(lambda: live_tracer(settings))
    for wait in (False, True):
        missing = [path for path in parts if not path.exists()]
        for path in progress(missing, "Tracing routes") if missing else ():
            trace = tracer()
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(path.with_suffix(".lock"), blocking=wait):
                    if not path.exists():
                        store.write_trace(path, trace(parts[path]), settings)
            except Timeout:
                continue
    return store.Trace(*map(np.concatenate, zip(*map(store.read_trace, parts), strict=True)))


def scene_survey(settings: Scene, radio: Radio) -> Survey:
    """The survey of a scene, to be swept with `radio`."""
    shipped = _what_is_traced(store.traced_with(SHIPPED)) == _what_is_traced(settings)
    trace = store.read_trace(SHIPPED) if shipped else cached_trace(settings)
    mount = Mount.of(settings)
    simulation = Simulation(store.unpack(trace), mount, radio)
    route, slot = np.divmod(np.arange(len(trace.count)), settings.slots)
    return Survey(
        route,
        simulation.book,
        simulation=simulation,
        time_s=slot * settings.slot_s,
        position_m=trace.position_m,
        line_of_sight=trace.line_of_sight,
        site_m=np.array(settings.site_m),
    )
