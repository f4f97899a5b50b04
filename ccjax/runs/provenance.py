"""Which data a model has seen, and keeping those out of its scores."""

from collections.abc import Iterable

import numpy as np

from ccjax.base.errors import InputError
from ccjax.evaluation.model import Model
from ccjax.radio.beams import BeamBook
from ccjax.runs.source import load_survey
from ccjax.settings import Source
from ccjax.survey.fingerprints import fingerprints, on_seen_routes
from ccjax.survey.splits import Splits, split
from ccjax.survey.survey import Survey
from ccjax.trackers.contract import Tracker

SAME_ANGLE_DEG = 0.05  # beam books that differ by less were only rounded differently


def union(parts: Iterable[np.ndarray | None]) -> np.ndarray:
    """The distinct fingerprints of some sets of them, where None is an unknown set."""
    return np.unique(np.concatenate([np.zeros(0, np.uint32), *(x for x in parts if x is not None)]))


def seen_in(survey: Survey, splits: Splits) -> tuple[np.ndarray, np.ndarray]:
    """Fingerprints of the training and the validation slots, less any that later parts repeat."""
    prints = fingerprints(survey)
    train, validation, test = prints[splits.train], prints[splits.validation], prints[splits.test]
    return np.setdiff1d(train, np.r_[validation, test]), np.setdiff1d(validation, test)


def seen_by(sources: Iterable[Source]) -> list[tuple[np.ndarray, np.ndarray]]:
    """`seen_in` for each of some surveys, as their settings split them."""
    surveys = ((load_survey(source), source.data) for source in sources)
    return [seen_in(survey, split(survey, data)) for survey, data in surveys]


def seen_slots(survey: Survey, seen: np.ndarray) -> np.ndarray:
    """The slots of a survey that are among the fingerprints `seen`."""
    prints = fingerprints(survey)
    return np.flatnonzero(np.isin(prints, seen) & on_seen_routes(prints, survey.route, seen))


def unseen(survey: Survey, splits: Splits, trained_on: np.ndarray, tuned_on: np.ndarray) -> Splits:
    """The splits without the routes that would flatter a model.

    Validation loses those that it was trained on, and the test also those that it was tuned on.
    """
    prints = fingerprints(survey)
    trained, tuned = (on_seen_routes(prints, splits.route, seen) for seen in (trained_on, tuned_on))
    kept = splits._replace(
        validation=splits.validation[~trained[splits.validation]],
        test=splits.test[~(trained | tuned)[splits.test]],
    )
    for name, verb in (("test", "trained or tuned"), ("validation", "trained")):
        if len(getattr(splits, name)) and not len(getattr(kept, name)):
            raise InputError(
                f"{survey.name}: the model was {verb} on all of these {name} routes; give other "
                "data, or the shares that it was trained with"
            )
    return kept


def _same_beams(book: BeamBook, survey: Survey) -> bool:
    """Simulated arrays may be changed on purpose, so only the order of their beams must stay."""
    for old, new in ((book.tx, survey.book.tx), (book.rx, survey.book.rx)):
        turned = np.abs([old.azimuth_deg - new.azimuth_deg, old.elevation_deg - new.elevation_deg])
        if (old.index != new.index).any() or (
            turned.max() > SAME_ANGLE_DEG and not survey.simulation
        ):
            return False
    return True


def check_suits(name: str, made: Model | Tracker, survey: Survey) -> None:
    """Refuse data with other beams than a tracker was trained for, or without what it needs."""
    tracker = made.tracker if isinstance(made, Model) else made
    if tracker.grid.shape != survey.book.grid.shape:
        raise InputError(
            f"{name} was trained for beams {tracker.grid.shape} (rows and columns at tx, then rx), "
            f"but the data have {survey.book.grid.shape}"
        )
    if isinstance(made, Model) and not _same_beams(made.book, survey):
        raise InputError(
            f"{name} was trained with another beam book: the order or the angles of these beams "
            "differ; give data.beam_book as in training, or train again"
        )
    if (tracker.uses_position and survey.position_m is None) or (
        tracker.uses_wide_beams and not survey.simulation
    ):
        raise InputError(
            f"{name} needs positions or paths that these data lack; leave it out of rivals"
        )
