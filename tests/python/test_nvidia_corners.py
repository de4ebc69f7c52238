"""What is hardest to get right on NVIDIA's GPUs. Every device must give the same results."""

import ml_dtypes
import numpy as np
import pytest

import metalloid
from helpers import PRELUDE, build, has_gpu, run_python

SOURCE = """
kernel void positions(device uint* out, uint3 at [[thread_position_in_grid]],
                      uint3 size [[threads_per_grid]]) {
  const uint i = (at.z * size.y + at.y) * size.x + at.x;
  out[i] = i;
}

// Lanes end in different passes, some after a SIMD-group function, while the rest meet at barriers.
kernel void leave_between_barriers(device const uint* passes, device uint* out,
                                   uint i [[thread_position_in_threadgroup]]) {
  threadgroup atomic_uint present[8];
  for (uint k = 0; k < 8; ++k) atomic_store_explicit(present + k, 0, memory_order_relaxed);
  threadgroup_barrier(mem_flags::mem_threadgroup);
  uint seen = 0;
  for (uint pass = 0; pass < passes[i] + 1; ++pass) {
    if (pass != passes[i]) {
      atomic_fetch_add_explicit(present + pass, 1, memory_order_relaxed);
      threadgroup_barrier(mem_flags::mem_threadgroup);
      seen += atomic_load_explicit(present + pass, memory_order_relaxed);
    } else {
      out[i] = seen * 100 + simd_sum(1u);
      return;
    }
  }
}

kernel void vectors(device const float* x, device float* y, constant uint& shift,
                    uint i [[thread_position_in_grid]]) {
  ((device float4*)(y + shift))[i] = ((device const float4*)(x + shift))[i].wzyx;
}

kernel void fours(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3];
}

kernel void gather(device const int* x, device const int* at, device int* y, constant uint& row,
                   uint i [[thread_position_in_grid]]) {
  device const int* rest = x + row;
  int sum = x[at[i]] + (x + 3)[at[i]] + x[uint(at[i])];
  for (uint k = at[i]; k != uint(at[i]) + 2 + row; ++k) sum += rest[k];
  y[i] = sum;
}

kernel void longs(device const uint* x, device ulong* y, uint i [[thread_position_in_grid]]) {
  y[i] = *(device const ulong*)(x + i);
}

kernel void misaligned(device uchar* x, device uint* y, uint i [[thread_position_in_grid]]) {
  y[i] = *(device uint*)(x + i);
}

kernel void copy(device const uint* x, device uint* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[i] + 1;
}
"""

needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no NVIDIA GPU")


@pytest.mark.parametrize("grid", [(1, 70_001, 1), (1, 1, 66_000)])
def test_grids_beyond_cudas_limits(device, grid):
    out = np.zeros(np.prod(grid), np.uint32)
    build(SOURCE, device).positions(out, grid=grid, threadgroup=(1, 1, 1))
    np.testing.assert_array_equal(out, np.arange(out.size))


