"""Noisy full sweeps of some slots: what trackers are trained on, and what answers their probes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.base.errors import InputError
from ccjax.radio.beams import BeamBook, Grid
from ccjax.settings import COVERAGE_SNR_DB, Condition
from ccjax.survey.simulate import CHUNK_READINGS, simulate
from ccjax.survey.splits import Splits
from ccjax.survey.survey import Survey, runs

REPORTED = 32
"""A tracker is told this many of a full sweep's readings: the strongest."""
MISSING = -(2**15)  # a stored reading that failed
STEP_DB = 0.01  # of stored readings: 16 bits then span ±327 dB
# A sweep near outage is mostly noise, so its mean in dB gives the noise floor whatever the gain.
NOISE_OVER_MEAN_DB = 2.507  # for Rayleigh noise: 10 γ / ln 10, with Euler's γ
GAIN_DOUBT_DB = (
    9.0  # over the radio's stated noise, a higher mean is signal: 3 σ of the gain offset
)
FEWEST_STEPS = 20  # from one usable slot to the next, which is all that a tracker learns from


class SweepArrays(NamedTuple):
    """The arrays that answer probes. Powers are 16-bit multiples of STEP_DB, to save memory."""

    reading: Int[Array, "row probe"]
    top: Int[Array, "row reported"]  # pairs by falling reading; -1 once the readings run out
    position_m: Float[Array, "row 2"]  # as a position-aided tracker is told it, with its error

    def power_db(self, row: Array, pair: Array) -> Array:
        """The readings of `pair` in `row`, with NaN for a missing one or for pair -1."""
        stored = self.reading[row, jnp.maximum(pair, 0)]
        return jnp.where((pair >= 0) & (stored != MISSING), stored * STEP_DB, jnp.nan)


