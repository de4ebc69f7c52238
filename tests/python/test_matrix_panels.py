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


def ptx(source, architecture, folder):
    path = folder / "panel.metal"
    path.write_text(PRELUDE + source)
    options = ("--kernel", "panel", "--emit", "ptx", "--gpu-architecture", architecture)
    result = run_command("compile", path, *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("changes", TAKEN, ids=str)
def test_hopper_multiplies_by_the_tile_where_it_lies(changes, tmp_path):
    code = ptx(source_of(changes), "sm_90", tmp_path)
    assert ".target sm_90a" in code
    assert "wgmma.mma_async" in code
    assert "mma.sync" not in code
    assert "fence.proxy.async" in code
    assert ("ldmatrix" in code) == ("lefts" in changes)


# No fence would publish the write, and the wait might be for a simdgroup that waits in wgmma.
NOT_TO_RUN = ["tiles[local % 32] = 1;", "while (((device volatile float*)c)[group] == 0) {}"]


@pytest.mark.parametrize("changes", DECLINED + [{"before": each} for each in NOT_TO_RUN], ids=str)
def test_what_hopper_declines(changes, tmp_path):
    code = ptx(source_of(changes), "sm_90", tmp_path)
    assert "wgmma" not in code
    if "swizzled" in changes:
        assert "ld.shared" not in code


@pytest.mark.parametrize("architecture", ["sm_80", "sm_100"])
def test_other_gpus_have_no_wgmma(architecture, tmp_path):
    assert "wgmma" not in ptx(source_of({}), architecture, tmp_path)


# Element (k, j) of the right factor is wherever an expression says, in a tile of random numbers.
# Every threadgroup and step has another tile, so that stale or early data would show.
PLACED = """
enum : uint {{ K = {depth}, N = {width}, size = {size} }};
uint packed(uint line, uint along, uint length) {{
  return line / 8 * 8 * length + along / 8 * 64 + line % 8 * 8 + along % 8;
}}
uint swizzled(uint line, uint along, uint length) {{
  return line / 8 * 8 * length + along / 64 * 512 + line % 8 * 64 + (along % 64 ^ line % 8 * 8);
}}

[[kernel, required_threads_per_threadgroup({threads}, 1, 1)]]
void panel(device const half* a, device const uint* b, device float* c, constant uint& steps,
           threadgroup uint* given, uint local [[thread_index_in_threadgroup]],
           uint lane [[thread_index_in_simdgroup]], uint group [[simdgroup_index_in_threadgroup]],
           uint block [[threadgroup_position_in_grid]]) {{
  threadgroup uint odd[5], own[size / 2];
  threadgroup uint* words = {memory};
  threadgroup const half* tile = (threadgroup const half*)words;
  if (local < 5) odd[local] = {spare}[local] = 1;
  if ({leaves}) return;
  const uint row = (lane >> 1 & 3) + (lane >> 2 & 4), column = (lane << 1 & 2) + (lane >> 1 & 4);
  simdgroup_float8x8 sums[2][N / 8];
  for (uint i = 0; i < N / 4; ++i) sums[i % 2][i / 2] = simdgroup_float8x8(0);
  for (uint step = 0; step < steps; ++step) {{
    threadgroup_barrier(mem_flags::mem_threadgroup);
    for (uint i = local; local < {writers} && i < size / 2; i += {writers}) {{
      const uint word = b[(block + step) % 5 * size / 2 + i];
      {write};
    }}
    threadgroup_barrier(mem_flags::mem_threadgroup);
    #pragma unroll
    for (uint top = 0; top < K; top += 8) {{
      simdgroup_half8x8 left[2];
      for (uint i = 0; i < 2; ++i) simdgroup_load(left[i], a + (16 * group + 8 * i) * K + top, K);
      #pragma unroll
      for (uint n = 0; n < N / 8; ++n) {{
        auto multiply = [&](auto zero) {{
          simdgroup_matrix<decltype(zero), 8, 8> right;
          for (uint i = 0; i < 2; ++i) {{
            const uint k = top + row, j = 8 * n + column + i;
            right.thread_elements()[i] = as_type<decltype(zero)>(tile[{place}]);
          }}
          for (uint i = 0; i < 2; ++i)
            simdgroup_multiply_accumulate(sums[i][n], left[i], right, sums[i][n]);
        }};
        n < {halves} / 8 ? multiply(half()) : multiply(bfloat());
      }}
    }}
  }}
  for (uint i = 0; i < N / 4; ++i) {{
    sums[i % 2][i / 2].thread_elements() *= odd[local % 5] * {spare}[local % 5];
    const uint top = block * {threads} / 2 + 16 * group + 8 * (i % 2);
    simdgroup_store(sums[i % 2][i / 2], c + top * N + 8 * (i / 2), N);
  }}
}}
"""

PLAINLY_PLACED = {
    "depth": 32,
    "width": 32,
    "size": 4096,
    "threads": 128,
    "place": "packed(k, j, N)",
    "memory": "own",
    "leaves": "0",
    "writers": 128,
    "write": "words[i] = word",
    "halves": 256,  # the columns after them are read as bfloats
}

ATOMIC = "atomic_exchange_explicit((threadgroup atomic_uint*)words + i, word, memory_order_relaxed)"

PLACED_AND_TAKEN = [
    {"place": "packed(k ^ 16, N - 8 - j / 8 * 8 + j % 8, N) + 8", "leaves": "block == 1"},
    {"place": "packed(j, k, K) + step % 4 * 24", "threads": 384, "writers": 7},
    {"write": ATOMIC, "threads": 1024},
    {"place": "packed(k, j, N)", "width": 256, "depth": 16},
    {"place": "swizzled(k, j, 64) + step % 2 * 512"},
    {"place": "swizzled(k, j, 128)", "width": 88},
    {"place": "swizzled(j, k + 16, 64) + 1024", "width": 40},
    {"place": "swizzled(j, k + 48, 128)", "writers": 32},
]

PLACED_AND_DECLINED = [
    {"leaves": "group == 3", "writers": 96},
    {"place": "packed(k, j, N) + 4"},
    {"place": "packed(k ^ 8, j, N)"},
    {"place": "packed(k, j, N) + step % 4 * 1280"},  # the last ends outside, in zeros
    {"place": "swizzled(k, j, 64) + 256"},
    {"place": "swizzled(k, j, 64) + step % 2 * 64"},
    {"place": "swizzled(k, j + 8, 64)"},
    {"place": "swizzled(j, k + 8, 64)"},
    {"halves": 16},
]

# Only a dispatch knows how long this memory is.
PLACED_AS_GIVEN = [{"memory": "given"}, {"memory": "given", "place": "swizzled(k, j, 64)"}]


def placed_source(changes):
    options = PLAINLY_PLACED | changes
    return PLACED.format(**options, spare="own" if options["memory"] == "given" else "given")


def packed(line, along, length):
    return line // 8 * 8 * length + along // 8 * 64 + line % 8 * 8 + along % 8


def swizzled(line, along, length):
    return line // 8 * 8 * length + along // 64 * 512 + line % 8 * 64 + (along % 64 ^ line % 8 * 8)


@pytest.mark.parametrize(
    "changes", PLACED_AND_TAKEN + PLACED_AND_DECLINED + PLACED_AS_GIVEN, ids=str
)
def test_values_of_placed_tiles(device, rng, changes):
    if device == "cpu" and changes is not PLACED_AND_TAKEN[0]:
        pytest.skip("only a GPU tells these apart")
    options, steps, blocks = PLAINLY_PLACED | changes, 4, 600 if device == "cuda" else 2
    depth, width, size, threads = (options[key] for key in ("depth", "width", "size", "threads"))
    a = rng.integers(-8, 9, (threads // 32, 16, depth)).astype(np.float16)
    # As bfloats, 2, 2.5 and 3 are 2, 8 and 32.
    numbers = [0, 2, -2, 2.5, -3] if "halves" in changes else np.arange(-8, 9)
    b = rng.choice(numbers, (5, size)).astype(np.float16)
    c = np.zeros((blocks, threads // 32, 16, width), np.float32)
    kernel = build(placed_source(changes), device).panel
    given = 2 * size if options["memory"] == "given" else 32
    kernel(a, b.view(np.uint32), c, steps, threadgroups=blocks, threadgroup_memory=[given])

    k, j = np.indices((depth, width))
    names = {"k": k, "j": j, "K": depth, "N": width, "packed": packed, "swizzled": swizzled}
    wanted = np.zeros((5, *c.shape[1:]))
    for block, step in np.ndindex(5, steps):
        places = eval(options["place"].replace("/", "//"), names | {"step": step})
        right = np.pad(b[(block + step) % 5], (0, size))[places]
        as_bfloats = right.view(ml_dtypes.bfloat16).astype(float)
        wanted[block] += a.astype(float) @ np.where(j < options["halves"], right, as_bfloats)
    wanted = wanted[np.arange(blocks) % 5]
    block, group = np.indices(c.shape[:2])
    wanted[eval(options["leaves"], {"block": block, "group": group}) > np.zeros_like(block)] = 0
    np.testing.assert_array_equal(c, wanted)


@pytest.mark.parametrize("changes", PLACED_AND_TAKEN + PLACED_AND_DECLINED, ids=str)
def test_which_placed_tiles_hopper_takes(changes, tmp_path):
    code = ptx(placed_source(changes), "sm_90", tmp_path)
    assert ("wgmma.mma_async" in code) == (changes in PLACED_AND_TAKEN)


BETWEEN_STORES = """
[[kernel, required_threads_per_threadgroup(32, 1, 1)]]
void panel(device float* out, uint lane [[thread_index_in_simdgroup]]) {
  threadgroup half tile[64];
  tile[2 * lane] = tile[2 * lane + 1] = 0;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  simdgroup_half8x8 m;
  simdgroup_float8x8 product;
  tile[2 * lane] = 1;
  simdgroup_load(m, tile);
  tile[2 * lane + 1] = 2;
  simdgroup_multiply(product, m, simdgroup_half8x8(1));
  simdgroup_store(product, out);
}"""


def test_a_matrix_loaded_between_two_neighbouring_stores_sees_the_first(device):
    out = np.zeros(64, np.float32)
    build(BETWEEN_STORES, device).panel(out, grid=32)
    np.testing.assert_array_equal(out, np.tile([1, 0], 32))


def test_stores_do_not_join_across_ldmatrix(tmp_path):
    before, after = ptx(BETWEEN_STORES, "sm_80", tmp_path).split("ldmatrix")
    assert "st.shared.b16" in before
    assert "st.shared.b16" in after
