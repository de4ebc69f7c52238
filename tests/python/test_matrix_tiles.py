"""matmul2d on tiles and layouts that Hopper's copy engine and wgmma take over, or must decline."""

import numpy as np
import pytest

from tensors import DTYPES, build, flags, random_operand, spelled

# `size` holds m, n, k and the depth of one run. `layout` holds a's and b's strides and a's offset.
GEMM = """
[[kernel, required_threads_per_threadgroup(32 * {groups}, 1, 1)]]
void gemm(device {a_unit}* a, device {b_unit}* b, device {c}* c, constant int4& size,
          constant int4& layout, uint2 tile [[threadgroup_position_in_grid]]) {{
  using Shape = dextents<int, 2>;
  int m = size.x, n = size.y, row = tile.y * {rows}, column = tile.x * {columns};
  constexpr auto descriptor = matmul2d_descriptor(
      {rows}, {columns}, dynamic_extent, {ta}, {tb}, {relaxed},
      matmul2d_descriptor::mode::multiply_accumulate);
  matmul2d<descriptor, execution_simdgroups<{groups}>> op;
  using Left = tensor<device {a}, Shape, tensor_inline>;
  using Right = tensor<device {b}, Shape, tensor_inline>;
  auto sums = op.get_destination_cooperative_tensor<Left, Right, {c}>();
  for (int at = 0; at < size.z; at += size.w) {{
    int k = min(at + size.w, size.z);
    Left left(a + layout.z, {ta} ? Shape(m, k) : Shape(k, m), array<int, 2>{{1, layout.x}});
    Right right(b, {tb} ? Shape(k, n) : Shape(n, k), array<int, 2>{{1, layout.y}});
    op.run({ta} ? left.slice(row, at) : left.slice(at, row),
           {tb} ? right.slice(at, column) : right.slice(column, at), sums);
  }}
  sums.store(tensor(c, Shape(n, m)).slice(column, row));
}}
"""


def gemm_source(types, tile, groups, transposes, relaxed=False):
    return GEMM.format(
        **spelled(a=types[0], b=types[1]),
        **flags(ta=transposes[0], tb=transposes[1], relaxed=relaxed),
        c=types[2],
        rows=tile[0],
        columns=tile[1],
        groups=groups,
    )


def stored(rng, name, shape, transposed, unit):
    """A flat operand whose lines are a multiple of `unit` apart, their distance, and its values."""
    lines, length = shape[::-1] if transposed else shape
    stride = -(-(length + 1) // unit) * unit
    array, values = random_operand(rng, name, (lines, stride))
    values = values[:, :length]
    return array.ravel()[: -(stride - length)], stride, values.T if transposed else values


def check(
    device,
    rng,
    types=("half", "half", "float"),
    tile=(64, 32),
    groups=4,
    transposes=(False, False),
    relaxed=False,
    size=None,
    run=None,
    unit=16,
    skip=0,
    missing=0,
    tolerance=2.0**-19,
):
    # Only a GPU needs a depth that goes round its ring of stages.
    m, n, k = size or (tile[0] + 3, tile[1] + 5, 1190 if device == "cuda" else 21)
    a_flat, a_stride, a = stored(rng, types[0], (m, k), transposes[0], unit)
    b_flat, b_stride, b = stored(rng, types[1], (k, n), transposes[1], unit)
    if missing:
        a_flat, a[-1, -missing:] = a_flat[:-missing], 0
    a_flat = np.concatenate([a_flat[:skip], a_flat])
    c = np.zeros((m, n), DTYPES[types[2]])
    build(gemm_source(types, tile, groups, transposes, relaxed), device).gemm(
        a_flat,
        b_flat,
        c,
        (m, n, k, run or k),
        (a_stride, b_stride, skip, 0),
        threadgroups=(-(-n // tile[1]), -(-m // tile[0])),
    )
    assert np.max(np.abs(c.astype(np.float64) - a @ b) / (np.abs(a) @ np.abs(b))) <= tolerance


@pytest.mark.parametrize("transposes", [(False, False), (False, True), (True, False), (True, True)])
def test_transposes(device, rng, transposes):
    check(device, rng, transposes=transposes)


@pytest.mark.parametrize(
    ("tile", "groups", "transposes"),
    [
        ((128, 256), 8, (False, False)),
        ((256, 128), 8, (True, True)),
        ((64, 128), 8, (True, False)),
        ((192, 96), 24, (False, True)),
    ],
    ids=str,
)
def test_tiles_of_several_warpgroups(device, rng, tile, groups, transposes):
    if device != "cuda" and tile[0] * tile[1] > 8192:
        pytest.skip("only a GPU treats large tiles differently")
    check(device, rng, tile=tile, groups=groups, transposes=transposes)


@pytest.mark.parametrize(
    ("types", "relaxed", "tolerance"),
    [
        (("bfloat", "bfloat", "float"), False, 2.0**-19),
        (("float", "float", "float"), False, 2.0**-21),
        (("float", "float", "float"), True, 2.0**-10),
        (("char", "char", "int"), False, 0),
        (("uchar", "uchar", "int"), False, 0),
        (("e4m3", "e4m3", "float"), False, 2.0**-12),
        (("e5m2", "e5m2", "float"), False, 2.0**-11),
        (("e4m3", "e4m3", "float"), True, 2.0**-9),
    ],
    ids=str,
)
def test_element_types(device, rng, types, relaxed, tolerance):
    check(device, rng, types, transposes=(False, True), relaxed=relaxed, tolerance=tolerance)


@pytest.mark.parametrize("columns", [32, 40, 43])
def test_narrow_results_clip_at_any_width(device, rng, columns):
    check(device, rng, ("half",) * 3, size=(70, columns, 24), tolerance=2.0**-11)


def test_runs_in_a_loop_accumulate(device, rng):
    check(device, rng, size=(70, 40, 200), run=80)


@pytest.mark.parametrize("transposes", [(False, True), (True, False)])
def test_runs_of_one_stage_in_quick_succession(device, rng, transposes):
    size = (1500, 1500, 509) if device == "cuda" else (3, 5, 50)
    check(device, rng, tile=(64, 128), groups=8, transposes=transposes, size=size, run=40)


def test_a_single_row_and_term(device, rng):
    check(device, rng, size=(1, 3, 1))


@pytest.mark.parametrize("layout", [{"unit": 3}, {"skip": 1}], ids=str)
def test_operands_that_are_not_aligned(device, rng, layout):
    check(device, rng, **layout)


def test_a_tensor_that_overruns_its_buffer_reads_zeros(device, rng):
    check(device, rng, missing=9)


def test_more_tiles_than_one_launch_has_maps_for(device, rng):
    if device != "cuda":
        pytest.skip("only a GPU has tensor maps")
    check(device, rng, size=(64 * 130, 32 * 130, 8))
