"""Export a run's tracker as a bundle for `ccjax.driver`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from ccjax.cli.command import run_command
from ccjax.cli.from_run import FromRun, job_from_run, overridden_keys
from ccjax.hardware.bundle import check_destination
from ccjax.settings import PHASE_BITS, Radio


class Export(FromRun):
    out: str = Field(description="the folder to write the bundle to")
    phase_bits: Annotated[int, Field(ge=1, le=16)] = PHASE_BITS


def export(given: Export) -> None:
    check_destination(Path(given.out))
    job, keys = job_from_run(given), overridden_keys()

    from ccjax.deploy.beam_table import beam_table
    from ccjax.deploy.exporter import export_bundle
    from ccjax.run_folder import load_models
    from ccjax.runs.sample import load_sample

    model = load_models(given.run, (job.tracker,))[job.tracker]
    # A measured survey says nothing of its arrays, so phases need `radio` from the user.
    described = (
        model.book.wrap or job.radio != Radio() or any(key.startswith("radio") for key in keys)
    )
    routes, frequency_hz = load_sample(given.run)
    beams = beam_table(model.book, job.radio if described else None, frequency_hz, given.phase_bits)
    about = export_bundle(given.out, model, routes, beams, job.scoring)
    tuned, replay = about["validation"], about["replay"]
    print(
        f"Wrote {given.out}: {job.tracker}, {tuned['accuracy']:.2%} "
        f"at {tuned['probes_per_slot']:.2f} probes per slot on validation."
    )
    print(f"The bundle and JAX agree on {replay['steps']} steps, with {replay['ties']} ties.")
    if not described:
        print("beams.csv has no phases; describe the arrays with radio.tx.columns=… to get them.")


def main() -> None:
    run_command(Export, export, "describe")
