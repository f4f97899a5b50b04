"""How `adaptive`, set to 95%, gets over a change in service in Munich.

It serves the first routes from an empty table, and then the next ones after the change.
"""

from collections.abc import Iterator
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
from hydra import compose, initialize_config_module
from inputs import JOB, whole_site

from ccjax.evaluation.cold_start import ColdStart, cold_start
from ccjax.evaluation.episodes import Episodes
from ccjax.raytrace.survey import scene_survey
from ccjax.report.text import percent, print_table, probes
from ccjax.settings import Scene
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import STEP_DB
from ccjax.trackers.adaptive.fit import pretrained

TARGET = 0.95
BEFORE, AFTER = 192, 128  # routes
PARTS = {"First 2,000 slots": slice(0, 2000), "Next 3,000": slice(2000, 5000)}
STILL_LINKS, STILL_SLOTS = 24, 500
LAST = 50  # slots of a still link, over which it is judged


def swept(survey: Survey, slots: np.ndarray, length: int = JOB.scene.slots) -> Episodes:
    """Some slots of a survey as routes of one `length`. A slot that is repeated has new noise."""
    simulation = survey.simulation._replace(paths=survey.simulation.paths.take(slots))
    route, slot = np.divmod(np.arange(len(slots)), length)
    known = {name: getattr(survey, name)[slots] for name in ("position_m", "line_of_sight")}
    time_s = slot * JOB.scene.slot_s
    return whole_site(replace(survey, route=route, time_s=time_s, simulation=simulation, **known))


def stepped(episodes: Episodes, gain_db: float) -> Episodes:
    data = episodes.sweeps.data
    data = data._replace(reading=data.reading + round(gain_db / STEP_DB))
    return replace(episodes, sweeps=replace(episodes.sweeps, data=data))


def renumbered(episodes: Episodes, tx: np.ndarray) -> Episodes:
    """Transmit beam n now points where beam `tx[n]` did."""
    data, truth = episodes.sweeps.data, episodes.truth
    old = np.arange(episodes.sweeps.grid.pairs).reshape(len(tx), -1)[tx].ravel()
    new = np.argsort(old).astype("i4")
    data = data._replace(reading=data.reading[:, old], top=new[data.top])
    truth = truth._replace(loss=truth.loss[:, old], best=new[truth.best])
    return replace(episodes, sweeps=replace(episodes.sweeps, data=data), truth=truth)


def served_after(first: Episodes, then: Episodes) -> tuple[ColdStart, int]:
    """Both in turn, and the slot at which the second begins."""
    both = ((x.sweeps.data, x.truth._replace(noise_db=None)) for x in (first, then))
    data, truth = jax.tree.map(lambda *parts: np.concatenate(parts), *both)
    route, slot = np.r_[first.sweeps.route, BEFORE + then.sweeps.route], np.arange(len(truth.best))
    sweeps = replace(first.sweeps, data=jax.device_put(data), slot=slot, route=route)
    tracker = pretrained(sweeps.grid)
    episodes = replace(then, sweeps=sweeps, truth=truth, rows=slot >= 0)
    found = cold_start(tracker, episodes, [tracker.setting_for(TARGET)])
    return found, int(np.searchsorted(found.route, BEFORE))


def with_hoarding() -> Survey:
    with initialize_config_module("ccjax.conf"):
        obstacles = tuple(map(tuple, compose("exp/change").scene.obstacles))
    return scene_survey(Scene(routes=BEFORE + AFTER, obstacles=obstacles), JOB.radio)


def changed(survey: Survey) -> Iterator[tuple[str, Episodes, Episodes]]:
    """The name of each change, and the routes before it and after it."""
    before, after = np.split(
        np.arange((BEFORE + AFTER) * JOB.scene.slots), [BEFORE * JOB.scene.slots]
    )
    blocked, beam = with_hoarding(), np.arange(survey.book.grid.tx_beams)
    first, later, behind = swept(survey, before), swept(survey, after), swept(blocked, after)
    yield "None", first, later
    yield "Readings 30 dB higher", first, stepped(later, 30)
    yield "Readings 30 dB lower", first, stepped(later, -30)
    yield "Transmit beams shifted by 20", first, renumbered(later, np.roll(beam, 20))
    yield "Transmit beams mirrored", first, renumbered(later, beam[::-1])
    yield "The hoarding of `+exp=change`", first, behind
    yield "None, with the hoarding there from the start", swept(blocked, before), behind


def still_links(survey: Survey) -> int:
    """How many hold a good pair in the end. They acquire by themselves, on unseen routes."""
    first = swept(survey, np.arange(BEFORE * JOB.scene.slots))
    later = swept(survey, np.arange(BEFORE * JOB.scene.slots, survey.slots))
    at = np.random.default_rng(0).choice(np.flatnonzero(later.truth.covered), STILL_LINKS)
    still = swept(survey, (BEFORE * JOB.scene.slots + at).repeat(STILL_SLOTS), STILL_SLOTS)
    found, begin = served_after(first, replace(still, all_in=True))
    hit = found.hit[0, begin:].reshape(STILL_LINKS, STILL_SLOTS)
    return int((hit[:, -LAST:].mean(axis=1) > 0.5).sum())


def main() -> None:
    survey, rows = scene_survey(JOB.scene, JOB.radio), []
    for name, first, later in changed(survey):
        found, begin = served_after(first, later)
        rows.append({"Change": name})
        for heading, part in PARTS.items():
            counts = found.counts(slice(begin + part.start, begin + part.stop))
            rows[-1][heading] = f"{percent(counts.accuracy[0])} at {probes(counts.cost[0])}"
        rows[-1]["Its estimate of those"] = percent(found.served.estimate[0, begin:][part].mean())
    print_table(pd.DataFrame(rows), "Accuracy, at probes per slot, after a change")
    print(f"{still_links(survey)} of {STILL_LINKS} still links end on a good pair.")


if __name__ == "__main__":
    main()
