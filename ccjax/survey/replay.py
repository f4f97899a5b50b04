"""New sweeps mixed with old ones, so that an update does not forget the places that it skips."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from ccjax.base.trees import take
from ccjax.survey.sweeps import Sweeps

NEW_SHARE = 0.4  # of the mixture: enough to learn from in a short update, and less than the old


def _old_rows(old: Sweeps, count: int) -> np.ndarray:
    """About `count` rows, in whole spans drawn from all over the survey."""
    start, length = old.spans()
    order = np.random.default_rng(0).permutation(len(start))
    kept = np.isin(np.arange(len(start)), order[length[order].cumsum() - length[order] < count])
    return np.flatnonzero(kept.repeat(length))


def _by_row(sweeps: Sweeps, first_route: int, placed: bool) -> dict[str, Any]:
    """The fields that have an entry for each row."""
    return {
        "data": sweeps.data,
        "slot": sweeps.slot,
        "route": sweeps.route + first_route,
        "covered": sweeps.covered,
        "position_m": sweeps.position_m if placed else None,
    }


def with_replay(new: Sweeps, old: Sweeps) -> Sweeps:
    """The new sweeps take the place of as many old ones, and are repeated up to NEW_SHARE."""
    kept = _old_rows(old, len(old.slot) - len(new.slot))
    if not len(kept):
        return new
    repeats = max(round(NEW_SHARE / (1 - NEW_SHARE) * len(kept) / len(new.slot)), 1)
    parts = [(old, kept), *[(new, np.arange(len(new.slot)))] * repeats]
    placed = old.position_m is not None and new.position_m is not None
    routes = 1 + max(old.route.max(), new.route.max())
    taken = [
        take(jax.device_get(_by_row(sweeps, index * routes, placed)), rows)
        for index, (sweeps, rows) in enumerate(parts)
    ]
    mixed = jax.tree.map(lambda *x: np.concatenate(x), *taken)
    return replace(new, **mixed | {"data": jax.device_put(mixed["data"])})
