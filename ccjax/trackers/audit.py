"""Audits, by which a tracker learns how wrong its own doubts are, and keeps to its target.

The tracker gives the log-odds l that a slot's served pair is a miss. At a given site it may be
wrong in two ways. Its odds may be out by a factor eᵇ. And links may be lost with no sign at all, at
a rate λ a slot, which matters more with the link's exposure x, the slots since a sweep would have
seen such a loss. The chance of a miss is then

    p = 1 − σ(−l − b) exp(−λ x)

Each of b and λ has a posterior over a few values. An audit is a sweep after a slot's rounds, and l'
is the log-odds of the same miss once it has been read. With the target's miss rate m:

    a sweep    P(b) ∝ P(b) (σ(−l') + σ(l') eᵇ) / (σ(−l) + σ(l) eᵇ)
               P(λ) ∝ P(λ) × the chance, given λ, that it would show a plain miss, or would not
    a slot     ln θ ← ln θ + (m − p) / (m n)         θ is what a probe must be worth
    the gap    T = √(2 c θ / λ)                      c is the probes that it takes to see a loss

That gap between audits gives the least sum of their cost, c θ / T, and of silent misses, λ T / 2.
It is shorter while b is in more doubt than at a new site.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Real

from ccjax.base.trees import AnyArray
from ccjax.table.tally import Means, means

BIASES = np.array([-0.6, -0.3, 0, 0.3, 0.6, 1.2, 2], "f4")
BIAS_PRIOR = np.array([0.05, 0.23, 0.46, 0.18, 0.05, 0.02, 0.01], "f4")
"""The values of b, and the chance of each at a new site."""
LOSS_RATES = np.array([0, 2e-4, 6e-4, 2e-3, 5e-3, 0.015, 0.05], "f4")
LOSS_PRIOR = np.array([0.5, 0.13, 0.12, 0.12, 0.07, 0.04, 0.02], "f4")
"""Those of λ. Most sites have no more silent losses than the tracker expects."""
SOFTNESS_DB = 0.2  # a label turns from 0 to 1 over about this, since a sweep is noisy
BEATEN_DB = 1.2  # a little over the tolerance, for the same reason
PLAIN_MISS = 0.4, 0.9  # over this span of σ(l'), a sweep goes from showing none to showing one
LEAST_CHANCE = 0.003  # of that, however sure the tracker was, as noise can feign one
CHANGE_SLOTS = 30_000.0  # between changes that make a site new, so that P never settles for good
LOSS_SLOTS = 64.0  # after about this many, a moving link comes out of a silent loss by itself
REACH = 0.3  # a sweep of a share of the pairs sees that share of the losses, to this power
SIZE = 24  # the pairs of a partial audit; as many probes again go on full ones
GAPS = 4.0, 250.0  # slots between audits, at least and at most
USUAL_DOUBT = 0.15  # the variance of b at a new site; a surprise raises it until b has settled
THRESHOLD_PER_MISS = 0.6  # θ / m at a new site: about where the pretraining sites settle
STEERING_SLOTS = 250.0, 1500.0  # n, at first and at most: short surveys are over in 2,000 slots
MOST_STEER = -4.0, 2.5  # of ln θ, so that a target out of reach does not wind it up for ever
RECENT_SLOTS = 1000.0  # that the estimate is over; at 98% they hold 20 misses
STILL_SLOTS = 256  # a link that has stood this long has a full sweep, and again at 4, 16… times it
DARK_SLOTS = 512  # between full sweeps in outage, in case the tracker is wrong about that too


class Audit(NamedTuple):
    """It belongs to the site."""

    biases: Float[Array, " bias"]  # P(b)
    loss_rates: Float[Array, " rate"]  # P(λ)
    steer: Float[Array, ""]  # ln θ, less its value at a new site
    slots: Float[Array, ""]  # n
    since: Float[Array, ""]  # the share of the gap that has passed since the last audit
    partial: Float[Array, ""]  # probes of partial audits since the last full one, over the pairs
    misses: Means

    @property
    def bias(self) -> Float[Array, ""]:
        return self.biases @ BIASES

    @property
    def loss_rate(self) -> Float[Array, ""]:
        return self.loss_rates @ LOSS_RATES

    @property
    def accuracy(self) -> Float[Array, ""]:
        """The estimate over the recent slots, or NaN before the first."""
        return jnp.where(self.misses.weight > 0, 1 - self.misses.mean, jnp.nan)


class Watch(NamedTuple):
    """It belongs to the link."""

    exposure: Float[Array, ""]  # x
    places: Int[Array, "2"]  # pairs on the last two paths that it served
    still_since: Int[Array, ""]  # the slot since which it has served no other path
    full_in: Int[Array, ""]  # the slot of its last full sweep


def _posterior(
    prior: Float[ArrayLike, " value"], likelihood: Float[ArrayLike, " value"]
) -> Float[Array, " value"]:
    joint = jnp.multiply(prior, likelihood)
    return joint / joint.sum()


def new_audit(clean_slots: float = 0.0) -> Audit:
    """At a site where no link was silently lost in `clean_slots`."""
    zero = jnp.float32(0)
    return Audit(
        biases=jnp.asarray(BIAS_PRIOR),
        loss_rates=_posterior(LOSS_PRIOR, np.exp(-clean_slots * LOSS_RATES)),
        steer=zero,
        slots=jnp.float32(np.clip(clean_slots, *STEERING_SLOTS)),
        since=zero,
        partial=zero,
        misses=means(0.0),
    )


def new_watch() -> Watch:
    return Watch(
        exposure=jnp.float32(0),
        places=jnp.full(2, -1, jnp.int32),
        still_since=jnp.int32(0),
        full_in=jnp.int32(-(2**20)),
    )


def uncorrected(audit: Audit) -> Audit:
    """With b and λ at 0, so that the tracker takes its own word."""
    return audit._replace(biases=jnp.float32(BIASES == 0), loss_rates=jnp.float32(LOSS_RATES == 0))


def staggered(site: Any, phase: Float[Array, "2"]) -> Any:
    """A site state with the clocks of its audits turned by a `phase`, from 0 to 1.

    Episodes that all start from one state would otherwise all have an audit, or none would.
    """

    def turned(x: Any) -> Any:
        if not isinstance(x, Audit):
            return x
        return x._replace(since=(x.since + phase[0]) % 1, partial=(x.partial + phase[1]) % 1)

    return jax.tree.map(turned, site, is_leaf=lambda x: isinstance(x, Audit))


def _allowed(target: Real[ArrayLike, ""]) -> Float[Array, ""]:
    return jnp.maximum(1.0 - target, 1e-4)


def reach_of(size: Real[ArrayLike, ""], pairs: Int[AnyArray, ""]) -> Float[Array, ""]:
    """The share of silent losses that a sweep of `size` pairs would see."""
    return jnp.minimum(size / pairs, 1.0) ** REACH


def beaten(gap_db: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """How surely a pair is a miss, if a noisy sweep read it `gap_db` under its strongest."""
    return jax.nn.sigmoid((gap_db - BEATEN_DB) / SOFTNESS_DB)


def chance(audit: Audit, logit: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The chance of a miss that the tracker can suspect, as the audits have corrected it."""
    return jax.nn.sigmoid(logit + audit.bias)