@pytest.mark.parametrize("threads", [96, 75])
def test_lanes_that_leave_between_barriers(device, rng, threads):
    passes = rng.integers(0, 8, threads, dtype=np.uint32)
    out = np.zeros(threads, np.uint32)
    build(SOURCE, device).leave_between_barriers(passes, out, grid=threads, threadgroup=threads)
    for i, own in enumerate(passes):
        seen = sum((passes > earlier).sum() for earlier in range(own))
        assert out[i] == seen * 100 + (passes[i // 32 * 32 :][:32] == own).sum()


def test_vectors_at_any_multiple_of_four_bytes(device, rng):
    for start, shift in np.ndindex(3, 4):
        x = rng.random(300, np.float32)[start:]
        y = np.zeros(300, np.float32)[start:]
        build(SOURCE, device).vectors(x, y, shift, grid=64)
        np.testing.assert_array_equal(y[shift:][:256], x[shift:][:256].reshape(-1, 4)[:, ::-1].flat)


def test_neighbouring_reads_are_guarded_one_by_one(device):
    for count in range(36, 41):
        x = np.arange(1, 65, dtype=np.float32)
        y = np.ones(32, np.float32)
        build(SOURCE, device).fours(x[:count], y, grid=32)
        np.testing.assert_array_equal(y, np.pad(x[:count], (0, 128 - count)).reshape(-1, 4).sum(1))


@pytest.mark.parametrize("row", [0, 3, 12])
def test_every_form_of_index_is_guarded_exactly(device, row):
    x = np.arange(1, 11, dtype=np.int32) ** 3
    at = np.array([*range(-5, 13), -(2**31), 2**31 - 1, 2**30, -(2**30)], np.int32)
    y = np.zeros_like(at)
    build(SOURCE, device).gather(x, at, y, row, grid=len(at))

    def read(index):
        return x[index] if 0 <= index < len(x) else 0

    for got, i in zip(y, at.tolist(), strict=True):
        rest = sum(read(row + (i + k) % 2**32) for k in range(2 + row))
        assert got == read(i) + read(i + 3) + read(i % 2**32) + rest


def test_longs_aligned_to_four_bytes(device, rng):
    x = rng.integers(0, 2**32, 33, dtype=np.uint32)
    y = np.zeros(32, np.uint64)
    build(SOURCE, device).longs(x, y, grid=32)
    np.testing.assert_array_equal(y, x[:-1] + (x[1:].astype(np.uint64) << 32))


@needs_gpu
def test_a_misaligned_address_is_rounded_down(rng):
    x = rng.integers(0, 256, 64, dtype=np.uint8)
    y = np.zeros(32, np.uint32)
    build(SOURCE, "cuda").misaligned(x, y, grid=32)
    np.testing.assert_array_equal(y, x.view(np.uint32)[:8].repeat(4))


@needs_gpu
def test_overlapping_and_read_only_host_arrays_share_one_copy():
    whole = np.arange(3_000_000, dtype=np.uint32)
    source = whole[:2_000_000]
    source.flags.writeable = False
    build(SOURCE, "cuda").copy(source, whole[1_500_000:], grid=1_400_000)
    expected = np.arange(3_000_000)
    expected[1_500_000:2_900_000] = np.arange(1, 1_400_001)
    np.testing.assert_array_equal(whole, expected)


@needs_gpu
def test_the_gpu_stays_usable_after_a_dropped_write():
    x = np.arange(65, dtype=np.uint32)
    y = np.zeros(64, np.uint32)
    with pytest.raises(metalloid.LaunchError, match="'copy'.* at byte 256 of 'y', which has 256"):
        build(SOURCE, "cuda").copy(x, y, grid=65)
    build(SOURCE, "cuda").copy(y, y, grid=64)
    np.testing.assert_array_equal(y, x[:64] + 2)


@needs_gpu
def test_a_forked_child_is_told_why_it_has_no_gpu():
    script = f"""
import os, numpy, metalloid
copy = metalloid.compile({PRELUDE + SOURCE!r}, device="cuda").copy
x = numpy.zeros(4, numpy.uint32)
copy(x, x, grid=4)
if os.fork() == 0:
    try:
        copy(x, x, grid=4)
    except Exception as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
copy(x, x, grid=4)
print(x)
"""
    result = run_python("-c", script)
    assert "fork" in result.stdout, result.stderr
    assert "[2 2 2 2]" in result.stdout


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
def test_two_floats_narrowed_into_one_word(device, rng, name, dtype):
    source = f"""
    kernel void narrow(device const float2* x, device uint* words, device {name}* firsts,
                       uint i [[thread_position_in_grid]]) {{
      const {name} low = {name}(x[i].x), high = {name}(x[i].y);
      words[i] = as_type<ushort>(low) | uint(as_type<ushort>(high)) << 16;
      if (i % 2) firsts[i] = low;
    }}"""
    x = rng.standard_normal(256).astype(np.float32)
    x[:10] = 1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 1e-6, 65520, -np.inf, -0.0, 1e-39, 7e4, 0
    x[10:13] = np.array([0x7F800001, 0x3F800000, 0xFFFFFFFF], np.uint32).view(np.float32)  # NaNs
    words, firsts = np.zeros(128, np.uint32), np.zeros(128, dtype)
    build(source, device).narrow(x, words, firsts, grid=128)
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = x.astype(dtype)
        assert np.isnan(words.view(dtype)[[10, 12]]).all()
    wanted[[10, 12]] = words.view(dtype)[[10, 12]]  # whatever their bits
    np.testing.assert_array_equal(words, wanted.view(np.uint32))
    np.testing.assert_array_equal(firsts[1::2].view(np.uint16), wanted[2::4].view(np.uint16))
