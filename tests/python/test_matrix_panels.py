"""Products by a tile that all simdgroups share, which Hopper's wgmma takes or must decline."""

import ml_dtypes
import numpy as np
import pytest

from helpers import PRELUDE, build, run_command

# Each step stages two right factors of K x N as 8x8 matrices, and multiplies by one of them.
KERNEL = """
using T = {type};
enum : uint {{ K = {depth}, N = {width}, strips = {strips}, rows = {threads} / 4 * strips }};
enum : uint {{ size = K * N / 64 * {pitch} }};
void barrier() {{ threadgroup_barrier(mem_flags::mem_threadgroup); }}

// A swizzled tile has eight matrices side by side in lines of 64.
void load(thread simdgroup_matrix<T, 8, 8>& m, threadgroup const T* tile, uint index, uint lane) {{
  if (!{swizzled}) return simdgroup_load(m, tile + {pitch} * index, 8, 0, {transposed});
  for (uint i = 0; i < 2; ++i) {{
    uint2 at((lane >> 1 & 3) + (lane >> 2 & 4), (lane << 1 & 2) + (lane >> 1 & 4) + i);
    if ({transposed}) at = at.yx;
    m.thread_elements()[i] = (tile + index / 8 * 512)[64 * at.x + 8 * (index % 8 ^ at.x) + at.y];
  }}
}}

[[kernel, required_threads_per_threadgroup({threads}, 1, 1)]]
void panel(device const T* a, device const T* b, device float* c, constant uint& steps,
           uint local [[thread_index_in_threadgroup]], uint lane [[thread_index_in_simdgroup]],
           uint group [[simdgroup_index_in_threadgroup]]) {{
  threadgroup T tiles[2 * size], lefts[rows * K];
  for (uint i = local; i < rows * K; i += {threads}) lefts[i] = a[i];
  simdgroup_float8x8 sums[strips][N / 8];
  for (uint i = 0; i < strips * N / 8; ++i) sums[i % strips][i / strips] = simdgroup_float8x8(0);
  for (uint step = 0; step < steps; ++step) {{
    barrier();
    for (uint i = local; i < 2 * K * N; i += {threads}) {{
      tiles[i / 64 * {pitch} + i % 64] = b[2 * K * N * step + i];
    }}
    barrier();
    {before}
    simdgroup_matrix<T, 8, 8> left, right[K / 8][N / 8];
    #pragma unroll
    for (uint i = 0; i < K * N / 64; ++i) {{
      uint k = i / (N / 8), j = i % (N / 8);
      load(right[k][j], tiles + {which} * size, {order}, lane);
    }}
    {between}
    #pragma unroll
    for (uint i = 0; i < strips * K / 8; ++i) {{
      uint strip = i / (K / 8), k = i % (K / 8), top = 8 * (group * strips + strip);
      simdgroup_load(left, {lefts} + top * K + 8 * k, K);
      #pragma unroll
      for (uint j = 0; j < N / 8; ++j) {{
        if ({restarts} && k == 0) sums[strip][j] = simdgroup_float8x8(0);
        simdgroup_multiply_accumulate(sums[strip][j], left, right[k][j], sums[strip][j]);
        if ({stores} && k == K / 8 - 1) simdgroup_store(sums[strip][j], c + top * N + 8 * j, N);
      }}
    }}
  }}
  for (uint i = 0; i < strips * N / 8; ++i) {{
    uint strip = i % strips, j = i / strips;
    simdgroup_store(sums[strip][j], c + 8 * ((group * strips + strip) * N + j), N);
  }}
}}
"""

USUAL = {
    "type": "half",
    "depth": 32,
    "width": 32,
    "strips": 2,
    "threads": 128,
    "which": "0",
    "order": "k * (N // 8) + j",
    "transposed": 0,
    "swizzled": 0,
    "pitch": 64,
    "lefts": "a",
    "restarts": 0,
    "stores": 0,
    "before": "",
    "between": "",
}

BY_COLUMNS = {"order": "j * (K // 8) + k", "transposed": 1}

