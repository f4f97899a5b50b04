"""The beam book as CSV, with the phases that an array's shifters should be loaded with."""

import jax.numpy as jnp
import numpy as np
import pandas as pd

from ccjax.base.errors import InputError
from ccjax.radio.arrays import dft_codebook, element_positions, steering_vector
from ccjax.radio.beams import BeamBook, Side, linear_side
from ccjax.radio.paths import to_direction
from ccjax.settings import CARRIER_HZ, PHASE_BITS, Panel, Radio


def quantise(codewords: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Phases in degrees to apply at each element, and each beam's loss in dB from rounding them."""
    step = 2 * np.pi / 2**bits
    wanted = -np.angle(codewords * codewords[:, :1].conj())
    applied = np.round(wanted / step) % 2**bits * step
    gain = np.abs(np.exp(1j * (applied - wanted)).mean(axis=1))
    return np.rad2deg(applied), np.abs(20 * np.log10(gain))


def _codewords(side: Side, panel: Panel, frequency_hz: float, dft: bool) -> np.ndarray:
    if dft:
        return np.asarray(dft_codebook(panel))
    if panel.rows == 1 and side.shape[0] > 1:
        raise InputError("radio: one row of elements cannot steer the beam book's elevations")
    aim = to_direction(np.deg2rad(side.azimuth_deg), np.deg2rad(side.elevation_deg))
    return np.asarray(steering_vector(element_positions(panel, frequency_hz), jnp.asarray(aim)))


def _angles_known(book: BeamBook, side: Side) -> bool:
    """A measured end that no beam book lists has only the angles of a line, which stand in."""
    stand_ins = linear_side(len(side.id)).azimuth_deg
    return book.wrap or len(side.id) == 1 or not np.array_equal(side.azimuth_deg, stand_ins)


def beam_table(
    book: BeamBook,
    radio: Radio | None = None,
    frequency_hz: float = CARRIER_HZ,
    bits: int = PHASE_BITS,
) -> pd.DataFrame:
    """A row for each beam. Phases need its angles, and the arrays' geometry in `radio`."""
    tables = []
    for end, side in (("tx", book.tx), ("rx", book.rx)):
        names = "index", "id", "azimuth_deg", "elevation_deg"
        table = pd.DataFrame({"side": end} | {name: getattr(side, name) for name in names})
        if not _angles_known(book, side):
            table[["azimuth_deg", "elevation_deg"]] = np.nan
        elif radio is not None and len(side.id) > 1:
            phases, loss_db = quantise(
                _codewords(side, getattr(radio, end), frequency_hz, book.wrap), bits
            )
            table["quantising_loss_db"] = loss_db
            table = table.join(pd.DataFrame(phases).add_prefix("phase_deg_"))
        tables.append(table.sort_values("index"))
    return pd.concat(tables).round(5)
