import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ccjax.radio.arrays import dft_codebook, element_positions, sector_gain_db, steering_vector
from ccjax.radio.beams import Grid, dft_side
from ccjax.radio.channel import channel_matrix, sweep, with_thermal_noise
from ccjax.radio.paths import Paths, to_direction
from ccjax.settings import Panel, Radio

HZ = 26e9


def random_paths(slots=3, count=4):
    rng = np.random.default_rng(0)
    gain = rng.normal(size=(slots, count)) + 1j * rng.normal(size=(slots, count))
    ends = [to_direction(*rng.uniform(-1, 1, (2, slots, count))) for _ in range(2)]
    return Paths(*map(jnp.asarray, (gain, rng.uniform(0, 3e-8, (slots, count)), *ends)))


def test_a_linear_array_follows_equation_2():
    response = steering_vector(
        element_positions(Panel(columns=8), HZ),
        jnp.asarray(to_direction(np.array(0.4), np.array(0.0))),
    )
    expected = np.exp(1j * np.pi * np.arange(8) * np.sin(0.4)) / np.sqrt(8)
    np.testing.assert_allclose(response * np.exp(-1j * np.angle(response[0])), expected, atol=1e-6)


def test_the_codebook_is_the_dft_in_angle_order():
    dft = np.fft.fftshift(np.fft.ifft(np.eye(8), norm="ortho"), axes=0)
    np.testing.assert_allclose(
        np.abs(dft_codebook(Panel(columns=8)) @ dft.conj().T), np.eye(8), atol=1e-6
    )


@pytest.mark.parametrize(
    "panel", [Panel(columns=8, oversampling=2), Panel(rows=3, columns=5, spacing_m=0.008)]
)
def test_each_beam_peaks_at_its_stated_angles(panel):
    side = dft_side(panel, HZ)
    aim = jnp.asarray(to_direction(np.deg2rad(side.azimuth_deg), np.deg2rad(side.elevation_deg)))
    gain = (steering_vector(element_positions(panel, HZ), aim) * dft_codebook(panel).conj()).sum(1)
    np.testing.assert_allclose(np.abs(gain), 1, atol=1e-5)


def test_each_wide_beam_is_strongest_over_its_own_narrow_beams():
    panel, grid = Panel(columns=64), Grid((1, 64, 1, 1), True)
    overlap = np.abs(dft_codebook(panel) @ dft_codebook(panel, (1, int(grid.sector[1]))).conj().T)
    np.testing.assert_array_equal(overlap.argmax(axis=1), np.arange(64) // 8)


def test_the_sector_element_matches_its_table():
    directions = to_direction(np.deg2rad([0, 32.5, 0, 180]), np.deg2rad([0, 0, 32.5, 0]))
    np.testing.assert_allclose(sector_gain_db(jnp.asarray(directions)), [8, 5, 5, -22], atol=1e-4)


@pytest.mark.parametrize("bandwidth_hz", [0, 100e6])
def test_a_sweep_equals_the_channel_matrix_averaged_over_the_band(bandwidth_hz):
    radio = Radio(
        tx=Panel(rows=2, columns=4, element="tr38901"),
        rx=Panel(columns=3),
        bandwidth_hz=bandwidth_hz,
    )
    paths, f, w = random_paths(), dft_codebook(radio.tx), dft_codebook(radio.rx)

    def power(offset_hz):
        gain = paths.gain * jnp.exp(-2j * np.pi * offset_hz * paths.delay_s)
        h = channel_matrix(paths._replace(gain=gain), radio, HZ)
        return jnp.abs(jnp.einsum("ri,sij,tj->str", w.conj(), h, f.conj())) ** 2

    expected = jax.vmap(power)(((jnp.arange(500) + 0.5) / 500 - 0.5) * bandwidth_hz).mean(axis=0)
    full = sweep(paths, radio, HZ, f, w)
    np.testing.assert_allclose(full, expected, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(sweep(paths, radio, HZ, f[2:5], w[:1]), full[:, 2:5, :1], atol=1e-4)


def test_a_noisy_probe_is_noncentral_chi_squared():
    readings = with_thermal_noise(jax.random.key(0), jnp.full(5000, 3.0))
    assert stats.kstest(2 * np.asarray(readings), stats.ncx2(2, 6).cdf).pvalue > 0.01
