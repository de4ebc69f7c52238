"""The library's GEMM and attention kernels."""

import struct

import numpy as np
import pytest

from kernel_library import assert_close, check_case, cut_short, dtypes, load, on_gpu, random
from metalloid._bench.attention_cases import attention_geometry
from metalloid._bench.data import epsilon, poisoned, wide
from metalloid._bench.matrix_cases import gemm_geometry

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WAYS = ("tiled", "blocked", "simdgroup", "tensor")


def not_on_cpu(device):
    if device == "cpu":
        pytest.skip("each of these kernels takes seconds to compile, and others cover the CPU")


def gemm_shapes(device):
    """The checker is slow, so it gets only what has edges of every kind."""
    shapes = [(1, 1, 1), (3, 5, 0), (0, 4, 4), (130, 67, 37)]
    return shapes if device == "plain" else [*shapes, (256, 256, 128), (264, 520, 200)]


@pytest.mark.parametrize("way", WAYS)
def test_gemm_of_any_size(device, way):
    cases = [(f"gemm_{way}", "float")]
    if device == "cuda":
        cases += [(f"gemm_{way}", "half"), (f"gemm_{way}", "bfloat")]
    elif device == "cpu" and way in ("simdgroup", "tensor"):
        cases = [(f"gemm_{way}_nt", "half")]  # which other tests compile too
    for name, dtype in cases:
        for shape in gemm_shapes(device):
            check_case(device, name, dtype, shape)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("layout", "dtype"), [("nt", "half"), ("tn", "bfloat"), ("tt", "float")])
def test_gemm_of_strided_batches(device, rng, way, layout, dtype):
    """b is shared by the batch. NaN between the rows must neither be read nor replaced."""
    if layout != "nt":
        not_on_cpu(device)
    m, n, k = 19, 41, 24

    def padded(batch, rows, columns, transposed, padding):
        rows, columns = (columns, rows) if transposed else (rows, columns)
        stored = poisoned(dtype, batch, rows, columns + padding)
        stored[..., :columns] = random(rng, dtype, batch, rows, columns)
        values = wide(stored[..., :columns])
        return stored, values.swapaxes(1, 2) if transposed else values

    (a, left), (b, right) = (
        padded(2, m, k, layout[0] == "t", 8),
        padded(1, k, n, layout[1] == "t", 3),
    )
    c = poisoned(dtype, 2, m, n + 2)
    params = struct.pack("6I3Q", m, n, k, a.shape[2], b.shape[2], n + 2, a[0].size, 0, c[0].size)
    kernel = load(f"gemm_{way}", device)[f"gemm_{way}_{layout}_{dtype}"]
    for missing in (0, 3) if device != "cpu" and way != "tensor" else (0,):
        c[:] = np.nan
        geometry = cut_short(gemm_geometry(way, on_gpu(device), m, n, 2), (missing, 0, 0))
        kernel(a, b, c, params, **geometry)
        assert_close(c[..., :n], left @ right, 2e-5)
        assert np.isnan(c[..., n:].astype(np.float32)).all()


@pytest.mark.parametrize("way", WAYS)
def test_gemm_rows_past_32_bits(rng, way):
    """Only the pages that are touched take any memory."""
    stride = 2**30 + 8
    a = np.zeros(4 * stride + 24, np.float16)
    rows = np.lib.stride_tricks.as_strided(a, (5, 24), (2 * stride, 2))
    rows[:] = random(rng, "half", 5, 24)
    b, c = random(rng, "half", 7, 24), poisoned("half", 5, 7)
    params = struct.pack("6I3Q", 5, 7, 24, stride, 24, 7, 0, 0, 0)
    load(f"gemm_{way}", "cpu")[f"gemm_{way}_nt_half"](
        a, b, c, params, **gemm_geometry(way, False, 5, 7)
    )
    assert_close(c, wide(rows) @ wide(b).T)


@pytest.mark.parametrize("dtype", ["e4m3", "e5m2"])
def test_fp8_gemm(device, dtype):
    if dtype == "e5m2":
        not_on_cpu(device)
    for shape in [(3, 5, 7), (33, 40, 48)] + [(256, 512, 1024)] * (device == "cuda"):
        check_case(device, "gemm_fp8", dtype, shape)


@pytest.mark.parametrize(
    "name", ["gemm_bias_gelu", "gemm_then_bias_gelu", "gemm_simdgroup_bias_gelu"]
)
def test_gemm_with_bias_and_gelu(device, name):
    if name != "gemm_simdgroup_bias_gelu":
        not_on_cpu(device)
    for shape in [(35, 70, 20)] + [(264, 520, 200)] * (device != "plain"):
        check_case(device, name, "half", shape)


