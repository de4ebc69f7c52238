// Running totals along rows.
//
// A long row may be split among threadgroups, in three launches: reduce the splits, scan those
// totals exclusively, and pass the result as `carries`.
#pragma once

#include "team.h"

namespace mld {

// Leaves each lane the total of the lanes below it, and returns the total of all.
template <class Value, class Op>
inline Value simd_scan(thread Value& value, Op op, uint lane) {
  MLD_UNROLL for (uint distance = 1; distance < simd_width; distance *= 2) {
    Value below = shuffle(value, (lane - distance) % simd_width);
    value = lane >= distance ? op(below, value) : value;
  }
  Value total = shuffle(value, simd_width - 1);
  Value below = shuffle(value, (lane - 1) % simd_width);
  value = lane == 0 ? Op::template identity<Value>() : below;
  return total;
}

// Order matters here, so a thread's values are runs whether or not the span is whole.
template <uint Width, class Visit>
inline void each_in_runs(Span<Width> span, Visit visit) {
  if (span.is_whole()) return span.each_of_whole(visit);
  const int left = int(span.count) - int(span.lane * Width);
  MLD_UNROLL for (uint k = 0; k < Span<Width>::values; ++k) {
    const int step = k / Width * simd_width * Width + k % Width;
    if (step < left) visit(k, span.at(long(span.lane * Width) + step));
  }
}

// As in Team::reduce_alone, the running total starts afresh in each block.
template <class Value, class Op, class Source, class Sink>
inline void scan_alone(Source source, Sink sink, Op op, Value carry, bool exclusive, Team team) {
  Value part = Op::template identity<Value>();
  team.each_alone([&](Position at) {
    if (at.column % split_multiple == 0) {
      carry = op(carry, part);
      part = Op::template identity<Value>();
    }
    const Value next = op(part, Value(source(at)));
    sink(at, op(carry, exclusive ? part : next));
    part = next;
  });
}

// `carry` is the total of whatever comes before the team's columns. `scratch` has
// 2 * max_simdgroups elements. Every team of a threadgroup must make `passes` passes.
template <uint Width, class Value, class Op, class Source, class Sink>
inline void scan_row(Source source, Sink sink, Op op, Value carry, bool exclusive, Team team,
                     uint passes, threadgroup Value* scratch) {
  if (!team.has_whole_simdgroups) {
    if (team.is_leader()) scan_alone(source, sink, op, carry, exclusive, team);
    return;
  }
  using S = Span<Width>;
  const Value identity = Op::template identity<Value>();
  for (uint pass = 0; pass < passes; ++pass) {
    S span = team.span<S>(pass);
    Value held[S::values];
    MLD_UNROLL for (uint k = 0; k < S::values; ++k) held[k] = identity;
    each_in_runs<Width>(span, [&](uint k, Position at) { held[k] = source(at); });

    Value total = identity;
    MLD_UNROLL for (uint run = 0; run < S::values; run += Width) {
      Value sum = identity;
      MLD_UNROLL for (uint k = run; k < run + Width; ++k) {
        Value next = op(sum, held[k]);
        held[k] = exclusive ? sum : next;
        sum = next;
      }
      Value of_run = simd_scan(sum, op, team.lane);
      Value before = op(total, sum);
      MLD_UNROLL for (uint k = run; k < run + Width; ++k) held[k] = op(before, held[k]);
      total = op(total, of_run);
    }

    Value before = carry;
    if (team.members > 1) {
      // With two halves of scratch memory in turn, one barrier a pass is enough.
      Value others = team.gather(total, identity, scratch + pass % 2 * max_simdgroups);
      total = simd_scan(others, op, team.lane);
      before = op(carry, shuffle(others, team.member));
    }
    carry = op(carry, total);
    each_in_runs<Width>(span, [&](uint k, Position at) { sink(at, op(before, held[k])); });
  }
}

// `carries` is [rows, splits], and is read only if there are several splits.
template <class T, class Op, bool Reverse>
[[kernel]] void scan_rows(
    device const T* x [[buffer(0)]], device T* out [[buffer(1)]],
    constant Shape& shape [[buffer(2)]], constant bool& exclusive [[buffer(3)]],
    device const Wide<T>* carries [[buffer(4)]], uint3 group [[threadgroup_position_in_grid]],
    uint3 groups [[threadgroups_per_grid]], uint3 local [[thread_position_in_threadgroup]],
    uint3 size [[threads_per_threadgroup]], uint3 whole [[dispatch_threads_per_threadgroup]]) {
  using Value = Wide<T>;
  threadgroup Value scratch[2 * max_simdgroups];
  each_team(local, size, whole, [&](uint3 local, uint3 size) {
    Team team = Team::of(shape, group, groups, local, size);
    Team first = Team::of(shape, group, groups, uint3(0), size);
    Value carry = Op::template identity<Value>();
    if (team.splits > 1 && team.has_row) carry = carries[team.row * team.splits + team.split];

    ulong mirror = 2 * team.row * team.columns + team.begin + team.end - 1;
    auto place = [=](Position at) { return Reverse ? mirror - at.index : at.index; };
    scan_row<width_of<T>()>([=](Position at) { return Value(x[place(at)]); },
                            [=](Position at, Value value) { out[place(at)] = T(value); }, Op(),
                            carry, exclusive, team, first.passes<Span<width_of<T>()>>(), scratch);
  });
}

}  // namespace mld
