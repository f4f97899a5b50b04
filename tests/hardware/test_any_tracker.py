"""Every tracker that needs only probes exports. Export itself checks each call against JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ccjax.deploy.flat_step import FlatStep
from ccjax.deploy.graphs import step_graphs
from ccjax.deploy.replay import replay
from ccjax.hardware.onnx_engines import OnnxEngine
from ccjax.native.build import Build
from ccjax.native.engine import NativeEngine
from ccjax.native.guards import CannotBecomeC
from ccjax.native.protocol import sizes_of
from ccjax.runs.fitting import fit
from ccjax.settings import Data, Job, Panel, Radio
from ccjax.survey.sweeps import REPORTED
from ccjax.trackers import step
from ccjax.trackers.contract import Tracker, basics
from ccjax.trackers.registry import recipes

BEAMS = 16, 4
QUICK = {"bfs": {"steps": 20, "hidden": 32}, "lstm": {"steps": 20}}
ABOUT = {"version": 2, "knobs": {"feedback_delay": 0}}


class Eclectic(Tracker):
    """It sorts, loops, branches and draws, leaves gaps in its rounds, and learns from sweeps."""

    def start(self):
        return jnp.zeros(self.grid.pairs)

    def new_site(self):
        return {"wins": jnp.zeros(self.grid.pairs), "flag": jnp.bool(False)}

    def smoothed(self, merit):
        return jax.lax.fori_loop(0, 3, lambda _, x: 0.8 * x + 0.2 * jnp.roll(x, 1), merit)

    def propose(self, knobs, link, memory, position_m):
        key = jax.random.fold_in(jax.random.key(0), link.slot)
        merit = self.smoothed(memory + self.site["wins"]) + jax.random.uniform(key, memory.shape)
        merit = jax.lax.cond(self.site["flag"], jnp.sqrt, jnp.cumsum, jnp.abs(merit))
        best = jnp.argsort(-merit)[:6] + jnp.searchsorted(jnp.arange(4.0), merit[0]) // 8
        return memory, jnp.where(jnp.arange(6) == 2, -1, best)

    def observe(self, knobs, link, memory, seen):
        memory = memory.at[seen.pair[3]].set(seen.power_db[3] / 100)
        return super().observe(knobs, link, memory, seen)

    def learn(self, link, memory, seen):
        return {"wins": self.site["wins"].at[link.pair].add(1), "flag": ~self.site["flag"]}


class Unbounded(Eclectic):
    def smoothed(self, merit):
        return jax.lax.while_loop(lambda x: x.max() > 0.5, lambda x: x / 2, merit)


@pytest.fixture(scope="module")
def sweeps(paths_file, sweep_site):
    radio = Radio(tx=Panel(columns=BEAMS[0]), rx=Panel(columns=BEAMS[1]))
    return sweep_site(Job(data=Data(path=str(paths_file)), radio=radio))[0]


@pytest.fixture(scope="module")
def routes(sweeps):
    return [sweeps.book.as_surveyed(np.asarray(sweeps.data.reading[:48]) / 100)]


def flattened(tracker, sweeps):
    setting = {key: x[len(x) * 2 // 3] for key, x in step.ladders(tracker, True).items()}
    setting |= {"period": 6, "max_rounds": 2, "feedback_delay": 0}
    flat = FlatStep(tracker, sweeps.book, setting)
    graphs, start = step_graphs(flat), flat.start()
    return flat, Build(graphs, sizes_of(BEAMS, REPORTED, start)), start


@pytest.mark.parametrize(
    "name", ["markov", "neighbour", "lstm", "ekf", "bfs", "hold", "exhaustive", Eclectic]
)
def test_its_c_agrees_with_jax(name, sweeps, routes, unoptimised):
    if isinstance(name, str):
        tracker, _ = fit(recipes([name], QUICK)[name], sweeps, 0)
    else:
        tracker = name(**basics(sweeps))
    flat, build, start = flattened(tracker, sweeps)
    checked = replay(ABOUT, NativeEngine(build, start), flat, routes)
    assert checked.steps >= 48 and checked.ties <= 2


def test_a_loop_with_no_bound_runs_on_onnx_runtime(sweeps, routes):
    flat, build, start = flattened(Unbounded(**basics(sweeps)), sweeps)
    with pytest.raises(CannotBecomeC, match="'Loop'"):
        build.library()
    checked = replay(ABOUT, OnnxEngine(build.graphs, start, BEAMS, REPORTED), flat, routes)
    assert checked.steps >= 48 and checked.ties <= 2
