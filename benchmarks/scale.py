"""The default tracker at the usual size, at 4,096 pairs, at ten times the slots and at 256 x 64."""

from collections.abc import Iterator

import numpy as np
from harness import Row, main
from inputs import JOB
from whole import OUT, run

from ccjax.radio.paths import to_angles
from ccjax.runs.source import load_survey

JOBS = {
    "usual": "",
    "4096_pairs": "radio=panels",
    "million_slots": "data.path=million.npz",
    "256_by_64_beams": "radio.tx.columns=256 radio.rx.columns=64",
}


def write_million_slots() -> None:
    """Ten copies of the shipped routes. Each gets its own noise when it is swept."""
    survey = load_survey(JOB)
    paths = survey.simulation.paths
    arrays = {"gain": paths.gain, "delay_s": paths.delay_s, "position_m": survey.position_m}
    for end in ("departure", "arrival"):
        azimuth, elevation = np.rad2deg(to_angles(getattr(paths, end)))
        arrays |= {f"{end}_azimuth_deg": azimuth, f"{end}_elevation_deg": elevation}
    arrays = {name: np.tile(values, (10, 1)) for name, values in arrays.items()}
    route = np.arange(10 * survey.slots) // JOB.scene.slots
    OUT.mkdir(parents=True, exist_ok=True)
    np.savez(OUT / "million.npz", route=route, bearing_deg=JOB.scene.bearing_deg, **arrays)


def rows() -> Iterator[Row]:
    write_million_slots()
    brief = "+exp=raytrace rivals=[] all_in=false in_service=false tuning_trials=4"
    brief += " trackers.recurrent.steps=480"  # the default schedule stops growing at the usual size
    for name, overrides in JOBS.items():
        yield run(name, f"train {brief} {overrides} overwrite=true hydra.run.dir={name}")
    (OUT / "million.npz").unlink()


if __name__ == "__main__":
    main(rows, __doc__)
