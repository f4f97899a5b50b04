"""Audits, by which a tracker learns how wrong its own doubts are, and keeps to its target.

The tracker gives the log-odds l that each slot's served pair is a miss. An audit is a sweep after a
slot's rounds, and l' is the log-odds of that same miss once the sweep has been read. With the bias
b, its variance v, the target's miss rate m, and p = σ(l + b):

    every slot     ln θ ← ln θ + (m − p) / (m n)      θ is the probe threshold
    every audit    e = σ(l' + b) − p
                   b ← b + v w e                      a Kalman filter's step
                   gap ← gap · exp(THINNING − ALARM e⁺)

Doubtful slots are audited more often, and the weight w undoes that.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Real

from ccjax.survey.sweeps import REPORTED
from ccjax.table.tally import Means, means

THRESHOLD_PER_MISS = 0.6  # θ / m at a new site: about where the pretraining sites settle
STEERING_SLOTS = 250.0, 1500.0  # n, at first and at most: short surveys are over in 2,000 slots
MOST_STEER = -4.0, 2.5  # of ln θ, so that a target out of reach does not wind it up for ever
RECENT_SLOTS = 1000.0  # that the estimate is over; at 98% they hold 20 misses
FIRST_VARIANCE = 0.4  # of b: at a new site the odds may well be out by a factor of two
DRIFT = 0.002  # of variance at each audit, so that b never settles for good
MOST_BIAS = 0.0, 5.0  # of b: a partial audit can prove a tracker too sure, but never too modest
THINNING = 0.15  # an audit with no surprise lengthens the gap by about this share
ALARM = 1.2  # and a wholly unexpected miss cuts it to a third
GAPS = 6.0, 250.0  # slots between audits, at least and at most
MOST_PROBES = 500.0  # between audits, so that a dear site is also audited more often
FIRST_GAP = 16.0
MOST_CREDIT = 8.0  # a doubtful slot counts as up to this many towards the next audit


class Audit(NamedTuple):
    """It belongs to the site."""

    steer: Float[Array, ""]  # ln θ, less its value at a new site
    bias: Float[Array, ""]
    variance: Float[Array, ""]
    gap: Float[Array, ""]
    credit: Float[Array, ""]  # slots since the last audit, with doubtful ones counting for more
    slots: Float[Array, ""]  # n
    misses: Means
    probes: Means


def new_audit() -> Audit:
    zero = jnp.float32(0)
    return Audit(
        steer=zero,
        bias=zero,
        variance=jnp.float32(FIRST_VARIANCE),
        gap=jnp.float32(FIRST_GAP),
        credit=zero,
        slots=jnp.float32(STEERING_SLOTS[0]),
        misses=means(0.0),
        probes=means(1.0),
    )


def chance(audit: Audit, logit: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """p: the chance of a miss, as the audits have corrected it."""
    return jax.nn.sigmoid(logit + audit.bias)


def threshold(audit: Audit, target: Real[ArrayLike, ""]) -> Float[Array, ""]:
    """θ: the least corrected chance of mending a miss that is worth a probe."""
    return THRESHOLD_PER_MISS * _allowed(target) * jnp.exp(audit.steer)


def is_due(audit: Audit) -> Bool[Array, ""]:
    return audit.credit >= audit.gap


def _allowed(target: Real[ArrayLike, ""]) -> Float[Array, ""]:
    return jnp.maximum(1.0 - target, 1e-4)


def _credit(
    target: Real[ArrayLike, ""], miss: Float[Array, ""], covered: Float[ArrayLike, ""]
) -> Float[Array, ""]:
    """What a slot counts for towards the next audit. On target, its mean is 1."""
    return jnp.minimum((covered + miss / _allowed(target)) / 2, MOST_CREDIT)


def after_slot(
    audit: Audit,
    target: Real[ArrayLike, ""],
    miss: Float[Array, ""],
    covered: Float[Array, ""],
    probes: Float[Array, ""],
) -> Audit:
    """Count a slot that has coverage with the chance `covered`, and is a miss with `miss`."""
    steer = audit.steer + (covered - miss / _allowed(target)) / audit.slots
    return audit._replace(
        steer=steer.clip(*MOST_STEER),
        credit=audit.credit + _credit(target, miss, covered),
        slots=jnp.minimum(audit.slots + covered / 2, STEERING_SLOTS[1]),
        misses=audit.misses.updated((miss / covered.clip(1e-6)).clip(max=1), covered, RECENT_SLOTS),
        probes=audit.probes.updated(probes.clip(max=REPORTED), covered, RECENT_SLOTS),
    )


def after_audit(
    audit: Audit, target: Real[ArrayLike, ""], before: Float[Array, ""], after: Float[Array, ""]
) -> Audit:
    """Learn from the log-odds of one miss `before` and `after` an audit."""
    expected = chance(audit, before)
    surprise = chance(audit, after) - expected
    score = surprise / _credit(target, expected, 1.0)
    variance = 1 / (1 / audit.variance + score**2)
    gap = jnp.minimum(audit.gap, MOST_PROBES / audit.probes.mean)
    return audit._replace(
        bias=(audit.bias + audit.variance * score).clip(*MOST_BIAS),
        variance=jnp.minimum(variance + DRIFT, FIRST_VARIANCE),
        gap=(gap * jnp.exp(THINNING - ALARM * surprise.clip(0))).clip(*GAPS),
        credit=jnp.float32(0),
    )
