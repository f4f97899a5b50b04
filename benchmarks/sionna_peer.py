"""Sionna's own solver at its default settings, and its paths in our form."""

from typing import Any

import numpy as np

from ccjax.radio.paths import Paths, to_direction
from ccjax.raytrace.scenes import rt
from ccjax.settings import Scene


def solve(scene: Any, position_m: np.ndarray) -> Any:
    """Paths from the Munich site to some positions, with both ends facing +x."""
    for name in [*scene.transmitters, *scene.receivers]:
        scene.remove(name)
    scene.add(rt.Transmitter("site", list(Scene().site_m)))
    for index, position in enumerate(position_m.tolist()):
        scene.add(rt.Receiver(f"r{index}", position))
    return rt.PathSolver()(scene)


def as_paths(found: Any) -> Paths:
    """The paths between single elements, strongest first."""
    gain, delay_s = found.cir(normalize_delays=False, out_type="numpy")
    ends = (found.phi_t, found.theta_t), (found.phi_r, found.theta_r)
    aims = [to_direction(phi.numpy()[:, 0], np.pi / 2 - theta.numpy()[:, 0]) for phi, theta in ends]
    gain = gain[:, 0, 0, 0, :, 0]
    order = np.arange(len(gain))[:, None], np.argsort(-np.abs(gain))
    return Paths(gain, delay_s[:, 0], *aims).take(order)
