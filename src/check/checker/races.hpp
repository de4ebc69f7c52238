// Finds accesses to one address that no barrier, fence or atomic puts in order.
#pragma once

#include <functional>

#include "check/checker/history.hpp"

namespace metalloid::check {

// Each is also the number of its bit in mem_flags.
enum SharedSpace : uint8_t { device_space, threadgroup_space };

enum class Use : uint8_t { read, atomic_read, atomic_write, write };

constexpr bool only_reads(Use use) { return use == Use::read || use == Use::atomic_read; }

// How far apart two threads are that nothing has ordered.
enum class Gap : uint8_t { none, lockstep, lanes, simdgroups, threadgroups, dispatches };

// One instruction's accesses to one object.
struct Touch {
  SharedSpace space;
  Use use;
  const Lanes& addresses;
  uint64_t size;
  Mask lanes;
  uint32_t simdgroup;
  Location location;
  Mask unchanged = 0;        // the lanes that write what was already there
  bool is_constant = false;  // what is written is a constant of the source
};

struct Conflict {
  Record earlier;
  Use earlier_use;
  Record later;
  Use later_use;
  Gap gap;
  uint64_t address;
  bool same_value;  // two writes
  bool lacks_flag;  // a barrier lies between them, but not for this memory
};

class Races {
 public:
  using OnConflict = std::function<void(const Conflict&)>;

  Races(History& history, std::shared_ptr<const Locations> locations);

  void begin_threadgroup(uint32_t simdgroups);
  void threadgroup_barrier(uint32_t flags);
  void simdgroup_barrier(uint32_t simdgroup, Mask lanes, uint32_t flags);
  void fence(uint32_t simdgroup);

  // The lanes exchange values, so each has finished its reads.
  void meet(uint32_t simdgroup, Mask lanes) {
    if (simdgroups_[simdgroup].has_read) simdgroup_barrier(simdgroup, lanes, 0);
  }

  void access(const Touch& touch, const OnConflict& on_conflict);

  // The last thread of this threadgroup to write this threadgroup address, if there is one.
  std::optional<uint32_t> last_writer(uint64_t address, uint64_t size);

 private:
  // The time of the last barrier: with each SharedSpace's flag, and then with any flags.
  using Barriers = std::array<Time, 3>;
  static constexpr size_t any_flags = 2;

  struct SimdgroupClocks {
    std::array<Barriers, simd_width> lanes{};
    Release pending;      // what its next atomic write would publish
    bool is_new = false;  // `pending` has grown since it was published
    Time seen = 0;        // the latest release that its atomic reads have met
    Time acquired = 0;    // `seen`, as of its last fence
    bool has_read = false;
    std::unordered_map<Location, Mask> joint_writers;  // lanes that stored one value to one place
  };

  class Visitor;

  Gap gap(const Record& earlier, uint32_t thread, SharedSpace space, size_t barrier) const;
  bool is_acquired(const Record& earlier, SharedSpace space, Time acquired) const;
  void synchronise(const Touch& touch);

  History& history_;
  Cells threadgroup_cells_;
  std::unordered_map<uint64_t, Time> threadgroup_stamps_;
  Time dispatch_start_;
  Time group_start_ = 0;
  Barriers barriers_{};
  std::vector<SimdgroupClocks> simdgroups_;
};

}  // namespace metalloid::check
