"""The figures of a closed-loop run, from its per-slot records."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.intervals import Sums, mean_interval, share_interval
from ccjax.evaluation.loop import Records
from ccjax.settings import TOLERANCE_DB

RARE_LOSS_DB = 20.0  # what one more lost slot would add to a sum of losses


def slot_table(episodes: Episodes, row: Int[np.ndarray, " slot"], records: Records) -> pd.DataFrame:
    """One line for each counted slot, with beams numbered as in the user's survey.

    The loss is infinite if the served pair has no recorded power, and NaN in a slot that is not
    scored.
    """
    sweeps, truth = episodes.sweeps, episodes.truth
    best = truth.best[row]
    columns = {"slot": sweeps.slot[row], "route": sweeps.route[row]}
    for name, pair in (("best", best), ("served", records.served)):
        columns[f"{name}_tx"], columns[f"{name}_rx"] = sweeps.book.indices(pair).T
    columns |= {
        "best_db": truth.best_db[row],
        "loss_db": np.where(truth.scored[row], truth.loss_db(row, records.served), np.nan),
        "probes": records.probes,
        "rounds": records.rounds,
        "swept": records.swept,
        "partial": records.partial,
        "best_in_candidates": (records.candidates == best[:, None, None]).any(axis=(1, 2)),
    }
    return pd.DataFrame(columns)


def slot_metrics(episodes: Episodes, slots: pd.DataFrame) -> dict[str, Any]:
    """Costs are over all slots, and accuracies over the scored ones, each with its interval."""
    scored = slots.dropna(subset="loss_db")
    shares = {
        "accuracy": scored.loss_db <= TOLERANCE_DB,
        "top1": scored.loss_db == 0,
        "best_in_candidates": scored.best_in_candidates,
        "sweeps_per_slot": slots.swept,
        "partial_sweeps_per_slot": slots.partial,
    }
    # Each mean comes with what one rare slot would add to its sum.
    means = {
        "probes_per_slot": (slots.probes, episodes.sweeps.grid.pairs),
        "rounds_per_slot": (slots.rounds, 1),
        "mean_loss_db": (scored.loss_db[np.isfinite(scored.loss_db)], RARE_LOSS_DB),
    }
    if episodes.truth.noise_db is not None:
        snr = 10 ** ((scored.best_db - scored.loss_db - episodes.truth.noise_db) / 10)
        free = (1 - scored.probes * episodes.scoring.probe_share).clip(lower=0)
        means["spectral_efficiency"] = free * np.log2(1 + snr), 1

    def by_route(values: pd.Series) -> tuple[Sums, Sums]:
        routes = values.groupby(slots.route)
        return routes.sum().to_numpy(float), routes.count().to_numpy(float)

    means = {name: mean for name, mean in means.items() if len(mean[0])}
    intervals = {name: share_interval(*by_route(values)) for name, values in shares.items()}
    intervals |= {name: mean_interval(*by_route(x), rare) for name, (x, rare) in means.items()}
    p95_db = float(scored.loss_db.quantile(0.95, "higher"))
    return (
        dict.fromkeys(("mean_loss_db", "spectral_efficiency"))
        | {name: float(values.mean()) for name, values in shares.items()}
        | {name: float(values.mean()) for name, (values, _) in means.items()}
        | {
            "p95_loss_db": p95_db if np.isfinite(p95_db) else None,
            "slots": len(slots),
            "unrecorded_slots": int(np.isinf(scored.loss_db).sum()),
            "intervals": {name: [float(end) for end in ends] for name, ends in intervals.items()},
        }
    )
