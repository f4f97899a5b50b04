"""The pretrained network. None of its inputs names a beam or a site.

With the observation o, the recurrent state h, and each candidate's features x and mean chart point
z̄ in the table:

    h ← GRU(h, encode(o))                                  `encode`, `update`
    z = context + W h                                      `point`
    judgement = MLP(h)                                     `judge`
    q = softmax(MLP(x, z − z̄, h) …, stay(h), none(h))      `rank`
"""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Bool, Float

from ccjax.chart.layers import gru_step

HIDDEN = 64  # of the recurrent state
WIDTHS = 48, 24  # of the ranker, which runs for every candidate and so sets the time of a round
CHART_AXES = 4  # that are learnt; the chart's other two are the beam at each end
SWEEP_SIZES = 24, 80, 256
"""Of the partial sweeps whose worth the network judges."""
RULED_OUT = -30.0  # a logit whose probability is nil in float32, and whose gradient is finite


class Judgement(NamedTuple):
    """Log-odds, about the strongest pair of the slot so far. Their labels have the same form."""

    miss: Float[Array, "*batch"]  # the slot has coverage, and this pair is over 1 dB off the best
    far: Float[Array, "*batch"]  # that, and the best pair is on another path
    outage: Float[Array, "*batch"]
    was_miss: Float[Array, "*batch"]  # `miss` of the previous round, with hindsight
    found_by: Float[Array, "*batch size"]  # a miss that a sweep of each of SWEEP_SIZES would mend

    @classmethod
    def of(cls, logits: Float[Array, "*batch logit"]) -> "Judgement":
        miss, far, outage, was_miss = (logits[..., index] for index in range(4))
        return cls(miss=miss, far=far, outage=outage, was_miss=was_miss, found_by=logits[..., 4:])

    @classmethod
    def unknown(cls) -> "Judgement":
        return cls.of(jnp.zeros(4 + len(SWEEP_SIZES)))


class Candidates(NamedTuple):
    """What the ranker is told of each."""

    features: Float[Array, "*batch candidate feature"]
    centre: Float[Array, "*batch candidate axis"]  # z̄
    listed: Float[Array, "*batch candidate"]  # how far z̄ can be trusted, from 0 to 1
    open: Bool[Array, "*batch candidate"]  # it is a pair, and this slot has not read it
    situation: Float[Array, "*batch situation"]  # what is the same for all


class Network(nn.Module):
    def setup(self) -> None:
        zeros, orthogonal = nn.initializers.zeros, nn.initializers.orthogonal()
        self.encoder = nn.Sequential([nn.Dense(HIDDEN), nn.relu, nn.Dense(3 * HIDDEN)])
        self.gates = nn.Dense(3 * HIDDEN, use_bias=False, kernel_init=orthogonal)
        self.chart = nn.Dense(CHART_AXES, use_bias=False, kernel_init=zeros)
        self.miss_head = nn.Sequential([nn.Dense(HIDDEN), nn.relu, nn.Dense(4 + len(SWEEP_SIZES))])
        self.query = nn.Sequential([nn.Dense(HIDDEN), nn.relu, nn.Dense(sum(WIDTHS) + 2)])
        self.own = nn.Dense(WIDTHS[0], use_bias=False)
        self.apart = nn.Dense(WIDTHS[0], use_bias=False)
        self.deeper = nn.Dense(WIDTHS[1])

    def encode(self, observation: Float[Array, "*batch feature"]) -> Float[Array, "*batch gate"]:
        """The input's part in the GRU's gates. It needs no state, so training batches it."""
        return self.encoder(observation)

    def update(
        self, state: Float[Array, "*batch hidden"], encoded: Float[Array, "*batch gate"]
    ) -> Float[Array, "*batch hidden"]:
        return gru_step(state, encoded, self.gates(state))

    def point(
        self, state: Float[Array, "*batch hidden"], context: Float[Array, "*batch axis"]
    ) -> Float[Array, "*batch axis"]:
        """The learnt axes of the chart. The `context` gives them a meaning from the start."""
        return context + self.chart(state)

    def judge(self, state: Float[Array, "*batch hidden"]) -> Float[Array, "*batch logit"]:
        """The fields of a `Judgement`."""
        return self.miss_head(state)

    def rank(
        self,
        state: Float[Array, "*batch hidden"],
        context: Float[Array, "*batch axis"],
        given: Candidates,
    ) -> Float[Array, "*batch choice"]:
        """Logits that each candidate is needed, that none is, and that another pair is."""
        query = self.query(jnp.concatenate([state, given.situation], axis=-1))
        shift, weights, others = jnp.split(query, [WIDTHS[0], sum(WIDTHS)], axis=-1)
        gap = (self.point(state, context)[..., None, :] - given.centre).clip(-4, 4)
        apart = jnp.concatenate([gap, jnp.abs(gap)], axis=-1) * given.listed[..., None]
        hidden = nn.relu(self.own(given.features) + self.apart(apart) + shift[..., None, :])
        logits = (nn.relu(self.deeper(hidden)) * (weights[..., None, :] + 0.1)).sum(axis=-1)
        return jnp.concatenate([jnp.where(given.open, logits, RULED_OUT), others], axis=-1)

    def __call__(
        self, observation: Float[Array, " feature"], given: Candidates
    ) -> tuple[Float[Array, " logit"], Float[Array, " choice"]]:
        """One pass through every layer, which initialises them."""
        state = self.update(jnp.zeros(HIDDEN), self.encode(observation))
        return self.judge(state), self.rank(state, jnp.zeros(CHART_AXES), given)
