"""An LSTM as usually published: trained open loop on past beams and powers, scanning its top K."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from ccjax.base.trees import choose
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import RECOVERY, Knobs, Ladders, Link, Tracker, basics
from ccjax.trackers.options import LstmOptions
from ccjax.trackers.votes import COUNTS, first, likely_pairs
from ccjax.training import History, minimise

WINDOW = 16  # slots that gradients reach back over
BATCH = 32  # windows in one gradient step


class Network(nn.Module):
    """From the served pair and its power to logits for the next slot's best pair."""

    known: int
    hidden: int

    @nn.compact
    def __call__(
        self,
        carry: Any,
        known: Int[Array, "slot *batch"],
        numbers: Float[Array, "slot *batch number"],
    ) -> tuple[Any, Float[Array, "slot *batch known"]]:
        x = nn.Embed(self.known + 1, self.hidden)(known) + nn.Dense(self.hidden)(numbers)
        cell = nn.RNN(nn.OptimizedLSTMCell(self.hidden), time_major=True, return_carry=True)
        carry, y = cell(nn.tanh(x), initial_carry=carry)
        return carry, nn.Dense(self.known)(y)


class Lstm(Tracker):
    params: dict[str, Any]
    known: Int[Array, " known"]
    known_as: Int[Array, " pair"]
    level_db: Float[Array, ""]
    hidden: int = struct.field(pytree_node=False)

    def ladders(self) -> Ladders:
        return RECOVERY | {"top": COUNTS}

    def start(self) -> Any:
        return jnp.zeros(self.hidden), jnp.zeros(self.hidden)

    def inputs(
        self,
        pair: Int[Array, "*batch"],
        power_db: Float[Array, "*batch"],
        change_db: Float[Array, "*batch"],
    ) -> tuple[Int[Array, "*batch"], Float[Array, "*batch number"]]:
        powers = jnp.stack([(power_db - self.level_db) / 10, change_db / 3], axis=-1).clip(-6, 6)
        where = self.grid.point(pair) / self.grid.sizes * 4 - 2
        return self.known_as[pair], jnp.concatenate([powers, where], axis=-1)

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        inputs = self.inputs(link.last_pair[None], link.last_db[None], link.change_db[None])
        network: Any = Network(len(self.known), self.hidden)
        after, logits = network.apply(self.params, memory, *inputs)
        moves_on = (link.round == 0) & (link.last_pair >= 0)
        top = jax.lax.top_k(logits[0], min(self.width, len(self.known)))[1]
        return choose(moves_on, after, memory), first(self.known[top], knobs["top"])


def fit(sweeps: Sweeps, seed: int, options: LstmOptions) -> tuple[Lstm, History]:
    """Cross-entropy on windows of the true sequence of best pairs, with random gain offsets."""
    rows, best_db = sweeps.steps(), np.nan_to_num(sweeps.best_db)
    known, known_as = jax.device_put(likely_pairs(sweeps))
    site = {"known": known, "known_as": known_as, "level_db": jnp.float32(np.median(best_db[rows]))}
    tracker = Lstm(**basics(sweeps), **site, params={}, hidden=options.hidden)
    network = Network(len(tracker.known), options.hidden)

    def terms(params: Any, key: PRNGKeyArray, data: Any) -> dict[str, Float[Array, ""]]:
        rows, best, best_db, start, last = data
        draw, gain = jax.random.split(key)
        begin = jax.random.choice(draw, rows, (BATCH,))
        row = jnp.minimum(begin + jnp.arange(WINDOW)[:, None], last[begin])
        change_db = best_db[row] - best_db[jnp.maximum(row - 1, start[begin])]
        inputs = tracker.inputs(
            best[row], best_db[row] + 2 * jax.random.normal(gain, (BATCH,)), change_db
        )
        carry = jnp.zeros((BATCH, options.hidden)), jnp.zeros((BATCH, options.hidden))
        label = tracker.known_as[best[row + 1]]
        counts = (row < last[begin]) & (label < len(tracker.known))
        logits = network.apply(params, carry, *inputs)[1]
        return {
            "beam": (
                optax.softmax_cross_entropy_with_integer_labels(logits, label * counts) * counts
            ).mean()
        }

    key, zero = jax.random.key(seed), jnp.zeros(1)
    params = jax.jit(network.init)(
        key, tracker.start(), *tracker.inputs(zero.astype(int), zero, zero)
    )
    steps = options.steps or int(np.clip(6 * np.sqrt(len(rows)), 200, 2000))
    adam = optax.adamw(optax.cosine_decay_schedule(options.learning_rate, steps), weight_decay=0.05)
    data = jax.device_put((rows, sweeps.best, best_db, *sweeps.around(sweeps.usable)))
    params, history = minimise(terms, params, data, adam, steps, key, "Training the LSTM")
    return tracker.replace(params=params), history
