"""Matrices that flow through loops, branches and barriers, where back ends update them in place."""

import numpy as np
import pytest

from helpers import build

KERNEL = """
using M = simdgroup_float8x8;
M at(device const float* in, uint i) {{ M m; simdgroup_load(m, in + 64 * i); return m; }}
M fma(M a, M b, M c) {{ simdgroup_multiply_accumulate(c, a, b, c); return c; }}

kernel void flow(device const float* in, device float* out, constant uint& n,
                 uint group [[simdgroup_index_in_threadgroup]]) {{
  M x = at(in, group), y = at(in, group + 1);
  for (uint i = 0; i < n + group; ++i) {{
    M a = at(in, i + 2), b = at(in, i + 3);
    {body}
  }}
  simdgroup_store(x, out + 128 * group);
  simdgroup_store(y, out + 128 * group + 64);
}}
"""

BARRIER = "threadgroup_barrier(mem_flags::mem_none);"

# Each body, and the same step on (x, y) in NumPy.
STEPS = {
    "x = fma(a, b, x); y = fma(b, a, y);": lambda x, y, a, b, i: (a @ b + x, b @ a + y),
    "M old = x; x = fma(a, b, y); y = old;": lambda x, y, a, b, i: (a @ b + y, x),
    "y = fma(a, a, x); x = fma(b, b, x);": lambda x, y, a, b, i: (b @ b + x, a @ a + x),
    "y = x; x = fma(a, b, x);": lambda x, y, a, b, i: (a @ b + x, x),
    "x = fma(a, b, x); y = fma(x, b, y);": lambda x, y, a, b, i: (a @ b + x, (a @ b + x) @ b + y),
    "x = fma(a, x, x);": lambda x, y, a, b, i: (a @ x + x, y),
    "x.thread_elements() *= 2; x = fma(a, b, x);": lambda x, y, a, b, i: (a @ b + 2 * x, y),
    "x = fma(a, b, x); x.thread_elements()[1] = 0;": lambda x, y, a, b, i: (
        (a @ b + x) * np.tile([1, 0], 4),
        y,
    ),
    "if (i % 2) x = fma(a, b, x); else y = fma(a, b, x);": lambda x, y, a, b, i: (
        (a @ b + x, y) if i % 2 else (x, a @ b + x)
    ),
    "if (i == 1) x = a; else x = fma(a, b, x);": lambda x, y, a, b, i: (
        a if i == 1 else a @ b + x,
        y,
    ),
    "for (uint j = 0; j < i; ++j) y = fma(a, b, y); x = fma(a, b, x);": lambda x, y, a, b, i: (
        a @ b + x,
        i * a @ b + y,
    ),
    f"x = fma(a, b, x); if (i < n) {BARRIER} y = fma(a, b, y);": lambda x, y, a, b, i: (
        a @ b + x,
        a @ b + y,
    ),
    f"if (i >= 2) break; x = fma(a, b, x); if (i < n) {BARRIER}": lambda x, y, a, b, i: (
        x + a @ b * (i < 2),
        y,
    ),
}


@pytest.mark.parametrize("body", STEPS)
def test_flow(device, rng, body):
    matrices = rng.integers(-2, 3, (10, 8, 8)).astype(np.float32)  # exact in any order
    kernel = build(KERNEL.format(body=body), device).flow
    for n in (0, 1, 4):
        out = np.zeros((2, 2, 8, 8), np.float32)
        kernel(matrices, out, n, grid=64, threadgroup=64)
        for group in range(2):
            x, y = matrices[group : group + 2].astype(np.float64)
            for i in range(n + group):
                x, y = STEPS[body](x, y, matrices[i + 2], matrices[i + 3], i)
            np.testing.assert_array_equal(out[group], [x, y])


def test_half_factors_that_come_round_a_loop(device, rng):
    source = """
    kernel void carried(device const half* in, device float* out, constant uint& n) {
      simdgroup_half8x8 a(1), next;
      simdgroup_float8x8 sum(0);
      for (uint i = 0; i < n; ++i) {
        simdgroup_load(next, in + 64 * i);
        simdgroup_multiply_accumulate(sum, a, next, sum);
        if (i % 3 != 1) a = next;
      }
      simdgroup_store(sum, out);
    }"""
    matrices = rng.integers(-9, 10, (6, 8, 8))
    out = np.zeros((8, 8), np.float32)
    build(source, device).carried(matrices.astype(np.float16), out, 6, grid=32)
    lefts = np.stack([np.eye(8), *matrices[[0, 0, 2, 3, 3]]])
    np.testing.assert_array_equal(out, (lefts @ matrices).sum(0))