def threshold(audit: Audit, target: Real[ArrayLike, ""]) -> Float[Array, ""]:
    """θ: the least corrected chance of mending a miss that is worth a probe."""
    return THRESHOLD_PER_MISS * _allowed(target) * jnp.exp(audit.steer)


def size_due(
    audit: Audit,
    watch: Watch,
    slot: Int[Array, ""],
    covered: Bool[Array, ""],
    pairs: Int[AnyArray, ""],
    dark_slots: float = DARK_SLOTS,
) -> Float[Array, ""]:
    """The pairs of the audit that is due, or 0."""
    due = (audit.since >= 1) & covered
    full = (audit.partial + SIZE / pairs >= 1) | (pairs < 2 * SIZE)
    stood = jnp.maximum(STILL_SLOTS, 4 * (watch.full_in - watch.still_since).clip(0))
    still = covered & (slot - watch.still_since >= stood)
    dark = ~covered & (slot - watch.full_in.clip(0) >= dark_slots)
    return jnp.where(still | dark | (due & full), pairs, due * jnp.float32(SIZE))


def weighed_for_bias(audit: Audit, before: Float[Array, ""], after: Float[Array, ""]) -> Audit:
    """Learn b from the chance of one miss `before` and `after` a sweep: σ(l) and σ(l')."""
    more = np.expm1(BIASES)
    return audit._replace(biases=_posterior(audit.biases, (1 + after * more) / (1 + before * more)))


