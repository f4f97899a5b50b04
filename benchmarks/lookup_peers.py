"""Other ways to find the labels within δ of a chart point."""

from collections import defaultdict, deque
from collections.abc import Callable
from math import floor
from typing import Any, NamedTuple

import faiss
import numpy as np
from inputs import Entries
from scipy.spatial import cKDTree


class Peer(NamedTuple):
    """`batch` answers in the peer's own form, and `lists` turns that into labels for the check."""

    one: Callable[[float, float], Any]
    batch: Callable[[np.ndarray], Any]
    lists: Callable[[Any], Any] = list


def _cells(chart: Entries, size: float) -> dict[tuple[int, int], list[tuple[float, float, int]]]:
    cell = np.floor(chart.points.astype(float) / size).astype(int)
    order, cells = np.lexsort(cell.T), defaultdict(list)  # so that a chain lies together in memory
    columns = (x[order].tolist() for x in (cell, chart.points, chart.labels))
    for key, point, label in zip(*columns, strict=True):
        cells[tuple(key)].append((*point, label))
    return dict(cells)


def _in_a_loop(one: Callable[[float, float], Any]) -> Peer:
    return Peer(one, lambda queries: [one(x, y) for x, y in queries.tolist()])


def chained_dict(chart: Entries) -> Peer:
    """The paper's chained hash, on cells 2δ wide so that four of them suffice."""
    size, squared = 2 * chart.delta, chart.delta**2
    chain = _cells(chart, size).get

    def one(x: float, y: float) -> list[int]:
        i, j = floor(x / size - 0.5), floor(y / size - 0.5)
        return [
            label
            for cell in ((i, j), (i + 1, j), (i, j + 1), (i + 1, j + 1))
            for u, v, label in chain(cell, ())
            if (u - x) * (u - x) + (v - y) * (v - y) <= squared
        ]

    return _in_a_loop(one)


def breadth_first(chart: Entries) -> Peer:
    """A search outwards over a raster of cells δ wide, which stops one cell away."""
    size, squared = chart.delta, chart.delta**2
    chain = _cells(chart, size).get

    def one(x: float, y: float) -> list[int]:
        a, b = home = floor(x / size), floor(y / size)
        queue, seen, found = deque([home]), {home}, []
        while queue:
            i, j = cell = queue.popleft()
            for u, v, label in chain(cell, ()):
                if (u - x) * (u - x) + (v - y) * (v - y) <= squared:
                    found.append(label)
            for near in ((i + 1, j), (i - 1, j), (i, j + 1), (i, j - 1)):
                if near not in seen and -2 < near[0] - a < 2 and -2 < near[1] - b < 2:
                    seen.add(near)
                    queue.append(near)
        return found

    return _in_a_loop(one)


def kd_tree(chart: Entries) -> Peer:
    """In a batch, a bounded search for the nearest few is faster than a search of the ball."""
    tree, labels = cKDTree(chart.points), np.r_[chart.labels, -1]
    most = int(tree.query_ball_point(chart.queries, chart.delta, return_length=True).max())

    def batch(queries: np.ndarray) -> np.ndarray:
        return labels[tree.query(queries, most, distance_upper_bound=chart.delta, workers=-1)[1]]

    return Peer(lambda x, y: labels[tree.query_ball_point((x, y), chart.delta)], batch)


def faiss_lists(chart: Entries) -> Peer:
    """Inverted lists on a grid of centroids, of which the nearest four cover any δ-ball."""
    low, span = chart.points.min(axis=0), np.ptp(chart.points, axis=0).max()
    across = int(np.clip(len(chart.points) ** 0.25 * 1.5, 1, max(span / chart.delta / 4, 1)))
    centroids = faiss.IndexFlatL2(2)
    centroids.add(
        np.float32(low + (np.indices((across,) * 2).reshape(2, -1).T + 0.5) * span / across)
    )
    index = faiss.IndexIVFFlat(centroids, 2, across**2)
    index.add_with_ids(chart.points, chart.labels.astype("i8"))
    index.nprobe = 4

    def batch(queries: np.ndarray) -> Any:
        return index.range_search(queries, chart.delta**2)

    return Peer(
        lambda x, y: batch(np.array([[x, y]], "f4"))[2],
        batch,
        lambda found: np.split(found[2], found[0][1:-1].astype(int)),
    )


PEERS = {"dict": chained_dict, "BFS": breadth_first, "k-d tree": kd_tree, "FAISS": faiss_lists}
