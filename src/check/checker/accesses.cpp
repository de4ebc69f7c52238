// The part of CheckedSimdgroup that moves bytes. faults.cpp takes over whatever is not simply fine.
#include <algorithm>
#include <cstring>

#include "check/checker/checked_simdgroup.hpp"
#include "check/numbers.hpp"

namespace metalloid::check {
namespace {

constexpr uint64_t word = sizeof(uint64_t);

// Longer copies go in pieces, which bounds what is in transit.
constexpr uint64_t max_piece = 4096;

[[gnu::always_inline]] inline Lanes shifted(const Lanes& lanes, uint64_t shift) {
  Lanes result;
  for (unsigned lane = 0; lane < simd_width; ++lane) result[lane] = lanes[lane] + shift;
  return result;
}

// Zero if all are defined.
template <class Size>
[[gnu::always_inline]] inline uint64_t flaws_in(const ByteState* states, Size size) {
  uint64_t flaws = 0;
  uint64_t done = 0;
  for (; done + word <= size; done += word) {
    uint64_t some = 0;
    std::memcpy(&some, states + done, word);
    flaws |= some;
  }
  uint64_t rest = 0;
  std::memcpy(&rest, states + done, size - done);
  return flaws | rest;
}

}  // namespace

void CheckedSimdgroup::run_access(const Instruction& instruction) {
  polled_ |= instruction.polls;
  // Before Metal had fences, a volatile read was the way to see what an atomic had announced.
  if (instruction.polls && !instruction.is_atomic) checked_.races.fence(index_);
  switch (instruction.opcode) {
    case Opcode::load:
    case Opcode::load_pointer:
      return run_load(instruction);
    case Opcode::store:
    case Opcode::store_pointer:
      return run_store(instruction);
    case Opcode::update:
    case Opcode::compare_exchange:
      return run_atomic(instruction);
    default:
      sink(instruction.c, frame_->mask, Sink::address, instruction);
      for (Mask rest = frame_->mask; rest != 0;) {
        const uint64_t size = first_lane(value(instruction.c), rest);
        const Mask lanes = lanes_equal_to(value(instruction.c), size, rest);
        run_transfer(instruction, size, lanes);
        rest &= ~lanes;
      }
  }
}

void CheckedSimdgroup::run_load(const Instruction& instruction) {
  const Mask mask = frame_->mask;
  const Access access{instruction,           instruction.pointer,
                      instruction.detail,    mask,
                      instruction.alignment, instruction.is_atomic ? Use::atomic_read : Use::read};
  Lanes* result = &frame_->registers[instruction.result];
  Parcel parcel{reinterpret_cast<std::byte*>(result->data()), word};
  if (instruction.opcode == Opcode::load) {
    read_memory(access, parcel);
  } else {
    std::array<Origin, simd_width> origins{};
    parcel.origins = origins.data();
    read_memory(access, parcel);
    for_each_lane(mask, [&](unsigned lane) {
      result[1][lane] = origins[lane].address == result[0][lane] ? origins[lane].object : no_object;
    });
  }
  shadow_->tainted[instruction.result] &= ~mask;
  if (parcel.tainted != 0) unpack_taints(access, parcel, instruction.result);
}

void CheckedSimdgroup::run_store(const Instruction& instruction) {
  const Access access{
      instruction,  instruction.pointer,   instruction.detail,
      frame_->mask, instruction.alignment, instruction.is_atomic ? Use::atomic_write : Use::write};
  const Lanes& values = value(instruction.a);
  Parcel parcel{reinterpret_cast<std::byte*>(const_cast<uint64_t*>(values.data())), word};
  if ((shadow_->tainted_lanes(instruction.a) & access.lanes) != 0) {
    pack_taints(access, instruction.a, parcel);
  }
  if (instruction.opcode == Opcode::store) return write_memory(access, parcel, instruction.a < 0);
  std::array<Origin, simd_width> origins;
  const Lanes& objects = value(instruction.b);
  for_each_lane(access.lanes,
                [&](unsigned lane) { origins[lane] = {values[lane], objects[lane]}; });
  parcel.origins = origins.data();
  write_memory(access, parcel, false);
}

// The plain executor makes the change, since the host may be making its own. Garbage in the memory
// or in an operand ends up in both the memory and the result.
void CheckedSimdgroup::run_atomic(const Instruction& instruction) {
  const Mask mask = frame_->mask;
  const Access access{instruction, instruction.pointer,   instruction.detail,
                      mask,        instruction.alignment, Use::atomic_write};
  const bool exchanges = instruction.opcode == Opcode::update && !instruction.function;
  const Pointers at{value(instruction.pointer.address), value(instruction.pointer.object)};
  Lanes& old = frame_->registers[instruction.result];
  shadow_->tainted[instruction.result] &= ~mask;

  for_each_landing(access, [&](const Landing& landing) {
    const Object& object = landing.object;
    const Watch& watch = *object.watch;
    const auto place = [&](unsigned lane) {
      return landing.offsets[lane] + lane * object.lane_stride;
    };
    Lanes scratch;
    Parcel parcel{reinterpret_cast<std::byte*>(scratch.data()), word};
    if (landing.outside() != 0) report_outside(access, landing);
    Landing good{object, landing.inside, landing.inside, 0, landing.offsets};
    if (watch.states) read_flawed(access, good, parcel);
    if (parcel.tainted != 0) unpack_taints(access, parcel, instruction.result);
    if (exchanges) parcel.tainted = 0;
    for (const Register operand : {instruction.a, instruction.b})
      pack_taints(access, operand, parcel);
    if (watch.states) {
      for_each_lane(good.lanes, [&](unsigned lane) {
        std::memset(watch.states + place(lane), defined_byte, access.size);
      });
    }
    if (parcel.tainted != 0) write_flawed(access, good, parcel);

    if (instruction.opcode == Opcode::update) {
      memory_.update(old, at, value(instruction.a), instruction.function, access.size,
                     landing.lanes);
    } else {
      memory_.compare_exchange(old, at, value(instruction.a), value(instruction.b), access.size,
                               landing.lanes);
    }
    const Mask unchanged = lanes_where(good.lanes, [&](unsigned lane) {
      return std::memcmp(&old[lane], object.bytes + place(lane), access.size) == 0;
    });
    if (object.lane_stride == 0) touch(access, landing, unchanged, false);
  });
}

// A copy or a fill.
void CheckedSimdgroup::run_transfer(const Instruction& instruction, uint64_t size, Mask lanes) {
  Instruction piece = instruction;
  for (uint64_t done = 0; done < size && done <= UINT32_MAX; done += max_piece) {
    piece.offset = done;
    const uint64_t length = std::min(size - done, max_piece);
    const Access to{piece, piece.pointer, length, lanes, piece.alignment, Use::write};
    Parcel parcel{nullptr, std::max(length, word)};
    if (checked_.parcel_bytes.size() < parcel.stride * simd_width) {
      checked_.parcel_bytes.resize(parcel.stride * simd_width);
      checked_.parcel_origins.resize(parcel.stride / word * simd_width);
    }
    parcel.bytes = checked_.parcel_bytes.data();
    if (instruction.opcode == Opcode::fill_bytes) {
      for_each_lane(lanes, [&](unsigned lane) {
        std::memset(parcel.bytes + lane * parcel.stride, static_cast<int>(value(piece.a)[lane]),
                    length);
      });
      write_memory(to, parcel, piece.a < 0);
      continue;
    }
    const uint64_t first = first_lane(value(piece.a), lanes);
    const Object& source = memory_.object_of(first_lane(value(piece.b), lanes), first, 1);
    if (source.watch->holds_pointers && length % word == 0) {
      parcel.origins = checked_.parcel_origins.data();
      std::fill_n(parcel.origins, length / word * simd_width, Origin{});
    }
    read_memory({piece, {piece.a, piece.b}, length, lanes, piece.detail, Use::read}, parcel);
    if (parcel.tainted != 0) forgive_padding(to, parcel);
    write_memory(to, parcel, source.read_only);
    if (size > max_piece) check_cancelled();
  }
}

template <class Visit>
void CheckedSimdgroup::for_each_landing(const Access& access, Visit visit) {
  const Lanes& addresses = value(access.pointer.address);
  const Lanes& ids = value(access.pointer.object);
  const uint64_t offset = access.instruction.offset;
  const auto object_of = [&](unsigned lane) -> const Object& {
    return memory_.object_of(ids[lane], addresses[lane] + offset, access.size);
  };
  for (Mask rest = access.lanes; rest != 0;) {
    const unsigned first = std::countr_zero(rest);
    const Object& object = object_of(first);
    Mask lanes = lanes_equal_to(ids, ids[first], rest);
    if (ids[first] == no_object || ids[first] >= memory_.next_object()) {
      lanes = lanes_where(lanes, [&](unsigned lane) { return &object_of(lane) == &object; });
    }
    rest &= ~lanes;

    // The two signs say whether any offset is below zero or above the last.
    const uint64_t shift = offset - object.address;
    const uint64_t last = object.size - access.size;
    Landing landing{object, lanes, lanes, 0, shifted(addresses, shift)};
    uint64_t doubts = 0;
    uint64_t low_bits = 0;
    for_each_lane(lanes, [&](unsigned lane) {
      low_bits |= landing.offsets[lane];
      doubts |= last - landing.offsets[lane];
    });
    if ((doubts | low_bits) >> 63 != 0 || (low_bits & (access.alignment - 1)) != 0 ||
        (shadow_->tainted_lanes(access.pointer.address) & lanes) != 0) {
      check_address(access, landing);
    }
    visit(landing);
  }
}

void CheckedSimdgroup::read_memory(const Access& access, Parcel& parcel) {
  for_each_landing(access, [&](const Landing& landing) {
    const Object& object = landing.object;
    const Watch& watch = *object.watch;
    const std::byte* const from = object.bytes;
    const ByteState* const states = watch.states;
    const uint64_t lane_stride = object.lane_stride;
    std::byte* const to = parcel.bytes;
    const uint64_t stride = parcel.stride;
    uint64_t flaws = 0;
    with_size<4, 8, 16, 2, 1>(access.size, [&](auto size) {
      for_each_lane(landing.inside, [&](unsigned lane) {
        const uint64_t place = landing.offsets[lane] + lane * lane_stride;
        if (size < word) {
          uint64_t extended = 0;
          std::memcpy(&extended, from + place, std::min<uint64_t>(size, word));
          std::memcpy(to + lane * word, &extended, word);
        } else {
          std::memcpy(to + lane * stride, from + place, size);
        }
        if (states) flaws |= flaws_in(states + place, size);
      });
    });
    if (parcel.origins && watch.holds_pointers) {
      const uint64_t count = access.size / word;
      for_each_lane(landing.inside, [&](unsigned lane) {
        const uint64_t place = landing.offsets[lane] + lane * lane_stride;
        std::copy_n(object.origins + place / word, count, parcel.origins + lane * count);
      });
    }

    if (landing.outside() != 0) report_outside(access, landing);
    if (flaws != 0 || landing.outside() != 0 ||
        (shadow_->tainted_lanes(access.pointer.address) & landing.lanes) != 0) {
      read_flawed(access, landing, parcel);
    }
    if (lane_stride != 0) return;
    touch(access, landing, 0, false);
    if (landing.inside == lanes_ && lanes_ != all_lanes &&
        watch.label->space == Space::threadgroup) {
      note_partial_results(access, landing, parcel);
    }
  });
}

void CheckedSimdgroup::write_memory(const Access& access, const Parcel& parcel, bool is_constant) {
  for_each_landing(access, [&](Landing& landing) {
    const Object& object = landing.object;
    const Watch& watch = *object.watch;
    if (object.read_only) landing.inside = 0;
    std::byte* const to = object.bytes;
    ByteState* const states = watch.states;
    const uint64_t lane_stride = object.lane_stride;
    const std::byte* const from = parcel.bytes;
    const uint64_t stride = parcel.stride;
    Mask unchanged = 0;
    with_size<4, 8, 16, 2, 1>(access.size, [&](auto size) {
      for_each_lane(landing.inside, [&](unsigned lane) {
        const uint64_t place = landing.offsets[lane] + lane * lane_stride;
        if (lane_stride == 0) {
          unchanged |= Mask{std::memcmp(to + place, from + lane * stride, size) == 0} << lane;
        }
        std::memcpy(to + place, from + lane * stride, size);
        if (states) std::memset(states + place, defined_byte, size);
      });
    });
    if (parcel.origins && watch.holds_pointers) {
      const uint64_t count = access.size / word;
      for_each_lane(landing.inside, [&](unsigned lane) {
        const uint64_t place = landing.offsets[lane] + lane * lane_stride;
        std::copy_n(parcel.origins + lane * count, count, object.origins + place / word);
      });
    }

    if (landing.outside() != 0) report_outside(access, landing);
    if ((parcel.tainted & landing.inside) != 0) write_flawed(access, landing, parcel);
    if (lane_stride == 0) touch(access, landing, unchanged, is_constant);
  });
}

// Records an access to memory that threads share.
void CheckedSimdgroup::touch(const Access& access, const Landing& landing, Mask unchanged,
                             bool is_constant) {
  const Object& object = landing.object;
  Watch& watch = *object.watch;
  const Label& label = *watch.label;
  if (landing.inside == 0 || object.read_only) return;
  const bool in_threadgroup = label.space == Space::threadgroup;
  const Location location = locate(access.instruction);
  checked_.polled_device |= access.instruction.polls && !in_threadgroup;
  if (!only_reads(access.use)) {
    if (watch.a_write == no_location) watch.a_write = location;
    if (unchanged != landing.inside) ++checked_.changes;
    const bool is_log = label.name.empty() && !watch.may_race;
    if (!is_log) note_shared_write(actor(location, landing.inside), landing.inside);
    // A kernel may cast away the const of a buffer. Inline bytes belong to this dispatch alone.
    watch.may_race |=
        object.address == reinterpret_cast<uintptr_t>(object.bytes) && !label.name.empty();
  }
  if (!watch.may_race && !checked_.counts) return;

  const Lanes addresses = shifted(landing.offsets, object.address);
  const Touch touch{in_threadgroup ? threadgroup_space : device_space,
                    access.use,
                    addresses,
                    access.size,
                    landing.inside,
                    index_,
                    location,
                    unchanged,
                    is_constant};
  if (checked_.counts && !label.name.empty()) checked_.counts->add(touch, label);
  if (!watch.may_race) return;
  const auto report = [&](Conflict conflict) {
    if (loses_update(access, touch, conflict)) conflict.gap = Gap::lanes;
    findings_.race(conflict, label, static_cast<int64_t>(conflict.address - object.address));
  };
  checked_.races.access(touch, std::cref(report));
}

}  // namespace metalloid::check