class Attention:
    """Random heads, of which pairs or fours share their keys. k and v lie in a longer cache."""

    def __init__(self, rng, dtype, heads, kv_heads, queries, keys, features, mask, causal):
        self.q = random(rng, dtype, 2, queries, heads, features)
        self.k, self.v = poisoned(dtype, 2, 2, kv_heads, keys + 3, features)
        for cache in (self.k, self.v):
            cache[:, :, :keys] = random(rng, dtype, 2, kv_heads, keys, features)
        self.out = poisoned(dtype, 2, heads, queries, features)

        seen = rng.random((2, 1, queries, keys)) < (0.7 if mask else 1)
        seen[1, :, 0] = not mask
        added = random(rng, dtype, *seen.shape) if mask == "_additive" else np.zeros(seen.shape)
        added[~seen] = -np.inf
        self.mask = {"": None, "_bool": seen, "_additive": added}[mask]

        q = self.q.swapaxes(1, 2)
        mask_strides = (queries * keys, 0, keys)
        strides = [
            s // q.itemsize for each in (q, self.k, self.v, self.out) for s in each.strides[:3]
        ]
        self.params = struct.pack(
            "4IfI15Q", heads, kv_heads, queries, keys, 0.25, causal, *strides, *mask_strides
        )

        k, v = (wide(x[:, :, :keys]).repeat(heads // kv_heads, 1) for x in (self.k, self.v))
        scores = 0.25 * wide(q) @ k.swapaxes(2, 3) + wide(added)
        if causal:
            scores[..., ~np.tri(queries, keys, keys - queries, bool)] = -np.inf
        weights = np.exp(scores - scores.max(3, keepdims=True, initial=-1e30))
        self.wanted = weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-30)

    @property
    def arguments(self):
        return self.q, self.k, self.v, self.out, self.params, self.mask


@pytest.mark.parametrize(
    ("dtype", "features", "mask"),
    [("half", 64, ""), ("bfloat", 128, "_bool"), ("float", 64, "_additive")],
)
def test_prefill(device, rng, dtype, features, mask):
    if mask:
        not_on_cpu(device)
    kernel = load("attention", device)[f"attention_{features}_{dtype}{mask}"]
    sizes = [(2, 1, 21, 70, True), (1, 1, 9, 3, True), (1, 1, 1, 0, False), (1, 1, 5, 33, False)]
    if device != "plain":
        sizes += [(4, 2, 150, 150, True), (2, 2, 130, 420, False)]
    for heads, kv_heads, queries, keys, causal in sizes:
        case = Attention(rng, dtype, heads, kv_heads, queries, keys, features, mask, causal)
        kernel(*case.arguments, **attention_geometry(on_gpu(device), 2, heads, queries))
        assert_close(case.out, case.wanted, 2 * epsilon(case.out.dtype) + 1e-5)


@pytest.mark.parametrize(("mask", "causal"), [("_bool", True), ("_additive", False)])
def test_prefill_in_a_short_threadgroup(device, rng, mask, causal):
    not_on_cpu(device)
    case = Attention(rng, "float", 2, 1, 7, 5, 64, mask, causal)
    geometry = cut_short(attention_geometry(True, 2, 2, 7), (124, 0, 0))
    load("attention", device)[f"attention_64_float{mask}"](*case.arguments, **geometry)
    assert_close(case.out, case.wanted)


def test_prefill_passes_a_nan_on(device, rng):
    case = Attention(rng, "half", 1, 1, 3, 260, 64, "", False)
    case.k[0, 0, 5, 0] = np.nan
    kernel = load("attention", device).attention_64_half
    kernel(*case.arguments, **attention_geometry(on_gpu(device), 2, 1, 3))
    assert np.isnan(case.out[0]).all()
    assert_close(case.out[1], case.wanted[1], 2 * epsilon(case.out.dtype))


@pytest.mark.parametrize("features", [64, 128])
@pytest.mark.parametrize("steepest", [3, 30_000])
def test_prefill_of_scores_that_rise_or_fall_from_key_to_key(device, rng, features, steepest):
    if features != 64 and device != "cuda":
        pytest.skip("only a GPU has other code for this size")
    queries, keys = 9, 400
    case = Attention(rng, "half", 1, 1, queries, keys, features, "", False)
    case.q[:] = 0
    case.q[:, :, 0, 0] = np.linspace(-steepest, steepest, queries)
    case.k[:, 0, :keys, 0] = np.arange(keys) * min(steepest / 8, 128)
    kernel = load("attention", device)[f"attention_{features}_half"]
    kernel(*case.arguments, **attention_geometry(on_gpu(device), 2, 1, queries))
    scores = 0.25 * wide(case.q[..., :1]).swapaxes(1, 2) * wide(case.k[:, :, None, :keys, 0])
    weights = np.exp(scores - scores.max(3, keepdims=True))
    wanted = weights @ wide(case.v[:, :, :keys]) / weights.sum(3, keepdims=True)
    assert_close(case.out, wanted, 2 * epsilon(case.out.dtype))


@pytest.mark.parametrize(
    ("dtype", "features", "mask", "together", "threadgroup"),
    [
        ("half", 128, "", 1, 64),
        ("bfloat", 64, "_bool", 4, 64),
        ("float", 80, "_additive", 1, 64),
        ("bfloat", 64, "_bool", 4, (7, 3)),
    ],
)
def test_decode(device, rng, dtype, features, mask, together, threadgroup):
    library = load("attention_decode", device)
    kernel = library[f"attention_decode_{'by4_' * (together == 4)}{features}_{dtype}{mask}"]
    for queries, keys, causal, splits in (
        (1, 1, 0, 1),
        (1, 0, 0, 1),
        (3, 45, 1, 1),
        (3, 2, 1, 4),
        (1, 70, 0, 3),
    ):
        case = Attention(rng, dtype, 8, 2, queries, keys, features, mask, causal)
        partials = poisoned("float", 2, 8, queries, splits, features + 2)
        groups = (queries * 8 // together, splits, 2)
        kernel(*case.arguments, partials, threadgroups=groups, threadgroup=threadgroup)
        if splits > 1:
            merge = library[f"attention_merge_{dtype}"]
            merge(partials, case.out, case.params, splits, grid=(features, 8 * queries, 2))
        assert_close(case.out, case.wanted)


def test_the_cases_of_attention(device):
    check_case(device, "attention", "half", (1, 2, 40, 64))
    check_case(device, "attention_causal", "half", (2, 1, 40, 64))
    for dtype in dtypes(device, "half"):
        check_case(device, "attention_decode", dtype, (1, 2, 1, 520, 128), (64,))
