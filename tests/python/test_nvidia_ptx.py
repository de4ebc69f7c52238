"""The NVIDIA back end's code, checked without a GPU."""

import re
import shutil
import subprocess

import pytest

from helpers import PRELUDE, ROOT, run_command

KERNELS = """
kernel void scale(device const float4* x, device float4* y, constant float& by,
                  uint i [[thread_position_in_grid]]) {
  y[i] = x[i] * by;
}

kernel void all_lanes(device float* x, uint i [[thread_position_in_grid]],
                      uint simdgroup [[simdgroup_index_in_threadgroup]]) {
  if (simdgroup == 1) x[i] = simd_sum(x[i]);
}

kernel void some_lanes(device int* x, uint i [[thread_position_in_grid]]) {
  if (x[i] > 0) x[i] = simd_sum(x[i]);
}

kernel void tile(device float* x, uint i [[thread_position_in_threadgroup]]) {
  threadgroup float values[256];
  values[i] = x[i];
  threadgroup_barrier(mem_flags::mem_threadgroup);
  x[i] = values[255 - i];
}

kernel void neighbours(device float* x, uint i [[thread_position_in_threadgroup]]) {
  x[i] = i;
  x[i + 256] = x[i ^ 1];
}

kernel void roots(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] = rsqrt(x[i] * x[i] + 1e-5f) + sqrt(x[i] + 1e-30f) + log2(x[i]);
}

kernel void divide(device const float* x, device float* y, uint i [[thread_position_in_grid]]) {
  y[i] = x[i] / x[i + 1];
}

kernel void unaligned_private(device long* x, uint i [[thread_position_in_grid]]) {
  int own[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  own[x[1]] = 9;
  x[i] = *(thread long*)((thread char*)own + x[0]);
}

struct Indirect { device float* values; };
constant short table[5] = {3, 1, 4, 1, 5};

[[host_name("0 odd.name")]]
kernel void everything(device half* h, device bfloat* b, device atomic_float* sum,
                       device atomic_ulong* most, device atomic_bool* flag, device char* bytes,
                       constant Indirect& indirect, threadgroup uint* shared,
                       uint i [[thread_position_in_grid]]) {
  float own[40];
  for (uint k = 0; k < shared[0]; ++k) {
    own[k] = simd_prefix_exclusive_sum(float(table[k]));
    if (own[shared[k]] > h[i]) return;
    threadgroup_barrier(mem_flags::mem_threadgroup);
  }
  h[i] = fma(sqrt(h[i]), rint(h[i + 1]), max(h[2], h[3])) / exp(h[4]);
  b[i] = b[i] * b[i + 1] / b[2] + bfloat(simd_max(int(own[i])));
  atomic_fetch_add_explicit(sum, indirect.values[i], memory_order_relaxed);
  atomic_max_explicit(most, *(device ulong*)(bytes + i), memory_order_relaxed);
  atomic_thread_fence(mem_flags::mem_device, memory_order_seq_cst);
  shared[i] = atomic_exchange_explicit(flag, true, memory_order_relaxed);
}
"""


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("ptx") / "kernels.metal"
    path.write_text(PRELUDE + KERNELS)
    return path


