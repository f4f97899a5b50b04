"""An LSTM as usually published: trained open loop on past beams and powers, scanning its top K.

A second head reads the first round too, and names the pairs of a second.
"""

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
from ccjax.trackers.contract import (
    NEVER,
    RECOVERY,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
    basics,
    recovery_due,
)
from ccjax.trackers.options import LstmOptions
from ccjax.trackers.votes import CHANCES, COUNTS, first, likeliest, likely_pairs
from ccjax.training import History, minimise

WINDOW = 16  # slots that gradients reach back over
BATCH = 32  # windows in one gradient step
LUCK = 0.25  # the share of training slots in which round one is taken to have found the best pair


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
    ) -> tuple[Any, Float[Array, "slot *batch known"], Float[Array, "slot *batch hidden"]]:
        x = nn.Embed(self.known + 1, self.hidden)(known) + nn.Dense(self.hidden)(numbers)
        cell = nn.RNN(nn.OptimizedLSTMCell(self.hidden), time_major=True, return_carry=True)
        carry, y = cell(nn.tanh(x), initial_carry=carry)
        return carry, nn.Dense(self.known)(y), y


class SecondRound(nn.Module):
    """From the LSTM's output and the strongest reading of round one to this slot's best pair."""

    known: int
    hidden: int

    @nn.compact
    def __call__(
        self,
        output: Float[Array, "*batch hidden"],
        known: Int[Array, "*batch"],
        numbers: Float[Array, "*batch number"],
    ) -> Float[Array, "*batch known"]:
        x = jnp.concatenate([output, numbers, jnp.arcsinh(4 * numbers[..., 1:2])], axis=-1)
        x = nn.relu(nn.Embed(self.known + 1, self.hidden)(known) + nn.Dense(self.hidden)(x))
        return nn.Dense(self.known)(nn.relu(nn.Dense(self.hidden)(x)))


class Lstm(Tracker):
    params: dict[str, Any]
    known: Int[Array, " known"]
    known_as: Int[Array, " pair"]
    level_db: Float[Array, ""]
    hidden: int = struct.field(pytree_node=False)
    second: dict[str, Any] | None = None  # the second head's weights, if it has one

    def ladders(self) -> Ladders:
        """Round one probes the `top` likeliest pairs, and round two each as likely as `second`."""
        return RECOVERY | {"top": COUNTS} | ({"second": (NEVER, *CHANCES)} if self.second else {})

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
        after, logits, _ = network.apply(self.params, memory, *inputs)
        moves_on = (link.round == 0) & (link.last_pair >= 0)
        chance, threshold = jax.nn.softmax(logits[0]), jnp.float32(0)
        if self.second:
            inputs = self.inputs(link.pair, link.power_db, link.power_db - link.last_db)
            head: Any = SecondRound(len(self.known), self.hidden)
            again = jax.nn.softmax(head.apply(self.second, memory[1], *inputs))
            chance, threshold = choose(
                link.round > 0, (again, knobs["second"]), (chance, threshold)
            )
        top = likeliest(chance, threshold, self.width)
        count = jnp.where(link.round > 0, self.width, knobs["top"])
        return choose(moves_on, after, memory), first(
            jnp.where(top < 0, -1, self.known[top]), count
        )

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        return memory, Verdict(
            again=knobs.get("second", NEVER) < 1, sweep=recovery_due(knobs, link)
        )


def fit(sweeps: Sweeps, seed: int, options: LstmOptions) -> tuple[Lstm, History]:
    """Cross-entropy on windows of the true sequence of best pairs, with random gain offsets."""
    rows, best_db = sweeps.steps(), np.nan_to_num(sweeps.best_db)
    known, known_as = jax.device_put(likely_pairs(sweeps))
    site = {"known": known, "known_as": known_as, "level_db": jnp.float32(np.median(best_db[rows]))}
    tracker = Lstm(**basics(sweeps), **site, params={}, hidden=options.hidden)
    network: Any = Network(len(known), options.hidden)
    head: Any = SecondRound(len(known), options.hidden)

    def terms(params: Any, key: PRNGKeyArray, data: Any) -> dict[str, Float[Array, ""]]:
        rows, best, best_db, held_db, start, last = data
        draw, gain, luck = jax.random.split(key, 3)
        begin, gain_db = (
            jax.random.choice(draw, rows, (BATCH,)),
            2 * jax.random.normal(gain, (BATCH,)),
        )
        row = jnp.minimum(begin + jnp.arange(WINDOW)[:, None], last[begin])
        change_db = best_db[row] - best_db[jnp.maximum(row - 1, start[begin])]
        carry = jnp.zeros((BATCH, options.hidden)), jnp.zeros((BATCH, options.hidden))
        inputs = tracker.inputs(best[row], best_db[row] + gain_db, change_db)
        _, logits, output = network.apply(params["first"], carry, *inputs)
        lucky = (jax.random.uniform(luck, row.shape) < LUCK) | jnp.isnan(held_db[row])
        pair, power_db = (
            jnp.where(lucky, best[row + 1], best[row]),
            jnp.where(lucky, best_db[row + 1], held_db[row]),
        )
        inputs = tracker.inputs(pair, power_db + gain_db, power_db - best_db[row])
        by_round = {"beam": logits, "second round": head.apply(params["second"], output, *inputs)}
        label = tracker.known_as[best[row + 1]]
        counts = (row < last[begin]) & (label < len(tracker.known))
        return {
            name: (
                optax.softmax_cross_entropy_with_integer_labels(x, label * counts) * counts
            ).mean()
            for name, x in by_round.items()
        }

    @jax.jit
    def init(key: PRNGKeyArray) -> dict[str, Any]:
        inputs = tracker.inputs(jnp.zeros(1, int), jnp.zeros(1), jnp.zeros(1))
        second = head.init(key, jnp.zeros((1, options.hidden)), *inputs)
        return {"first": network.init(key, tracker.start(), *inputs), "second": second}

    key = jax.random.key(seed)
    held_db = sweeps.power_db(np.roll(np.arange(len(best_db)), -1), sweeps.best)
    steps = options.steps or int(np.clip(6 * np.sqrt(len(rows)), 200, 2000))
    adam = optax.adamw(optax.cosine_decay_schedule(options.learning_rate, steps), weight_decay=0.05)
    data = jax.device_put((rows, sweeps.best, best_db, held_db, *sweeps.around(sweeps.usable)))
    params, history = minimise(terms, init(key), data, adam, steps, key, "Training the LSTM")
    return tracker.replace(params=params["first"], second=params["second"]), history
