"""Building the table, and inserting one entry."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
from harness import Row, main, row, timed
from inputs import Entries, munich_chart, uniform_chart
from scipy.spatial import cKDTree

from ccjax.table.table import Table, build, insert, lookup

INSERTED = 2000


@partial(jax.jit, donate_argnames="table")
def insert_all(table: Table, points: jax.Array) -> Table:
    return jax.lax.scan(lambda t, point: (insert(t, point, 7, 1.0), None), table, points)[0]


def compare(chart: Entries, name: str) -> Iterator[Row]:
    tree = timed(partial(cKDTree, chart.points, balanced_tree=False, compact_nodes=False))
    make = partial(build, chart.points, chart.labels, np.ones(len(chart.labels), "f4"), chart.delta)
    for kind, spread in (("build", False), ("build_spread", True)):
        ours = timed(lambda spread=spread: (make(spread=spread),), 3)
        for query in chart.queries[:10]:
            found = np.asarray(jax.jit(lookup)(ours.result[0], query, chart.delta)[0])
            near = tree.result.query_ball_point(query, chart.delta)
            assert sorted(found[found >= 0]) == sorted(chart.labels[near])
        yield row(f"{kind}_{name}", ours, {"k-d tree": tree})
    tables = [make(spare=2)]

    def grow() -> tuple[Table]:
        tables.append(insert_all(tables.pop(), chart.queries[:INSERTED]))
        return (tables[0],)

    yield row(f"insert_{name}", timed(grow), {}, INSERTED)


def rows() -> Iterator[Row]:
    for power in (3, 5, 6):
        yield from compare(uniform_chart(10**power), f"1e{power}")
    yield from compare(munich_chart(), "munich")


if __name__ == "__main__":
    main(rows, __doc__)