def test_simdgroups_chosen_by_a_value_that_could_differ_by_lane(device, rng):
    kernel = build(
        KERNEL.format(body="if (in[640 + lane] > 0) x = fma(a, b, x);").replace(
            "uint group", "uint lane [[thread_index_in_threadgroup]], uint group"
        ),
        device,
    ).flow
    matrices = rng.integers(-2, 3, (11, 8, 8)).astype(np.float32)
    matrices[10, :4], matrices[10, 4:] = 0, 1
    out = np.zeros((2, 2, 8, 8), np.float32)
    kernel(matrices, out, 1, grid=64, threadgroup=64)
    np.testing.assert_array_equal(out[0, 0], matrices[0])
    np.testing.assert_array_equal(
        out[1, 0], matrices[1] + matrices[2] @ matrices[3] + matrices[3] @ matrices[4]
    )


@pytest.mark.parametrize("gap", ["32", "gap"])
@pytest.mark.parametrize("between", ["", "dealt[lane] = 9;"])
def test_operands_that_lie_in_the_order_of_the_lanes(device, rng, gap, between):
    source = f"""
    kernel void product(device const float* in, device float* out, constant uint& start,
                        constant uint& gap, uint lane [[thread_index_in_simdgroup]]) {{
      threadgroup float dealt[128];
      simdgroup_float8x8 a, b, sum;
      simdgroup_load(a, in);
      simdgroup_load(b, in + 64);
      dealt[lane] = dealt[32 + lane] = dealt[64 + lane] = a.thread_elements()[0];
      dealt[gap + lane] = dealt[96 + lane] = a.thread_elements()[1];
      simdgroup_barrier(mem_flags::mem_threadgroup);
      a.thread_elements() = float2(dealt[start + lane], dealt[start + {gap} + lane]);
      {between}
      simdgroup_multiply(sum, a, b);
      simdgroup_store(sum, out);
    }}"""
    kernel = build(source, device).product
    a, b = data = rng.integers(-9, 10, (2, 8, 8)).astype(np.float32)
    out = np.zeros((8, 8), np.float32)
    kernel(data, out, 0, 64 if gap == "gap" else 32, grid=32, threadgroup=32)
    np.testing.assert_array_equal(out, a @ b)
    # The second elements are now past the end, and so zero.
    kernel(data, out, 96, 32, grid=32, threadgroup=32)
    np.testing.assert_array_equal(out, (np.roll(a, -1, axis=1) * np.tile([1, 0], 4)) @ b)


MANY = """
kernel void many(device const half* in, device float* out, constant uint& active,
                 uint thread_index [[thread_position_in_grid]]) {
  if (thread_index >= active) return;
  simdgroup_float8x8 sum(0);
  #pragma unroll
  for (uint i = 0; i < 20; ++i) {
    simdgroup_half8x8 a, b;
    simdgroup_load(a, in + 128 * i);
    simdgroup_load(b, in + 128 * i + 64);
    simdgroup_multiply_accumulate(sum, a, b, sum);
  }
  simdgroup_store(sum, out + thread_index / 32 * 64);
}"""


@pytest.mark.parametrize(("grid", "threadgroup"), [(85, 64), (85, 85), (1024, 1024), (1109, 1024)])
def test_many_products_with_lanes_missing(device, rng, grid, threadgroup):
    """A missing lane's elements count as zeros, whether it has returned or was never there."""
    data = rng.integers(-4, 5, (20, 2, 8, 8))
    out = np.zeros((35, 8, 8), np.float32)
    kernel = build(MANY, device).many
    kernel(data.astype(np.float16), out, 90, grid=grid, threadgroup=threadgroup)
    row, column = np.indices((8, 8))
    lanes = (row & 3) << 1 | (row & 4) << 2 | (column & 2) >> 1 | (column & 4) << 1
    for group in range(4):
        present = 32 * group + lanes < min(grid, 90)
        wanted = ((data[:, 0] * present) @ (data[:, 1] * present)).sum(0) * present
        np.testing.assert_array_equal(out[group], wanted)
