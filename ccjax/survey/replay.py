"""New sweeps mixed with old ones, so that an update does not forget the places that it skips."""

import jax
import numpy as np

from ccjax.survey.sweeps import Sweeps

NEW_SHARE = 0.4


def _old_rows(old: Sweeps, count: int) -> np.ndarray:
    """About `count` rows, in whole spans drawn from all over the survey."""
    start, length = old.spans()
    order = np.random.default_rng(0).permutation(len(start))
    kept = np.isin(np.arange(len(start)), order[length[order].cumsum() - length[order] < count])
    return np.flatnonzero(kept.repeat(length))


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
        jax.tree.map(
            lambda x, at=rows: np.asarray(x)[at],
            (s.data, s.slot, s.route + i * routes, s.covered, s.position_m if placed else None),
        )
        for i, (s, rows) in enumerate(parts)
    ]
    data, *rest = jax.tree.map(lambda *x: np.concatenate(x), *taken)
    return Sweeps(new.book, jax.device_put(data), *rest, new.position_error_m, new.simulated)  # type: ignore[call-arg]
