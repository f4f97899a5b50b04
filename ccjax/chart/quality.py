"""How well a chart keeps the layout of the true positions."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.manifold import trustworthiness

SAMPLE = 2000  # the measures compare all pairs of points, so their number is bounded
NEIGHBOUR_SHARE = 0.05  # of the points: the usual choice in channel charting


def kruskal_stress(position: np.ndarray, chart: np.ndarray) -> float:
    """Relative error of the chart's distances at their best scale: 0 is perfect, 1 is worst."""
    true, charted = pdist(position), pdist(chart)
    cosine = true @ charted / max(np.linalg.norm(true) * np.linalg.norm(charted), 1e-30)
    return float(np.sqrt(max(1 - cosine**2, 0)))


def chart_quality(position: np.ndarray, chart: np.ndarray) -> dict[str, float]:
    """Trustworthiness, continuity and stress on up to SAMPLE points."""
    at = np.random.default_rng(0).permutation(len(position))[:SAMPLE]
    position, chart = position[at], chart[at]
    k = max(int(NEIGHBOUR_SHARE * len(at)), 1)
    return {
        "trustworthiness": float(trustworthiness(position, chart, n_neighbors=k)),
        "continuity": float(trustworthiness(chart, position, n_neighbors=k)),
        "kruskal_stress": kruskal_stress(position, chart),
    }
