// The part of CheckedSimdgroup that deals with accesses out of range, and with garbage in memory.
#include <algorithm>
#include <cstring>

#include "check/checker/checked_simdgroup.hpp"

namespace metalloid::check {
namespace {

// Apple's GPUs round an address down to this at most.
constexpr unsigned hardware_alignment = 4;

}  // namespace

void CheckedSimdgroup::check_address(const Access& access, Landing& landing) {
  const Object& object = landing.object;
  const Register address = access.pointer.address;
  const Mask tainted = shadow_->tainted_lanes(address) & landing.lanes;
  landing.inside = lanes_where(landing.lanes, [&](unsigned lane) {
    const uint64_t offset = landing.offsets[lane];
    return offset < object.size && access.size <= object.size - offset;
  });
  landing.overruns = lanes_where(tainted, [&](unsigned lane) {
    return shadow_->taints_of(address)[lane].blame.flaw == Flaw::overrun;
  });

  // Looking garbage up in a table of the kernel's own only makes more garbage.
  const bool is_table = object.lane_stride != 0 || object.read_only;
  if (access.use != Use::read || !is_table)
    sink(address, tainted, Sink::address, access.instruction);
  report_misaligned(access, landing);
}

void CheckedSimdgroup::report_misaligned(const Access& access, const Landing& landing) {
  const auto needed = static_cast<unsigned>(
      std::min<uint64_t>({access.alignment, hardware_alignment, std::bit_floor(access.size)}));
  const Mask clean = landing.inside & ~shadow_->tainted_lanes(access.pointer.address);
  for (const unsigned alignment : {needed, access.alignment}) {
    const Mask lanes =
        lanes_where(clean, [&](unsigned lane) { return landing.offsets[lane] % alignment != 0; });
    if (lanes == 0) continue;
    return findings_.misaligned(actor(locate(access.instruction), lanes),
                                *landing.object.watch->label,
                                static_cast<int64_t>(first_lane(landing.offsets, lanes)),
                                access.alignment, alignment == needed);
  }
}

Blame CheckedSimdgroup::blame_outside(const Access& access, const Landing& landing, unsigned lane) {
  const Object& object = landing.object;
  const Label& label = *object.watch->label;
  const uint64_t offset = landing.offsets[lane];
  Blame blame =
      new_blame(Flaw::outside, access.instruction, lane, &label, static_cast<int64_t>(offset));
  if (has_lane(landing.overruns, lane)) {
    const Blame& subscript = shadow_->taints_of(access.pointer.address)[lane].blame;
    if (label.extents.size() != 1 || label.extents[0] != subscript.extent ||
        has_lane(landing.inside, lane)) {
      blame.offset = subscript.offset;
      blame.extent = subscript.extent;
    }
  } else if (offset < object.size && !object.read_only) {
    blame.offset = static_cast<int64_t>(object.size);  // the first byte that is outside
  }
  return blame;
}

void CheckedSimdgroup::report_outside(const Access& access, const Landing& landing) {
  // An address that is garbage has been reported as that.
  const Mask lanes = lanes_where(landing.outside(), [&](unsigned lane) {
    return !shadow_->is_garbage(access.pointer.address, lane);
  });
  if (lanes == 0) return;
  const unsigned lane = std::countr_zero(lanes);
  const bool writes = !only_reads(access.use);
  if (findings_.out_of_bounds(blame_outside(access, landing, lane), writes, std::popcount(lanes))) {
    explain_overflow(access, lane);
  }
}

Blame* CheckedSimdgroup::open_blames(const Access& access, Parcel& parcel, unsigned lane) {
  std::vector<Blame>& all = checked_.parcel_blames;
  if (all.size() < access.size * simd_width) all.resize(access.size * simd_width);
  Blame* blames = &all[lane * access.size];
  if (!has_lane(parcel.tainted, lane)) {
    for (uint64_t i = 0; i < access.size; ++i) blames[i].bits = 0;
  }
  parcel.tainted |= Mask{1} << lane;
  return blames;
}

void CheckedSimdgroup::read_flawed(const Access& access, const Landing& landing, Parcel& parcel) {
  const Object& object = landing.object;
  const Watch& watch = *object.watch;
  const Mask bad_addresses = shadow_->tainted_lanes(access.pointer.address) & ~landing.overruns;
  for_each_lane(landing.lanes, [&](unsigned lane) {
    const bool is_inside = has_lane(landing.inside, lane);
    const bool overruns = has_lane(landing.overruns, lane);
    std::byte* bytes = parcel.bytes + lane * parcel.stride;
    if (!is_inside) std::memset(bytes, 0, parcel.stride);
    std::optional<Blame> whole;
    if (overruns) whole = blame_outside(access, landing, lane);
    if (has_lane(bad_addresses, lane) && access.use != Use::atomic_write) {
      const Blame blame = taint_of(access.pointer.address, lane, access.instruction).blame;
      if (blame.is_garbage()) whole = blame;
    }

    for (uint64_t i = 0; i < access.size; ++i) {
      const uint64_t offset = landing.offsets[lane] + i;
      const uint64_t place = offset + lane * object.lane_stride;
      if (!is_inside && offset < object.size) bytes[i] = object.bytes[place];
      Blame blame{};
      if (whole || offset >= object.size) {
        blame = whole ? *whole : blame_outside(access, landing, lane);
        blame.bits = 0xff;
      } else if (!watch.states || watch.states[place] == defined_byte) {
        continue;
      } else if (watch.states[place] == tainted_byte) {
        blame = (*watch.blames)[watch.first_blame + place];
      } else {
        blame = new_blame(Flaw::unwritten, access.instruction, lane, watch.label,
                          static_cast<int64_t>(offset));
      }
      open_blames(access, parcel, lane)[i] = blame;
    }
  });
}

// Garbage may rest in a kernel's own memory, but not in a buffer.
void CheckedSimdgroup::write_flawed(const Access& access, const Landing& landing,
                                    const Parcel& parcel) {
  const Watch& watch = *landing.object.watch;
  for_each_lane(parcel.tainted & landing.inside, [&](unsigned lane) {
    const uint64_t start = landing.offsets[lane] + lane * landing.object.lane_stride;
    const Blame* worst = nullptr;
    for (uint64_t i = 0; i < access.size; ++i) {
      const Blame& blame = checked_.parcel_blames[lane * access.size + i];
      if (blame.bits == 0) continue;
      if (!worst || blame.rank() > worst->rank()) worst = &blame;
      if (!watch.blames) continue;
      watch.states[start + i] = tainted_byte;
      (*watch.blames)[watch.first_blame + start + i] = blame;
    }
    if (!watch.blames && worst && worst->is_garbage()) {
      findings_.garbage(*worst, Sink::store, {locate(access.instruction), thread_of(lane)});
    }
  });
}

// The second step of a reduction: lane i reads what simdgroup i wrote, and there are too few lanes.
void CheckedSimdgroup::note_partial_results(const Access& access, const Landing& landing,
                                            Parcel& parcel) {
  const Object& object = landing.object;
  const auto count = static_cast<unsigned>(std::popcount(lanes_));
  const uint64_t first = landing.offsets[0];
  const uint64_t step = count > 1 ? landing.offsets[1] - first : access.size;
  if (count > index_ || step == 0 || step > object.size ||
      first + count * step + access.size > object.size)
    return;
  for (unsigned lane = 0; lane <= count; ++lane) {
    const uint64_t offset = first + lane * step;
    const auto writer = checked_.races.last_writer(object.address + offset, access.size);
    if (!writer || *writer / simd_width != lane) return;
    if (lane < count && landing.offsets[lane] != offset) return;
  }
  if ((parcel.tainted & 1) != 0) return;
  std::fill_n(open_blames(access, parcel, 0), access.size,
              new_blame(Flaw::partial_results, access.instruction, 0, object.watch->label, count));
}

void CheckedSimdgroup::forgive_padding(const Access& copy, const Parcel& parcel) {
  const std::vector<ByteState>& states = frame_->function->copied_types[copy.instruction.result];
  if (states.empty()) return;
  for_each_lane(parcel.tainted, [&](unsigned lane) {
    for (uint64_t i = 0; i < copy.size; ++i) {
      if (states[copy.instruction.offset + i] != defined_byte) continue;
      checked_.parcel_blames[lane * copy.size + i].bits = 0;
    }
  });
}

void CheckedSimdgroup::pack_taints(const Access& access, Register value, Parcel& parcel) {
  for_each_lane(shadow_->tainted_lanes(value) & access.lanes, [&](unsigned lane) {
    Taint taint = taint_of(value, lane, access.instruction);
    Blame* blames = open_blames(access, parcel, lane);
    for (uint64_t i = 0; i < access.size; ++i) {
      taint.blame.bits = taint.bits >> (i * 8);
      if (taint.blame.bits != 0) blames[i] = taint.blame;
    }
  });
}

void CheckedSimdgroup::unpack_taints(const Access& access, const Parcel& parcel, Register result) {
  for_each_lane(parcel.tainted, [&](unsigned lane) {
    Taint taint{};
    for (uint64_t i = 0; i < access.size; ++i) {
      const Blame& blame = checked_.parcel_blames[lane * access.size + i];
      if (blame.bits == 0) continue;
      if (taint.bits == 0 || blame.rank() > taint.blame.rank()) taint.blame = blame;
      taint.bits |= uint64_t{blame.bits} << (i * 8);
    }
    if (taint.bits != 0) shadow_->set_taint(result, lane, taint);
  });
}

}  // namespace metalloid::check
