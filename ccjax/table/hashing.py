"""Cell keys and universal hashing (eq. 25–33), exact in 32 bits.

A cell has one coordinate for each axis. Those may be integers, or NumPy or JAX arrays.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

PRIME = 4_194_301  # the largest below 2²², so that a product with a byte fits in 30 bits
KEYED_AXES = 3  # a lookup reads two cells on each, so further axes are only compared
CELL_LIMIT = 2**15 - 2  # a coordinate and its neighbours then fit in two bytes


def cell_of(points: Any, cell_size: Any, shift: float = 0.0) -> Any:
    """Cells [axis, ...], counted from 0. The outermost are unbounded."""
    scaled = (points / cell_size - shift).clip(-CELL_LIMIT, CELL_LIMIT)
    return points.__array_namespace__().floor(scaled).astype(np.int32) + CELL_LIMIT


def cell_key(cell: Iterable[Any]) -> list[Any]:
    """A key that is distinct for each cell (in place of eq. 26): two bytes for each axis."""
    return [byte for coordinate in cell for byte in (coordinate >> 8, coordinate & 255)]


def draw_hash(seed: int, axes: int) -> tuple[int, ...]:
    """A member of the family (eq. 33): a factor c for each byte of the key, then the offset d."""
    size = 2 * min(axes, KEYED_AXES) + 1
    return tuple(np.random.default_rng(seed).integers(1, PRIME, size).tolist())


def universal_hash(
    key: Sequence[Any], factors: Sequence[int], buckets: int, prime: int = PRIME
) -> Any:
    """((c · key + d) mod s) mod m (eq. 32), with the key as a vector of bytes."""
    total = factors[-1]
    for byte, factor in zip(key, factors):  # noqa: B905
        total = (total + byte * factor) % prime
    return total % buckets
