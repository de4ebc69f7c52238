"""Kernels' names and lines, as perf and Nsight Compute find them. Neither is needed here."""

import json
import os
import re
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from cache_folder import Cache

SOURCE = """\
#include <metal_stdlib>
using namespace metal;
float helper(float x) {
  return sqrt(x);  // root
}
kernel void k(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  float value = x[i];
  value = helper(value);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  value = floor(value);  // round
  y[i] = value;  // store
}
kernel void product(device const half* x, device float* y) {
  simdgroup_half8x8 a;
  simdgroup_float8x8 c(0);
  simdgroup_load(a, x);
  simdgroup_multiply_accumulate(c, a, a, c);  // multiply
  simdgroup_store(c, y);
}
"""

SCRIPT = """
import gc, json, os, sys
import numpy as np
import metalloid

def run(source, name="k"):
    library = metalloid.compile(source, device="cpu")
    y = np.zeros(64, np.float32)
    library[name](np.full(64, 10, np.float32), y, grid=64, threadgroup=64)
    assert (y == 3).all()
    return library

def mapped():
    with open("/proc/self/maps") as lines:
        rows = [line.rstrip("\\n").split(None, 5) for line in lines if "metalloid-symbols" in line]
    assert all(row[1] == "r-xp" for row in rows)
    return [row[5] for row in rows]
"""


def line_of(mark):
    return SOURCE[: SOURCE.index(f"// {mark}")].count("\n") + 1


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class Profiled(Cache):
    def __init__(self, folder):
        super().__init__(folder / "cache")
        self.symbols = folder / f"metalloid-symbols-{os.geteuid()}"
        self.settings |= {"TMPDIR": folder, "METALLOID_LINE_INFO": 1}
        self.settings |= {"PERF_BUILDID_DIR": None, "NV_COMPUTE_PROFILER_PERFWORKS_DIR": None}

    def code_files(self, source=SOURCE, name="k", **changes):
        """What a process has mapped once it has run the kernel."""
        script = SCRIPT + "kept = run(*sys.argv[1:])\nprint(json.dumps(mapped()))"
        return [Path(path) for path in json.loads(self.python(script, source, name, **changes))]

    def emit(self, path, kernel, form, **changes):
        done = self.command("compile", path, "--kernel", kernel, "--emit", form, **changes)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture
def profiled(tmp_path):
    return Profiled(tmp_path)


@pytest.fixture
def source(tmp_path):
    (tmp_path / "kernels.metal").write_text(SOURCE)
    return tmp_path / "kernels.metal"


def instructions(code):
    return re.findall(r"^\t[a-z@].*", code, re.MULTILINE)


def lines_with(code, instruction):
    """The lines of the user's that instructions of that kind are given."""
    found, line = set(), None
    for text in code.splitlines():
        if place := re.match(r"\s*\.loc\s+\d+ (\d+)|/.*:(\d+)$", text):
            line = int(place[1] or place[2])
        elif re.search(rf"\t{instruction}", text):
            found.add(line)
    return found


@pytest.mark.parametrize("kernel", ["k", "product"])
@pytest.mark.parametrize("form", ["assembly", "ptx"])
def test_lines_change_no_instruction(profiled, source, kernel, form):
    plain = profiled.emit(source, kernel, form, METALLOID_LINE_INFO=None)
    assert ".loc\t" not in plain
    assert not profiled.symbols.exists()
    marked = profiled.emit(source, kernel, form)
    assert ".loc\t" in marked
    assert instructions(marked) == instructions(plain) != []


def test_ptx_has_the_users_lines_and_is_no_debug_build(profiled, source):
    code = profiled.emit(source, "k", "ptx")
    assert re.search(r"\.target sm_\d+\n", code)
    assert lines_with(code, r"sqrt\.") == {line_of("root")}
    assert lines_with(code, r"cvt\.rmi") == {line_of("round")}
    assert line_of("store") in lines_with(code, r".*st\.global")
    assert lines_with(profiled.emit(source, "product", "ptx"), "mma") == {line_of("multiply")}


