"""Candidate lookup, for each query. It also draws outputs/bench/lookup.png."""

import gc
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from harness import Row, Timing, main, row, timed
from inputs import Entries, munich_chart, uniform_chart
from lookup_peers import PEERS, Peer

from ccjax.report import style
from ccjax.table.table import Table, build, finder, lookup

SIZES = {"_1e3": 10**3, "_1e4": 10**4, "": 10**5, "_1e6": 10**6}
LOADS = 0.25, 0.5, 1, 2, 4, 8, 16
CHECKED = 2000


@jax.jit
def lookup_many(table: Table, queries: jax.Array) -> jax.Array:
    return jax.vmap(lambda point: lookup(table, point, table.reach)[0])(queries)


def ours(chart: Entries, buckets: int | None = None) -> Peer:
    weights = np.ones(len(chart.labels))
    table = build(chart.points, chart.labels, weights, chart.delta, buckets=buckets, spread=True)
    return Peer(finder(table, chart.delta), partial(lookup_many, table), np.asarray)


def check(chart: Entries, ways: dict[str, Peer]) -> None:
    """All give the same labels, but for the odd point on the very edge of the ball."""
    queries, answers = chart.queries[:CHECKED], []
    for way in ways.values():
        for found in (way.lists(way.batch(queries)), [way.one(*q) for q in queries.tolist()]):
            answers.append([sorted(x for x in np.asarray(f).tolist() if x >= 0) for f in found])
    for answer in answers:
        assert sum(a != b for a, b in zip(answer, answers[0], strict=True)) <= 2


def latencies(one: Callable[[float, float], Any], queries: np.ndarray) -> np.ndarray:
    """The median and the 99th percentile of single calls, each on a new query."""
    times, clock = [], time.perf_counter
    gc.disable()
    for x, y in queries[CHECKED:].tolist():
        began = clock()
        one(x, y)
        times.append(clock() - began)
    gc.enable()
    return np.quantile(times, [0.5, 0.99])


def compare(chart: Entries, suffix: str) -> Iterator[Row]:
    ways = {"ours": ours(chart)} | {name: make(chart) for name, make in PEERS.items()}
    check(chart, ways)
    single = {name: latencies(way.one, chart.queries) for name, way in ways.items()}
    for index, kind in enumerate(("lookup_one", "lookup_one_p99")):
        times = {name: Timing(float(both[index])) for name, both in single.items()}
        yield row(kind + suffix, times.pop("ours"), times)
    times = {name: timed(partial(way.batch, chart.queries), 9) for name, way in ways.items()}
    yield row("lookup_batch" + suffix, times.pop("ours"), times, len(chart.queries))


def draw(rows: dict[str, Row]) -> None:
    """The load factor of eq. 29 counts the occupied cells, which are the table's keys."""
    figure, (by_size, by_load) = style.panels(1, 2, (9.5, 3.5))
    single = [rows[f"lookup_one{suffix}"] for suffix in SIZES]
    by_size.loglog(SIZES.values(), [1e6 * r["ours_s"] for r in single], "ko-", label="ccjax")
    for name in PEERS:
        by_size.loglog(SIZES.values(), [1e6 * r["peers_s"][name] for r in single], ".-", label=name)
    by_size.set(xlabel="Entries", ylabel="One lookup (µs)")
    by_size.legend(frameon=False, fontsize=8, ncols=2)
    chart = uniform_chart(10**5)
    keys = round(chart.delta**-2)
    buckets = np.array([round(keys / load) for load in LOADS])
    micros = [1e6 * latencies(ours(chart, int(m)).one, chart.queries)[0] for m in buckets]
    comparisons = 1 + (keys - 1) / (2 * buckets)
    by_load.plot(LOADS, micros, "ko-", label="ccjax, which reads the whole chain")
    by_load.plot(LOADS, comparisons * micros[0] / comparisons[0], "--", label="eq. 29, scaled")
    by_load.set(xlabel="Load factor (cells for each bucket)", ylabel="One lookup (µs)", ylim=0)
    by_load.legend(frameon=False, fontsize=8)
    style.save(figure, Path("outputs/bench/lookup"))


def rows() -> list[Row]:
    found = [r for suffix, size in SIZES.items() for r in compare(uniform_chart(size), suffix)]
    draw({r["name"]: r for r in found})
    return [*found, *compare(munich_chart(), "_munich")]


if __name__ == "__main__":
    main(rows, __doc__)
