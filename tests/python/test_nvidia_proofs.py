"""Which guards a launch on a GPU goes without. A stand-in for the driver shows the code it gets."""

import json
from pathlib import Path

import pytest

from helpers import PRELUDE, run_command, run_python

HERE = Path(__file__).parent

PROGRAM = """
import ctypes, metalloid
from index_kernels import gpu_memory, proofs_of_last_launch
kernel = metalloid.compile('''
#include <metal_stdlib>
using namespace metal;
kernel void k(device float* out, device const float* x, constant int& n,
              uint2 at [[thread_position_in_grid]]) { %s }
''', device="cuda").k

def proved(out, x, n, grid):
    kernel(gpu_memory(4 * out), gpu_memory(4 * x, 1), n, grid=grid, threadgroup=(32, 2))
    return proofs_of_last_launch()
"""


def run(body, text, fake_gpu):
    done = run_python("-c", PROGRAM % body + text, env=fake_gpu, cwd=HERE)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("body", "out", "x"),
    [
        ("out[at.x] = x[at.y];", 70, 5),
        ("if (at.x < n && at.y < 3) out[at.y * n + at.x] = x[at.x + 1];", 150, 51),
        ("out[0] = x[clamp(int(at.x) - 2, 0, n - 1)];", 1, 50),
        ("if (at.x == 0 || at.x >= n) return; out[at.x - 1] = x[n - at.x];", 49, 50),
        ("for (int i = at.x; i < n; i += 16) out[i] += x[2 * i];", 50, 99),
        ("for (int i = 0; i < n; ++i, x += n) out[at.y] += *x;", 5, 49 * 50 + 1),
        ("out[n > 9 ? 3 : 900] = x[uchar(out[0])];", 4, 256),
    ],
)
def test_a_buffer_of_just_the_right_size_needs_no_guard(fake_gpu, body, out, x):
    text = f"""
for out, x, expected in [({out}, {x}, 3), ({out}, {x - 1}, 1), ({out - 1}, {x}, 2)]:
    assert out == 0 or proved(out, x, 50, (70, 5))[0] == expected, (out, x)
"""
    run(body, text, fake_gpu)


def test_an_index_from_memory_keeps_its_guard(fake_gpu):
    run("out[at.x] = x[int(x[at.x])];", "assert proved(64, 1 << 28, 1, 64)[0] == 1", fake_gpu)


def test_a_load_that_leaves_its_loop_leaves_its_conditions_behind(fake_gpu):
    """Under the branch `j + 1` is `j | 1`. Above it, the first thread's is far out of range."""
    body = "uint j = at.x - n; for (int i = 0; i <= n; ++i) if (j % 2 == 0) out[i] += x[j + 1];"
    run(body, "assert proved(2, 256, 1, 64)[0] == 1", fake_gpu)


@pytest.mark.parametrize(
    ("type", "read"),
    [("volatile uint", "*p"), ("atomic_uint", "atomic_load_explicit(p, memory_order_relaxed)")],
)
def test_a_flag_in_either_of_two_buffers_is_read_afresh(tmp_path, type, read):
    (tmp_path / "k.metal").write_text(f"""{PRELUDE}
kernel void k(device {type}* a, device {type}* b, constant bool& first) {{
  device {type}* p = first ? a : b;
  while ({read} == 0) {{}}
}}""")
    ptx = run_command("compile", tmp_path / "k.metal", "--emit", "ptx").stdout
    assert "ld.volatile.global" in ptx or "ld.relaxed.sys.global" in ptx


def test_rows_are_aligned_if_their_stride_is(fake_gpu):
    body = "x += at.y * n + at.x * 4; out[at.x] = x[0] + x[1] + x[2] + x[3];"
    text = "assert [proved(64, 9000, n, (64, 4))[1] for n in (400, 402, 404)] == [2, 0, 2]"
    run(body, text, fake_gpu)


def test_changing_proofs_make_few_variants(fake_gpu):
    body = "x += at.y * n + at.x * 4; out[at.x] = x[0] + x[1] + x[2] + x[3];"
    text = """
for out in (64, 60):
    for x in (9000, 8):
        for n in (400, 402):
            in_range, aligned = proved(out, x, n, (64, 4))
            assert in_range & ~((out == 64) + 2 * (x == 9000)) == 0 and not (aligned and n == 402)
assert ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "modules_loaded").value <= 4
"""
    run(body, text, fake_gpu)


def test_small_launches_that_never_repeat_go_back_to_guards(fake_gpu):
    terms = " + ".join(f"x[min(at.x + {i} * at.y, uint(n))]" for i in range(60))
    text = """
found = [proved(1 << 20, 1 << 20, n, (64, 2))[0] for n in range(5000)]
assert (found[0], found[-1]) == (3, 0)
assert proved(1 << 20, 1 << 20, 7, (1 << 19, 2))[0] == 3
"""
    run(f"out[at.x] = {terms};", text, fake_gpu)


def test_nothing_false_is_proved_of_random_indices(fake_gpu):
    done = run_python(HERE / "index_kernels.py", "0", "40", env=fake_gpu)
    assert done.returncode == 0, done.stderr
    trials = [trial for trial in json.loads(done.stdout) if trial["needed"]]
    for trial in trials:
        assert not trial["short_in_range"], trial["about"]
        assert not trial["ample_in_range"] or trial["needed"] <= 1 << 30, trial["about"]
        assert not trial["aligned"] or trial["is_aligned"], trial["about"]
    assert sum(trial["ample_in_range"] for trial in trials) > len(trials) / 3
