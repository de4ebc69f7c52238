// A simdgroup of the plain executor that checks each instruction as it runs it.
#pragma once

#include <chrono>

#include "check/checker/access_counts.hpp"
#include "check/checker/checker.hpp"
#include "check/checker/watch.hpp"

namespace metalloid::check {

class CheckedSimdgroup;

// Thrown when a finding makes it impossible to go on.
struct Abandon {};

// Bytes on their way between memory and registers, or between two places in memory.
struct Parcel {
  std::byte* bytes = nullptr;
  uint64_t stride = 0;        // between lanes; bytes past the access's size are zero
  Origin* origins = nullptr;  // if pointers may be among them
  Mask tainted = 0;           // the lanes that have entries in CheckedLaunch::parcel_blames
};

// What the checked simdgroups of a dispatch have in common.
struct CheckedLaunch {
  CheckedLaunch(const std::shared_ptr<const Subject>& subject, const backend::Dispatch& dispatch,
                const Request& request, History& history);

  Launch launch;
  std::shared_ptr<Locations> locations;
  Findings findings;
  Races races;
  SharedWatches watches;
  std::optional<AccessCounts> counts;
  std::vector<std::unique_ptr<CheckedSimdgroup>> simdgroups;

  uint64_t max_passes;   // of a loop, or 0 to decide by `steps`
  uint64_t steps = 0;    // a measure of the work done
  uint64_t changes = 0;  // to shared memory
  bool polled_device = false;
  bool exchanged_nan = false;
  bool has_diverged = false;  // in this threadgroup, whose later barriers are then out of step

  // Writes that simdgroups made as they ended, while others waited at the barrier given.
  std::unordered_map<Location, std::pair<Actor, Actor>> past_barrier;

  std::vector<std::byte> parcel_bytes;
  std::vector<Origin> parcel_origins;
  std::vector<Blame> parcel_blames;  // one for each byte of an access, lane after lane
};

class CheckedSimdgroup final : public Simdgroup {
 public:
  CheckedSimdgroup(CheckedLaunch& checked, uint32_t index)
      : Simdgroup(checked.launch, index), checked_(checked), findings_(checked.findings) {}

  void begin();

  // These are for a simdgroup at a barrier.
  const Actor& barrier() const { return barrier_; }
  uint64_t barrier_pass() const;  // differs with the pass of each loop around it
  uint32_t barrier_flags() const { return barrier_flags_; }

  // Its last write to shared memory since the last call of this.
  std::optional<Actor> take_last_write() { return std::exchange(last_write_, std::nullopt); }

 private:
  using Taints = std::array<Taint, simd_width>;

  struct Loop {
    bool is_repeating = false;
    uint64_t passes = 0;
    uint64_t first_step = 0;
    uint64_t patience = 0;  // steps until the next look for a cycle
    uint32_t looks = 0;
    uint64_t fingerprint = 0;
    std::optional<std::chrono::steady_clock::time_point> waiting_since{};
  };

  // A branch that garbage decided, whose sides have yet to meet.
  struct Undecided {
    const Join* join;
    Mask lanes;
    Taints taints;
  };

  // What the checker keeps beside a Frame.
  struct Shadow {
    Location caller = kernel_location;
    Location first_location = no_location;
    uint32_t stop = 0;          // of the running block
    Register results = 0;       // among the caller's registers
    std::vector<Mask> tainted;  // for each register
    std::vector<std::unique_ptr<Taints>> taints;
    std::vector<ByteState> states;
    Blames blames;
    std::vector<Watch> watches;
    std::vector<Loop> loops;  // by the stop of the header
    std::vector<Undecided> undecided;

    Mask tainted_lanes(Register index) const { return index < 0 ? 0 : tainted[index]; }
    Taints& taints_of(Register index);
    bool is_garbage(Register index, unsigned lane) const {
      return has_lane(tainted_lanes(index), lane) && (*taints[index])[lane].blame.is_garbage();
    }
    void set_taint(Register index, unsigned lane, const Taint& taint);
  };

  // One side of a memory instruction.
  struct Access {
    const Instruction& instruction;
    Pointer pointer;
    uint64_t size;
    Mask lanes;
    unsigned alignment;
    Use use;
  };

  // Where the lanes of an Access land in one object.
  struct Landing {
    const Object& object;
    Mask lanes;
    Mask inside = 0;    // the whole access is in the object
    Mask overruns = 0;  // a subscript was out of range
    Lanes offsets;

