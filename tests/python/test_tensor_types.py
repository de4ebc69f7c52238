"""extents and tensor, and the errors for what tensors cannot do."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import metalloid
from tensors import FORMATS, HEADERS, build

VIEWS = """
using Mixed = extents<short, 4, dynamic_extent, 2>;
static_assert(Mixed::rank() == 3 && Mixed::rank_dynamic() == 1 && Mixed::static_extent(2) == 2);
static_assert(Mixed(7).extent(1) == 7 && Mixed(4, 7, 2) == dextents<int, 3>(4, 7, 2));
static_assert(is_same_v<dextents<int, 2>, extents<int, dynamic_extent, dynamic_extent>>);

using Bound = tensor<device int, dextents<int, 3>>;
using Fixed = tensor<device int, extents<int, 5, 4, 3>, tensor_inline>;
static_assert(!is_convertible_v<Bound, Fixed> && is_constructible_v<Fixed, Bound>);
static_assert(!is_constructible_v<Bound, Fixed>);

kernel void slices(Bound x, device int* out) {
  tensor<device int, dextents<int, 3>, tensor_handle, tensor_offset> rest = x.slice(1, 2, 1);
  auto part = x.slice<2, dynamic_extent, 1>(3, 1, 2);
  static_assert(part.get_static_extent(0) == 2 && part.get_rank() == 3);
  tensor<const device int, dextents<int, 3>, tensor_inline> copy = rest;
  int values[] = {rest.get_extent(0), rest.get_extent(1), rest.get_extent(2), rest.get_stride(2),
                  rest[1, 1, 1], part.get_extent(1), part[array<int, 3>{1, 2, 0}], copy[0, 1, 0],
                  static_cast<Fixed>(x).static_slice<1, 1, 1>(4, 3, 2)[0, 0, 0],
                  x.slice(9, 0, 0).get_extent(0), int(x.get_stride_bytes(1))};
  for (int i = 0; i < 11; ++i) out[i] = values[i];
}

kernel void get_and_set(tensor<device float, dextents<int, 2>> out,
                        tensor<constant float, dextents<uint, 2>> row,
                        uint2 at [[thread_position_in_grid]]) {
  int x = 4 * int(at.x) - 1;
  out.set(row.get<float4>(x, at.y) + row.get(0, 7), x, at.y);
}

kernel void spaces(device int* out, uint i [[thread_position_in_threadgroup]]) {
  threadgroup int tile[12];
  auto rows = tensor(tile, extents<int, 4, 3>());
  rows[i % 4, i / 4] = i;
  threadgroup_barrier(mem_flags::mem_threadgroup);
  auto columns = tensor(tile, dextents<int, 2>(3, 4), array<int, 2>{4, 1});
  int own[2] = {};
  tensor<thread int, extents<int, 2>, tensor_inline> local(own, extents<int, 2>());
  local[1] = columns[i % 3, i / 3];
  tensor<int, dextents<int, 1>, tensor_inline> anywhere(out, dextents<int, 1>(12));
  anywhere[i] = own[1];
}

