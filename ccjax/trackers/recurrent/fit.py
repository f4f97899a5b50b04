"""Training in closed loop: roll out with the present weights, learn from that, and repeat."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from ccjax.base.trees import choose
from ccjax.chart.losses import triplet
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers import reference
from ccjax.trackers.contract import basics
from ccjax.trackers.options import RecurrentOptions
from ccjax.trackers.recurrent.episode import TrainingData, row_at, teleport, training_data
from ccjax.trackers.recurrent.network import PLACE_AXES, relisted
from ccjax.trackers.recurrent.rollout import Env, Round, new_env, play_round
from ccjax.trackers.recurrent.tracker import Levels, Recurrent
from ccjax.trackers.votes import likely_pairs
from ccjax.training import History, descend, in_blocks, learning_rates, muon

ROUNDS = 24  # of a rollout, and so how far gradients reach back in time
BATCH = 32  # environments in one gradient step
BATCHES = 8  # are rolled out together, since a wide rollout costs little more than a narrow one
REUSE = 2  # passes over each rollout, which halve the time spent rolling out
RESTART = 0.2  # of episodes before each rollout, so that one lasts about as long as a route
FEWEST_SLOTS_LEFT = 6  # an episode nearer its span's end is restarted, as it would teach little
TRIPLET_GAP = 3  # rounds between an anchor and its positive, as in the paper's chart
FINE_TUNING_DIVISOR = 11  # of the full schedule, so that an update takes under a tenth as long


class Rollout(NamedTuple):
    """What a batch of environments played."""

    state: Float[Array, "env hidden"]  # the recurrent state that each began in
    rounds: Round  # [round, env]


class Rates(NamedTuple):
    """They are arguments of the compiled step, so that all schedules share it."""

    learning: Float[ArrayLike, ""]
    weight_decay: Float[ArrayLike, ""]
    triplet: Float[ArrayLike, ""]


def losses(
    tracker: Recurrent, triplet_weight: Float[ArrayLike, ""], rollout: Rollout
) -> dict[str, Float[Array, ""]]:
    """Replay a rollout through the network, and score its outputs against the labels."""
    state, rounds = rollout

    def advance(state: Float[Array, "env hidden"], inputs: Any) -> Any:
        return (tracker.advance(state, *inputs),) * 2

    inputs = tracker.net("encode", rounds.observation), rounds.heard, ~rounds.second
    states = jnp.concatenate([state[None], jax.lax.scan(advance, state, inputs)[1]])
    points = tracker.net("point", states)
    logits = tracker.net("candidate_logits", points[:-1], rounds.second, rounds.recency)
    listed = jnp.take_along_axis(logits, rounds.good_known, axis=-1)
    labelled = jnp.concatenate([listed, logits[..., len(tracker.known) :]], axis=-1)
    # The chance of drawing any good pair. Maximising it piles the chance on the pairs that cover
    # for their neighbours, where a cross-entropy would spread it over all of them.
    good = jax.nn.logsumexp(labelled + jnp.log(rounds.goodness + 1e-9), axis=-1)
    miss = optax.sigmoid_binary_cross_entropy(tracker.net("miss_logits", points[1:]), rounds.missed)
    place, live = points[1:, :, :PLACE_AXES], rounds.live
    # The positive is a later round, and the negative is the same round of another episode.
    now, later = slice(-TRIPLET_GAP), slice(TRIPLET_GAP, None)
    apart = triplet(place[now], place[later], jnp.roll(place[now], 1, axis=1))
    return {
        "beam": (rounds.weight * (jax.nn.logsumexp(logits, axis=-1) - good)).mean(),
        "miss": (miss.sum(axis=-1) * live * rounds.heard).mean(),
        "triplet": triplet_weight * (apart * live[later]).mean(),
    }


@partial(jax.jit, donate_argnames="envs")
def _roll_out(
    tracker: Recurrent, data: TrainingData, envs: Env, key: PRNGKeyArray, anew: Bool[Array, ""]
) -> tuple[Env, Rollout]:
    """Restart or teleport some episodes, and play ROUNDS rounds of all."""
    fate, fresh, play = jax.random.split(key, 3)

    def renew(env: Env, key: PRNGKeyArray, draw: Float[Array, ""]) -> Env:
        episode, link = env.episode, env.state.link
        moves = draw > 1 - data.shares["teleport"]
        episode = choose(moves, teleport(data, episode, link, key), episode)
        ends = (draw < RESTART) | anew | ~row_at(data, episode, link.slot + FEWEST_SLOTS_LEFT)[1]
        return choose(ends, new_env(tracker, data, key), env._replace(episode=episode))

    count = BATCH * BATCHES
    envs = jax.vmap(renew)(envs, jax.random.split(fresh, count), jax.random.uniform(fate, (count,)))
    one = jax.vmap(partial(play_round, tracker, data))
    after, rounds = jax.lax.scan(one, envs, jax.random.split(play, (ROUNDS, count)))
    return after, Rollout(state=envs.state.memory.state, rounds=rounds)


@jax.jit
def _learn(
    tracker: Recurrent, moments: Any, rollout: Rollout, batch: Int[Array, ""], rates: Rates
) -> Any:
    """One gradient step on one batch of a rollout's environments."""
    part = partial(jax.lax.dynamic_slice_in_dim, start_index=batch * BATCH, slice_size=BATCH)
    rollout = Rollout(
        state=part(rollout.state), rounds=jax.tree.map(partial(part, axis=1), rollout.rounds)
    )

    def terms(params: Any) -> dict[str, Float[Array, ""]]:
        return losses(tracker.replace(params=params), rates.triplet, rollout)

    return descend(terms, muon(rates.learning, rates.weight_decay), tracker.params, moments)


