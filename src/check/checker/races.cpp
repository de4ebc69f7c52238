#include "check/checker/races.hpp"

#include <algorithm>

namespace metalloid::check {
namespace {

// In Cell::others, a record's role is its Use; a write there was overwritten with the same value.
// In Cell::write, it is these flags.
constexpr uint32_t by_many_lanes = 1;  // of one instruction, all with the same value
constexpr uint32_t follows_read = 2;   // an unordered read may have seen the value before it

Use use_of(const Record& other) { return static_cast<Use>(other.role); }

}  // namespace

// Applies one instruction's accesses to their cells.
class Races::Visitor {
 public:
  Visitor(Races& races, const Touch& touch, const OnConflict& on_conflict)
      : races_(races),
        touch_(touch),
        on_conflict_(on_conflict),
        cells_(touch.space == device_space ? races.history_.device_cells
                                           : races.threadgroup_cells_),
        floor_(touch.space == device_space ? races.group_start_ : 0),
        fenced_(races.barriers_[touch.space]),
        met_(races.barriers_[any_flags]) {}

  void run() {
    const Time now = races_.history_.now();
    const Location location = touch_.location;
    const auto role = static_cast<uint32_t>(touch_.use);
    const uint32_t first_thread = touch_.simdgroup * simd_width;
    const uint64_t size = touch_.size;
    const Lanes& addresses = touch_.addresses;
    Mask left_out = 0;
    for (const auto& [where, writers] : races_.simdgroups_[touch_.simdgroup].joint_writers) {
      const Mask others = touch_.lanes & ~writers;
      left_out |= others & -others;
    }
    uint64_t previous = 0;
    uint64_t before_previous = 0;
    for (Mask lanes = touch_.lanes; lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = std::countr_zero(lanes);
      const uint64_t address = addresses[lane];
      // A cell keeps two readers, so a third of the same simdgroup adds nothing, unless it had no
      // part in a write that those two had.
      if (address == previous && address == before_previous && touch_.use != Use::write &&
          !has_lane(left_out, lane))
        continue;
      before_previous = std::exchange(previous, address);
      reported_ = false;
      cells_.visit(address, size, [&](Cell& cell, uint64_t at) __attribute__((always_inline)) {
        if (role == static_cast<uint32_t>(Use::read) && has_enough_readers(cell)) return;
        const Record me{now, location, first_thread + lane, role};
        if (role == static_cast<uint32_t>(Use::write)) return write(cell, me, at);
        share(cell, me, at);
      });
    }
  }

 private:
  // Whether a barrier of this threadgroup has put it before all of the threadgroup's threads.
  bool is_before(const Record& record, Time barrier) const {
    return record.time - floor_ < barrier - floor_ || record.time == 0;
  }

  // A read is over by the time of any barrier. A write needs the flag for its memory.
  bool is_settled(const Record& other) const {
    return is_before(other, only_reads(use_of(other)) ? met_ : fenced_);
  }

  Gap gap_from(Record earlier, Use use, Record me) const {
    return races_.gap(earlier, me.thread, touch_.space,
                      only_reads(use) ? any_flags : size_t{touch_.space});
  }

  Mask& joint_writers(Location location) const {
    return races_.simdgroups_[touch_.simdgroup].joint_writers[location];
  }

  // A lane that took part in a write has made it itself.
  Gap gap_from_write(const Record& write, Record me) const {
    const Gap gap = gap_from(write, Use::write, me);
    const bool took_part = gap == Gap::lockstep && (write.role & by_many_lanes) != 0 &&
                           has_lane(joint_writers(write.location), me.thread % simd_width);
    return took_part ? Gap::none : gap;
  }

  [[gnu::noinline]] void report(Record earlier, Use use, Record me, Gap gap, uint64_t address,
                                bool same_value = false) {
    if (gap == Gap::none || (reported_ && gap <= worst_ && !worst_is_same_value_)) return;
    reported_ = true;
    worst_ = gap;
    worst_is_same_value_ = same_value;
    const bool lacks_flag =
        gap != Gap::lanes && races_.gap(earlier, me.thread, touch_.space, any_flags) == Gap::none;
    on_conflict_({earlier, use, me, touch_.use, gap, address, same_value, lacks_flag});
  }

  // Two simdgroups have read it since the last barrier, so any write will be seen to race.
  [[gnu::always_inline]] bool has_enough_readers(const Cell& cell) const {
    const auto& [first, second] = cell.others;
    return std::min(first.time, second.time) >= met_ && (first.role | second.role) == 0 &&
           (first.thread ^ second.thread) >= simd_width && is_before(cell.write, fenced_);
  }

