"""Load a scene into Sionna, and ask it where the open ground is."""

from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.raytrace.llvm import require_llvm
from ccjax.settings import Box, Scene

require_llvm()

import mitsuba as mi  # noqa: E402
import sionna.rt as rt  # noqa: E402


def load_scene(settings: Scene) -> Any:
    """The Sionna scene, with one vertically polarised isotropic element at each end."""
    built_in = {path.stem: path for path in Path(rt.__file__).parent.glob("scenes/*/*.xml")}
    path = built_in.get(settings.name, Path(settings.name))
    if not path.is_file():
        names = ", ".join(sorted(built_in))
        raise InputError(f"scene.name={settings.name}: should be an XML file, or one of {names}")
    try:
        scene = rt.load_scene(str(path))
        scene.frequency = settings.frequency_hz
    except (RuntimeError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: Sionna cannot load it: {error}") from error
    element = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    scene.tx_array = scene.rx_array = element
    return scene


def with_obstacles(scene: Any, boxes: tuple[Box, ...]) -> Any:
    """The scene, once metal boxes have been added to it."""
    metal, objects = rt.ITURadioMaterial("obstacle-metal", "metal", thickness=0.01), []
    for number, box in enumerate(boxes):
        place = mi.ScalarTransform4f().translate(box[:3]).scale([size / 2 for size in box[3:]])
        cube = mi.load_dict({"type": "cube", "to_world": place, "face_normals": True})
        objects.append(rt.SceneObject(cube, name=f"obstacle-{number}", radio_material=metal))
    scene.edit(add=objects)
    return scene


def points(array: np.ndarray) -> Any:
    """Rows of x, y, z as Mitsuba points."""
    return mi.Point3f(np.ascontiguousarray(np.atleast_2d(array).T, np.float32))


def ground_height(scene: Any, xy_m: np.ndarray) -> np.ndarray:
    """Height of open ground, or NaN where something stands on it or there is none.

    Ground is open where a ray from above and a ray from below meet the same surface.
    """
    box = scene.mi_scene.bbox()
    heights = []
    for start, sign in ((box.max.z + 1, -1), (box.min.z - 1, 1)):
        origin = points(np.column_stack([xy_m, np.full(len(xy_m), start)]))
        hit = scene.mi_scene.ray_intersect(mi.Ray3f(origin, mi.Vector3f(0, 0, sign)))
        heights.append(np.where(hit.is_valid().numpy(), hit.p.z.numpy(), np.nan))
    return np.where(np.abs(heights[0] - heights[1]) < 0.3, heights[0], np.nan)


def blocked(scene: Any, start_m: np.ndarray, end_m: np.ndarray) -> np.ndarray:
    """Whether a surface lies on each straight line from `start_m` to `end_m`."""
    step = end_m - start_m
    length = np.linalg.norm(step, axis=1).clip(1e-9)
    ray = mi.Ray3f(points(start_m), mi.Vector3f(points(step / length[:, None])))
    ray.maxt = mi.Float(length.astype(np.float32))
    return scene.mi_scene.ray_test(ray).numpy()
