"""What is in a survey, and how hard it is to track."""

from collections.abc import Iterator

import numpy as np

from ccjax.settings import COVERAGE_SNR_DB, TOLERANCE_DB, Condition
from ccjax.survey.survey import Survey, runs

# The difficulty rule. In an easier scene all trackers score alike.
EASIEST_HOLD = 0.85  # the most slots in which holding the best pair is accurate
FEWEST_JUMPS = 0.03  # the fewest in which it loses over 10 dB


def _true_powers(survey: Survey) -> Iterator[np.ndarray]:
    if survey.power_db is not None:
        yield from np.split(
            survey.power_db.reshape(survey.slots, -1), range(1024, survey.slots, 1024)
        )
    else:
        from ccjax.survey.simulate import simulate  # JAX is slow to load, and only paths need it

        for true_db, _ in simulate(survey, np.arange(survey.slots), Condition(), 0):
            yield np.asarray(true_db)


def summarise(survey: Survey) -> dict[str, float | None]:
    """Counts, levels in dB, and what holding the previous best pair would lose."""
    chunks, previous = [], 0
    for power_db in _true_powers(survey):
        missing, row = np.isnan(power_db), np.arange(len(power_db))
        best = np.where(missing, -np.inf, power_db).argmax(axis=1)
        held_db = power_db[row, np.r_[previous, best[:-1]]]
        chunks.append(
            (
                best,
                power_db[row, best],
                held_db,
                np.fmin.reduce(power_db, axis=1),
                missing.sum(axis=1),
            )
        )
        previous = best[-1]
    best, best_db, held_db, least_db, gaps = (
        np.concatenate(c)[: survey.slots] for c in zip(*chunks, strict=True)
    )
    simulation, grid = survey.simulation, survey.book.grid
    covered = best_db >= (simulation.radio.noise_dbm + COVERAGE_SNR_DB if simulation else -np.inf)
    follows = (
        np.r_[False, (np.diff(survey.route) == 0) & covered[:-1]] & covered & ~np.isnan(held_db)
    )
    loss_db = (best_db - held_db)[follows]
    slot_s = survey.slot_s
    sight = survey.line_of_sight

    def mean(values: np.ndarray) -> float | None:
        return float(np.mean(values)) if len(values) else None

    def median(values: np.ndarray) -> float | None:
        return float(np.median(values)) if len(values) else None

    return {
        "slots": survey.slots,
        "routes": len(runs(survey.route)[0]),
        "tx_beams": grid.tx_beams,
        "rx_beams": grid.rx_beams,
        "slot_s": slot_s,
        "time_gaps": None if slot_s is None else int((survey.steps_s > 2.5 * slot_s).sum()),
        "missing_readings": int(gaps.sum()),
        "empty_slots": int((gaps == grid.pairs).sum()),
        "best_db": median(best_db[covered]),
        "dynamic_range_db": median((best_db - least_db)[covered]),
        "covered": mean(covered),
        "nlos": None if sight is None else mean(~sight[covered]),
        "best_pairs": len(np.unique(best[covered])),
        "hold_within_1_db": mean(loss_db <= TOLERANCE_DB),
        "hold_loses_10_db": mean(loss_db > 10),
    }


# The label and the format of each figure.
LINES = {
    "slots": ("Slots", "{}"),
    "routes": ("Routes", "{}"),
    "tx_beams": ("Transmit beams", "{}"),
    "rx_beams": ("Receive beams", "{}"),
    "slot_s": ("Slot length, median", "{:.3g} s"),
    "time_gaps": ("Gaps in time (over 2.5 slots)", "{}"),
    "missing_readings": ("Missing readings", "{}"),
    "empty_slots": ("Slots with no reading", "{}"),
    "best_db": ("Best power, median", "{:.1f} dB"),
    "dynamic_range_db": ("Dynamic range of a sweep, median", "{:.1f} dB"),
    "covered": ("Slots with coverage", "{:.1%}"),
    "nlos": ("Of those, without line of sight", "{:.1%}"),
    "best_pairs": ("Pairs that are ever best", "{}"),
    "hold_within_1_db": ("Holding the best pair: within 1 dB", "{:.1%}"),
    "hold_loses_10_db": ("Holding the best pair: loses over 10 dB", "{:.1%}"),
}


def is_hard(summary: dict[str, float | None]) -> bool:
    """Whether a scene meets the difficulty rule for benchmarks."""
    holds, jumps = summary["hold_within_1_db"], summary["hold_loses_10_db"]
    return holds is not None and holds <= EASIEST_HOLD and (jumps or 0) >= FEWEST_JUMPS


def description(survey: Survey) -> str:
    """The summary as lines of text."""
    summary = summarise(survey)
    rows = [(LINES[k][0], LINES[k][1].format(v)) for k, v in summary.items() if v is not None]
    rows.append(("Positions", "no" if survey.position_m is None else "yes"))
    rows.append(("Meets the difficulty rule for benchmarks", "yes" if is_hard(summary) else "no"))
    return "\n".join(f"{name:<42}{value}" for name, value in rows)
