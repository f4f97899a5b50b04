"""Tracing routes in Munich, for each position. Ours includes its search for chains."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import sionna_peer
from harness import Row, Timing, main, row, timed
from inputs import JOB
from sweeps import GAIN, ours

from ccjax.radio.paths import Paths
from ccjax.raytrace import chains, scenes, solver
from ccjax.runs.source import load_survey

BATCHES = 16, 64, 256
COMPARED = 256


def power(paths: Paths) -> np.ndarray:
    """[position, pair], with the arrays turned to face each other as they do in a survey."""
    x, y, z = np.moveaxis(np.stack([paths.departure, paths.arrival]), -1, 0)
    departure, arrival = np.stack([y, -x, z], axis=-1) * np.array([1, -1])[:, None, None, None]
    turned = Paths(paths.gain * GAIN, paths.delay_s, departure, arrival)
    return np.asarray(ours(turned, JOB.radio)).reshape(len(departure), -1)


def rows() -> Iterator[Row]:
    survey, settings = load_survey(JOB), JOB.scene
    scene = scenes.load_scene(settings)

    def trace(position_m: np.ndarray) -> Paths:
        found = chains.find_chains(scene, settings.site_m, settings.rays, settings.depth)
        return solver.solve(scene, found, position_m)

    spread_m = survey.position_m[:: survey.slots // COMPARED][:COMPARED]
    sionna_peer.solve(scene, spread_m[:1])
    peers, theirs = {}, {}
    for batch in BATCHES:
        # Sionna loses paths when it is given many positions, so the least batch is the reference.
        parts = spread_m.reshape(-1, batch, 3)[: None if batch == BATCHES[0] else 1]
        began = time.perf_counter()
        theirs[batch] = [sionna_peer.as_paths(sionna_peer.solve(scene, part)) for part in parts]
        peers[f"Sionna, {batch} a call"] = Timing(
            (time.perf_counter() - began) / len(parts) / batch
        )
    expected = np.concatenate([power(paths) for paths in theirs[BATCHES[0]]])
    best = power(trace(spread_m)).argmax(axis=1)
    same = (expected[np.arange(COMPARED), best] >= expected.max(axis=1) * 0.999).mean()
    assert same >= 0.995, same
    for routes in (8, 128):
        positions = routes * settings.slots
        mine = timed(partial(trace, survey.position_m[:positions]), 1)
        each = mine._replace(seconds=mine.seconds / positions)
        yield row(f"trace_{routes}_routes", each, peers) | {"same_best_pair": float(same)}


if __name__ == "__main__":
    main(rows, __doc__)