def test_any_path_and_encoding_give_ptx_a_file_to_show(profiled, tmp_path):
    folder = tmp_path / 'a "b"\n\\ é'
    folder.mkdir()
    (folder / 'ü "\n.metal').write_text('#include "inner.h"\n')
    (folder / "inner.h").write_text(SOURCE, encoding="utf-16")
    code = profiled.emit(folder / 'ü "\n.metal', "k", "ptx")
    [path] = re.findall(r'\.file\s+\d+ "(.*)"', code)
    assert (Path(path).name, Path(path).read_text()) == ("inner.h", SOURCE)

    (folder / 'ü "\n.metal').write_text(SOURCE)
    code = profiled.emit(folder / 'ü "\n.metal', "k", "ptx")
    [path] = re.findall(r'\.file\s+\d+ "(.*)"', code)
    assert Path(path).read_text() == SOURCE
    (tmp_path / "k.ptx").write_text(code)
    tool("ptxas", "-arch=sm_90", "-lineinfo", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin")
    assert b".debug_line" in (tmp_path / "k.cubin").read_bytes()


def test_code_runs_from_a_file_with_its_name_and_lines(profiled):
    [file] = profiled.code_files()
    assert file.name == "k.so"
    for path in [profiled.symbols, *profiled.symbols.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
    assert re.search(" T k$", tool("nm", file), re.MULTILINE)
    listing = tool("objdump", "--disassemble=k", "--line-numbers", file)
    assert lines_with(listing, "[vf]?sqrt") == {line_of("root")}
    [copy] = set(re.findall(r"^(/.*):\d+$", listing, re.MULTILINE))
    assert (Path(copy).name, Path(copy).read_text()) == ("program_source", SOURCE)


def test_the_cache_keeps_code_with_lines_apart(profiled):
    assert profiled.code_files(METALLOID_LINE_INFO=None) == []
    assert not profiled.symbols.exists()
    profiled.code_files()
    entries = profiled.entries()
    assert len(profiled.entries("cpu")) == 2

    shutil.rmtree(profiled.symbols)
    [file] = profiled.code_files()
    assert profiled.entries() == entries
    [copy] = profiled.symbols.glob("*/program_source")
    assert bytes(copy) in file.read_bytes()


def test_files_go_after_a_week_unless_they_are_running(profiled, tmp_path):
    def age(days):
        for path in (*profiled.symbols.iterdir(), elsewhere):
            os.utime(path, (0, time.time() - days * 86400), follow_symlinks=False)

    def run(name):
        return profiled.code_files(SOURCE.replace("void k(", f"void {name}("), name)[0]

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "kept").touch()
    stale, reused = run("stale"), run("reused")
    (profiled.symbols / ("0" * 24)).symlink_to(elsewhere)
    (profiled.symbols / "notes").mkdir()
    age(6)
    run("reused")
    assert stale.exists()
    assert reused.parent.stat().st_mtime > time.time() - 86400

    script = """
import subprocess
kept = run(sys.argv[1])
for entry in os.scandir(sys.argv[2]):
    os.utime(entry, (0, 0), follow_symlinks=False)
subprocess.run([sys.executable, "-c", sys.argv[3], sys.argv[1]], check=True)
print(*mapped())
"""
    other = SCRIPT + "run(sys.argv[1].replace('void k(', 'void other('), 'other')"
    age(8)
    running = profiled.python(SCRIPT + script, SOURCE, profiled.symbols, other).strip()
    assert Path(running).exists()
    assert sorted(path.name for path in profiled.symbols.glob("*/*.so")) == ["k.so", "other.so"]
    assert not stale.parent.exists()
    assert (elsewhere / "kept").exists() and (profiled.symbols / "notes").exists()


def test_mappings_follow_kernels_through_fork_and_release(profiled):
    script = """
first = run(sys.argv[1])
if os.fork() == 0:
    second = run(sys.argv[1].replace("void k(", "void child("), "child")
    print(*sorted(map(os.path.basename, mapped())), flush=True)
    os._exit(0)
os.wait()
del first
gc.collect()
third = run(sys.argv[1].replace("void k(", "void later("), "later")
print(*map(os.path.basename, mapped()))
"""
    assert profiled.python(SCRIPT + script, SOURCE) == "child.so k.so\nlater.so\n"


def test_names_stay_text_and_line_directives_are_followed(profiled):
    source = SOURCE.replace("kernel void k", r'[[host_name("../$(é) \033")]] kernel void k')
    [file] = profiled.code_files('#line 3 "../in script.py"\n' + source, "../$(é) \033")
    assert file.parent.parent == profiled.symbols
    assert re.fullmatch(r"\w[\w.]*", file.name, re.ASCII)
    assert "\0../$(é) \\x1b\0".encode() in file.read_bytes()
    [copy] = profiled.symbols.glob("*/in_script.py")
    assert copy.read_text() == "\n\n" + source


@pytest.mark.parametrize("obstacle", ["link", "open folder", "file"])
def test_a_folder_that_is_not_private_costs_one_warning(profiled, tmp_path, obstacle):
    target = tmp_path / "target"
    target.mkdir(0o700)
    if obstacle == "link":
        profiled.symbols.symlink_to(target)
    elif obstacle == "file":
        profiled.symbols.touch()
    else:
        target = target.rename(profiled.symbols)
        target.chmod(0o777)
    assert profiled.code_files() == []
    [warning] = profiled.stderr.splitlines()
    assert str(profiled.symbols) in warning
    assert not list(target.iterdir())


@pytest.mark.parametrize("variable", ["PERF_BUILDID_DIR", "NV_COMPUTE_PROFILER_PERFWORKS_DIR"])
def test_profilers_turn_it_on_unless_it_is_turned_off(profiled, source, variable):
    for setting, expected in [(None, True), (0, False)]:
        code = profiled.emit(source, "k", "ptx", METALLOID_LINE_INFO=setting, **{variable: "/x"})
        assert (".loc\t" in code) == expected


def test_a_bad_setting_is_refused(profiled, source):
    done = profiled.command("compile", source, METALLOID_LINE_INFO="yes")
    assert done.returncode != 0
    assert "METALLOID_LINE_INFO must be 0 or 1" in done.stderr
