import numpy as np
from scipy.spatial.transform import Rotation

from ccjax.radio.beams import Grid, dft_side, realign, rotation
from ccjax.radio.motion import screen_amplitude
from ccjax.settings import Panel


def test_neighbours_wrap_only_in_a_dft_codebook():
    left = np.array([0, -1, 0, 0])
    assert Grid((1, 4, 1, 2), True).move(np.array(1), left) == 7
    assert Grid((1, 4, 1, 2), False).move(np.array(1), left) == -1
    assert Grid((1, 4, 1, 2), True).move(np.array(-1), left) == -1


def test_the_nearest_offsets_of_a_small_grid_reach_each_pair_once():
    grid = Grid((1, 4, 1, 2), True)
    pairs = grid.move(np.array(5), grid.nearest_offsets(100))
    assert pairs[0] == 5
    assert sorted(pairs) == list(range(8))


def test_rotation_matches_scipy():
    np.testing.assert_allclose(
        rotation(0.3, -0.5, 1.1),
        Rotation.from_euler("ZYX", [0.3, -0.5, 1.1]).as_matrix(),
        atol=1e-12,
    )


def test_realigning_undoes_a_turn():
    side = dft_side(Panel(columns=32), 26e9)
    beam = realign(side, rotation(np.deg2rad(20)))[12:24]
    np.testing.assert_allclose(side.azimuth_deg[beam], side.azimuth_deg[12:24] - 20, atol=2.3)
    planar = dft_side(Panel(rows=4, columns=16, spacing_m=0.0054), 26e9)
    np.testing.assert_array_equal(realign(planar, np.eye(3)), np.arange(64))
    assert sorted(realign(planar, rotation(0.5, 0.3))) == list(range(64))


def test_a_screen_blocks_a_ray_and_halves_it_at_its_edge():
    arrival = np.tile([1.0, 0, 0], (4, 1, 1))
    offsets = np.array([[3, 0], [3, 25.0], [3, 80], [-3, 0]])
    behind, edge, beside, past = screen_amplitude(arrival, offsets, np.array([50.0, 50]), 0.001)[
        :, 0
    ]
    assert behind < 0.02
    np.testing.assert_allclose([edge, beside, past], [0.5, 1, 1], atol=0.02)
