"""Training in closed loop: rehearse with the present weights, learn from it, and repeat."""

from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from pydantic import Field

from ccjax.chart.losses import triplet
from ccjax.settings import Count, NonNegative, Positive, Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers import step
from ccjax.trackers.contract import basics
from ccjax.trackers.recurrent.network import PLACE_AXES, relisted
from ccjax.trackers.recurrent.rehearsal import (
    Lane,
    Round,
    Site,
    led_astray,
    new_lane,
    rehearse,
    running,
    site_of,
)
from ccjax.trackers.recurrent.tracker import Recurrent
from ccjax.trackers.votes import likely_pairs
from ccjax.training import History, descend, in_blocks

ROUNDS = 24
BATCH = 32
BATCHES = 8
REUSE = 2
RESTART = 0.2  # of episodes, in each block of rounds
ASTRAY = 0.1


class Options(Settings):
    """The defaults serve every site. `history`, `closed_loop` and `table` are for ablations."""

    steps: Count | None = None  # None grows with the survey
    hidden: Annotated[int, Field(ge=8, le=1024)] = 96
    axes: Annotated[int, Field(ge=1, le=128)] = 16
    learning_rate: Positive = 6e-3
    weight_decay: NonNegative = 0.15
    triplet: NonNegative = 0.1
    history: bool = True
    closed_loop: bool = True
    table: bool = True


def losses(tracker: Recurrent, weight: Array, state: Array, rounds: Round) -> dict[str, Array]:
    """Replay rounds [round, lane] from the recurrent `state` that they started in."""

    def advance(state: Array, inputs: tuple[Array, ...]) -> tuple[Array, Array]:
        return (tracker.advance(state, *inputs),) * 2

    inputs = tracker.net("perceive", rounds.cue), rounds.heard, ~rounds.second
    points = tracker.net(
        "point", jnp.concatenate([state[None], jax.lax.scan(advance, state, inputs)[1]])
    )
    logits = tracker.net("logits", points[:-1], rounds.second, rounds.recency)
    listed = jnp.take_along_axis(logits, rounds.good_known, axis=-1)
    labelled = jnp.concatenate([listed, logits[..., len(tracker.known) :]], axis=-1)
    # The chance of drawing any good pair. Maximising it piles the chance on the pairs that cover
    # for their neighbours, where a cross-entropy would spread it over all of them.
    good = jax.nn.logsumexp(labelled + jnp.log(rounds.goodness + 1e-9), axis=-1)
    doubt = optax.sigmoid_binary_cross_entropy(tracker.net("doubts", points[1:]), rounds.doubts)
    place, live = points[1:, :, :PLACE_AXES], rounds.live
    apart = triplet(place[:-3], place[3:], jnp.roll(place[:-3], 1, axis=1))
    return {
        "beam": (rounds.wanted * (jax.nn.logsumexp(logits, axis=-1) - good)).mean(),
        "doubt": (doubt.sum(axis=-1) * live * rounds.heard).mean(),
        "triplet": weight * (apart * live[3:]).mean(),
    }


def _optimiser(rate: Any, decay: Any) -> Any:
    """Muon for the hidden layers, where it needs half of Adam's steps; AdamW for the rest."""

    def is_hidden(path: Any, weights: Array) -> Any:
        layer, name = path[1].key, path[-1].key
        wide = name == "kernel" and layer != "score" and min(weights.shape) >= 16
        return optax.contrib.MuonDimensionNumbers(0, 1) if wide else None

    muon = optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=decay,
        adam_b2=0.98,
        adam_weight_decay=decay,
        muon_weight_dimension_numbers=partial(jax.tree.map_with_path, is_hidden),
        consistent_rms=0.2,
    )
    return optax.chain(optax.clip_by_global_norm(1.0), muon)


@partial(jax.jit, donate_argnames="lanes")
def _rehearse(tracker: Recurrent, site: Site, lanes: Lane, key: Array, anew: Array) -> Any:
    """Restart some episodes, and play ROUNDS rounds of all."""
    fate, fresh, play = jax.random.split(key, 3)

    def renew(lane: Lane, key: Array, draw: Array) -> Lane:
        lane = step.choose(draw > 1 - ASTRAY, led_astray(site, lane, key), lane)
        ends = (draw < RESTART) | anew | ~running(site, lane)
        return step.choose(ends, new_lane(tracker, site, key), lane)

    count = BATCH * BATCHES
    lanes = jax.vmap(renew)(
        lanes, jax.random.split(fresh, count), jax.random.uniform(fate, (count,))
    )
    one = jax.vmap(partial(rehearse, tracker, site))
    after, rounds = jax.lax.scan(one, lanes, jax.random.split(play, (ROUNDS, count)))
    return after, (lanes.state.memory.state, rounds)


