"""The library's kernels in threadgroups that they were not tuned for."""

import numpy as np
import pytest

import metalloid
from kernel_library import assert_close, check_case, load, random, shape_of
from metalloid._bench.data import poisoned, wide

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# Less than a simdgroup, a partial one, simdgroups that straddle rows, and a third axis.
ODD = ((5, 3), (1, 1), (100, 1), (16, 2), (48, 2), (32, 2, 2), (64, 1, 3))


def odd_shapes(device, axes=3):
    """Each shape is compiled anew, so only the plain executor gets them all."""
    shapes = [each for each in ODD if len(each) <= axes]
    return shapes if device == "plain" else shapes[:1]


@pytest.mark.parametrize(
    "name", ["sum_rows", "max_rows", "scan_sum", "softmax", "rms_norm", "layer_norm", "gemv"]
)
def test_along_rows(device, name):
    for threadgroup in odd_shapes(device):
        for shape in ((5, 530), (2, 0)):
            check_case(device, name, "half", shape, threadgroup)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("sum_columns", (19, 301)),
        ("gemv_transposed", (19, 301)),
        ("attention_decode", (1, 1, 1, 21, 64)),
        ("quantized_matvec", (18, 128)),
        ("transpose", (65, 70)),
    ],
)
def test_other_kernels(device, name, shape):
    for threadgroup in odd_shapes(device):
        check_case(device, name, "half", shape, threadgroup)


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("gemm_tiled", "float", (5, 70, 9)),
        ("gemm_blocked", "float", (5, 134, 9)),
        ("gemm_simdgroup_nt", "half", (5, 134, 9)),
        ("gemm_simdgroup_bias_gelu", "half", (130, 3, 9)),
        ("attention_causal", "half", (1, 1, 9, 64)),
        ("attention_decode", "half", (1, 2, 1, 21, 64)),
        ("sum_columns", "half", (19, 301)),
        ("gemv_transposed", "half", (19, 301)),
        ("transpose", "half", (65, 70)),
    ],
)
def test_a_grid_that_cuts_the_last_threadgroup_short(device, name, dtype, shape):
    if device == "cpu" and name != "gemm_tiled":
        pytest.skip("each of these takes seconds to compile")
    for missing in (1, 32):
        check_case(device, name, dtype, shape, missing=(missing, 0, 0))


def test_matmul2d_refuses_a_short_threadgroup():
    with pytest.raises(metalloid.ArgumentError, match="must be whole threadgroups"):
        check_case("plain", "gemm_tensor", "float", (5, 7, 9), missing=(32, 0, 0))


@pytest.mark.parametrize(
    "name", ["sum_rows", "scan_sum", "softmax", "rms_norm", "layer_norm", "gemv"]
)
def test_a_grid_that_cuts_teams_off(device, name):
    if device == "cpu" and name != "sum_rows":
        pytest.skip("each of these takes a second to compile")
    for missing in ((0, 1, 0), (5, 0, 1)):
        check_case(device, name, "half", (7, 70), (32, 2, 2), missing=missing)


def test_a_smaller_threadgroup_at_the_edge(device, rng):
    x = random(rng, "float", 4, 300)
    sums, places = poisoned("float", 4), np.zeros(4, np.uint32)
    launch = {"grid": (64 + 40, 2), "threadgroup": (64, 2)}
    load("reduce", device).sum_rows_float(x, sums, shape_of(4, 300), **launch)
    assert_close(sums, wide(x).sum(1))
    if device == "plain":
        load("reduce", device).argmax_rows_float(x, places, shape_of(4, 300), **launch)
        np.testing.assert_array_equal(places, x.argmax(1))


@pytest.mark.parametrize(("width", "threadgroup"), [(104, (64, 2)), (112, (80, 1))])
def test_quantized_matvec_with_spare_threads(device, rng, width, threadgroup):
    """The edge's width is no multiple of 32, or else its start is not."""
    if device == "cpu":
        pytest.skip("each shape takes a second to compile, and another test covers the CPU")
    rows, columns = 12, 128
    codes = rng.integers(0, 16, (rows, columns), np.uint8)
    scales, biases = random(rng, "float", 2, rows, 1)
    x, out = random(rng, "float", 2, columns), poisoned("float", 2, rows)
    words = (codes[:, ::2] | codes[:, 1::2] << 4).view(np.uint32)
    load("quantized", device).quantized_matvec_128_float(
        words,
        scales,
        biases,
        x,
        out,
        shape_of(rows, columns),
        grid=(width, 2),
        threadgroup=threadgroup,
    )
    assert_close(out, wide(x) @ (codes * wide(scales) + biases).T, 1e-3)


def test_one_thread_keeps_the_later_terms_of_a_sum(device):
    x = np.ones(5121, np.float32)
    x[0] = 2**24  # to which a float cannot add 1
    total, totals = poisoned("float", 1), poisoned("float", x.size)
    shape, launch = shape_of(1, x.size), {"threadgroups": 1, "threadgroup": (5, 3)}
    load("reduce", device).sum_rows_float(x, total, shape, **launch)
    load("scan", device).scan_sum_float(x, totals, shape, False, [0], **launch)
    np.testing.assert_allclose([total[0], totals[-1]], wide(x).sum(), rtol=1e-4)
