import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ccjax.base.errors import InputError
from ccjax.raytrace import survey as traced
from ccjax.raytrace.llvm import newest_llvm
from ccjax.settings import Radio, Scene
from ccjax.survey.summary import is_hard, summarise


@pytest.fixture
def own_scene(tmp_path):
    from ccjax.raytrace.scenes import rt

    source = Path(rt.scene.simple_street_canyon)
    shutil.copytree(source.parent, tmp_path / "scene")
    xml = tmp_path / "scene" / source.name
    return Scene(name=str(xml), site_m=(0, 0, 8), radius_m=40, routes=4, slots=16, rays=20_000)


def test_the_shipped_trace_is_small_and_hard(munich):
    assert traced.SHIPPED.stat().st_size <= 10e6
    summary = summarise(munich)
    assert (summary["routes"], summary["slots"]) == (800, 800 * 128)
    assert is_hard(summary)


def test_tracing_resumes_from_the_parts_that_were_finished(own_scene, monkeypatch):
    monkeypatch.setattr(traced, "PART_SLOTS", 32)
    whole = traced.scene_survey(own_scene, Radio())
    kept, lost = sorted(traced.cache_folder(own_scene).glob("*.npz"))
    written = kept.stat().st_mtime_ns
    lost.unlink()
    again = traced.scene_survey(own_scene, Radio())
    assert kept.stat().st_mtime_ns == written
    np.testing.assert_array_equal(again.simulation.paths.gain, whole.simulation.paths.gain)
    distance = np.linalg.norm(whole.position_m - own_scene.site_m, axis=1)[whole.line_of_sight]
    friis = 299_792_458 / 26e9 / (4 * np.pi * distance)
    np.testing.assert_allclose(
        np.abs(whole.simulation.paths.gain[whole.line_of_sight, 0]), friis, rtol=0.005
    )


def test_the_cache_notices_a_changed_mesh_but_not_a_turned_array(own_scene):
    folder = traced.cache_folder(own_scene)
    assert traced.cache_folder(own_scene.model_copy(update={"bearing_deg": 5})) == folder
    with next(Path(own_scene.name).parent.rglob("*.ply")).open("ab") as mesh:
        mesh.write(b" ")
    assert traced.cache_folder(own_scene) != folder


def test_an_unknown_scene_lists_the_known_ones():
    with pytest.raises(InputError, match=r"scene.name=paris.*etoile"):
        traced.scene_survey(Scene(name="paris"), Radio())


def test_only_a_new_enough_llvm_is_chosen(tmp_path):
    (tmp_path / "libLLVM-15.so.1").touch()
    assert newest_llvm((str(tmp_path),)) is None
    (tmp_path / "libLLVM.so.19.1").touch()
    assert newest_llvm((str(tmp_path),)).name == "libLLVM.so.19.1"


def test_the_shipped_trace_loads_without_sionna():
    code = "import sys; from ccjax.runs.source import *; load_survey(Source())\n"
    code += "assert 'drjit' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], env=os.environ).returncode == 0