@jax.jit
def _learn(tracker: Recurrent, adam: Any, played: Any, batch: Array, rates: Array) -> Any:
    """One step on one batch of lanes. `rates` is the learning rate, decay and triplet weight."""
    state = jax.lax.dynamic_slice_in_dim(played[0], batch * BATCH, BATCH)
    rounds = jax.tree.map(
        lambda x: jax.lax.dynamic_slice_in_dim(x, batch * BATCH, BATCH, 1), played[1]
    )

    def terms(params: Any) -> dict[str, Array]:
        return losses(tracker.replace(params=params), rates[2], state, rounds)

    return descend(terms, _optimiser(rates[0], rates[1]), tracker.params, adam)


def _site_fields(sweeps: Sweeps, earlier: Any = ()) -> dict[str, Any]:
    known, known_as = likely_pairs(sweeps, earlier)
    levels_db = np.quantile(sweeps.best_db[sweeps.usable], [0.5, 0.003]).astype("f4")
    arrays = jax.device_put((known, np.r_[len(known), known_as].astype("i4"), *levels_db))
    names = "known", "known_as", "level_db", "weak_db"
    return basics(sweeps) | dict(zip(names, arrays, strict=True))


def untrained(sweeps: Sweeps, seed: int, options: Options) -> Recurrent:
    """A tracker with random weights and the site's list of likely pairs."""
    shape = options.model_dump(include={"hidden", "axes", "history"})
    tracker = Recurrent(**_site_fields(sweeps), params={}, **shape, learns=options.table)
    return tracker.replace(params=jax.jit(Recurrent.random_params)(tracker, jax.random.key(seed)))


def _steps(sweeps: Sweeps, options: Options) -> int:
    return options.steps or int(np.clip(20 * np.sqrt(len(sweeps.slot)), 1200, 4000))


def train(
    tracker: Recurrent, sweeps: Sweeps, seed: int, options: Options
) -> tuple[Recurrent, History]:
    """Improve a tracker on some sweeps."""
    steps = _steps(sweeps, options)
    site = site_of(sweeps, options.closed_loop)
    student, key = tracker.replace(learns=False), jax.random.key(seed)
    shapes = jax.eval_shape(partial(new_lane, student, site), key)
    lanes = jax.tree.map(lambda x: np.zeros((BATCH * BATCHES, *x.shape), x.dtype), shapes)
    adam = _optimiser(0.0, 0.0).init(tracker.params)
    cycle = BATCHES * REUSE
    cycles = -(-steps // cycle)

    def run(carry: tuple[Any, Any, Lane], index: int) -> Any:
        params, adam, lanes = carry
        draw = jax.random.fold_in(key, index)
        lanes, played = _rehearse(student.replace(params=params), site, lanes, draw, index == 0)
        terms = []
        for done in range(index * cycle, (index + 1) * cycle):
            share = done / (cycles * cycle)
            rate = options.learning_rate * min(20 * share + 0.02, 1.0, 1.5 * (1 - share))
            rates = np.array([rate, options.weight_decay, options.triplet], "f4")
            (params, adam), parts = _learn(
                student.replace(params=params), adam, played, done % BATCHES, rates
            )
            terms.append(parts)
        return (params, adam, lanes), {
            name: np.array([t[name] for t in terms]) for name in terms[0]
        }

    carry, history = in_blocks(
        run, (tracker.params, adam, lanes), cycles, cycle, "Training in closed loop"
    )
    return tracker.replace(params=carry[0]), history


def fit(sweeps: Sweeps, seed: int, options: Options) -> tuple[Recurrent, History]:
    """Train from scratch."""
    return train(untrained(sweeps, seed, options), sweeps, seed, options)


def fine_tune(
    tracker: Recurrent, sweeps: Sweeps, seed: int, options: Options
) -> tuple[Recurrent, History]:
    """Train on briefly. A pair that is new to the site starts with its nearest one's score."""
    fields = _site_fields(sweeps, np.asarray(tracker.known))
    known, old = np.asarray(fields["known"]), np.asarray(tracker.known)
    nearest = (tracker.grid.offset(known[:, None], old) ** 2).sum(axis=-1).argmin(axis=1)
    params = relisted(tracker.params, np.asarray(tracker.known_as)[known + 1], nearest)
    steps = max(_steps(sweeps, options) // 11, 128)
    brief = options.model_copy(
        update={"steps": steps, "learning_rate": 1.5 * options.learning_rate}
    )
    kept = {"params": params, "level_db": tracker.level_db}  # the network's inputs are against it
    return train(tracker.replace(**fields | kept), sweeps, seed + 1, brief)
