"""Fit a tracker by its recipe, as a stage that is kept."""

from ccjax.runs.stages import Stages
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import Recipe, located, targets
from ccjax.training import History


def fit(
    recipe: Recipe, sweeps: Sweeps, seed: int, start: Tracker | None = None
) -> tuple[Tracker, History]:
    """Fine-tune `start` if there is one and the recipe can; otherwise fit from scratch."""
    if start is not None and recipe.fine_tune:
        return recipe.fine_tune(start, sweeps, seed, recipe.options)
    return recipe.fit(sweeps, seed, recipe.options)


def fit_once(
    stages: Stages, recipe: Recipe, sweeps: Sweeps, seed: int, start: Tracker | None = None
) -> tuple[Tracker, History]:
    """`fit`, unless it has been done for the same sweeps, seed, options and code."""
    code = [located(target) for target in targets(recipe.config)]
    stages = stages.given(sweeps, seed, recipe.config, code, start)
    return stages.once("fitted", lambda: fit(recipe, sweeps, seed, start))