def ptx(path, kernel, *options):
    result = run_command("compile", path, "--kernel", kernel, "--emit", "ptx", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assemble(code, architecture, folder):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")
    (folder / "kernel.ptx").write_text(code)
    command = ["ptxas", f"-arch={architecture}", "-v", "kernel.ptx"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_aligned_vectors_move_whole_and_constants_are_parameters(source):
    code = ptx(source, "scale")
    assert ".entry metal_scale" in code
    assert re.findall(r"ld\.global\S*", code) == ["ld.global.nc.v4.u32"]
    assert "st.global.v4.u32" in code


def test_lanes_vote_only_where_they_may_disagree(source):
    assert "vote" not in ptx(source, "all_lanes")
    divergent = ptx(source, "some_lanes")
    assert "vote.sync.ballot" in divergent
    assert "activemask" not in divergent


def test_guards_that_ranges_prove_are_gone(source):
    code = ptx(source, "tile")
    assert "ld.shared" in code
    assert not re.search(r"@\S+ (ld|st)\.shared", code)


def test_lanes_wait_only_where_they_share_memory(source):
    assert "bar.warp.sync" in ptx(source, "neighbours")
    assert "bar.warp.sync" not in ptx(source, "tile")
    assert "bar.warp.sync" not in ptx(ROOT / "bench" / "kernels" / "softmax.metal", "softmax")


def test_roots_keep_denormals_wherever_there_can_be_any(source):
    found = set(re.findall(r"\w+\.approx\S*", ptx(source, "roots")))
    assert found == {"rsqrt.approx.ftz.f32", "sqrt.approx.f32", "lg2.approx.f32"}


def test_division_follows_the_math_mode(source):
    assert "rcp.approx" in ptx(source, "divide")
    assert "div.rn.f32" in ptx(source, "divide", "-fno-fast-math")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90"])
def test_every_kind_of_operation_assembles(source, architecture, tmp_path):
    code = ptx(source, "0 odd.name", "--gpu-architecture", architecture)
    assert f".target {architecture}" in code
    assert "metal_0_odd_name" in assemble(code, architecture, tmp_path)


def test_a_private_array_may_be_read_at_any_byte(source):
    assert "ld.local" in ptx(source, "unaligned_private")


@pytest.mark.parametrize("name", ["softmax", "gemm"])
def test_benchmark_kernels_keep_to_registers(name, tmp_path):
    report = assemble(ptx(ROOT / "bench" / "kernels" / f"{name}.metal", name), "sm_90", tmp_path)
    assert " 0 bytes stack frame" in report


def library_ptx(file, kernel, architecture="sm_90"):
    return ptx(ROOT / "kernels" / f"{file}.metal", kernel, "--gpu-architecture", architecture)


def test_matrix_products_join_and_load_four_matrices_at_once(tmp_path):
    code = library_ptx("gemm_simdgroup", "gemm_simdgroup_nt_half", "sm_80")
    assert set(re.findall(r"mma\.sync\.aligned\.(\w+)", code)) == {"m16n8k16"}
    assert set(re.findall(r"ldmatrix\S*", code)) == {"ldmatrix.sync.aligned.m8n8.x4.shared.b16"}
    assert "movmatrix" not in code
    assert " 0 bytes spill stores" in assemble(code, "sm_80", tmp_path)


def test_attention_multiplies_its_tiles_where_they_lie(tmp_path):
    code = library_ptx("attention", "attention_128_half")
    assert "wgmma.mma_async" in code
    assert not re.search(r"mma\.sync|ld\.shared|ldmatrix", code)
    report = assemble(code, "sm_90a", tmp_path)
    assert " 0 bytes spill stores" in report
    assert "serialized" not in report


WIDENED = """
kernel void widened(device const In* x, device float* y, uint lane [[thread_index_in_simdgroup]]) {
  simdgroup_float8x8 m;
  m.thread_elements()[0] = x[lane];
  m.thread_elements()[1] = lane < 20 ? x[lane + 32] : 0;
  simdgroup_store(m * m, y);
}
"""


@pytest.mark.parametrize(
    ("element", "architecture", "expected"),
    [
        ("half", "sm_75", ["f16"]),
        ("bfloat", "sm_80", ["bf16"]),
        ("float", "sm_80", ["bf16"] * 6),
        ("float", "sm_75", []),
    ],
)
def test_factors_are_multiplied_in_the_type_they_came_from(
    element, architecture, expected, tmp_path
):
    path = tmp_path / "widened.metal"
    path.write_text(PRELUDE + WIDENED)
    code = ptx(path, "widened", f"-DIn={element}", "--gpu-architecture", architecture)
    assert re.findall(r"mma\.sync\S*\.f32\.(\w+)\.", code) == expected
    assemble(code, architecture, tmp_path)


def test_many_products_without_tensor_cores_share_one_routine(tmp_path):
    code = library_ptx("gemm_simdgroup", "gemm_simdgroup_nt_float", "sm_75")
    assert code.count("shfl.sync") == 24
    assemble(code, "sm_75", tmp_path)


TILE = """
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>

[[kernel, required_threads_per_threadgroup(128, 1, 1)]]
void tile(device half* x, device half* y, constant int& n,
          uint2 at [[threadgroup_position_in_grid]]) {
  tensor a(x, dextents<int, 2>(n, n)), c(y, dextents<int, 2>(n, n));
  constexpr mpp::tensor_ops::matmul2d_descriptor descriptor(64, 32);
  mpp::tensor_ops::matmul2d<descriptor, execution_simdgroups<4>> op;
  op.run(a.slice(0, at.y * 64), a.slice(at.x * 32, 0), c.slice(at.x * 32, at.y * 64));
}
"""


@pytest.mark.parametrize(
    ("architecture", "target"), [("sm_80", "sm_80"), ("sm_90", "sm_90a"), ("sm_100", "sm_90")]
)
def test_only_hopper_streams_tiles_through_wgmma(architecture, target, tmp_path):
    path = tmp_path / "tile.metal"
    path.write_text(PRELUDE + TILE)
    code = ptx(path, "tile", "--gpu-architecture", architecture)
    assert f".target {target}\n" in code
    assert "mma.sync" in code
    for instruction in ("wgmma.mma_async", "cp.async.bulk.tensor"):
        assert (instruction in code) == (target == "sm_90a")
    if target == "sm_90a":
        assert "cvt.rn.f16x2.f32" in code
    assert "serialized" not in assemble(code, target, tmp_path)


def test_an_unknown_architecture_is_named(source):
    result = run_command(
        "compile", source, "--kernel", "scale", "--emit", "ptx", "--gpu-architecture", "sm_52"
    )
    assert result.returncode != 0
    assert "'sm_52'" in result.stderr