  // A read, or an atomic: the accesses that do not conflict with their own kind.
  void share(Cell& cell, Record me, uint64_t address) {
    if (!is_before(cell.write, fenced_)) {
      report(cell.write, Use::write, me, gap_from_write(cell.write, me), address);
    }
    for (const Record& other : cell.others) {
      const Use use = use_of(other);
      const bool conflicts = touch_.use == Use::read ? use == Use::atomic_write
                                                     : touch_.use == Use::atomic_write &&
                                                           (use == Use::read || use == Use::write);
      if (conflicts && !is_settled(other))
        report(other, use, me, gap_from(other, use, me), address);
    }
    remember(cell, me);
  }

  [[gnu::always_inline]] bool supersedes(Record me, const Record& other) const {
    if (other.role != me.role) {
      return other.time == 0 || (touch_.space == threadgroup_space && is_settled(other));
    }
    return is_settled(other) || (other.thread == me.thread && other.time >= races_.group_start_);
  }

  [[gnu::always_inline]] unsigned distance(Record a, Record b) const {
    const Time start = races_.group_start_;
    const unsigned apart = (a.time < start) != (b.time < start)  ? 3
                           : (a.thread ^ b.thread) >= simd_width ? 2
                                                                 : a.thread != b.thread;
    return apart + (a.role != b.role ? 4 : 0);
  }

  // No thread is near to both of two records that are far from each other.
  [[gnu::always_inline]] void remember(Cell& cell, Record me) const {
    auto& [first, second] = cell.others;
    if (supersedes(me, first)) {
      first = me;
    } else if (supersedes(me, second) || distance(first, me) >= distance(first, second)) {
      second = me;
    }
  }

  bool is_this_instruction(const Record& write, Record me, uint64_t address) const {
    const unsigned lane = write.thread % simd_width;
    return write.time == me.time && write.location == me.location && write.thread < me.thread &&
           write.thread / simd_width == touch_.simdgroup && has_lane(touch_.lanes, lane) &&
           address - touch_.addresses[lane] < touch_.size;
  }

  void write(Cell& cell, Record me, uint64_t address) {
    const bool unchanged = has_lane(touch_.unchanged, me.thread % simd_width);
    const Record last = cell.write;
    Gap gap = Gap::none;
    if (is_this_instruction(last, me, address)) {
      if (unchanged) {
        if ((last.role & by_many_lanes) == 0) joint_writers(me.location) |= touch_.lanes;
        cell.write.role |= by_many_lanes;
        if ((last.role & follows_read) != 0) check_others(cell, me, address, unchanged);
        return;
      }
      gap = Gap::lanes;
    } else if (!is_before(last, fenced_)) {
      gap = gap_from_write(last, me);
    }

    // Threads that all write one value, and then read it, get that value in any order.
    const bool is_redundant =
        unchanged && (gap != Gap::none || (touch_.is_constant && last.time >= races_.group_start_));
    if (!unchanged || (gap > Gap::lanes && !touch_.is_constant)) {
      report(last, Use::write, me, gap, address, unchanged);
    }
    bool was_read = is_redundant && (last.role & follows_read) != 0;
    if (!is_redundant || was_read) was_read |= check_others(cell, me, address, unchanged);
    if (is_redundant && gap > Gap::lanes) {
      Record displaced = last;
      displaced.role = static_cast<uint32_t>(Use::write);
      remember(cell, displaced);
    }
    me.role = was_read ? follows_read : 0;
    cell.write = me;
  }

  // Returns whether any of them is still unsettled.
  bool check_others(const Cell& cell, Record me, uint64_t address, bool unchanged) {
    bool found = false;
    for (const Record& other : cell.others) {
      const Use use = use_of(other);
      if (is_settled(other) || (use == Use::write && unchanged)) continue;
      found = true;
      report(other, use, me, gap_from(other, use, me), address);
    }
    return found;
  }

