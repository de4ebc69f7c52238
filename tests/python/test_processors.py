"""Code for other processors than this one: older x86, AVX-512, and Arm's NEON."""

import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest

import arm
from helpers import EXAMPLES, PRELUDE, run_command, run_python
from random_kernels.compare import difference, report
from random_kernels.kernel import RandomKernel
from row_kernels import KERNELS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host is not x86-64")

NEEDS = {"x86-64": "sse2", "x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}


def targeting(processor):
    return {"env": os.environ | {"METALLOID_CPU_TARGET": processor}}


@pytest.mark.parametrize("processor", NEEDS)
def test_random_kernels_on_each_level_of_x86(processor):
    if NEEDS[processor] not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor lacks {NEEDS[processor]}")
    first = 100 + 3 * [*NEEDS].index(processor)
    done = run_python(
        "-m", "random_kernels", first, 3, cwd=Path(__file__).parent, **targeting(processor)
    )
    assert "3 of 3" in done.stdout, done.stdout + done.stderr


def test_avx_512_code_uses_whole_registers_and_masks():
    source = EXAMPLES / "softmax.metal"
    done = run_command("compile", source, "--emit", "assembly", **targeting("x86-64-v4"))
    assert re.search(r"vfmadd\w+ps.*%zmm", done.stdout), done.stderr
    assert re.search(r"\{%k[1-7]\}", done.stdout)


@pytest.fixture(scope="module")
def neon(tmp_path_factory):
    if not arm.is_available():
        pytest.skip("it needs qemu-user and libstdc++ for arm64")
    return arm.Arm(tmp_path_factory.mktemp("arm"))


@pytest.mark.parametrize("seed", range(200, 206))
def test_random_kernels_on_neon(neon, seed):
    kernel = RandomKernel(seed)
    launch = neon.compile(kernel.source, "random_kernel", kernel.grid, kernel.threadgroup)
    problem = difference(kernel, "NEON", launch)
    assert problem is None, report(kernel, problem)


def test_matrices_on_neon(neon, rng):
    source = """
    kernel void product(device const half* in, device float* out, constant uint& n) {
      simdgroup_float8x8 sum(0);
      for (uint k = 0; k < n; k += 8) {
        simdgroup_half8x8 a, b;
        simdgroup_load(a, in + k, n);
        simdgroup_load(b, in + k, n, ulong2(0, 8), true);
        simdgroup_multiply_accumulate(sum, a, b, sum);
      }
      simdgroup_store(sum, out);
    }"""
    rows, out = rng.integers(-9, 10, (16, 40)).astype(np.float16), np.zeros((8, 8), np.float32)
    launch = neon.compile(PRELUDE + source, "product", (32, 1, 1), (32, 1, 1))
    launch(rows, out, np.array([40], np.uint32))
    np.testing.assert_array_equal(out, rows[:8].astype(np.float64) @ rows[8:].T)


@pytest.mark.parametrize("name", KERNELS)
def test_joined_stores_on_neon(neon, rng, name):
    kernel, width, height = KERNELS[name], 203, 101
    launch = neon.compile(kernel.source, "rows", kernel.grid(width, height), kernel.threadgroup)
    assert neon.calls("metalloid_restart_run") == kernel.joins
    kernel.compare(launch, rng, width, height)


@pytest.mark.parametrize("cores", [1, 2])
def test_threads_stay_on_the_cores_that_the_process_may_use(cores):
    """Helpers move off their caller's core, of which there are too few here for them all."""
    script = f"""
import os
allowed = set(sorted(os.sched_getaffinity(0))[:{cores}])
os.sched_setaffinity(0, allowed)
import metalloid, numpy as np
source = "kernel void add(device uint* x, uint i [[thread_position_in_grid]]) {{ x[i] += i; }}"
kernel, x = metalloid.compile(source, device="cpu").add, np.zeros(1 << 22, np.uint32)
for _ in range(30):
    kernel(x, grid=x.size)
assert (x == 30 * np.arange(x.size)).all()
assert os.sched_getaffinity(0) == allowed
helpers = [t for t in os.listdir("/proc/self/task") if "-cpu" in open(f"/proc/{{t}}/comm").read()]
assert helpers and all(os.sched_getaffinity(int(helper)) <= allowed for helper in helpers)
"""
    done = run_python("-c", script, env=os.environ | {"METALLOID_THREADS": "4"})
    assert done.returncode == 0, done.stderr
