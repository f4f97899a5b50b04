import numpy as np
import pytest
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
    arrival, endless = np.tile([1.0, 0, 0], (4, 1, 1)), np.full((4, 1), np.inf)
    centres = np.array([[3, 0, 0], [3, 25.0, 0], [3, 80, 0], [-3, 0, 0]])
    behind, edge, beside, past = screen_amplitude(arrival, endless, centres, (50.0, 50.0), 0.001)[
        :, 0
    ]
    assert behind < 0.02
    np.testing.assert_allclose([edge, beside, past], [0.5, 1, 1], atol=0.02)


@pytest.mark.parametrize("direct", [False, True])
def test_a_screen_follows_the_standards_equation(direct):
    """TR 38.901 eq. 7.6-29 and 7.6-30, for a person 6 m along a level ray of 8 m."""
    wavelength_m, sums = 0.0115, []
    for edges_m in ((0.15 + 0.05, 0.15 - 0.05), (1.7 - 1.5, 1.5)):
        d1, d2 = np.hypot(6, edges_m), np.hypot(2, edges_m)
        detour_m = d1 + d2 - 8 if direct else d1 - 6
        sums.append((np.arctan(np.pi / 2 * np.sqrt(np.pi / wavelength_m * detour_m)) / np.pi).sum())
    arrival, direct_m = np.array([[[1.0, 0, 0]]]), np.array([[8 if direct else np.inf]])
    centre_m = np.array([[6, 0.05, 1.7 / 2 - 1.5]])
    ours = screen_amplitude(arrival, direct_m, centre_m, (0.3, 1.7), wavelength_m)
    assert ours[0, 0] == pytest.approx(1 - np.prod(sums))
