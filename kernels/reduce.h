// Reductions along the rows or down the columns of a matrix. The long axis may be split among
// threadgroups, and a second launch then reduces their results.
#pragma once

#include "team.h"

namespace mld {

template <class Value, class S, class Op, class Source>
inline Value reduce_span(S span, Source source, Op op) {
  Value held[S::values];
  span.load(held, source, Op::template identity<Value>());
  MLD_UNROLL for (uint half_way = S::values / 2; half_way != 0; half_way /= 2) {
    MLD_UNROLL for (uint k = 0; k < S::values / 2; ++k) {
      if (k < half_way) held[k] = op(held[k], held[k + half_way]);
    }
  }
  return held[0];
}

// The sink's matrix is [rows, splits]. `scratch` has max_simdgroups elements.
template <uint Width, class Value, class Op, class Source, class Sink>
inline void reduce_row(Source source, Sink sink, Op op, Team team, threadgroup Value* scratch) {
  auto finish = [&](Value total) {
    sink(Position{team.row * team.splits + team.split, team.row, team.split}, total);
  };
  if (!team.has_whole_simdgroups) {
    if (team.is_leader()) finish(team.reduce_alone<Value>(source, op));
    return;
  }
  const Value identity = Op::template identity<Value>();
  Value total = identity;
  using Exact = ExactSpan<Width>;
  if (team.span<Exact>(0).is_aligned) {
    const ulong step = team.members * Exact::size;
    for (; team.begin + step <= team.end; team.begin += step) {
      total = op(total, reduce_span<Value>(team.span<Exact>(0), source, op));
    }
  }
  using Rest = Span<Width>;
  for (; team.begin < team.end; team.begin += team.members * Rest::size) {
    total = op(total, reduce_span<Value>(team.span<Rest>(0), source, op));
  }
  auto across = [&](Value value) { return simd_reduce(value, op, team.lane); };
  total = team.combine(total, identity, across, scratch);
  if (team.is_leader()) finish(total);
}

// The most simdgroups that may share a strip of columns.
constant constexpr uint max_column_members = 16;

// A threadgroup takes a strip of 32 * Width columns, and its simdgroups take rows in turn. The grid
// of threadgroups is (strips, splits, batch). The source's matrix is [batch * rows, columns], and
// the sink's is [batch * splits, columns]. `scratch` has a strip for each simdgroup.
template <uint Width, class Value, class Op, class Source, class Sink>
inline void reduce_strip(Source source, Sink sink, Op op, Shape shape, uint3 group, uint splits,
                         uint local, uint threads, threadgroup Value* scratch) {
  using S = Span<Width, Width>;
  constexpr uint in_flight = 8;
  const uint lane = local % simd_width;
  const uint member = local / simd_width;
  const uint members = threads / simd_width;  // the results of a partial one go unused
  const ulong column = ulong(group.x) * S::size;
  // Every row must give a thread the same columns. Short rows have no whole spans anyway.
  const bool is_aligned = (shape.columns % Width == 0) | (shape.columns < S::size);
  auto span_of = [&](ulong row) {
    S span = S::in_row(row, shape.columns, column, shape.columns, lane);
    span.is_aligned = is_aligned;
    return span;
  };

  Value totals[Width];
  MLD_UNROLL for (uint k = 0; k < Width; ++k) totals[k] = Op::template identity<Value>();
  auto add = [&](uint k, Position at) { totals[k] = op(totals[k], Value(source(at))); };
  const ulong length = (shape.rows + splits - 1) / splits;
  const ulong end = group.z * shape.rows + metal::min((group.y + 1) * length, shape.rows);
  ulong row = group.z * shape.rows + group.y * length + member;
  if (members == 0) {
    // Too few threads to hold a span take a column at a time.
    const ulong stop = metal::min(column + S::size, shape.columns);
    MLD_ROLLED for (ulong own = column + local; own < stop; own += threads) {
      auto in_row = [&](ulong i) { return Position{i * shape.columns + own, i, own}; };
      Value total = Op::template identity<Value>();
      MLD_ROLLED for (ulong i = row; i < end; ++i) total = op(total, Value(source(in_row(i))));
      sink(in_row(ulong(group.z) * splits + group.y), total);
    }
    return;
  }
  if (span_of(0).is_whole()) {
    for (; row + (in_flight - 1) * members < end; row += in_flight * members) {
      MLD_UNROLL for (uint i = 0; i < in_flight; ++i) span_of(row + i * members).each_of_whole(add);
    }
  }
  for (; row < end; row += members) span_of(row).each_to_read(add);

  MLD_UNROLL for (uint k = 0; k < Width; ++k) {
    scratch[(member * Width + k) * simd_width + lane] = totals[k];
  }
  metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
  if (member != 0) return;
  for (uint other = 1; other < members; ++other) {
    MLD_UNROLL for (uint k = 0; k < Width; ++k) {
      totals[k] = op(totals[k], scratch[(other * Width + k) * simd_width + lane]);
    }
  }
  span_of(ulong(group.z) * splits + group.y).store(totals, sink);
}

// A value and its column.
template <class T>
struct Placed {
  T value;
  uint column;
};

template <class T>
inline Placed<T> shuffle(Placed<T> placed, uint lane) {
  return {shuffle(placed.value, lane), shuffle(placed.column, lane)};
}

// Finds the first place of the Maximum or Minimum.
template <class Extreme>
struct FirstOf {
  template <class P>
  static P identity() {
    return {Extreme::template identity<decltype(P::value)>(), UINT_MAX};
  }
  template <class T>
  Placed<T> operator()(Placed<T> a, Placed<T> b) const thread {
    T best = Extreme()(a.value, b.value);
    uint first = ((a.value == best) | (a.value != a.value)) ? a.column : UINT_MAX;
    uint second = ((b.value == best) | (b.value != b.value)) ? b.column : UINT_MAX;
    return {best, metal::min(first, second)};
  }
};

template <class In, class Out, class Op>
[[kernel]] void reduce_rows(device const In* x [[buffer(0)]], device Out* out [[buffer(1)]],
                            constant Shape& shape [[buffer(2)]],
                            uint3 group [[threadgroup_position_in_grid]],
                            uint3 groups [[threadgroups_per_grid]],
                            uint3 local [[thread_position_in_threadgroup]],
                            uint3 size [[threads_per_threadgroup]],
                            uint3 whole [[dispatch_threads_per_threadgroup]]) {
  threadgroup Wide<In> scratch[max_simdgroups];
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    reduce_row<width_of<In>()>(Read<In>{x}, Write<Out>{out}, Op(),
                               Team::of(shape, group, groups, local, size), scratch);
  });
}

