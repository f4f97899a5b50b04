"""The step in C: in a bundle's folder, in the driver, and from graphs that export did not write."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import parser
from safetensors.numpy import load_file, save_file

from ccjax.base.errors import InputError
from ccjax.driver import Driver
from ccjax.hardware import bundle
from ccjax.native.arena import in_arenas
from ccjax.native.build import Build
from ccjax.native.engine import NativeEngine
from ccjax.native.guards import CannotBecomeC
from ccjax.native.protocol import BUFFERS, FLOATS, SITE, sizes_of

ZIG = f"{sys.executable} -m ziglang cc"
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def make(folder, *words):
    done = subprocess.run(["make", "-j2", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def drive(driver, slots=40):
    rng = np.random.default_rng(0)
    return [driver.step(lambda pairs: rng.normal(-60, 5, len(pairs))) for _ in range(slots)]


@needs_make
@pytest.mark.parametrize("name", ["adaptive", "recurrent"])
def test_the_example_host_checks_itself_under_sanitizers(bundles, name, tmp_path):
    folder = shutil.copytree(bundles / name / "c", tmp_path / "c")
    flags = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -pedantic"
    printed = make(folder, "check", f"CFLAGS={flags}")
    assert "recorded calls agree" in printed and "every pair was in range" in printed


@needs_make
def test_the_host_needs_no_heap_and_notices_a_call_that_differs(bundles, tmp_path):
    folder = shutil.copytree(bundles / "paper" / "c", tmp_path / "c")
    text = (folder / "recorded.h").read_text()
    head, _, tail = text.partition("recorded_db[] = {")
    (folder / "recorded.h").write_text(f"{head}recorded_db[] = {{-20, {tail}")
    make(folder, "CFLAGS=-O0")
    done = subprocess.run(["./host"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1 and "differs from the recorded one" in done.stdout
    assert not any("alloc" in path.read_text() for path in folder.glob("*.[ch]"))


@needs_make
def test_it_cross_compiles_for_64_bit_arm(bundles, tmp_path):
    folder = shutil.copytree(bundles / "paper" / "c", tmp_path / "c")
    objects = [f"{path.stem}.o" for path in folder.glob("*.c")]
    make(folder, *objects, f"CC={ZIG} -target aarch64-linux-gnu", "CFLAGS=-O0 -g0")
    assert {(folder / name).read_bytes()[18] for name in objects} == {183}  # ELF's EM_AARCH64


def test_the_driver_builds_from_the_graphs_alone_and_only_once(
    bundles, tmp_path, monkeypatch, request
):
    folder, expected = tmp_path / "bundle", drive(Driver.load(bundles / "paper"))
    shutil.copytree(bundles / "paper", folder)
    for path in (folder / "c").iterdir():
        path.write_text("#error this came with the bundle")
    bundle.write_manifest(folder, bundle.read_bundle(folder)[0])
    monkeypatch.chdir(folder / "c")
    monkeypatch.setenv("CCJAX_CACHE", str(tmp_path / "cache"))
    request.getfixturevalue("unoptimised")
    assert drive(Driver.load(folder)) == expected
    monkeypatch.setattr(subprocess, "run", None)
    assert drive(Driver.load(folder)) == expected == drive(Driver.load(folder, native=False))


def test_a_compiler_that_fails_is_named(bundles, monkeypatch):
    folder = bundles / "paper"
    monkeypatch.setenv("CC", "false")
    with pytest.raises(InputError, match="the C compiler failed"):
        Driver.load(folder)


@pytest.mark.parametrize("name", ["adaptive", "paper"])
def test_a_saved_table_of_random_bits_names_no_pair_out_of_range(bundles, name, tmp_path):
    Driver.load(bundles / name).save(tmp_path / "learnt")
    arrays, rng = load_file(tmp_path / "learnt"), np.random.default_rng(0)
    for key in SITE:
        arrays[key] = np.frombuffer(rng.bytes(arrays[key].nbytes), arrays[key].dtype)
    save_file(arrays, tmp_path / "learnt")
    served = np.array(drive(Driver.load(bundles / name, tmp_path / "learnt"), 300))
    assert (served >= 0).all() and (served < (16, 4)).all()


@pytest.mark.parametrize(("name", "cause"), [("host.c", "edited"), ("mine.c", "did not write")])
def test_export_spares_a_users_work_in_the_folder_of_c(bundles, name, cause, tmp_path):
    folder = shutil.copytree(bundles / "paper", tmp_path / "bundle")
    for built in ("host", "step.o"):
        (folder / "c" / built).touch()
    bundle.check_destination(folder)
    (folder / "c" / name).write_text("int mine;")
    with pytest.raises(InputError, match=cause):
        bundle.check_destination(folder)


def toy(body, reads="floats[0]", writes="new floats[0]", inner="t"):
    """An engine whose one part turns four floats x into four floats y."""
    graph = f'<ir_version: 13, opset_import: ["": 26]> g (float[4] x) => (float[4] y) {{ {body} }}'
    model, names = parser.parse_model(graph), {"x": reads, "y": writes, "t": inner}
    model.doc_string = model.graph.name = inner
    for value in (*model.graph.input, *model.graph.output):
        value.name = names[value.name]
    for node in model.graph.node:
        for listed in (node.input, node.output):
            listed[:] = [names.get(name, name) for name in listed]
        if node.op_type == "Constant":
            model.graph.initializer.add().CopyFrom(node.attribute[0].t)
            model.graph.initializer[-1].name = node.output[0]
    nodes = [node for node in model.graph.node if node.op_type != "Constant"]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    sizes = dict.fromkeys(BUFFERS, 1) | {"floats": 4}
    sizes |= dict.fromkeys(("pairs", "next_pairs", "next_sweep", "served"), 2)
    start = {name: np.zeros(n, "f4" if name in FLOATS else "i4") for name, n in sizes.items()}
    start["floats"][:] = 1e20, -1e20, np.nan, 2
    return Build({"propose": model.SerializeToString()}, sizes_of((2, 2), 1, start)), start


def result(build, start):
    engine = NativeEngine(build, start)
    engine.new_link()
    return engine.buffers["floats"].tolist()


def test_no_name_in_a_graph_reaches_the_c():
    build, start = toy("t = Neg(x) y = Neg(t)", inner="*/ #error injected /*")
    assert not any("injected" in text for text in build.sources.values())
    assert result(build, start)[3] == 2


def test_no_name_of_an_attribute_reaches_the_c():
    build, _ = toy("y = Neg(x)")
    model = onnx.load_from_string(build.graphs["propose"])
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("__ */ #error /*", 1))
    with pytest.raises(CannotBecomeC, match="a form of Neg"):
        Build({"propose": model.SerializeToString()}, build.sizes).library()


def test_an_index_from_any_number_stays_in_its_array_with_zigs_compiler_too(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    table = "c = Constant<value = float[3] {10, 20, 30}>()"
    assert result(*toy(f"{table} t = Cast<to = 6>(x) y = Gather(c, t)")) == [30, 10, 10, 30]


def test_a_division_by_zero_does_not_trap():
    body = "t = Cast<to = 6>(x) z = Sub(t, t) q = Div(t, z) y = Cast<to = 1>(q)"
    assert result(*toy(body))[2:] == [0, 2]


@pytest.mark.parametrize(
    "change",
    [
        {"reads": "floats[1]"},
        {"reads": "ints[0]"},
        {"writes": "new floats[2]"},
        {"writes": "new floats[0+shift0]"},
        {"writes": "new main"},
        {"body": "y = RandomUniformLike(x)"},
        {"body": "t = Cast<to = 7>(x) y = Tile(x, t)"},
        {"body": "c = Constant<value = int64[1] {4}>() t = Tile(x, c) y = Reshape(t, c)"},
        {"body": "y = Concat<axis = 0>(x, x)"},
    ],
)
def test_a_graph_that_does_not_fit_is_refused(change):
    with pytest.raises(CannotBecomeC):
        toy(**{"body": "y = Neg(x)"} | change)[0].library()


def test_values_share_memory_only_once_they_are_dead():
    lines = [f"    float tmp{n}[16];" for n in range(4)]
    calls = "neg(x, tmp0)", "neg(tmp0, tmp1)", "reshape(tmp1, tmp2)", "add(tmp2, tmp2, tmp3)"
    lines += [f"    node0_{call};" for call in (*calls, "neg(tmp3, y)")]
    source, size = in_arenas("\nvoid model(x, y) {\n" + "\n".join([*lines, "}"]))
    offsets = [int(line.split("+ ")[1][:-2]) for line in source.splitlines() if "arena +" in line]
    assert (offsets, size) == ([0, 16, 16, 0], 128) and "reshape" not in source
