"""The multipath channel, and beam sweeps over it that never form its matrix (eq. 1, 6–9)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from ccjax.radio.arrays import array_response
from ccjax.radio.paths import Paths
from ccjax.settings import Radio


def channel_matrix(paths: Paths, radio: Radio, frequency_hz: float) -> Complex[Array, "slot rx tx"]:
    """H at the carrier (eq. 1). Directions are in each array's own frame."""
    tx = array_response(radio.tx, frequency_hz, jnp.asarray(paths.departure))
    rx = array_response(radio.rx, frequency_hz, jnp.asarray(paths.arrival))
    return jnp.einsum("sl,slr,slt->srt", paths.gain, rx, tx, precision="highest")


def _alignment(
    response: Complex[Array, "slot path element"], codewords: Complex[Array, "beam element"]
) -> Complex[Array, "slot path beam"]:
    """Γ of eq. 7."""
    return jnp.matmul(response, codewords.conj().T, precision="highest")


def sweep(
    paths: Paths,
    radio: Radio,
    frequency_hz: float,
    tx_codewords: Complex[Array, "tx tx_element"],
    rx_codewords: Complex[Array, "rx rx_element"],
) -> Float[Array, "slot tx rx"]:
    """Power gain of every pair of the given codewords, averaged over the band (eq. 8).

    Whole codebooks make a full sweep, and some of their rows a partial one. Over a flat band
    of width B, paths l and m interfere with the weight sinc(B (τ_l − τ_m)).
    """
    tx = _alignment(array_response(radio.tx, frequency_hz, paths.departure), tx_codewords)
    rx = _alignment(array_response(radio.rx, frequency_hz, paths.arrival), rx_codewords)
    rx *= paths.gain[..., None]
    if radio.bandwidth_hz == 0:
        return jnp.abs(_sum_over_paths(tx, rx) + 1j * _sum_over_paths(tx, -1j * rx)) ** 2
    one, other = np.triu_indices(paths.gain.shape[1])
    apart_s = paths.delay_s[:, one] - paths.delay_s[:, other]
    weight = jnp.sinc(radio.bandwidth_hz * apart_s) * np.where(one == other, 1, 2)
    tx, rx = (side[:, one] * side[:, other].conj() for side in (tx, rx))
    return jnp.maximum(_sum_over_paths(tx, rx * weight[..., None]), 0)


def _sum_over_paths(
    tx: Complex[Array, "slot term tx"], rx: Complex[Array, "slot term rx"]
) -> Float[Array, "slot tx rx"]:
    """Real part of Σ tx · rx, as one real product."""
    tx_parts = jnp.concatenate([tx.real, tx.imag], axis=1)
    rx_parts = jnp.concatenate([rx.real, -rx.imag], axis=1)
    return jnp.einsum("slt,slr->str", tx_parts, rx_parts, precision="highest")


def with_thermal_noise(key: PRNGKeyArray, snr: Float[Array, "*pair"]) -> Float[Array, "*pair"]:
    """|y|² of eq. 6 for one pilot, in units of the noise power."""
    real, imag = jax.random.normal(key, (2, *snr.shape)) * jnp.sqrt(0.5)
    return (jnp.sqrt(snr) + real) ** 2 + imag**2
