// The part of CheckedSimdgroup that deals with branches, loops and barriers.
#include <algorithm>
#include <span>
#include <string_view>
#include <thread>

#include "check/checker/checked_simdgroup.hpp"
#include "check/numbers.hpp"

namespace metalloid::check {
namespace {

// A loop is looked at for a cycle after this many steps, and again whenever they have doubled.
constexpr uint64_t first_patience = uint64_t{1} << 21;
constexpr uint32_t passes_in_a_look = 4;

// A loop that keeps changing something is given up on once it is past both of these.
constexpr uint64_t max_steps = uint64_t{1} << 28;
constexpr uint64_t least_passes = uint64_t{1} << 16;

// The host, or another queue, may yet write what a loop waits for in device memory.
constexpr auto wait_for_host = std::chrono::seconds(5);

void mix(uint64_t& hash, const void* bytes, size_t size) {
  const std::string_view text(static_cast<const char*>(bytes), size);
  hash = std::rotl(hash, 7) * 31 + std::hash<std::string_view>()(text);
}

}  // namespace

void CheckedSimdgroup::run_jump(Frame& frame, const Instruction& instruction) {
  const Branch& branch = frame.function->branches[instruction.detail];
  if (const Mask tainted = shadow_->tainted_lanes(instruction.a) & frame.mask; tainted != 0) {
    if (branch.join) {
      Undecided& undecided = shadow_->undecided.emplace_back(Undecided{&*branch.join, tainted, {}});
      for_each_lane(tainted, [&](unsigned lane) {
        undecided.taints[lane] = taint_of(instruction.a, lane, instruction);
      });
    } else {
      sink(instruction.a, tainted, Sink::branch, instruction);
    }
  }

  frame.next = nullptr;
  const auto take = [&](const Edge& edge, Mask lanes) {
    if (lanes == 0) return;
    for (const Move& move : edge.moves) copy_taints(*shadow_, move.to, *shadow_, move.from, lanes);
    follow(frame, edge, lanes);
  };
  Mask remaining = frame.mask;
  for (const Edge& edge : branch.cases) {
    const Mask lanes = lanes_equal_to(value(instruction.a), edge.value, remaining);
    take(edge, lanes);
    remaining &= ~lanes;
  }
  take(branch.otherwise, remaining);
}

bool CheckedSimdgroup::choose_block(Frame& frame) {
  frame_ = &frame;
  shadow_ = shadows_[depth_ - 1].get();
  const auto [index, lanes] = frame.waiting.back();
  const Stop& stop = frame.function->stops[index];
  if (stop.ends_pass) {
    Loop& loop = shadow_->loops[stop.target];
    loop.is_repeating = true;
    ++loop.passes;
    if (checked_.steps - loop.first_step > loop.patience || loop.passes == checked_.max_passes) {
      watch_loop(loop, actor(locate(frame, *shadow_, stop.site), lanes));
    }
  } else if (stop.heads_loop && !std::exchange(shadow_->loops[index].is_repeating, false)) {
    shadow_->loops[index] = {.first_step = checked_.steps, .patience = first_patience};
  }
  shadow_->stop = index;
  if (!shadow_->undecided.empty()) join(index, lanes);
  return Simdgroup::choose_block(frame);
}

// All that garbage has decided on the way here becomes garbage too.
void CheckedSimdgroup::join(uint32_t stop, Mask lanes) {
  for (Undecided& undecided : shadow_->undecided) {
    if (undecided.join->stop != stop) continue;
    for_each_lane(undecided.lanes & lanes, [&](unsigned lane) {
      Blame blame = undecided.taints[lane].blame;
      for (const Register index : undecided.join->registers) {
        const bool has_worse = has_lane(shadow_->tainted[index], lane) &&
                               shadow_->taints_of(index)[lane].blame.rank() > blame.rank();
        if (!has_worse) shadow_->set_taint(index, lane, {low_bits(64), blame});
      }
      blame.bits = 0xff;
      for (const JoinTarget& target : undecided.join->targets) taint_target(target, lane, blame);
    });
    undecided.lanes &= ~lanes;
  }
  std::erase_if(shadow_->undecided, [](const Undecided& each) { return each.lanes == 0; });
}

void CheckedSimdgroup::taint_target(const JoinTarget& target, unsigned lane, const Blame& blame) {
  const Object& object = memory_.object(value(target.pointer.object)[lane]);
  const Watch& watch = *object.watch;
  uint64_t start = 0;
  uint64_t end = object.size;
  if (target.size != 0 && !shadow_->is_garbage(target.pointer.address, lane)) {
    start = std::min(value(target.pointer.address)[lane] - object.address, end);
    end = std::min(start + target.size, end);
  }
  for (uint64_t offset = start; offset < end; ++offset) {
    const uint64_t place = offset + lane * object.lane_stride;
    if (watch.states[place] == tainted_byte) continue;
    watch.states[place] = tainted_byte;
    (*watch.blames)[watch.first_blame + place] = blame;
  }
}

uint64_t CheckedSimdgroup::fingerprint() const {
  uint64_t hash = checked_.changes;
  for (const auto& simdgroup : checked_.simdgroups) {
    for (uint32_t depth = 0; depth < simdgroup->depth_; ++depth) {
      const Frame& frame = simdgroup->frames_[depth];
      hash += reinterpret_cast<uintptr_t>(frame.next) + frame.mask;
      mix(hash, frame.waiting.data(), frame.waiting.size() * sizeof(Waiting));
      mix(hash, frame.registers.data(), frame.function->registers * sizeof(Lanes));
      mix(hash, frame.private_bytes.data(), frame.private_bytes.size());
    }
  }
  return hash;
}

// Threads take turns in a fixed order, so a threadgroup that returns to a state stays in a cycle.
void CheckedSimdgroup::watch_loop(Loop& loop, const Actor& actor) {
  const auto give_up = [&](Endless reason) {
    findings_.endless_loop(actor, reason, loop.passes);
    throw Abandon{};
  };
  const uint64_t steps = checked_.steps - loop.first_step;
  const bool has_limit = checked_.max_passes != 0;
  if (has_limit ? loop.passes >= checked_.max_passes
                : steps > max_steps && loop.passes > least_passes) {
    give_up(Endless::too_long);
  }

  polled_ = true;  // the others get their turn between two looks
  if (loop.looks++ == 0) {
    loop.fingerprint = fingerprint();
    checked_.polled_device = checked_.exchanged_nan = false;
  } else if (fingerprint() == loop.fingerprint) {
    if (checked_.exchanged_nan) give_up(Endless::exchanges_nan);
    if (!checked_.polled_device) give_up(Endless::repeats);
    const auto now = std::chrono::steady_clock::now();
    if (!loop.waiting_since) loop.waiting_since = now;
    if (now - *loop.waiting_since > wait_for_host) give_up(Endless::waits);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    loop.looks = 1;
  } else if (loop.looks > passes_in_a_look) {
    loop.looks = 0;
    loop.patience = steps * 2;
    loop.waiting_since.reset();
  }
}

// Lanes that are elsewhere may be about to end, and then they are no longer needed at a barrier.
void CheckedSimdgroup::arrive_at_barrier(const Instruction& instruction) {
  const Mask mask = frame_->mask;
  const Location location = locate(instruction);
  if ((mask & skippers_) != 0 && !std::exchange(checked_.has_diverged, true)) {
    findings_.different_barriers(skipped_, actor(location, mask & skippers_));
  }
  barrier_ = actor(location, mask);
  barrier_flags_ = first_lane(value(instruction.a), mask);
  if ((lanes_ & ~mask & ~skippers_) != 0) skipped_ = barrier_;
  skippers_ |= lanes_ & ~mask;
  state_ = State::at_barrier;
}

// A loop's blocks lie between its header and the stop that ends its pass.
uint64_t CheckedSimdgroup::barrier_pass() const {
  uint64_t hash = 0;
  for (uint32_t depth = 0; depth < depth_; ++depth) {
    const Shadow& shadow = *shadows_[depth];
    for (const Stop& stop : std::span(frames_[depth].function->stops).subspan(shadow.stop)) {
      if (!stop.ends_pass || stop.target > shadow.stop) continue;
      mix(hash, &shadow.loops[stop.target].passes, sizeof(uint64_t));
    }
  }
  return hash;
}

// A thread that does the same work as those that waited at a barrier did not end there.
void CheckedSimdgroup::note_shared_write(const Actor& writer, Mask lanes) {
  last_write_ = writer;
  if (checked_.has_diverged) return;
  if ((lanes & skippers_) != 0 && (lanes & ~skippers_) != 0) {
    checked_.has_diverged = true;
    findings_.skipped_barrier(skipped_, actor(writer.location, lanes & skippers_), true);
  }
  if (checked_.past_barrier.empty()) return;
  if (const auto entry = checked_.past_barrier.extract(writer.location)) {
    findings_.skipped_barrier(entry.mapped().first, entry.mapped().second, false);
  }
}

}  // namespace metalloid::check
