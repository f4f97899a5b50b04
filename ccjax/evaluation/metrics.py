"""The figures of a closed-loop run, from its per-slot records."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from ccjax.evaluation.episodes import Episodes
from ccjax.evaluation.loop import Records
from ccjax.settings import TOLERANCE_DB


def slot_table(episodes: Episodes, row: Int[np.ndarray, " slot"], records: Records) -> pd.DataFrame:
    """One line for each counted slot, with beams numbered as in the user's survey."""
    sweeps, truth = episodes.sweeps, episodes.truth
    best = truth.best[row]
    columns = {"slot": sweeps.slot[row], "route": sweeps.route[row]}
    for name, pair in (("best", best), ("served", records.served)):
        columns[f"{name}_tx"], columns[f"{name}_rx"] = sweeps.book.indices(pair).T
    columns |= {
        "best_db": truth.best_db[row],
        "loss_db": np.where(sweeps.covered[row], truth.loss_db(row, records.served), np.nan),
        "probes": records.probes,
        "rounds": records.rounds,
        "swept": records.swept,
        "best_in_candidates": (records.candidates == best[:, None, None]).any(axis=(1, 2)),
    }
    return pd.DataFrame(columns)


def slot_metrics(episodes: Episodes, slots: pd.DataFrame) -> dict[str, Any]:
    """Costs are over all slots, and accuracies over those whose loss is known."""
    scored = slots.dropna(subset="loss_db")
    efficiency = None
    if episodes.truth.noise_db is not None:
        snr = 10 ** ((scored.best_db - scored.loss_db - episodes.truth.noise_db) / 10)
        free = (1 - scored.probes * episodes.scoring.probe_share).clip(lower=0)
        efficiency = float((free * np.log2(1 + snr)).mean())
    return {
        "accuracy": float((scored.loss_db <= TOLERANCE_DB).mean()),
        "probes_per_slot": float(slots.probes.mean()),
        "rounds_per_slot": float(slots.rounds.mean()),
        "sweeps_per_slot": float(slots.swept.mean()),
        "top1": float((scored.loss_db == 0).mean()),
        "best_in_candidates": float(scored.best_in_candidates.mean()),
        "mean_loss_db": float(scored.loss_db.mean()),
        "p95_loss_db": float(scored.loss_db.quantile(0.95)),
        "spectral_efficiency": efficiency,
        "slots": len(slots),
    }
