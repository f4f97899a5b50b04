"""The paper's own counting (eq. 37–39): candidate sets for each side, and no recovery sweeps."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.intervals import share_interval
from ccjax.evaluation.loop import Records
from ccjax.radio.beams import Grid
from ccjax.trackers.charted import past
from ccjax.trackers.contract import CandidateSets, Knobs

SCANS = 3.0  # the paper's budget
SCAN_MARGIN = 0.97  # of that budget is spent on validation, so that the test stays within it
# The values that are tried: of the least share that is scanned, δ, and the neighbours' weight.
SHARES = np.geomspace(0.3, 1e-4, 48).astype("f4")
DELTAS = (0.01, 0.25, 0.5, 1.0)
NEIGHBOUR_WEIGHTS = (0.3, 3.0)
CHUNK = 1024  # slots in one compiled call


def _sides(grid: Grid, pair: Any) -> list[Any]:
    """The beams of pairs at each end that has a choice of beams."""
    both = (pair // grid.rx_beams, grid.tx_beams), (pair % grid.rx_beams, grid.rx_beams)
    return [beam for beam, beams in both if beams > 1]


@jax.jit
def _sets(
    tracker: CandidateSets,
    knobs: Knobs,
    served: Int[Array, "slot history"],
    dwell: Int[Array, " slot"],
    best: Int[Array, " slot"],
) -> Any:
    """The place of each history and, at each of SHARES, each side's misses and set sizes."""

    def one(served: Int[Array, " history"], dwell: Int[Array, ""], best: Int[Array, ""]) -> Any:
        place, share = tracker.shares(knobs, served, dwell)
        shares, counts = [side for side in tracker.grid.side_sums(share) if len(side) > 1], []
        for side, beam in zip(shares, _sides(tracker.grid, best), strict=True):
            ahead = (
                (side > side[beam]) | ((side == side[beam]) & (jnp.arange(len(side)) < beam))
            ).sum()
            size = jnp.where(place.searched, 2, (side[:, None] >= SHARES).sum(axis=0).clip(1))
            counts.append(jnp.stack([ahead >= size, size]))
        return place, sum(counts)

    return jax.vmap(one)(served, dwell, best)


def open_loop(
    tracker: CandidateSets, episodes: Episodes, delta: float, neighbours: float
) -> dict[str, Any]:
    """Sums over some episodes, with the previous best pair given. E_pd and N_s go along SHARES."""
    best, (start, length) = episodes.truth.best, episodes.spans
    served, dwell = past(episodes.sweeps, episodes.truth.scored, best, tracker.history)
    row, counted = episodes.counted(start, length, episodes.longest)
    row = row[counted & episodes.truth.scored[row] & episodes.truth.scored[row - 1]]
    knobs, parts = {"delta": delta, "neighbours": neighbours}, []
    for at in np.resize(row, (-(-len(row) // CHUNK), CHUNK)):
        parts.append(_sets(tracker, knobs, served[at - 1], dwell[at - 1], best[at]))
    place, counts = jax.tree.map(lambda *x: np.concatenate(x)[: len(row)], *parts)
    _, first = np.unique(episodes.sweeps.route[row], return_index=True)
    misplaced = np.not_equal(
        _sides(tracker.grid, place.located), _sides(tracker.grid, best[row - 1])
    )
    return {
        "slots": len(row),
        "sides": len(misplaced),
        "E_ps": int(misplaced.sum()),
        "E_pd": counts[:, 0].sum(axis=0),
        "N_s": counts[:, 1].sum(axis=0),
        "by_route": (np.add.reduceat(counts, first)[:, 0].T, np.diff(np.r_[first, len(row)])),
        "zeta": int(place.searched.sum()),
        "reconstruction_error": float(place.error.mean()),
    }


def _reading(misses: float, scans: float, slots: int) -> dict[str, float]:
    return {"accuracy": float(1 - misses / slots), "scans": float(scans / slots)}


def try_knobs(tracker: CandidateSets, validation: Episodes) -> dict[Any, Any]:
    """The open loop's sums at each δ and weight of the neighbours."""
    grid = itertools.product(DELTAS, NEIGHBOUR_WEIGHTS)
    return {knobs: open_loop(tracker, validation, *knobs) for knobs in grid}


def errors(
    tracker: CandidateSets, tried: dict[Any, Any], test: Episodes, summed: bool = False
) -> dict[str, Any]:
    """The test figures at the setting with the fewest validation misses within SCANS."""

    def rank(choice: tuple[Any, int]) -> tuple[float, float]:
        sums, index = tried[choice[0]], choice[1]
        scans = sums["N_s"][index] / sums["slots"] / (1 if summed else sums["sides"])
        return max(scans - SCAN_MARGIN * SCANS, 0), int(sums["E_pd"][index])

    knobs, index = min(itertools.product(tried, range(len(SHARES))), key=rank)
    sums = open_loop(tracker, test, *knobs)
    sums |= {name: int(sums[name][index]) for name in ("E_pd", "N_s")}
    each = 1 if summed else sums["sides"]
    count, (misses, slots) = sums["slots"] * each, sums.pop("by_route")
    ends = share_interval((slots * each - misses[index]).clip(0) / each, 1.0 * slots)
    sums["accuracy_interval"] = [float(end) for end in ends]
    rates = {"positioning_error": sums["E_ps"] / count, "prediction_error": sums["E_pd"] / count}
    return _reading(sums["E_pd"], sums["N_s"], count) | rates | sums


def _tracked(grid: Grid, best: Int[np.ndarray, " slot"], records: Records) -> dict[str, Any]:
    """The same counts over the candidates of a closed-loop run."""
    pairs, misses, scans = records.candidates[:, 0], 0, 0
    for beams, wanted in zip(_sides(grid, pairs), _sides(grid, best), strict=True):
        beams = np.sort(np.where(pairs >= 0, beams, -1), axis=1)
        misses += int((beams != wanted[:, None]).all(axis=1).sum())
        scans += int((np.diff(beams, axis=1, prepend=-1) > 0).sum())
    slots, sides = len(best), len(_sides(grid, best))
    return {
        "per_side_tracked": _reading(misses, scans, slots * sides),
        "summed_tracked": _reading(misses, scans, slots),
    }


def paper_counting(
    tracker: CandidateSets,
    validation: Episodes,
    test: Episodes,
    row: Int[np.ndarray, " slot"],
    records: Records,
) -> dict[str, Any]:
    """All four readings: scans per side or summed, with the previous best pair given or tracked."""
    tried = try_knobs(tracker, validation)
    per_side, summed = (errors(tracker, tried, test, summed) for summed in (False, True))
    readings = {"per_side_given": per_side, "summed_given": summed}
    return {
        "paper_accuracy": per_side["accuracy"],
        "paper_scans": per_side["scans"],
        "paper_counting": readings | _tracked(tracker.grid, test.truth.best[row], records),
    }
