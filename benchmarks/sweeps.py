"""Full sweeps from paths, for each slot."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
import sionna_peer
from harness import Row, main, row, timed
from inputs import JOB

from ccjax.radio.arrays import dft_codebook, element_positions
from ccjax.radio.channel import sweep
from ccjax.radio.paths import Paths
from ccjax.raytrace import scenes
from ccjax.runs.source import load_survey
from ccjax.settings import Panel, Radio

HZ = JOB.scene.frequency_hz
PANEL = Panel(rows=4, columns=16)
RADIOS = {1024: Radio(), 4096: Radio(tx=PANEL, rx=PANEL)}
SUBCARRIERS = 64
GAIN = 1e5  # keeps the squares of weak paths inside float32


@partial(jax.jit, static_argnames="radio")
def ours(paths: Paths, radio: Radio) -> jax.Array:
    return sweep(paths, radio, HZ, dft_codebook(radio.tx), dft_codebook(radio.rx))


def with_numpy(radio: Radio) -> Any:
    """The same sums in the path domain and in single precision."""
    ends = [
        (
            np.asarray(element_positions(end, HZ)).T * np.float32(2 * np.pi),
            np.conj(dft_codebook(end)).T,
        )
        for end in (radio.tx, radio.rx)
    ]

    def beams(direction: np.ndarray, positions: np.ndarray, book: np.ndarray) -> np.ndarray:
        phase = direction.reshape(-1, 3) @ positions
        return ((np.cos(phase) + 1j * np.sin(phase)) @ book).reshape(*direction.shape[:2], -1)

    def run(paths: Paths) -> np.ndarray:
        tx = beams(paths.departure, *ends[0])
        rx = beams(paths.arrival, *ends[1]) * paths.gain[..., None]
        if not radio.bandwidth_hz:
            return np.abs(np.einsum("slt,slr->str", tx, rx, optimize=True)) ** 2
        i, j = np.triu_indices(tx.shape[1])
        weight = np.sinc(radio.bandwidth_hz * (paths.delay_s[:, i] - paths.delay_s[:, j]))
        weight = np.float32(weight * np.where(i == j, 1, 2))[..., None]
        terms = tx[:, i] * tx[:, j].conj(), rx[:, i] * rx[:, j].conj() * weight
        return np.einsum("slt,slr->str", *terms, optimize=True).real

    return run


def with_sionna(found: Any, radio: Radio) -> Any:
    """The frequency response at SUBCARRIERS points of the band, times the codebooks."""
    count = SUBCARRIERS if radio.bandwidth_hz else 1
    offsets_hz = (np.arange(count, dtype="f4") + 0.5 - count / 2) / count * radio.bandwidth_hz
    # Sionna numbers elements column by column, from the top.
    tx, rx = (
        np.conj(dft_codebook(p))
        .reshape(-1, p.rows, p.columns)[:, ::-1]
        .swapaxes(1, 2)
        .reshape(-1, p.rows * p.columns)
        for p in (radio.tx, radio.rx)
    )

    def run() -> np.ndarray:
        response = found.cfr(offsets_hz, normalize_delays=False, out_type="numpy")[:, :, 0, :, 0]
        beams = np.einsum("srtf,at,br->sabf", response, GAIN * tx, rx, optimize=True)
        return (beams.real**2 + beams.imag**2).mean(axis=-1)

    return run


def assert_same(got: Any, expected: Any, tolerance: float) -> None:
    error = np.abs(np.asarray(got) - expected).max(axis=(1, 2)) / expected.max(axis=(1, 2))
    assert np.median(error) < tolerance, error


def rows() -> Iterator[Row]:
    survey = load_survey(JOB)
    shipped = survey.simulation.paths._replace(gain=survey.simulation.paths.gain * GAIN)
    lit = np.random.default_rng(0).permutation(np.flatnonzero(shipped.gain[:, 0]))
    scene, position_m = scenes.load_scene(JOB.scene), survey.position_m[lit[:32]]
    live = sionna_peer.as_paths(sionna_peer.solve(scene, position_m))
    live = jax.tree.map(np.asarray, jax.device_put(live._replace(gain=live.gain * GAIN)))
    for pairs, wideband in RADIOS.items():
        for end in ("tx", "rx"):
            panel = getattr(wideband, end)
            shape = {"num_rows": panel.rows, "num_cols": panel.columns}
            setattr(
                scene,
                f"{end}_array",
                scenes.rt.PlanarArray(**shape, pattern="iso", polarization="V"),
            )
        found = sionna_peer.solve(scene, position_m)
        for band, radio in (
            ("band", wideband),
            ("tone", wideband.model_copy(update={"bandwidth_hz": 0})),
        ):
            mine, theirs = timed(partial(ours, live, radio)), timed(with_sionna(found, radio), 2)
            assert_same(mine.result, theirs.result, 0.01)
            yield row(f"sweep_{pairs}_{band}_sionna", mine, {"Sionna": theirs}, len(position_m))
            for slots in (16, 256):
                paths = shipped.take(lit[:slots])
                mine, theirs = (
                    timed(f, 15)
                    for f in (partial(ours, paths, radio), partial(with_numpy(radio), paths))
                )
                assert_same(mine.result, theirs.result, 1e-4)
                yield row(f"sweep_{pairs}_{band}_{slots}_slots", mine, {"NumPy": theirs}, slots)


if __name__ == "__main__":
    main(rows, __doc__)
