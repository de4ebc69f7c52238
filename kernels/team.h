// The threads that share a row. A threadgroup of (x, y, z) threads takes y * z rows, with x threads
// on each.
//
// The quick code needs whole simdgroups. If x is no multiple of 32, the first thread of each team
// works alone. That test folds away where a kernel is compiled for its threadgroup's shape.
#pragma once

#include "span.h"

namespace mld {

// The most simdgroups in a threadgroup, and so the length of a team's scratch memory.
constant constexpr uint max_simdgroups = 32;

// A row that is split among threadgroups is cut at multiples of this.
constant constexpr uint split_multiple = 512;

// Four accesses a thread keep a GPU's memory busy, and spread the cost of combining results.
template <uint Width>
using ExactSpan = Span<Width, 4 * Width, true>;

// Metal shuffles neither bool nor 64-bit numbers.
template <class T>
inline T shuffle(T value, uint lane) {
  return metal::simd_shuffle(value, ushort(lane));
}
inline bool shuffle(bool value, uint lane) { return shuffle(uint(value), lane) != 0; }
inline long shuffle(long value, uint lane) {
  return as_type<long>(shuffle(as_type<uint2>(value), lane));
}
inline ulong shuffle(ulong value, uint lane) { return ulong(shuffle(long(value), lane)); }

template <class Value, class Op>
inline Value simd_reduce(Value value, Op op, uint lane) {
  MLD_UNROLL for (uint distance = simd_width / 2; distance != 0; distance /= 2) {
    value = op(value, shuffle(value, lane ^ distance));
  }
  return value;
}

struct Team {
  ulong row;
  ulong columns;
  ulong begin;  // the columns of this split
  ulong end;
  uint split;
  uint splits;
  uint lane;
  uint member;                // this simdgroup's place in the team
  uint members;               // the team's simdgroups
  uint slot;                  // the team's place in scratch memory
  bool has_whole_simdgroups;  // the same for the whole threadgroup
  bool has_row;
  bool all_have_rows;  // all the teams of this threadgroup

  // The grid of threadgroups is (rows / y, splits). A team with no row stays for the barriers.
  static Team of(Shape shape, uint3 group, uint3 groups, uint3 local, uint3 size) {
    Team team;
    const uint teams = size.y * size.z;
    const uint index = local.z * size.y + local.y;
    team.has_whole_simdgroups = size.x % simd_width == 0;
    team.row = ulong(group.x) * teams + index;
    team.has_row = team.row < shape.rows;
    team.all_have_rows = (ulong(group.x) + 1) * teams <= shape.rows;
    team.columns = shape.columns;
    team.split = group.y;
    team.splits = groups.y;
    team.begin = 0;
    team.end = team.has_row ? shape.columns : 0;
    if (groups.y > 1) {
      ulong step = ulong(groups.y) * split_multiple;
      ulong length = (shape.columns + step - 1) / step * split_multiple;
      team.begin = metal::min(group.y * length, team.end);
      team.end = metal::min(team.begin + length, team.end);
    }
    team.lane = local.x % simd_width;
    team.member = local.x / simd_width;
    team.members = metal::max(size.x / simd_width, 1u);  // `passes` divides by it
    team.slot = index * team.members;
    return team;
  }

  // The one thread that writes a row's result, or that works alone.
  bool is_leader() const thread { return has_row && member == 0 && lane == 0; }

  Position at(ulong column) const thread { return {row * columns + column, row, column}; }

  // For the leader alone: calls visit(position) for each of the team's columns.
  template <class Visit>
  void each_alone(Visit visit) const thread {
    MLD_ROLLED for (ulong column = begin; column < end; ++column) visit(at(column));
  }

  // For the leader alone. It adds in blocks, as one running float would lose the later terms.
  template <class Value, class Source, class Op>
  Value reduce_alone(Source source, Op op) const thread {
    Value total = Op::template identity<Value>();
    MLD_ROLLED for (ulong first = begin; first < end; first += split_multiple) {
      const ulong stop = metal::min(first + split_multiple, end);
      Value part = Op::template identity<Value>();
      MLD_ROLLED for (ulong i = first; i < stop; ++i) part = op(part, Value(source(at(i))));
      total = op(total, part);
    }
    return total;
  }

  // Whether each thread has exactly one ExactSpan's share of a whole row. It is the same for the
  // whole threadgroup.
  template <uint Width>
  bool fits_exactly() const thread {
    return all_have_rows && columns == members * ExactSpan<Width>::size;
  }

  // Its statistics would then be 0 / 0.
  template <class S>
  bool is_empty() const thread {
    return !S::is_exact && end == begin;
  }

  // In each pass, every simdgroup takes one span. There is at least one pass.
  template <class S>
  uint passes() const thread {
    if (S::is_exact) return 1;
    ulong step = members * S::size;
    return metal::max(uint((end - begin + step - 1) / step), 1u);
  }

  template <class S>
  S span(uint pass) const thread {
    return S::in_row(row, columns, begin + (ulong(pass) * members + member) * S::size, end, lane);
  }

  // For kernels that need all of a row in one threadgroup: any further splits have nothing to do.
  static Team of_whole_rows(Shape shape, uint3 group, uint3 local, uint3 size) {
    return of({group.y == 0 ? shape.rows : 0, shape.columns}, group, uint3(1), local, size);
  }

  // Gives lane i the value of the team's simdgroup i, and the other lanes `fill`.
  template <class Value>
  Value gather(Value value, Value fill, threadgroup Value* scratch) const thread {
    if (lane == 0) scratch[slot + member] = value;
    metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
    if (lane < members) fill = scratch[slot + lane];
    return fill;
  }

  // Combines all the team's values. `across` does so for one simdgroup.
  template <class Value, class Across>
  Value combine(Value value, Value identity, Across across,
                threadgroup Value* scratch) const thread {
    value = across(value);
    return members == 1 ? value : across(gather(value, identity, scratch));
  }
};

// Calls work(local, size) with the arguments for this thread's Team. `whole` is the threadgroup as
// it was dispatched. Where the grid cuts its y or z short, some teams have no threads, and so the
// first thread stands in for each team in turn.
template <class Work>
inline void each_team(uint3 local, uint3 size, uint3 whole, Work work) {
  const uint teams = whole.y * whole.z;
  if (size.y * size.z == teams) return work(local, size);
  if ((local.x | local.y | local.z) != 0) return;
  MLD_ROLLED for (uint i = 0; i < teams; ++i) work(uint3(0, i, 0), uint3(1, teams, 1));
}

}  // namespace mld
