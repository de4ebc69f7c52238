"""What has been released stays: see docs/compatibility.md. tests/released/ only ever grows."""

import ctypes
import importlib
import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import metalloid
import metalloid.core as mx
import surface
from helpers import ROOT, run_command, run_python

FOLDER = ROOT / "tests" / "released"
Parameter = inspect.Parameter


def released(kind):
    """Pairs of a subject and the rest of its line."""
    rows = [line.split(" ") for line in (FOLDER / "surface.txt").read_text("utf-8").splitlines()]
    found = [(row[1], row[2:]) for row in rows if row[0] == kind]
    assert found
    return found


def takes_every_call(new, old):
    places = list(new.parameters.values())
    matched = set()
    for index, before in enumerate(old.parameters.values()):
        if before.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD):
            now = next((each for each in places if each.kind == before.kind), None)
        elif before.kind == Parameter.KEYWORD_ONLY:
            now = new.parameters.get(before.name)
        else:
            now = places[index] if index < len(places) else None
        if now is None or now.kind not in (before.kind, Parameter.POSITIONAL_OR_KEYWORD):
            return False
        has_name = before.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        if has_name and now.name != before.name:
            return False
        if before.default is not Parameter.empty and now.default != before.default:
            return False
        matched.add(now.name)
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    added = [each for each in places if each.name not in matched and each.kind not in variadic]
    return all(each.default is not Parameter.empty for each in added)


@pytest.mark.parametrize(
    ("new", "is_fine"),
    [
        ("x, b=1, d=0, *args, c=2, e=0", False),
        ("a, b=1, d=0, *args, c=2, e=0", True),
        ("a, b=1, c=2", True),
        ("a, b=0, *, c=2", False),
        ("a, b=1, *, c=2, d", False),
        ("a, *, b=1, c=2", False),
        ("a, /, b=1, *, c=2", False),
        ("a, b=1", False),
    ],
)
def test_the_rule_for_signatures(new, is_fine):
    old = surface.parse_signature("a, b=1, *, c=2")
    assert takes_every_call(surface.parse_signature(new), old) == is_fine


def test_python():
    for name, words in released("python"):
        now = surface.signatures(surface.resolve(name))
        if words:
            old = surface.parse_signature(" ".join(words)[1:-1])
            assert any(takes_every_call(each, old) for each in now), name


def test_no_module_shows_a_name_by_accident():
    for module in (importlib.import_module(f"metalloid{each}") for each in surface.MODULES):
        for name, value in vars(module).items():
            if name[0] != "_" and name not in module.__all__ and not inspect.ismodule(value):
                assert value.__module__ in ("collections.abc", "typing"), (module, name)


def test_a_library_gains_no_member_that_would_hide_a_kernel():
    members = {name for name in dir(metalloid.Library) if name[0] != "_"}
    assert members == {"kernel", "kernel_names", "warnings"}


def test_c():
    library = ctypes.CDLL(Path(metalloid.__file__).parent / "lib" / "libmetalloid.so.0")
    functions, constants = ({name for name, _ in released(k)} for k in ("function", "constant"))
    assert [
        name for name in {*functions, *surface.c_functions()} if not hasattr(library, name)
    ] == []
    assert constants <= set(surface.c_constants())
    structs, before = surface.c_structs(), dict(released("struct"))
    assert {name: structs[name][: len(fields)] for name, fields in before.items()} == before

    [(version, _)] = released("abi")
    has_grown = functions != set(surface.c_functions()) or structs != before
    assert library.mld_abi_version() == surface.abi_version() >= int(version) + has_grown


@pytest.mark.parametrize(
    ("kind", "describe"),
    [("flags", surface.flags), ("json", surface.json_keys), ("kernels", surface.kernel_names)],
)
def test_lists(kind, describe):
    for subject, items in released(kind):
        assert set(items) - set(describe(subject)) == set(), subject


def test_a_stored_library_runs():
    out = np.zeros(3, np.int32)
    metalloid.load(FOLDER / "library-1.metallib").scale([1, 2, 3], out, grid=3)
    assert out.tolist() == [8, 15, 22]


def test_saved_arrays_load():
    weights, metadata = mx.load(FOLDER / "arrays.safetensors", return_metadata=True)
    assert metadata == {"step": "7"}
    assert (weights["mask"].dtype, weights["mask"].tolist()) == (mx.bool_, [True, False])
    for array in (weights["weight"], mx.load(FOLDER / "array-1.npy")):
        assert (array.dtype, array.tolist()) == (mx.bfloat16, [[1.5, -2, 0], [0.25, 256, 3]])


def test_a_pickled_model_runs():
    x, model, optimizer = pickle.loads((FOLDER / "model.pickle").read_bytes())
    assert (x.dtype, x.tolist()) == (mx.bfloat16, [0.5])
    assert model(x).item() == pytest.approx(np.tanh(2 * 0.5 - 0.25))
    optimizer.update(model, {"layers": [{"bias": mx.array([1.0])}, {}]})
    assert model.layers[0].bias.item() == -0.75


def test_bench_records_verify():
    done = run_python("-m", "metalloid", "bench", "--verify", FOLDER / "bench-1.json")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_trace_takes_more_events(tmp_path, monkeypatch):
    trace = tmp_path / "trace.json"
    trace.write_text(before := (FOLDER / "trace-1.json").read_text())
    monkeypatch.setenv("METALLOID_TRACE", str(trace))
    done = run_command("run", FOLDER / "library-1.metallib", "scale", "1", "zeros:1", "--grid=1")
    assert (done.returncode, done.stderr) == (0, "")
    assert trace.read_text().startswith(before)
    events = json.loads(trace.read_text().rstrip(",\n") + "]")
    assert [each["name"] for each in events if each.get("cat") == "kernel"] == ["scale"] * 2
    assert {each["args"]["metalloid_format"] for each in events if each["ph"] == "M"} == {1}


@pytest.mark.parametrize("version", [1, 2])
def test_profile_reads_a_program_of_an_earlier_release_but_not_of_a_later(version):
    script = f"""sed 's/_format":1/_format":{version}/' "$0" > "$METALLOID_TRACE" """
    words = ["profile", "--json", "--", "sh", "-c", script, FOLDER / "trace-1.json"]
    report = json.loads(run_python("-m", "metalloid", *words).stdout)
    if version == 1:
        assert [(each["name"], each["calls"]) for each in report["kernels"]] == [("scale", 1)]
    else:
        assert "version 2 of the trace format" in report["error"]["message"]