def _levels(sweeps: Sweeps, level_db: float) -> Levels:
    """Each pair's mean is drawn towards `level_db`, as if two more slots had read that."""
    best, over_db = sweeps.best[sweeps.usable], sweeps.best_db[sweeps.usable] - level_db
    total_db, slots = (np.bincount(best, x, sweeps.grid.pairs) for x in (over_db, None))
    usual_db = total_db / (slots + 2)
    step_db = max(reference.LEAST_STEP_DB, 3 * (over_db - usual_db[best]).std())
    return Levels(usual_db=jnp.float32(level_db + usual_db), step_db=jnp.float32(step_db))


def _survey_fields(sweeps: Sweeps, earlier: Any = ()) -> dict[str, Any]:
    known, known_as = likely_pairs(sweeps, earlier)
    level_db, weak_db = np.quantile(sweeps.best_db[sweeps.usable], [0.5, 0.003]).astype("f4")
    known_as = np.r_[len(known), known_as].astype("i4")
    arrays = {"known": known, "known_as": known_as, "level_db": level_db, "weak_db": weak_db}
    return basics(sweeps) | jax.device_put(arrays) | {"levels": _levels(sweeps, float(level_db))}


def untrained(sweeps: Sweeps, seed: int, options: RecurrentOptions) -> Recurrent:
    """A tracker with random weights and the site's list of likely pairs."""
    shape = options.model_dump(include={"hidden", "axes", "history"})
    tracker = Recurrent(**_survey_fields(sweeps), params={}, **shape, learns=True)
    return tracker.replace(params=jax.jit(Recurrent.random_params)(tracker, jax.random.key(seed)))


def _steps(sweeps: Sweeps, options: RecurrentOptions) -> int:
    return options.steps or int(np.clip(20 * np.sqrt(len(sweeps.slot)), 1200, 4000))


def train(
    tracker: Recurrent, sweeps: Sweeps, seed: int, options: RecurrentOptions
) -> tuple[Recurrent, History]:
    """Improve a tracker on some sweeps."""
    data, key = training_data(sweeps, options), jax.random.key(seed)
    student = tracker.replace(learns=False, search=None, levels=None)
    shapes = jax.eval_shape(partial(new_env, student, data), key)
    envs = jax.tree.map(lambda x: np.zeros((BATCH * BATCHES, *x.shape), x.dtype), shapes)
    cycle = BATCHES * REUSE
    cycles = -(-_steps(sweeps, options) // cycle)
    schedule = learning_rates(options.learning_rate, cycles * cycle)

    def run(carry: tuple[Any, Any, Env], index: int) -> Any:
        params, moments, envs = carry
        draw = jax.random.fold_in(key, index)
        envs, rollout = _roll_out(student.replace(params=params), data, envs, draw, index == 0)
        terms = []
        for done in range(index * cycle, (index + 1) * cycle):
            rates = Rates(
                learning=schedule[done],
                weight_decay=np.float32(options.weight_decay),
                triplet=np.float32(options.triplet),
            )
            (params, moments), parts = _learn(
                student.replace(params=params), moments, rollout, done % BATCHES, rates
            )
            terms.append(parts)
        logged = {name: np.array([parts[name] for parts in terms]) for name in terms[0]}
        return (params, moments, envs), logged

    start = tracker.params, muon(0.0, 0.0).init(tracker.params), envs
    carry, history = in_blocks(run, start, cycles, cycle, "Training in closed loop")
    return tracker.replace(params=carry[0]), history


def fit(sweeps: Sweeps, seed: int, options: RecurrentOptions) -> tuple[Recurrent, History]:
    """Train from scratch."""
    return train(untrained(sweeps, seed, options), sweeps, seed, options)


def fine_tune(
    tracker: Recurrent, sweeps: Sweeps, seed: int, options: RecurrentOptions
) -> tuple[Recurrent, History]:
    """Train on briefly. A pair that is new to the site starts with its nearest one's score."""
    fields = _survey_fields(sweeps, np.asarray(tracker.known))
    known, old = np.asarray(fields["known"]), np.asarray(tracker.known)
    nearest = (tracker.grid.offset(known[:, None], old) ** 2).sum(axis=-1).argmin(axis=1)
    params = relisted(tracker.params, np.asarray(tracker.known_as)[known + 1], nearest)
    steps = max(_steps(sweeps, options) // FINE_TUNING_DIVISOR, 128)
    brief = options.model_copy(
        update={"steps": steps, "learning_rate": 1.5 * options.learning_rate}
    )
    kept = {"params": params, "level_db": tracker.level_db}  # the network's inputs are against it
    return train(tracker.replace(**fields | kept), sweeps, seed + 1, brief)