TAKEN = [
    {},
    {"transposed": 1, "type": "bfloat"},
    {"order": "j * (K // 8) + k", "lefts": "lefts", "width": 40},
    BY_COLUMNS | {"strips": 4, "depth": 16},
    {"which": "(step % 2)", "threads": 256, "pitch": 72, "width": 40},
    {"restarts": 1},
    {"swizzled": 1, "width": 64, "which": "(step % 2)"},
    {"swizzled": 1, "width": 128, "depth": 16},
    BY_COLUMNS | {"swizzled": 1, "depth": 64},
]

DECLINED = [
    {"which": "(group % 2)"},
    {"before": "if (group == 1 && step == 1) continue;"},
    {"between": "barrier(); tiles[local] = 0;"},
    {"order": "k * (N // 8) + (j ^ k)"},
    {"stores": 1},
    {"type": "float"},
    {"strips": 1},
    {"depth": 24},
    {"threads": 96},
    {"swizzled": 1},
    {"swizzled": 1, "width": 64, "which": "(group % 2)"},
    BY_COLUMNS | {"swizzled": 1, "which": "(step % 2)"},
]


def source_of(changes):
    options = USUAL | changes
    return KERNEL.format(**options | {"order": options["order"].replace("//", "/")})


@pytest.mark.parametrize("changes", TAKEN + DECLINED, ids=str)
def test_values(device, rng, changes):
    if device == "cpu" and changes:
        pytest.skip("only a GPU tells these apart")
    options, steps = USUAL | changes, 3
    depth, width, groups = options["depth"], options["width"], options["threads"] // 32
    dtype = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32}[options["type"]]
    a = rng.integers(-8, 9, (groups, 8 * options["strips"], depth))
    b = rng.integers(-8, 9, (steps, 2, depth * width // 64, 8, 8))
    c = np.zeros((*a.shape[:2], width), np.float32)
    stored = b
    if options["swizzled"]:
        line, chunk = np.indices((8, 8))
        stored = b.reshape(-1, 8, 8, 8)[:, chunk ^ line, line]
    kernel = build(source_of(changes), device).panel
    kernel(a.astype(dtype), stored.astype(dtype, "C"), c, steps, grid=32 * groups)

    k, j = np.indices((depth // 8, width // 8))
    order = eval(options["order"], {"k": k, "j": j, "K": depth, "N": width})
    matrices = b.swapaxes(3, 4) if options["transposed"] else b
    rights = matrices[:, :, order].swapaxes(3, 4).reshape(steps, 2, depth, width)
    wanted = np.zeros(c.shape)
    for group in range(groups):
        for step in range(steps)[-options["restarts"] :]:
            if not (options["before"] and group == step == 1):
                which = eval(options["which"], {"step": step, "group": group})
                wanted[group] += a[group] @ rights[step, which]
    np.testing.assert_array_equal(c, wanted)


def ptx(changes, architecture, folder):
    path = folder / "panel.metal"
    path.write_text(PRELUDE + source_of(changes))
    options = ("--kernel", "panel", "--emit", "ptx", "--gpu-architecture", architecture)
    result = run_command("compile", path, *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("changes", TAKEN, ids=str)
def test_hopper_multiplies_by_the_tile_where_it_lies(changes, tmp_path):
    code = ptx(changes, "sm_90", tmp_path)
    assert ".target sm_90a" in code
    assert "wgmma.mma_async" in code
    assert "mma.sync" not in code
    assert "fence.proxy.async" in code
    assert ("ldmatrix" in code) == ("lefts" in changes)


# No fence would publish the write, and the wait might be for a simdgroup that waits in wgmma.
NOT_TO_RUN = ["tiles[local % 32] = 1;", "while (((device volatile float*)c)[group] == 0) {}"]


@pytest.mark.parametrize("changes", DECLINED + [{"before": each} for each in NOT_TO_RUN], ids=str)
def test_what_hopper_declines(changes, tmp_path):
    code = ptx(changes, "sm_90", tmp_path)
    assert "wgmma" not in code
    if "swizzled" in changes:
        assert "ld.shared" not in code


@pytest.mark.parametrize("architecture", ["sm_80", "sm_100"])
def test_other_gpus_have_no_wgmma(architecture, tmp_path):
    assert "wgmma" not in ptx({}, architecture, tmp_path)