    Mask outside() const { return overruns | (lanes & ~inside); }
  };

  // checked_simdgroup.cpp: values and calls.
  void run_block(Frame& frame) override;
  void enter(Frame& frame, Location caller);
  void run_call(Frame& frame, const Instruction& instruction);
  void run_return(Frame& frame, const Instruction& instruction);
  void taint_result(const Instruction& instruction, Mask lanes);
  void taint_exchange(const Instruction& instruction);
  void check_subscript(const Instruction& instruction);
  void run_probe(const Instruction& instruction);
  static void copy_taints(Shadow& to, Register target, Shadow& from, Register source, Mask lanes);
  Taint taint_of(Register index, unsigned lane, const Instruction& reader);
  void sink(Register index, Mask lanes, Sink sink, const Instruction& instruction);

  // control.cpp: branches, loops and barriers.
  bool choose_block(Frame& frame) override;
  void run_jump(Frame& frame, const Instruction& instruction);
  void join(uint32_t stop, Mask lanes);
  void taint_target(const JoinTarget& target, unsigned lane, const Blame& blame);
  void watch_loop(Loop& loop, const Actor& actor);
  uint64_t fingerprint() const;
  void arrive_at_barrier(const Instruction& instruction);
  void note_shared_write(const Actor& actor, Mask lanes);

  // accesses.cpp: memory.
  void run_access(const Instruction& instruction);
  void run_load(const Instruction& instruction);
  void run_store(const Instruction& instruction);
  void run_atomic(const Instruction& instruction);
  void run_transfer(const Instruction& instruction, uint64_t size, Mask lanes);
  template <class Visit>
  void for_each_landing(const Access& access, Visit visit);
  void read_memory(const Access& access, Parcel& parcel);
  void write_memory(const Access& access, const Parcel& parcel, bool is_constant);
  void touch(const Access& access, const Landing& landing, Mask unchanged, bool is_constant);

  // faults.cpp: the accesses that are not simply fine.
  void check_address(const Access& access, Landing& landing);
  void report_misaligned(const Access& access, const Landing& landing);
  Blame blame_outside(const Access& access, const Landing& landing, unsigned lane);
  void report_outside(const Access& access, const Landing& landing);
  void read_flawed(const Access& access, const Landing& landing, Parcel& parcel);
  void write_flawed(const Access& access, const Landing& landing, const Parcel& parcel);
  void note_partial_results(const Access& access, const Landing& landing, Parcel& parcel);
  Blame* open_blames(const Access& access, Parcel& parcel, unsigned lane);
  void forgive_padding(const Access& copy, const Parcel& parcel);
  void pack_taints(const Access& access, Register value, Parcel& parcel);
  void unpack_taints(const Access& access, const Parcel& parcel, Register result);

  // calculations.cpp: how a value came about.
  void explain_overflow(const Access& access, unsigned lane);
  bool loses_update(const Access& access, const Touch& touch, const Conflict& conflict) const;

  Location locate(const Frame& frame, const Shadow& shadow, uint32_t site) const {
    return site == 0 || shadow.first_location == no_location
               ? shadow.caller
               : shadow.first_location + (site - frame.function->first_site);
  }
  Location locate(const Instruction& instruction) const {
    return locate(*frame_, *shadow_, instruction.site);
  }
  uint16_t thread_of(unsigned lane) const { return index_ * simd_width + lane; }
  Actor actor(Location location, Mask lanes) const {
    return {location, thread_of(std::countr_zero(lanes)),
            static_cast<uint32_t>(std::popcount(lanes))};
  }
  Blame new_blame(Flaw flaw, const Instruction& instruction, unsigned lane, const Label* label,
                  int64_t offset) const {
    return {.offset = offset,
            .label = label,
            .location = locate(instruction),
            .extent = 0,
            .thread = thread_of(lane),
            .flaw = flaw,
            .times_zero = false,
            .bits = 0xff};
  }
  const Lanes& value(Register index) const { return read(*frame_, index); }

  CheckedLaunch& checked_;
  Findings& findings_;
  std::vector<std::unique_ptr<Shadow>> shadows_;  // by depth
  Frame* frame_ = nullptr;                        // the running one
  Shadow* shadow_ = nullptr;
  Mask lanes_ = 0;  // that have a thread
  Actor barrier_{};
  uint32_t barrier_flags_ = 0;
  Mask skippers_ = 0;  // the lanes that have missed a barrier
  Actor skipped_{};
  std::optional<Actor> last_write_;
};

}  // namespace metalloid::check
