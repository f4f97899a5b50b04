import os
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import settings
from jaxtyping import install_import_hook

# Most of a test's time goes on compiling programs that then run for a moment.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.02")

# Every call in these packages has its shapes checked. As for mypy, an int may stand for a float.
install_import_hook(
    [
        f"ccjax.{name}"
        for name in ("radio", "table", "chart", "environment", "trackers", "evaluation")
    ],
    "beartype.beartype(conf=beartype.BeartypeConf(is_pep484_tower=True))",
)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

SHORT = [
    "trackers.recurrent.steps=240",
    "trackers.recurrent.hidden=32",
    "trackers.paper.steps=150",
    "trackers.paper.hidden=32",
    "tuning_trials=6",
]
SMALL_RADIO = ["radio.tx.columns=16", "radio.rx.columns=4"]
LONGEST = "test_commands", "test_experiments", "test_loop", "test_update", "test_contract"


def pytest_collection_modifyitems(items):
    """The longest files come first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: (*LONGEST, item.path.stem).index(item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def shared(tmp_path_factory):
    """A folder that the session's workers share, with its own cache of traces and programs."""
    import jax

    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["CCJAX_CACHE"] = str(folder / "cache")
    jax.config.update("jax_compilation_cache_dir", str(folder / "cache" / "jax"))
    jax.config.update("jax_compilation_cache_max_size", 2**31)
    return folder


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """Run `python -m ccjax.<name>` as a user would, and return what it printed."""
    folder = tmp_path_factory.mktemp("cwd")

    def run(name, *arguments, fails=False):
        command = [sys.executable, "-m", f"ccjax.{name}", *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        assert (done.returncode != 0) == fails, done.stdout + done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture(scope="session")
def munich():
    from ccjax.raytrace.survey import scene_survey
    from ccjax.settings import Radio, Scene

    return scene_survey(Scene(), Radio())


@pytest.fixture(scope="session")
def paths_file(munich, tmp_path_factory):
    """The first 60 routes of the shipped trace, in the documented layout for paths."""
    from ccjax.radio.paths import to_angles

    at = munich.route < 60
    paths = munich.simulation.paths.take(at)
    arrays = {"gain": paths.gain, "delay_s": paths.delay_s, "bearing_deg": 90}
    for end in ("departure", "arrival"):
        azimuth, elevation = np.rad2deg(to_angles(getattr(paths, end)))
        arrays |= {f"{end}_azimuth_deg": azimuth, f"{end}_elevation_deg": elevation}
    path = tmp_path_factory.mktemp("data") / "paths.npz"
    np.savez(path, route=munich.route[at], position_m=munich.position_m[at], **arrays)
    return path


@pytest.fixture(scope="session")
def run(cli, paths_file, shared):
    """A short form of the main job."""
    folder = shared / "run"
    options = [f"data.path={paths_file}", "rivals=[paper]", "target_accuracy=0.95"]
    with FileLock(shared / "run.lock"):
        if not (folder / "metrics.json").exists():
            cli("train", "+exp=raytrace", *options, *SHORT, *SMALL_RADIO, f"hydra.run.dir={folder}")
    return folder


@pytest.fixture(scope="session")
def short():
    return SHORT


@pytest.fixture(scope="session")
def drifting():
    """Make a one-sided survey whose beam drifts at a steady rate, so the answers are known."""

    def make(routes=12, slots=40, beams=16, seed=0):
        rng = np.random.default_rng(seed)
        start, rate = rng.uniform(1, 4, (routes, 1)), rng.uniform(0.1, 0.25, (routes, 1))
        angle = (start + rate * np.arange(slots)).ravel()
        power_db = -50 - np.minimum(4 * (np.arange(beams) - angle[:, None]) ** 2, 30)
        power_db += rng.normal(0, 0.1, power_db.shape)
        return {
            "power_db": power_db[..., None].round(2),
            "route": np.arange(routes).repeat(slots),
            "position_m": np.column_stack([angle, 0.1 * angle**2]).round(3),
        }

    return make


@pytest.fixture(scope="session")
def sweep_site():
    """Make a job's training sweeps, and its validation and test episodes."""

    def make(job, wide=False):
        from ccjax.evaluation.episodes import held_out
        from ccjax.runs.source import load_survey
        from ccjax.survey.splits import split
        from ccjax.survey.sweeps import training_sweeps

        survey = load_survey(job)
        splits = split(survey, job.data)
        episodes = held_out(survey, splits, job.condition, job.scoring, wide)
        return training_sweeps(survey, splits, job.condition, job.seed), *episodes

    return make


@pytest.fixture
def unoptimised(monkeypatch):
    """Steps compile in a third of the time. The bundles that tests share have the usual flags."""
    monkeypatch.setenv("CFLAGS", "-O0")
