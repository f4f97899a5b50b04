"""The network: readings to a chart point, and a chart point to probabilities.

With the observation o, the recurrent state h and the chart point z:

    h ← GRU(h, encode(o))                `encode`, `update`
    z = W h + b                          `point`
    (p_better, p_lost) = σ(MLP(z))       `miss_logits`
    q = softmax(MLP(z, round) + c ρ)     `candidate_logits`; ρ is each candidate's recency
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.chart.layers import gru_step

EMBEDDING = 32  # of each further strong pair, which matters less than the strongest
RULED_OUT = -30.0  # a logit whose probability is nil in float32, and whose gradient is finite
PLACE_AXES = 4
"""The leading axes of the chart, which the triplet loss shapes and the report draws."""


class Observation(NamedTuple):
    """What the encoder is told after a round. Pairs are given as places in the site's list."""

    local: Float[Array, "*batch feature"]  # the same wherever on the beam grid it happens
    anchor: Int[Array, "*batch"]  # the strongest pair of the slot
    others: Int[Array, "*batch heard"]  # the next strongest of the round
    strength: Float[Array, "*batch heard 2"]


def relisted(
    params: Any, inputs: Int[np.ndarray, " known"], outputs: Int[np.ndarray, " known"]
) -> Any:
    """Weights for another list of known pairs, each taking the old place given for it."""
    old = params["params"]
    size = len(old["anchors"]) - 1
    rows, columns = np.r_[inputs, size], np.r_[outputs, size : len(old["score"]["bias"])]
    new = {name: old[name][rows] for name in ("anchors", "others")}
    return {"params": old | new | {"score": {k: x[..., columns] for k, x in old["score"].items()}}}


class Network(nn.Module):
    """Candidates are the site's `known` pairs, then a `window` around the strongest pair, then
    one for "none of these". The window carries over to places that training never saw."""

    known: int
    window: int
    hidden: int
    axes: int

    def setup(self) -> None:
        # These names are the keys of stored weights.
        rows, normal, zeros = self.known + 1, nn.initializers.normal(0.5), nn.initializers.zeros
        self.anchors = self.param("anchors", normal, (rows, self.hidden))
        self.others = self.param("others", normal, (rows, 2, EMBEDDING))
        self.mix = nn.Dense(self.hidden)
        self.gates_in = nn.Dense(3 * self.hidden)
        self.gates = nn.Dense(3 * self.hidden, False, kernel_init=nn.initializers.orthogonal())
        self.project = nn.Dense(self.axes)
        self.judge = nn.Sequential([nn.Dense(self.hidden), nn.relu, nn.Dense(2)])  # the miss head
        self.widen = nn.Sequential([nn.Dense(self.hidden), nn.relu, nn.Dense(self.hidden), nn.relu])
        self.score = nn.Dense(self.known + self.window + 1, kernel_init=zeros)
        self.tire = nn.Dense(1, kernel_init=zeros)  # c, the weight of recency

    def encode(self, seen: Observation) -> Float[Array, "*batch gate"]:
        """The input's part in the GRU's gates. It needs no state, so training batches it."""
        others = (get(self.others, seen.others) * seen.strength[..., None]).sum(axis=-3)
        x = jnp.concatenate([seen.local, others.reshape(*others.shape[:-2], -1)], axis=-1)
        return self.gates_in(nn.relu(self.mix(x) + get(self.anchors, seen.anchor)))

    def update(
        self, state: Float[Array, "*batch hidden"], encoded: Float[Array, "*batch gate"]
    ) -> Float[Array, "*batch hidden"]:
        """One GRU step."""
        return gru_step(state, encoded, self.gates(state))

    def point(self, state: Float[Array, "*batch hidden"]) -> Float[Array, "*batch axis"]:
        """The chart point. The recurrent state reaches no decision but through this."""
        return self.project(state)

    def miss_logits(self, point: Float[Array, "*batch axis"]) -> Float[Array, "*batch 2"]:
        """Logits that some pair beats the strongest so far by over 1 dB, and that it is far off."""
        return self.judge(point)

    def candidate_logits(
        self,
        point: Float[Array, "*batch axis"],
        second: Bool[Array, "*batch"],
        recency: Float[Array, "*batch candidate"],
    ) -> Float[Array, "*batch candidate"]:
        """Which candidate is needed: in the next slot or, for a `second` round, in this one.

        `recency` is 1 for a candidate read in this slot, and fades with the slots since.
        """
        turn = jnp.where(second, 1.0, -1.0)[..., None]
        features = self.widen(jnp.concatenate([point, point * turn, turn], axis=-1))
        logits = self.score(features) + 4 * self.tire(features) * recency
        return jnp.where(recency < 1, logits, RULED_OUT)

    def __call__(self, seen: Observation) -> tuple[Float[Array, "2"], Float[Array, " candidate"]]:
        """One pass through every layer, which initialises them."""
        point = self.point(self.update(jnp.zeros(self.hidden), self.encode(seen)))
        recency = jnp.zeros(self.known + self.window + 1)
        return self.miss_logits(point), self.candidate_logits(point, jnp.bool(False), recency)