template <int A, int B> constexpr int sum() { return A + B; }
kernel void other_brackets(device int* out) {
  int steps = 0, list[sum<1, 2>()] = {5, 6, 7};
  auto [a, b] = array<int, 2>{1, 2}.__elems;
  out[0] = list[++steps, sum<1, 1>()] + [a = a, b = b] { return 10 * (a + b); }();
  out[0] += 100 * steps;
}
"""


def test_slices(device):
    x = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    out = np.zeros(11, np.int32)
    build(VIEWS, device).slices(x, out, grid=1)
    assert_array_equal(out, [4, 2, 2, 20, x[2, 3, 2], 3, x[2, 3, 4], x[1, 3, 1], 59, 0, 20])


def test_get_broadcasts_and_set_clips(device):
    whole = np.zeros((5, 9), np.float32)
    row = np.arange(1, 6, dtype=np.float32)[None]
    build(VIEWS, device).get_and_set(whole[1:4, 1:7], row, grid=(3, 5))
    expected = np.zeros_like(whole)
    expected[1:4, 1:7] = [2, 3, 4, 5, 6, 1]
    assert_array_equal(whole, expected)


def test_address_spaces_and_strides(device):
    out = np.zeros(12, np.int32)
    build(VIEWS, device).spaces(out, grid=12)
    assert_array_equal(out, np.arange(12).reshape(3, 4).T.ravel())


@pytest.mark.filterwarnings("ignore::metalloid.CompileWarning")
def test_other_brackets_keep_their_meaning(device):
    out = np.zeros(1, np.int32)
    build(VIEWS, device).other_brackets(out, grid=1)
    assert out[0] == 137


@pytest.mark.parametrize("name", FORMATS)
def test_every_code_of_a_format(device, name):
    element, dtype, bits = FORMATS[name]
    source = f"""
    using Codes = tensor<device {element}, dextents<int, 2>>;
    kernel void decode(Codes codes, Codes copy, tensor<device float, dextents<int, 2>> out) {{
      half one = 1;
      matmul2d<matmul2d_descriptor(1, 1024), execution_thread>().run(
          tensor(&one, extents<int, 1, 1>()), codes, out);
      for (int i = 0; i < codes.get_extent(0); i += 8) {{
        copy.set(codes.get<packed_numeric_type<{element}, 8>>(i, 0), i, 0);
      }}
    }}"""
    packed = np.arange(256, dtype=np.uint8)[None]
    codes = (packed.T >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1).reshape(1, -1)
    copy, out = np.full_like(packed, 0xA5), np.zeros(codes.shape, np.float32)
    build(source, device).decode(packed, copy, out, grid=1)
    assert_array_equal(out, codes.view(dtype).astype(np.float32))
    assert_array_equal(copy, packed)


def test_headers_survive_the_sources_macros():
    names = ["A", "B", "C", "D", "K", "M", "N", "T", "BM", "TILE"]
    library = metalloid.compile(HEADERS + "kernel void k() {}", defines=dict.fromkeys(names, "64"))
    assert library.kernel_names == ["k"]


PAIR = "tensor<device half, dextents<int, 2>> t"
FOUR = "matmul2d<matmul2d_descriptor(16, 16, 16), execution_simdgroups<4>> op;"
ONE = "matmul2d<matmul2d_descriptor(16, 16), execution_simdgroup> op;"


@pytest.mark.parametrize(
    ("parameter", "body", "message"),
    [
        ("", "convolution2d_descriptor d(1);", "does not support convolution2d"),
        ("", "tensor_blockwise<tensor_plane_data, uchar, 32, 1> p;", "support tensor_blockwise"),
        ("", "execution_dsimdgroups scope;", "does not support execution scopes of dynamic size"),
        ("constant tensor<device half, dextents<int, 2>>& t", "", "tensors in argument buffers"),
        ("tensor<device half, dextents<int, 2>, tensor_inline> t", "", "only a tensor_handle"),
        (PAIR, "t[1] = 0;", "one index for each dimension"),
        (PAIR, "t.slice<4, 4>(0, 0).slice<8, 4>(0, 0);", "slice is larger than its tensor"),
        (PAIR, FOUR + "op.get_left_input_cooperative_tensor<half, half, half>();", "the scope"),
        (PAIR, ONE + "op.get_left_input_cooperative_tensor<half, half, half>();", "static K"),
        (PAIR + ", tensor<device int, dextents<int, 2>> c", ONE + "op.run(t, t, c);", "or int if"),
        ("tensor<device half, dextents<int, 3>> t", ONE + "op.run(t, t, t);", "two dimensions"),
        (
            "device half* p",
            "tensor<threadgroup half, extents<int, 1>, tensor_inline> t(p, extents<int, 1>());",
            "different address spaces",
        ),
    ],
)
def test_errors_name_the_cause_in_the_users_source(parameter, body, message):
    with pytest.raises(metalloid.CompileError, match=re.escape(message)) as error:
        build(f"kernel void k({parameter}) {{ {body} }}", "plain").kernel("k")
    assert re.match(r"program_source:6:\d+: error", str(error.value))


def test_a_missing_header_is_named():
    with pytest.raises(metalloid.CompileError, match="<metal_tensor>"):
        metalloid.compile("using namespace metal; kernel void k(tensor<device half> t) {}")
