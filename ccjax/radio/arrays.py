"""Array responses and codebooks (eq. 2–5). An array faces +x, with rows along y."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from ccjax.radio.beams import dft_frequencies, spacing_wavelengths
from ccjax.settings import Panel


def element_positions(panel: Panel, frequency_hz: float) -> Float[Array, "element 3"]:
    """Positions in wavelengths about the centre, row by row from the bottom, by rising y."""
    centred = [np.arange(n) - (n - 1) / 2 for n in (panel.rows, panel.columns)]
    z, y = (grid.ravel() for grid in np.meshgrid(*centred, indexing="ij"))
    return jnp.asarray(np.column_stack([0 * y, y, z]) * spacing_wavelengths(panel, frequency_hz))


def steering_vector(
    positions: Float[Array, "element 3"], direction: Float[Array, "*batch 3"]
) -> Complex[Array, "*batch element"]:
    """Unit-norm response to a plane wave (eq. 4). Positions are in wavelengths."""
    phase = 2 * jnp.pi * jnp.matmul(direction, positions.T, precision="highest")
    return (jnp.cos(phase) + 1j * jnp.sin(phase)) / jnp.sqrt(len(positions))


def sector_gain_db(direction: Float[Array, "*batch 3"]) -> Float[Array, "*batch"]:
    """Gain of the sector element in Table 7.3-1 of TR 38.901."""
    x, y, z = jnp.moveaxis(direction, -1, 0)
    azimuth, elevation = jnp.arctan2(y, x), jnp.arctan2(z, jnp.hypot(x, y))
    return 8 - jnp.minimum(12 * (azimuth**2 + elevation**2) / jnp.deg2rad(65) ** 2, 30)


def array_response(
    panel: Panel, frequency_hz: float, direction: Float[Array, "*batch 3"]
) -> Complex[Array, "*batch element"]:
    """What each element receives from `direction`, relative to an isotropic one at the centre."""
    response = steering_vector(element_positions(panel, frequency_hz), direction)
    response *= jnp.sqrt(response.shape[-1])
    if panel.element == "tr38901":
        response *= 10 ** (sector_gain_db(direction)[..., None] / 20)
    return response


def _axis_codebook(elements: int, beams: int, group: int) -> np.ndarray:
    frequency = dft_frequencies(beams)[::group] + (group - 1) / (2 * beams)
    active = np.arange(elements) < len(frequency)
    phase = np.outer(frequency, np.arange(elements) - (elements - 1) / 2)
    return active * np.exp(2j * np.pi * phase) / np.sqrt(active.sum())


def dft_codebook(panel: Panel, group: tuple[int, int] = (1, 1)) -> Complex[Array, "beam element"]:
    """Unit-norm DFT codewords in angle order (eq. 3). An array applies their conjugates.

    A `group` above one gives wide beams, each covering that many beams in elevation and
    azimuth, by leaving elements off.
    """
    axes = zip((panel.rows, panel.columns), panel.beam_shape, group, strict=True)
    return jnp.asarray(np.kron(*(_axis_codebook(*axis) for axis in axes)), jnp.complex64)