template <class In, class Out, class Op>
[[kernel, max_total_threads_per_threadgroup(max_column_members* simd_width)]] void reduce_columns(
    device const In* x [[buffer(0)]], device Out* out [[buffer(1)]],
    constant Shape& shape [[buffer(2)]], uint3 group [[threadgroup_position_in_grid]],
    uint3 groups [[threadgroups_per_grid]], uint local [[thread_index_in_threadgroup]],
    uint3 size [[threads_per_threadgroup]]) {
  threadgroup Wide<In> scratch[max_column_members * simd_width * width_of<In>()];
  reduce_strip<width_of<In>()>(Read<In>{x}, Write<Out>{out}, Op(), shape, group, groups.y, local,
                               size.x * size.y * size.z, scratch);
}

// Rows have fewer than 2^32 columns. An empty one gives UINT_MAX.
template <class T, class Extreme>
[[kernel]] void locate_in_rows(device const T* x [[buffer(0)]], device uint* out [[buffer(1)]],
                               constant Shape& shape [[buffer(2)]],
                               uint3 group [[threadgroup_position_in_grid]],
                               uint3 local [[thread_position_in_threadgroup]],
                               uint3 size [[threads_per_threadgroup]],
                               uint3 whole [[dispatch_threads_per_threadgroup]]) {
  using Value = Placed<Wide<T>>;
  threadgroup Value scratch[max_simdgroups];
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    reduce_row<width_of<T>()>([=](Position at) { return Value{Read<T>{x}(at), uint(at.column)}; },
                              [=](Position at, Value best) { out[at.row] = best.column; },
                              FirstOf<Extreme>(), Team::of_whole_rows(shape, group, local, size),
                              scratch);
  });
}

}  // namespace mld