  Races& races_;
  const Touch& touch_;
  const OnConflict& on_conflict_;
  Cells& cells_;
  const Time floor_;  // earlier threadgroups had threadgroup memory of their own
  const Time fenced_;
  const Time met_;
  bool reported_ = false;  // for this lane
  Gap worst_ = Gap::none;
  bool worst_is_same_value_ = false;
};

Races::Races(History& history, std::shared_ptr<const Locations> locations)
    : history_(history), dispatch_start_(history.begin_dispatch(std::move(locations))) {}

void Races::begin_threadgroup(uint32_t simdgroups) {
  group_start_ = history_.begin_threadgroup();
  barriers_.fill(group_start_);
  threadgroup_stamps_.clear();
  simdgroups_.assign(simdgroups, {});
}

// A barrier also serves as a fence around atomics, as it had to before Metal had any other. What
// one of its threads has fenced or seen by then counts for all of them.
void Races::threadgroup_barrier(uint32_t flags) {
  const Time now = barriers_[any_flags] = history_.tick();
  Time seen = 0;
  Time fenced = 0;
  for (const SimdgroupClocks& each : simdgroups_) {
    seen = std::max(seen, each.seen);
    fenced = std::max(fenced, each.pending.own_until);
  }
  for (const SharedSpace space : {device_space, threadgroup_space}) {
    const bool has_flag = (flags >> space & 1) != 0;
    if (has_flag) barriers_[space] = now;
    for (SimdgroupClocks& each : simdgroups_) {
      Time& until = each.pending.group_until[space];
      const Time before = std::exchange(until, has_flag ? now : std::max(until, fenced));
      each.is_new |= until != before;
      each.acquired = each.seen = seen;
    }
  }
}

void Races::simdgroup_barrier(uint32_t simdgroup, Mask lanes, uint32_t flags) {
  if (flags != 0) fence(simdgroup);
  const Time now = history_.tick();
  SimdgroupClocks& clocks = simdgroups_[simdgroup];
  clocks.has_read &= lanes != all_lanes;
  for_each_lane(lanes, [&](unsigned lane) {
    Barriers& barriers = clocks.lanes[lane];
    barriers[any_flags] = now;
    if ((flags >> device_space & 1) != 0) barriers[device_space] = now;
    if ((flags >> threadgroup_space & 1) != 0) barriers[threadgroup_space] = now;
  });
}

void Races::fence(uint32_t simdgroup) {
  SimdgroupClocks& clocks = simdgroups_[simdgroup];
  clocks.acquired = clocks.seen;
  clocks.pending.own_until = history_.tick();
  clocks.pending.group_until.fill(barriers_[any_flags]);
  clocks.is_new = true;
}

// A thread that acquires one release is taken to acquire all earlier ones. That can hide a race,
// but never invents one, and it needs no vector clocks.
bool Races::is_acquired(const Record& earlier, SharedSpace space, Time acquired) const {
  if (acquired <= earlier.time) return false;
  const std::vector<Release>& releases = history_.releases;
  for (auto next = std::ranges::upper_bound(releases, earlier.time, {}, &Release::stamp);
       next != releases.end() && next->stamp <= acquired && next->group_start <= earlier.time;
       ++next) {
    if (earlier.time < next->group_until[space] ||
        (earlier.time < next->own_until && earlier.thread / simd_width == next->simdgroup)) {
      return true;
    }
  }
  return false;
}

Gap Races::gap(const Record& earlier, uint32_t thread, SharedSpace space, size_t barrier) const {
  const SimdgroupClocks& clocks = simdgroups_[thread / simd_width];
  Gap gap = Gap::simdgroups;
  if (earlier.time < group_start_) {
    gap = earlier.time < dispatch_start_ ? Gap::dispatches : Gap::threadgroups;
  } else if (earlier.time < barriers_[barrier] || earlier.thread == thread) {
    return Gap::none;
  } else if (earlier.thread / simd_width == thread / simd_width) {
    const Time met = std::min(clocks.lanes[earlier.thread % simd_width][barrier],
                              clocks.lanes[thread % simd_width][barrier]);
    if (earlier.time < met) return Gap::none;
    gap = Gap::lockstep;
  }
  return is_acquired(earlier, space, clocks.acquired) ? Gap::none : gap;
}

void Races::synchronise(const Touch& touch) {
  SimdgroupClocks& clocks = simdgroups_[touch.simdgroup];
  auto& stamps = touch.space == device_space ? history_.device_stamps : threadgroup_stamps_;
  if (touch.use == Use::atomic_write && std::exchange(clocks.is_new, false)) {
    clocks.pending.stamp = history_.tick();
    clocks.pending.group_start = group_start_;
    clocks.pending.simdgroup = touch.simdgroup;
    history_.releases.push_back(clocks.pending);
  }
  const Time stamp = touch.use == Use::atomic_write ? clocks.pending.stamp : 0;
  if (stamp == 0 && stamps.empty()) return;
  for_each_lane(touch.lanes, [&](unsigned lane) {
    const uint64_t address = touch.addresses[lane];
    const auto found = stamp == 0 ? stamps.find(address) : stamps.try_emplace(address).first;
    if (found == stamps.end()) return;
    clocks.seen = std::max(clocks.seen, found->second);
    found->second = std::max(found->second, stamp);
  });
}

void Races::access(const Touch& touch, const OnConflict& on_conflict) {
  Visitor(*this, touch, on_conflict).run();
  simdgroups_[touch.simdgroup].has_read |= touch.use == Use::read;
  if (touch.use == Use::atomic_read || touch.use == Use::atomic_write) synchronise(touch);
}

std::optional<uint32_t> Races::last_writer(uint64_t address, uint64_t size) {
  std::optional<uint32_t> thread;
  threadgroup_cells_.visit(address, size, [&](const Cell& cell, uint64_t) {
    if (cell.write.time >= group_start_) thread = uint32_t{cell.write.thread};
  });
  return thread;
}

}  // namespace metalloid::check