def weighed_for_losses(
    audit: Audit,
    watch: Watch,
    before: Float[Array, ""],
    after: Float[Array, ""],
    reach: Float[Array, ""],
) -> Audit:
    """Learn λ likewise, from a sweep that sees the share `reach` of silent losses."""
    plain = ((after - PLAIN_MISS[0]) / (PLAIN_MISS[1] - PLAIN_MISS[0])).clip(0, 1)
    silent = (1 - jnp.exp(-LOSS_RATES * watch.exposure)) * reach
    shown = 1 - (1 - before.clip(LEAST_CHANCE, 0.99)) * (1 - silent)
    likelihood = shown**plain * (1 - shown) ** (1 - plain)
    return audit._replace(loss_rates=_posterior(audit.loss_rates, likelihood))


def after_audit(audit: Audit, size: Float[Array, ""], pairs: Int[AnyArray, ""]) -> Audit:
    """Restart the clocks."""
    partial = jnp.where(size < pairs, audit.partial + size / pairs, 0)
    return audit._replace(since=jnp.float32(0), partial=partial)


def after_slot(
    audit: Audit,
    watch: Watch,
    target: Real[ArrayLike, ""],
    logit: Float[Array, ""],
    covered: Float[Array, ""],
    pairs: Int[AnyArray, ""],
    longest: Real[ArrayLike, ""] = GAPS[1],
) -> Audit:
    """Count a slot that has coverage with the chance `covered`. `logit` is l.

    The gap between audits is at most the `longest`.
    """
    suspected = chance(audit, logit)
    silent = 1 - audit.loss_rates @ jnp.exp(-LOSS_RATES * watch.exposure)
    miss = suspected + (covered - suspected).clip(0) * silent
    steer = audit.steer + (covered - miss / _allowed(target)) / audit.slots
    cost = jnp.minimum(2 * SIZE, pairs) / reach_of(SIZE, pairs)
    gap = jnp.sqrt(2 * cost * threshold(audit, target) / audit.loss_rate).clip(max=longest)
    doubt = audit.biases @ (BIASES - audit.bias) ** 2 / USUAL_DOUBT
    gap = (gap / doubt.clip(1) ** 2).clip(GAPS[0])
    return audit._replace(
        biases=audit.biases + covered * (BIAS_PRIOR - audit.biases) / CHANGE_SLOTS,
        loss_rates=audit.loss_rates + covered * (LOSS_PRIOR - audit.loss_rates) / CHANGE_SLOTS,
        steer=steer.clip(*MOST_STEER),
        slots=jnp.minimum(audit.slots + covered / 2, STEERING_SLOTS[1]),
        since=audit.since + covered / gap,
        misses=audit.misses.updated((miss / covered.clip(1e-6)).clip(max=1), covered, RECENT_SLOTS),
    )


def watched_sweep(
    watch: Watch, slot: Int[Array, ""], size: Real[Array, ""], pairs: Int[AnyArray, ""]
) -> Watch:
    """Count a sweep of `size` pairs. Size 0 changes nothing."""
    return watch._replace(
        exposure=watch.exposure * (1 - reach_of(size, pairs)),
        full_in=jnp.where(size >= pairs, slot, watch.full_in),
    )


def watched_slot(
    watch: Watch, slot: Int[Array, ""], pair: Int[Array, ""], apart: Bool[Array, "2"]
) -> Watch:
    """Count a slot with coverage, whose served pair lies `apart` from each of `watch.places`."""
    moved = (apart | (watch.places < 0)).all()
    return watch._replace(
        exposure=watch.exposure * (1 - 1 / LOSS_SLOTS) + 1,
        places=jnp.where(moved, jnp.stack([pair, watch.places[0]]), watch.places),
        still_since=jnp.where(moved, slot, watch.still_since),
    )
