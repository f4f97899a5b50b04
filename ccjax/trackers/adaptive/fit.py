"""The shipped weights, and the tracker that they make for any beam grid."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors.numpy import load_file, save

from ccjax.base.errors import NotApplicable
from ccjax.base.files import atomic_write
from ccjax.radio.beams import Grid
from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.adaptive.filling import filled_from_survey
from ccjax.trackers.adaptive.layout import layout_of
from ccjax.trackers.adaptive.tracker import Adaptive
from ccjax.training import History

WEIGHTS = Path(__file__).with_name("weights.safetensors")
PAIRS = 8, 4096  # that it has been checked with, at least and at most


def save_weights(path: Path, params: Any) -> None:
    with atomic_write(path) as file:
        file.write(save(flatten_dict(jax.device_get(params), sep="/")))


def load_weights(path: Path = WEIGHTS) -> Any:
    return jax.device_put(unflatten_dict(load_file(path), sep="/"))


def pretrained(grid: Grid, weights: Path = WEIGHTS) -> Adaptive:
    """The tracker with an empty table. Its network judges outage, so the step never does."""
    if not PAIRS[0] <= grid.pairs <= PAIRS[1]:
        raise NotApplicable(f"adaptive serves {PAIRS[0]} to {PAIRS[1]} pairs, and not {grid.pairs}")
    params, layout = load_weights(weights), layout_of(grid)
    return Adaptive(grid=grid, outage_db=jnp.float32(0), params=params, layout=layout)


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Adaptive, History]:
    """Fill the table from a survey."""
    return filled_from_survey(pretrained(sweeps.grid), sweeps), {}


def fine_tune(
    tracker: Adaptive, sweeps: Sweeps, seed: int, options: Settings
) -> tuple[Adaptive, History]:
    """Go on from the table that it has."""
    return filled_from_survey(tracker, sweeps), {}
