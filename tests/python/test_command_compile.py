"""metalloid compile."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import metalloid
from helpers import COMMAND, run_command

FILES = {
    "one.metal": "kernel void one(device int* out [[buffer(2)]]) { out[0] = 1; }",
    "two.metal": """
        constant bool wide [[function_constant(0)]];
        constant bool narrow [[function_constant(1)]];
        kernel void two(device int* a [[buffer(0), function_constant(wide)]],
                        device short* b [[buffer(0), function_constant(narrow)]]) {
          if (wide) a[0] = 2;
          if (narrow) b[0] = 2;
        }
        kernel void empty() {}""",
    "broken.metal": "kernel void broken() {\n  missing();\n}",
    "late.metal": """
        template <typename T> kernel void k(device T* out) { out[0].x = 1; }
        template [[host_name("good")]] kernel void k<int2>(device int2*);
        template [[host_name("bad")]] kernel void k<int>(device int*);""",
}


@pytest.fixture
def compile_(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    return lambda line: run_command("compile", *line.split())


def test_many_files_and_required_constants(compile_):
    result = compile_("one.metal two.metal")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "one.metal: 1 kernel\ntwo.metal: 2 kernels\n"


def test_every_file_and_every_template_is_checked(compile_):
    result = compile_("broken.metal absent.metal late.metal one.metal -j 2")
    assert result.returncode == 1
    assert result.stdout == "late.metal: 2 kernels, 1 failed\none.metal: 1 kernel\n"
    for part in ("broken.metal:2:3: error", "absent.metal", "late.metal:2:", "kernel 'bad' failed"):
        assert part in result.stderr


def test_too_much_threadgroup_memory(compile_):
    Path("big.metal").write_text("""
        kernel void big(device float* x, uint i [[thread_position_in_grid]]) {
          threadgroup float room[8193];
          room[i] = x[i];
          x[i] = room[i / 2];
        }""")
    result = compile_("big.metal")
    assert result.returncode == 1
    assert "32772" in result.stderr


def test_flags_that_builds_use(compile_):
    Path("headers").mkdir()
    Path("headers/needs.h").write_text("""
        #if A != 1 || B != 2 || defined(C) || __METAL_VERSION__ != 310 || defined(__FAST_MATH__)
        #error a flag was lost
        #endif""")
    Path("flags.metal").write_text("#include <needs.h>\n")
    result = compile_(
        "-x metal -Wall -Wextra -Wno-c++17-extensions -fno-fast-math -std=metal3.1 -c flags.metal "
        "-I headers -DA -D B=2 -DC -UC -O3 -gline-tables-only -frecord-sources "
        "-mmacosx-version-min=14.0 -target air64-apple-macos14 -fmetal-math-mode=safe "
        "-fmetal-math-fp32-functions=precise"
    )
    assert (result.returncode, result.stderr) == (0, "")


def test_an_address_space_may_begin_a_line_after_an_if(compile_, tmp_path):
    (tmp_path / "after.metal").write_text(
        "kernel void k(device int* x) {\n  if (*x) return;\n  device int* y = x;\n"
        "  int z = 1;\n  if (*y) return;\n  thread int& w = z;\n  *y = w;\n}\n"
    )
    assert compile_(f"{tmp_path}/after.metal -Wall").stderr == ""


def test_warning_flags(compile_):
    Path("idle.metal").write_text("kernel void k() { int idle; }")
    assert "warning: unused variable 'idle'" in compile_("idle.metal -Wall").stderr
    assert compile_("idle.metal -Wall -w").stderr == ""
    assert compile_("idle.metal -Wall -Werror").returncode == 1


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("reflection", "device int* out [[buffer(2)]]"),
        ("ir", "define "),
        ("assembly", ".text"),
        ("ptx", ".entry"),
    ],
)
def test_emit(compile_, form, text):
    result = compile_(f"one.metal two.metal --kernel one --emit {form}")
    assert text in result.stdout, result.stderr


def test_json(compile_):
    report = json.loads(compile_("two.metal broken.metal --json --constant narrow=false").stdout)
    two, broken = report["files"]
    assert (report["ok"], two["ok"], broken["error"]["kind"]) == (False, True, "compile")
    kernel = next(kernel for kernel in two["kernels"] if kernel["name"] == "two")
    assert [(each["name"], each["type"]["scalar"]) for each in kernel["arguments"]] == [
        ("a", "int")
    ]
    assert {each["name"]: each["index"] for each in kernel["constants"]} == {"wide": 0, "narrow": 1}


def test_stored_library(compile_):
    for line in ("-c one.metal -o one.air", "one.air two.metal -o all.metallib"):
        result = compile_(line)
        assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    os.remove("one.metal")
    library = metalloid.load("all.metallib")
    assert sorted(library.kernel_names) == ["empty", "one", "two"]
    out = np.zeros(1, np.int32)
    library.one(out, grid=1)
    assert out[0] == 1

    before = Path("all.metallib").read_bytes()
    assert compile_("late.metal -o all.metallib").returncode == 1
    assert Path("all.metallib").read_bytes() == before

    Path("all.metallib").chmod(0o600)
    assert compile_("two.metal -o all.metallib").returncode == 0
    assert Path("all.metallib").stat().st_mode & 0o777 == 0o600


def test_dependency_file(compile_, tmp_path):
    Path("a b.h").touch()
    Path("uses.metal").write_text('#include <metal_stdlib>\n#include "a b.h"\n')
    compile_("uses.metal -MMD -MF uses.d -o uses.air")
    expected = f"uses.air: \\\n  {tmp_path}/a\\ b.h \\\n  {tmp_path}/uses.metal\n"
    assert Path("uses.d").read_text() == expected


def test_apple_library_is_explained(compile_):
    Path("apple.metallib").write_bytes(b"MTLB" + bytes(100))
    result = compile_("apple.metallib")
    assert result.returncode == 1
    assert "Apple" in result.stderr


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "files"),
        ("one.metal -std=c++17", 2, "not a version of Metal"),
        ("one.metal -fmetal-math-mode=quick", 2, "fast, relaxed or safe"),
        ("one.metal -fbogus", 2, "-fbogus is not supported"),
        ("one.metal -D1x", 2, "'1x' is not a macro name"),
        ("one.metal -Wl,x", 2, "'-Wl,x' is not a warning flag"),
        ("one.metal -I", 2, "-I needs a value"),
        ("one.metal --emit air", 2, "--emit"),
        ("one.metal -o ./one.metal", 2, "overwrite the input"),
        ("one.metal --kernel uno", 1, "no kernel 'uno'"),
        ("two.metal --constant wid=1", 1, "function constant 'wid'"),
    ],
)
def test_bad_input(compile_, line, status, message):
    result = compile_(line)
    assert result.returncode == status
    assert message in result.stderr


def test_progress_on_a_terminal(compile_):
    screen, terminal = os.openpty()
    subprocess.run([COMMAND, "compile", "one.metal", "two.metal"], stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert b"0/2 files" in shown
