// Matrix times vector, summed in float. Both forms are reductions, and are launched as those are.
#pragma once

#include "reduce.h"

namespace mld {

// out[row] = sum of matrix[row, column] * x[column]. A CPU does best with a Width of 1, since its
// lanes then read neighbouring elements and nothing has to be transposed.
template <class T, uint Width = width_of<T>()>
[[kernel]] void gemv(device const T* matrix [[buffer(0)]], device const T* x [[buffer(1)]],
                     device T* out [[buffer(2)]], constant Shape& shape [[buffer(3)]],
                     uint3 group [[threadgroup_position_in_grid]],
                     uint3 local [[thread_position_in_threadgroup]],
                     uint3 size [[threads_per_threadgroup]],
                     uint3 whole [[dispatch_threads_per_threadgroup]]) {
  threadgroup float scratch[max_simdgroups];
  auto product = [=](Position at) { return float(matrix[at.index]) * float(x[at.column]); };
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    reduce_row<Width>(product, Write<T>{out}, Add(), Team::of_whole_rows(shape, group, local, size),
                      scratch);
  });
}

// out[split, column] = sum over the split's rows of matrix[row, column] * x[row].
template <class T, class Out>
[[kernel, max_total_threads_per_threadgroup(max_column_members* simd_width)]] void gemv_transposed(
    device const T* matrix [[buffer(0)]], device const T* x [[buffer(1)]],
    device Out* out [[buffer(2)]], constant Shape& shape [[buffer(3)]],
    uint3 group [[threadgroup_position_in_grid]], uint3 groups [[threadgroups_per_grid]],
    uint local [[thread_index_in_threadgroup]], uint3 size [[threads_per_threadgroup]]) {
  threadgroup float scratch[max_column_members * simd_width * width_of<T>()];
  auto product = [=](Position at) { return float(matrix[at.index]) * float(x[at.row]); };
  reduce_strip<width_of<T>()>(product, Write<Out>{out}, Add(), shape, group, groups.y, local,
                              size.x * size.y * size.z, scratch);
}

}  // namespace mld