@dataclass(frozen=True, eq=False)
class Sweeps:
    """One noisy sweep a row. It holds no true powers, so fitting cannot use them."""

    book: BeamBook
    data: SweepArrays
    slot: np.ndarray  # [row]: its number in the survey
    route: np.ndarray  # [row]
    covered: np.ndarray  # [row]: whether it seems to have coverage, by its own readings
    position_m: np.ndarray | None  # [row, 2] as surveyed
    position_error_m: float
    simulated: bool

    @property
    def grid(self) -> Grid:
        return self.book.grid

    @property
    def best(self) -> np.ndarray:
        """The strongest pair of each sweep, or -1."""
        return np.asarray(self.data.top)[:, 0]

    def power_db(self, row: np.ndarray, pair: np.ndarray) -> np.ndarray:
        """`SweepArrays.power_db`, in NumPy."""
        stored = np.asarray(self.data.reading)[row, pair]
        return np.where((pair >= 0) & (stored != MISSING), stored * np.float32(STEP_DB), np.nan)

    @property
    def best_db(self) -> np.ndarray:
        return self.power_db(np.arange(len(self.slot)), self.best)

    def spans(self, keep: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Start and length of each run of kept rows that follow one another on a route."""
        keep = np.broadcast_to(keep, self.slot.shape)
        follows = (np.diff(self.slot) == 1) & (np.diff(self.route) == 0) & keep[1:] & keep[:-1]
        start, length = runs(np.r_[0, np.cumsum(~follows)])
        return start[keep[start]], length[keep[start]]

    @property
    def usable(self) -> np.ndarray:
        """Rows with a best pair worth learning from."""
        return self.covered & (self.best >= 0)

    def around(self, keep: np.ndarray | bool) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the first and the last row of its span. A row not kept is its own."""
        first, last = np.arange(len(self.slot)), np.arange(len(self.slot))
        start, length = self.spans(keep)
        kept = np.broadcast_to(keep, first.shape)
        first[kept], last[kept] = np.repeat(start, length), np.repeat(start + length - 1, length)
        return first, last

    def steps(self) -> np.ndarray:
        """Each usable row whose next row is the usable next slot."""
        return np.flatnonzero(self.around(self.usable)[1] > np.arange(len(self.slot)))


class Truth(NamedTuple):
    """What scoring knows and trackers do not."""

    loss: np.ndarray  # [row, pair] under the best pair, in STEP_DB, rounded up
    best: np.ndarray  # [row]
    best_db: np.ndarray  # [row]: -inf if the whole sweep is missing
    covered: np.ndarray  # [row]
    noise_db: float | None

    @property
    def scored(self) -> np.ndarray:
        """The rows that accuracy is over."""
        return self.covered & np.isfinite(self.best_db)

    def loss_db(self, row: np.ndarray, pair: np.ndarray) -> np.ndarray:
        """How far each pair is under the best. Infinite for no pair, or one without a record."""
        stored = self.loss[row, pair]
        return np.where((pair < 0) | (stored == MISSING), np.inf, stored / 100)


def _recorded(survey: Survey, slots: np.ndarray) -> Iterator[tuple[Array, Array]]:
    assert survey.power_db is not None
    size = int(np.clip(CHUNK_READINGS // survey.book.grid.pairs, 16, 1024))
    for first in range(0, len(slots), size):
        at = slots[np.arange(first, first + size).clip(max=len(slots) - 1)]
        power_db = jnp.asarray(survey.power_db[at].reshape(size, -1), jnp.float32)
        yield power_db, power_db


def _stored(steps: Array) -> Array:
    return jnp.where(jnp.isnan(steps), MISSING, steps.clip(MISSING + 1, 2**15 - 1)).astype("i2")


@partial(jax.jit, static_argnames="truth")
def _digest(true_db: Array, reading_db: Array, truth: bool) -> tuple[Array, ...]:
    pairs = true_db.shape[1]
    reading = _stored(jnp.round(reading_db / STEP_DB))
    level, top = jax.lax.top_k(reading[:, :pairs].astype(jnp.float32), min(REPORTED, pairs))
    top = jnp.where(level > MISSING, top, -1)
    top = jnp.pad(top, ((0, 0), (0, REPORTED - top.shape[1])), constant_values=-1)
    known_db = jnp.nan_to_num(true_db, nan=-jnp.inf, neginf=-jnp.inf)
    best_db = known_db.max(axis=1)
    loss = _stored(jnp.ceil((best_db[:, None] - true_db) / STEP_DB - 0.005))
    heard_db = level[:, 0] * STEP_DB, reading_db[:, :pairs].mean(axis=1)
    return reading, top, *heard_db, best_db, known_db.argmax(axis=1), loss[:, : pairs * truth]


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that JAX can adopt without copying it."""
    size = int(np.prod(shape)) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def take_sweeps(
    survey: Survey,
    slots: np.ndarray,
    condition: Condition,
    seed: int = 0,
    *,
    route: np.ndarray | None = None,
    truth: bool = True,
    wide: bool = False,
) -> tuple[Sweeps, Truth]:
    """Sweep `slots` of a survey. Without `truth`, the losses are left out to save memory."""
    simulation = survey.simulation
    condition = condition.resolved(simulation is not None)
    if simulation is not None:
        chunks, noise_db = (
            simulate(survey, slots, condition, seed, wide),
            simulation.radio.noise_dbm,
        )
    else:
        _refuse_simulated_conditions(condition)
        chunks, noise_db = _recorded(survey, slots), None
    arrays: list[np.ndarray] = []
    first = 0
    for chunk in chunks:
        parts = [np.asarray(part)[: len(slots) - first] for part in _digest(*chunk, truth)]
        arrays = arrays or [_aligned_empty((len(slots), *p.shape[1:]), p.dtype) for p in parts]
        for array, part in zip(arrays, parts, strict=True):
            array[first : first + len(part)] = part
        first += len(parts[0])
    reading, top, peak_db, mean_db, best_db, best, loss = arrays
    covered = seems_covered = np.full(len(slots), True)
    if noise_db is not None:
        covered = best_db >= noise_db + COVERAGE_SNR_DB
        floor_db = np.minimum(mean_db + NOISE_OVER_MEAN_DB, noise_db + GAIN_DOUBT_DB)
        seems_covered = peak_db >= floor_db + COVERAGE_SNR_DB
    position = None if survey.position_m is None else survey.position_m[slots, :2].astype("f4")
    error_m = condition.position_error_m or 0.0
    told = np.random.default_rng(seed).normal(0, error_m, (survey.slots, 2))[slots].astype("f4")
    told += 0 if position is None else position
    arrays_by_name = {"reading": reading, "top": top, "position_m": told}
    sweeps = Sweeps(
        book=survey.book,
        data=SweepArrays(**jax.device_put(arrays_by_name, may_alias=True)),
        slot=slots,
        route=(survey.route if route is None else route)[slots],
        covered=seems_covered,
        position_m=position,
        position_error_m=error_m,
        simulated=simulation is not None,
    )
    return sweeps, Truth(loss=loss, best=best, best_db=best_db, covered=covered, noise_db=noise_db)


def training_sweeps(survey: Survey, splits: Splits, condition: Condition, seed: int) -> Sweeps:
    """Noisy sweeps of the training slots."""
    sweeps, _ = take_sweeps(survey, splits.train, condition, seed, route=splits.route, truth=False)
    if (steps := len(sweeps.steps())) < FEWEST_STEPS:
        raise InputError(
            f"{survey.name}: too little data to train: "
            f"only {steps} training slots follow one with a signal"
        )
    return sweeps


def _refuse_simulated_conditions(condition: Condition) -> None:
    for key, value in condition.model_dump(exclude={"position_error_m"}).items():
        if value != getattr(Condition().resolved(simulated=False), key):
            raise InputError(
                f"condition.{key}: nothing is added to measured data, so it cannot be set"
            )
