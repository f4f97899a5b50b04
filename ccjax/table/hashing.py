"""Cell keys and universal hashing (eq. 25–33), exact in 32 bits, for NumPy and JAX arrays."""

from typing import Any

import numpy as np

PRIME = 4_194_301  # the largest below 2²², so that a product with a byte fits in 31 bits
KEYED_AXES = 3
CELL_LIMIT = 2**15 - 1


def cell_of(points: Any, cell_size: Any, shift: float = 0.0) -> Any:
    """Integer cell [..., axis] on the first KEYED_AXES axes. The outermost cells are unbounded."""
    scaled = (points[..., :KEYED_AXES] / cell_size - shift).clip(-CELL_LIMIT, CELL_LIMIT - 1)
    return points.__array_namespace__().floor(scaled).astype(np.int32)


def cell_key(cell: Any) -> Any:
    """A key that is distinct for each cell (in place of eq. 26): two bytes for each axis."""
    unsigned = cell + (CELL_LIMIT + 1)
    return cell.__array_namespace__().concat([unsigned // 256, unsigned % 256], axis=-1)


def draw_hash(seed: int, axes: int) -> np.ndarray:
    """A member of the family (eq. 33): a factor c for each byte of the key, then the offset d."""
    size = 2 * min(axes, KEYED_AXES) + 1
    return np.random.default_rng(seed).integers(1, PRIME, size).astype(np.int32)


def universal_hash(key: Any, factors: Any, buckets: int, prime: int = PRIME) -> Any:
    """((c · key + d) mod s) mod m (eq. 32), with the key as a vector of bytes."""
    return ((key * factors[:-1] % prime).sum(-1, dtype=np.int32) + factors[-1]) % prime % buckets
