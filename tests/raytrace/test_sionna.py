"""Against Sionna's own solver, run for real."""

import numpy as np
import pytest

from ccjax.radio.arrays import dft_codebook
from ccjax.radio.beams import rotation
from ccjax.radio.channel import channel_matrix, sweep
from ccjax.radio.paths import Paths, to_direction
from ccjax.raytrace import chains, routes, scenes, solver
from ccjax.raytrace.scenes import rt
from ccjax.settings import Panel, Radio, Scene

SETTINGS = Scene()
BEARING = np.deg2rad(SETTINGS.bearing_deg)


@pytest.fixture(scope="module")
def city():
    scene = scenes.load_scene(SETTINGS)
    return scene, chains.find_chains(scene, SETTINGS.site_m, SETTINGS.rays, SETTINGS.depth)


def sionna_paths(positions, radio=None, yaws=(0.0, 0.0)):
    scene = scenes.load_scene(SETTINGS)
    for end in ("tx", "rx") if radio else ():
        panel = getattr(radio, end)
        spacing = panel.spacing_m / float(scene.wavelength[0])
        pattern = "iso" if panel.element == "isotropic" else panel.element
        array = rt.PlanarArray(
            num_rows=panel.rows,
            num_cols=panel.columns,
            vertical_spacing=spacing,
            horizontal_spacing=spacing,
            pattern=pattern,
            polarization="V",
        )
        setattr(scene, f"{end}_array", array)
    scene.add(rt.Transmitter("site", list(SETTINGS.site_m), [float(yaws[0]), 0, 0]))
    for index, position in enumerate(positions):
        scene.add(rt.Receiver(f"r{index}", position.tolist(), [float(yaws[1]), 0, 0]))
    return rt.PathSolver(deterministic=True)(scene, samples_per_src=300_000)


def as_ours(found):
    gain, delay_s = found.cir(normalize_delays=False, out_type="numpy")
    ends = (found.phi_t, found.theta_t), (found.phi_r, found.theta_r)
    directions = [
        to_direction(phi.numpy()[:, 0], np.pi / 2 - theta.numpy()[:, 0]) for phi, theta in ends
    ]
    return Paths(gain[:, 0, 0, 0, :, 0], delay_s[:, 0], *directions)


def in_body_frames(paths, yaws=(BEARING, BEARING + np.pi)):
    import jax.numpy as jnp

    turned = paths.departure @ rotation(yaws[0]), paths.arrival @ rotation(yaws[1])
    return Paths(*map(jnp.asarray, (paths.gain, paths.delay_s, *turned)))


def power_db(paths):
    radio = Radio()
    scaled = in_body_frames(paths._replace(gain=paths.gain * 10 ** (117 / 20)))
    snr = sweep(scaled, radio, 26e9, dft_codebook(radio.tx), dft_codebook(radio.rx))
    return 10 * np.log10(np.asarray(snr).reshape(len(snr), -1) + 1e-9)


@pytest.fixture(scope="module")
def lit(munich):
    return munich.position_m[munich.line_of_sight][::9000][:6]


def test_channel_matrices_match_sionnas(lit):
    radio = Radio(
        tx=Panel(rows=4, columns=16, spacing_m=0.0054, element="tr38901"),
        rx=Panel(rows=2, columns=3, spacing_m=0.007),
    )
    yaws = 1.2, -2.0
    ours = np.asarray(channel_matrix(in_body_frames(as_ours(sionna_paths(lit)), yaws), radio, 26e9))
    theirs = sionna_paths(lit, radio, yaws).cir(normalize_delays=False, out_type="numpy")[0]
    # Sionna numbers elements column by column, from the top.
    rx, tx = (
        np.arange(p.rows * p.columns).reshape(p.columns, p.rows).T[::-1].ravel()
        for p in (radio.rx, radio.tx)
    )
    theirs = theirs.sum(axis=(2, 4, 5))[:, rx][:, :, tx]
    assert np.abs(ours - theirs).max() < 2e-5 * np.abs(theirs).max()


def test_we_find_every_path_that_sionna_finds(city, munich):
    positions = munich.position_m[::4001]
    ours, theirs = solver.solve(*city, positions), as_ours(sionna_paths(positions))
    same = np.abs(theirs.delay_s[:, :, None] - ours.delay_s[:, None]) < 1e-11
    same &= np.linalg.norm(theirs.departure[:, :, None] - ours.departure[:, None], axis=-1) < 1e-3
    matched = (same * np.abs(ours.gain)[:, None]).sum(axis=2)
    assert (theirs.gain != 0).sum() > 100
    np.testing.assert_allclose(
        matched[theirs.gain != 0], np.abs(theirs.gain[theirs.gain != 0]), rtol=0.01
    )


def test_a_position_gets_the_same_paths_alone_as_in_a_batch(city, lit):
    alone, batch = solver.solve(*city, lit[2:3]), solver.solve(*city, lit)
    np.testing.assert_allclose(
        alone.gain[0, alone.gain[0] != 0], batch.gain[2, batch.gain[2] != 0], rtol=1e-5
    )


def test_the_shipped_trace_serves_the_best_pair_of_a_new_trace(city, munich):
    at = np.flatnonzero(munich.route % 40 == 0)
    true_db = power_db(solver.solve(*city, munich.position_m[at]))
    shipped = power_db(munich.simulation.paths.take(at)).argmax(axis=1)
    assert (true_db.max(axis=1) - true_db[np.arange(len(at)), shipped] <= 0.1).mean() >= 0.995


def test_routes_are_those_shipped_and_stay_out_of_buildings(city, munich):
    scene = city[0]
    drawn = routes.draw_route(scene, routes.find_streets(scene, SETTINGS), SETTINGS, 7)
    np.testing.assert_allclose(drawn, munich.position_m[munich.route == 7], atol=1e-3)
    follows = np.diff(munich.route) == 0
    start, end = munich.position_m[:-1][follows], munich.position_m[1:][follows]
    assert not scenes.blocked(scene, start, end).any()
    assert scenes.blocked(scene, start, np.add(start, [0, 0, 200])).mean() < 0.002
    steps = np.linalg.norm(end - start, axis=1)
    assert np.quantile(steps, 0.001) + 0.01 >= 0.5 and steps.max() <= 1.201
