"""Pretraining in closed loop: serve many lives with the present weights, learn, and go on."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from ccjax import environment
from ccjax.base.trees import repeat, take
from ccjax.pretraining.lives import PLACES, Life, Recorded, Tape
from ccjax.pretraining.rollout import Env, Round, play_round
from ccjax.radio.beams import Grid
from ccjax.settings import Scoring
from ccjax.trackers import step
from ccjax.trackers.adaptive.candidates import candidates
from ccjax.trackers.adaptive.layout import layout_of
from ccjax.trackers.adaptive.network import Network
from ccjax.trackers.adaptive.tracker import Adaptive
from ccjax.training import History, descend, in_blocks, learning_rates, muon

LIVES = 64  # that are served side by side
ROUNDS = 20  # of a sequence, and so how far gradients reach back in time
SEQUENCES = 6  # of each life in one rollout
BATCH = 48  # sequences in one gradient step
STEPS = 16  # gradient steps for each rollout, which use each sequence twice on average
KEPT_ROLLOUTS = 64  # that steps draw from, so that a batch mixes many sites and ages
BLOCK = 25  # rollouts between points of the log, and between checkpoints
JUDGEMENT_WEIGHTS = np.array([1, 0.5, 0.3, 0.5, 0.2, 0.2, 0.2], "f4")
"""Of each field of a `Judgement`. The last three are much like the first, and so weigh less."""
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.03


class Progress(NamedTuple):
    """All that a checkpoint holds. The kept rollouts are too large, and are made again."""

    params: Any
    moments: Any
    envs: Env
    life: Int[np.ndarray, " life"]  # the number of each
    slot: Int[np.ndarray, " life"]


def losses(tracker: Adaptive, rounds: Round) -> dict[str, Float[Array, ""]]:
    """Replay sequences [round, sequence] through the network, and score it against the labels."""

    def advance(state: Float[Array, "sequence hidden"], inputs: Any) -> Any:
        encoded, cleared, informative = inputs
        before = state * ~cleared[:, None]
        after = jnp.where(informative[:, None], tracker.net("update", before, encoded), before)
        return after, (before, after)

    inputs = tracker.net("encode", rounds.observation), rounds.cleared, rounds.informative
    _, (before, after) = jax.lax.scan(advance, rounds.state[0], inputs)
    logits = tracker.net("rank", before, rounds.context, rounds.candidates)
    # As for `recurrent`, this is the chance of drawing any good pair.
    good = jax.nn.logsumexp(jnp.where(rounds.good, logits, -1e4), axis=-1)
    judged = optax.sigmoid_binary_cross_entropy(tracker.net("judge", after), rounds.judgement)
    return {
        "beam": (jax.nn.logsumexp(logits, axis=-1) - good).mean(),
        "judgement": ((judged @ JUDGEMENT_WEIGHTS) * rounds.informative).mean(),
    }


def _cast(old: Any, new: Any, array: Array) -> Array:
    """Rollouts are kept in half precision."""
    return array.astype(new) if array.dtype == old else array


@partial(jax.jit, donate_argnames="envs")
def _roll_out(tracker: Adaptive, envs: Env, tapes: Tape) -> tuple[Env, Int[Array, " life"], Round]:
    """The lives afterwards, the slots that each has finished, and sequences [sequence, round]."""

    def one(carry: tuple[Env, Int[Array, " life"]], _: None) -> Any:
        *after, played = jax.vmap(partial(play_round, tracker))(tapes, *carry)
        return tuple(after), jax.tree.map(partial(_cast, np.float32, np.float16), played)

    def cut(x: Array) -> Array:
        return x.swapaxes(0, 1).reshape(-1, ROUNDS, *x.shape[2:])

    start = envs, jnp.zeros(LIVES, jnp.int32)
    (envs, slots), rounds = jax.lax.scan(one, start, length=ROUNDS * SEQUENCES)
    return envs, slots, jax.tree.map(cut, rounds)


@jax.jit
def _learn(tracker: Adaptive, moments: Any, batch: Round, rate: Float[Array, ""]) -> Any:
    rounds = jax.tree.map(lambda x: _cast(np.float16, np.float32, x).swapaxes(0, 1), batch)
    return descend(
        lambda params: losses(tracker.replace(params=params), rounds),
        muon(rate, WEIGHT_DECAY),
        tracker.params,
        moments,
    )


@partial(jax.jit, donate_argnames="envs")
def _replaced(envs: Env, index: Int[Array, ""], env: Env) -> Env:
    return jax.tree.map(lambda all_, one: all_.at[index].set(one), envs, env)


def _stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *x: np.stack(x), *trees)


def _on(grid: Grid) -> Adaptive:
    layout = layout_of(grid, PLACES)
    return Adaptive(grid=grid, outage_db=jnp.float32(0), params={}, layout=layout)


@cache
def _new_env(grid: Grid) -> Env:
    tracker = _on(grid)
    return Env(
        layout=tracker.layout,
        state=step.start(tracker),
        in_flight=environment.start(tracker.width, delay=1),
        missed=jnp.float32(0),
    )


def _random_params(tracker: Adaptive, seed: int) -> Any:
    state, knobs = step.start(tracker), jax.tree.map(jnp.float32, Scoring().rules)
    tracker, seen = tracker.replace(site=state.site), environment.no_readings(tracker.width)
    _, observation, _ = tracker.heard(knobs, state.link, state.memory, seen)
    _, given = candidates(
        tracker.layout, state.site, knobs, state.link, state.memory, state.memory.context
    )
    return Network().init(jax.random.key(seed), observation, given)


def pretrain(
    links: dict[str, list[Recorded]], rollouts: int, seed: int, start: Any = None, without: str = ""
) -> tuple[Any, History]:
    """The network's weights after some rollouts, from random ones or else gently from `start`."""
    blocks = -(-rollouts // BLOCK)
    schedule = learning_rates(LEARNING_RATE / (1 if start is None else 4), blocks * BLOCK * STEPS)
    lives: dict[int, Life] = {}
    kept: deque[Round] = deque(maxlen=KEPT_ROLLOUTS)
    # The static grid is never consulted in a rollout, since each life brings its own layout.
    tracker = _on(Grid((1, PLACES, 1, 1), wrap=False)).replace(without=without)
    params = start or jax.jit(_random_params, static_argnames="seed")(tracker, seed)

    def life(number: int) -> Life:
        if number not in lives:
            lives[number] = Life(links, seed, number)
        return lives[number]

    def tapes(numbers: np.ndarray, slots: np.ndarray) -> Tape:
        each = [
            life(n).tape(s, ROUNDS * SEQUENCES + 1) for n, s in zip(numbers, slots, strict=True)
        ]
        return _stacked(each)

    def serve(now: Progress) -> tuple[Progress, Round]:
        envs, numbers, slots = now.envs, np.array(now.life), np.array(now.slot)
        for index, number in enumerate(numbers.tolist()):
            if slots[index] >= len(life(number).row):
                del lives[number]
                numbers[index], slots[index] = numbers.max() + 1, 0
            if slots[index] == 0:
                envs = _replaced(envs, index, _new_env(life(numbers[index]).link.grid))
        served = _roll_out(tracker.replace(params=now.params), envs, tapes(numbers, slots))
        finished, rounds = jax.device_get(served[1:])
        return now._replace(envs=served[0], life=numbers, slot=slots + finished), rounds

    def learn(now: Progress, done: int, kept: list[Round]) -> tuple[Any, Any, dict[str, Array]]:
        params, moments, rng = now.params, now.moments, np.random.default_rng([seed, done])
        for count in range(done * STEPS, (done + 1) * STEPS):
            drawn = rng.integers([len(kept), LIVES * SEQUENCES], size=(BATCH, 2))
            batch = _stacked([take(kept[rollout], index) for rollout, index in drawn])
            student = tracker.replace(params=params)
            (params, moments), terms = _learn(student, moments, batch, schedule[count])
        return params, moments, jax.device_get(terms)

    def run(now: Progress, block: int) -> tuple[Progress, dict[str, Any]]:
        logged = []
        while len(kept) < min(block * BLOCK + 1, KEPT_ROLLOUTS):
            now, rounds = serve(now)
            kept.append(rounds)
        for done in range(block * BLOCK, (block + 1) * BLOCK):
            # Learning runs beside the next rollout, and so draws only on those before it.
            with ThreadPoolExecutor(1) as pool:
                learning = pool.submit(learn, now, done, list(kept))
                now, rounds = serve(now)
            params, moments, terms = learning.result()
            now = now._replace(params=params, moments=moments)
            kept.append(rounds)
            probes, slots, misses = rounds.counts.sum(axis=(0, 1), dtype=float)
            logged.append(terms | {"probes": probes / slots, "misses": misses / slots})
        return now, _stacked(logged)

    first = Progress(
        params=params,
        moments=muon(0.0, 0.0).init(params),
        envs=repeat(_new_env(tracker.grid), LIVES),
        life=np.arange(LIVES),
        slot=np.zeros(LIVES, int),
    )
    last, history = in_blocks(run, first, blocks, BLOCK * STEPS, "Pretraining")
    return last.params, history
