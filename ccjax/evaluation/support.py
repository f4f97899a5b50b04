"""Whether a survey is large enough for its target, and cross-validation for one that is small."""

from typing import NamedTuple

import numpy as np

from ccjax.evaluation.intervals import slots_needed
from ccjax.survey.splits import Splits

FURTHER_FOLDS = 3  # each is then about as large as the validation routes of the usual split


class Support(NamedTuple):
    """The data that a tracker's knobs were tuned on."""

    slots: int  # that were scored in tuning
    survey_slots: int

    def scarcity(self, target_accuracy: float) -> float:
        """How many times as much data the target needs. At 1 or less, there is enough."""
        return slots_needed(target_accuracy) / max(self.slots, 1)

    def warning(self, target_accuracy: float) -> str | None:
        """What to tell the user, if there is too little."""
        if (scarcity := self.scarcity(target_accuracy)) <= 1:
            return None
        more = -(-int(np.ceil((scarcity - 1) * self.survey_slots)) // 10) * 10
        return (
            f"The survey is too small to support target_accuracy={target_accuracy:g}. Tuning has "
            f"{self.slots} slots and needs {slots_needed(target_accuracy)}, so record at least "
            f"{more} more slots. Until then the tracker spends extra probes, and may still fall "
            "short."
        )


def support(folds: list[Splits]) -> Support:
    """What some folds give to tune on. The first slot of each route is never scored."""
    slots = sum(len(f.validation) - len(np.unique(f.route[f.validation])) for f in folds)
    return Support(slots=slots, survey_slots=len(folds[0].route))


def folds(splits: Splits, target_accuracy: float) -> list[Splits]:
    """The splits themselves and, if they cannot support the target, further ones.

    Those take their turn over the training routes, so that every route but the test ones is
    validated once, by a tracker that was trained without it.
    """
    if support([splits]).scarcity(target_accuracy) <= 1:
        return [splits]
    routes, pool = np.unique(splits.route[splits.train]), np.r_[splits.train, splits.validation]
    further = []
    for part in np.array_split(routes, min(FURTHER_FOLDS, len(routes))):
        out = np.isin(splits.route[pool], part)
        further.append(splits._replace(train=pool[~out], validation=pool[out], test=pool[:0]))
    return [splits, *further]
