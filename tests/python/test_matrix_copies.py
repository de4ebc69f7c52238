"""Tiles that go straight to threadgroup memory on their way to a matrix product."""

import numpy as np
import pytest

from helpers import PRELUDE, build, run_command

# Each pass multiplies two 8 x 32 tiles, of which every thread copies 16 bytes.
SOURCE = """
kernel void tiles(device const uint4* a, device const uint4* b, device float* out,
                  constant uint& passes, uint id [[thread_index_in_threadgroup]]) {
  threadgroup uint4 left[32], right[32];
  simdgroup_float8x8 sum(0);
  for (uint pass = 0; pass < passes; ++pass) {
    threadgroup_barrier(mem_flags::mem_threadgroup);
    left[id] = a[pass * 32 + id];
    right[id] = b[pass * 32 + id];
    EXTRA
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint k = 0; k < 32; k += 8) {
      simdgroup_half8x8 x, y;
      simdgroup_load(x, (threadgroup half*)left + k, 32);
      simdgroup_load(y, (threadgroup half*)right + k, 32, 0, true);
      simdgroup_multiply_accumulate(sum, x, y, sum);
    }
  }
  simdgroup_store(sum, out, 8);
}
"""


@pytest.mark.parametrize(
    ("extra", "left"),
    [
        ("", "a"),
        ("left[id ^ (passes >> 8)] = b[pass * 32 + id];", "b"),
        ("right[id] = left[id ^ (passes >> 8)]; left[id] = b[pass * 32 + id];", "swapped"),
    ],
)
@pytest.mark.parametrize("missing", [0, 13])
def test_the_last_copy_counts_and_overruns_are_zeros(device, rng, extra, left, missing):
    a, b = rng.integers(-4, 5, (2, 5, 8, 32)).astype(np.float16)
    kept = a.size - 8 * missing
    a.reshape(-1)[kept:] = 0
    out = np.zeros((8, 8), np.float32)
    kernel = build(SOURCE.replace("EXTRA", extra), device).tiles
    words = [x.reshape(-1).view(np.uint32) for x in (a, b)]
    kernel(words[0][: kept // 2], words[1], out, 5, grid=32, threadgroup=32)
    x, y = {"a": (a, b), "b": (b, b), "swapped": (b, a)}[left]
    np.testing.assert_array_equal(out, np.einsum("pik,pjk->ij", x, y, dtype=np.float64))


@pytest.mark.parametrize(("architecture", "copies"), [("sm_75", 0), ("sm_80", 2)])
def test_copies_skip_the_registers_where_the_gpu_can(tmp_path, architecture, copies):
    source = SOURCE.replace("EXTRA", "")
    source = source.replace("kernel void", "[[max_total_threads_per_threadgroup(32)]] kernel void")
    (tmp_path / "k.metal").write_text(PRELUDE + source)
    options = ["--emit", "ptx", "--gpu-architecture", architecture]
    ptx = run_command("compile", tmp_path / "k.metal", *options).stdout
    assert ".entry" in ptx
    assert (ptx.count("cp.async.cg"), ptx.count("cp.async.wait_all")) == (copies, copies // 2)
