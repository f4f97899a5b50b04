"""Filling the table before service, from a survey or from what another tracker probed."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from ccjax.base.trees import AnyArray, take
from ccjax.environment import Readings
from ccjax.settings import Scoring
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers import step
from ccjax.trackers.adaptive.tracker import Adaptive
from ccjax.trackers.audit import new_audit
from ccjax.trackers.service import playlist, serve

FILLING_TARGET = 0.98  # high, so that serving a survey finds most of the moves that it holds


class Logged(NamedTuple):
    """What was probed in each slot. One with more probes than a round holds is a sweep."""

    readings: Readings
    probes: Int[AnyArray, "*slot"]
    opens: Bool[AnyArray, "*slot"]  # a new link


def filled_from_survey(tracker: Adaptive, sweeps: Sweeps) -> Adaptive:
    """The tracker once it has served the survey's stretches. No weight changes.

    It keeps what its audits found, but steers afresh, since its target will be another.
    """
    knobs = tracker.setting_for(FILLING_TARGET) | Scoring().rules
    stretches = playlist(*sweeps.spans(sweeps.usable), with_sweep=True)
    site = take(serve(tracker, sweeps.data, stretches, [knobs], delay=0)[1], 0)
    found = new_audit()._replace(biases=site.audit.biases, loss_rates=site.audit.loss_rates)
    return tracker.replace(site=site._replace(audit=found))


@jax.jit
def filled_from_log(tracker: Adaptive, logged: Logged) -> Adaptive:
    """The tracker once it has heard each slot's probes, as if they had been its own one round.

    The audits start afresh, since the misses in a log are another tracker's.
    """
    rules = Scoring(max_rounds=1).rules
    knobs = jax.tree.map(jnp.float32, tracker.setting_for(FILLING_TARGET) | rules)

    def hear(state: step.State, slot: Logged) -> tuple[step.State, None]:
        state = step.restart(tracker, state, slot.opens, False)
        state = state._replace(sweep=jnp.bool(False))
        state, _ = step.propose(tracker, knobs, state, jnp.zeros(2))
        size: Array = slot.probes.astype(jnp.float32)
        memory = state.memory._replace(sweep_size=size, named=jnp.full_like(state.memory.named, -1))
        return step.observe(tracker, knobs, state._replace(memory=memory), slot.readings)[0], None

    last, _ = jax.lax.scan(hear, step.start(tracker), logged)
    return tracker.replace(site=last.site._replace(audit=new_audit()))
