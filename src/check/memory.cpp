#include "check/memory.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace metalloid::check {
namespace {

// As a float or a half it is a NaN.
constexpr std::byte unset_byte{0xff};

bool holds(const Object& object, uint64_t address, uint64_t size) {
  const uint64_t offset = address - object.address;
  return offset < object.size && size <= object.size - offset;
}

Object buffer_object(const backend::Memory& memory) {
  return {.address = memory.address, .size = memory.size, .bytes = memory.host};
}

template <class Word>
bool replace_word(std::byte* bytes, uint64_t old, uint64_t value) {
  auto expected = static_cast<Word>(old);
  return std::atomic_ref(*reinterpret_cast<Word*>(bytes))
      .compare_exchange_strong(expected, static_cast<Word>(value));
}

// Fails if the host or another stream has changed the old value meanwhile.
bool replace(std::byte* bytes, unsigned size, uint64_t old, uint64_t value) {
  if (reinterpret_cast<uintptr_t>(bytes) % size == 0) {
    if (size == 4) return replace_word<uint32_t>(bytes, old, value);
    if (size == 8) return replace_word<uint64_t>(bytes, old, value);
  }
  std::memcpy(bytes, &value, size);
  return true;
}

}  // namespace

SharedMemory::SharedMemory(const Program& program, const backend::Dispatch& dispatch) {
  objects_.resize(first_variable);
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    const backend::Binding& binding = dispatch.buffers[slot];
    Object& object = objects_[first_buffer + slot];
    if (binding.memory) {
      object = buffer_object(*binding.memory);
    } else if (!binding.bytes.empty()) {
      object = own(first_buffer + slot, binding.bytes.size(), {});
      std::ranges::copy(binding.bytes, object.bytes);
    }
  }
  for (uint32_t slot = 0; slot < user_slots; ++slot) {
    const ObjectId id = first_threadgroup_buffer + slot;
    objects_[id] = own(id, dispatch.threadgroup_bytes[slot], {});
    threadgroup_memory_.emplace_back(storage_.back());
  }
  for (const Argument& argument : program.info.arguments) {
    const bool is_buffer = argument.space != ArgumentSpace::threadgroup;
    objects_[(is_buffer ? first_buffer : first_threadgroup_buffer) + argument.index].name =
        argument.name;
  }

  for (const Variable& variable : program.variables) {
    if (variable.label.space == Space::threadgroup) {
      objects_.push_back(own(objects_.size(), variable.bytes.size(), variable.label.name));
      threadgroup_memory_.emplace_back(storage_.back());
    } else {
      objects_.push_back({.address = address_of(objects_.size()),
                          .size = variable.bytes.size(),
                          .bytes = const_cast<std::byte*>(variable.bytes.data()),
                          .read_only = true,
                          .name = variable.label.name});
    }
  }

  for (const backend::Memory* memory : dispatch.reachable) {
    buffers_.push_back(buffer_object(*memory));
  }
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    if (dispatch.buffers[slot].memory) buffers_.push_back(objects_[first_buffer + slot]);
  }
  std::ranges::sort(buffers_, {}, &Object::address);
}

Object SharedMemory::own(ObjectId id, uint64_t size, std::string_view name) {
  std::byte* bytes = storage_.emplace_back(size).data();
  return {.address = address_of(id), .size = size, .bytes = bytes, .name = name};
}

const Object* SharedMemory::find_buffer(uint64_t address, uint64_t size) const {
  // Borrowed buffers may overlap, so the nearest start is only the first candidate.
  auto after = std::ranges::upper_bound(buffers_, address, {}, &Object::address);
  while (after != buffers_.begin()) {
    if (holds(*--after, address, size)) return &*after;
  }
  return nullptr;
}

void SharedMemory::reset_threadgroup_memory() {
  for (const std::span<std::byte> bytes : threadgroup_memory_) std::ranges::fill(bytes, unset_byte);
}

Origin* Memory::Place::origin() const {
  const bool holds_pointer = size >= sizeof(uint64_t) && offset % sizeof(uint64_t) == 0;
  const uint64_t word = offset / sizeof(uint64_t);
  return holds_pointer && object->origins ? object->origins + word : nullptr;
}

const Object& Memory::find(uint64_t address, uint64_t size) const {
  const ObjectId id = (address - address_of(0)) / (address_of(1) - address_of(0));
  if (id < objects_.size() && holds(objects_[id], address, 1)) return objects_[id];
  const Object* buffer = shared_.find_buffer(address, size);
  return buffer ? *buffer : objects_[no_object];
}

const Object& Memory::object_of(ObjectId id, uint64_t address, uint64_t size) const {
  // An id past the end was a variable of a call that has returned.
  return id != no_object && id < objects_.size() ? objects_[id] : find(address, size);
}

[[gnu::always_inline]] inline Memory::Place Memory::locate(Pointers pointers, unsigned lane,
                                                           uint64_t size) const {
  const uint64_t address = pointers.address[lane] + pointers.offset;
  const Object& object = object_of(pointers.object[lane], address, size);
  const uint64_t offset = address - object.address;
  if (offset >= object.size) return {};
  return {&object, offset + lane * object.lane_stride, std::min(size, object.size - offset)};
}

[[gnu::always_inline]] inline Memory::Place Memory::locate_write(Pointers pointers, unsigned lane,
                                                                 uint64_t size,
                                                                 Mask& dropped) const {
  Place place = locate(pointers, lane, size);
  if (place.size != 0 && place.object->read_only) place = {};
  if (place.size != size) dropped |= Mask{1} << lane;
  return place;
}

void Memory::load(Lanes& values, Pointers from, unsigned size, Mask mask) const {
  with_size<4, 8, 2, 1>(size, [&](auto known_size) {
    for_each_lane(mask, [&](unsigned lane) {
      const Place place = locate(from, lane, known_size);
      uint64_t value = 0;
      if (place.size == known_size) std::memcpy(&value, place.bytes(), known_size);
      values[lane] = value;
    });
  });
}

Mask Memory::store(Pointers to, const Lanes& values, unsigned size, Mask mask) {
  Mask dropped = 0;
  with_size<4, 8, 2, 1>(size, [&](auto known_size) {
    for_each_lane(mask, [&](unsigned lane) {
      const Place place = locate_write(to, lane, known_size, dropped);
      if (place.size == known_size) std::memcpy(place.bytes(), &values[lane], known_size);
    });
  });
  return dropped;
}

void Memory::load_pointers(Lanes& address, Lanes& object, Pointers from, Mask mask) const {
  load(address, from, sizeof(uint64_t), mask);
  for_each_lane(mask, [&](unsigned lane) {
    const Origin* origin = locate(from, lane, sizeof(uint64_t)).origin();
    object[lane] = origin && origin->address == address[lane] ? origin->object : no_object;
  });
}

Mask Memory::store_pointers(Pointers to, Pointers values, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) {
    if (Origin* origin = locate(to, lane, sizeof(uint64_t)).origin()) {
      *origin = {values.address[lane], values.object[lane]};
    }
  });
  return store(to, values.address, sizeof(uint64_t), mask);
}

Mask Memory::copy(Pointers to, Pointers from, const Lanes& sizes, Mask mask) {
  struct Transfer {
    Place to;
    Place from;
    size_t parked = 0;  // where in in_transit_
  };
  // Lanes move in lockstep, so all must read before any overwrites what another one reads.
  const auto must_park = [](const Transfer& transfer) {
    return transfer.from.size != 0 && !transfer.from.object->origins &&
           !transfer.to.object->origins;
  };

  Mask dropped = 0;
  std::array<Transfer, simd_width> transfers;
  in_transit_.clear();
  for_each_lane(mask, [&](unsigned lane) {
    Transfer& transfer = transfers[lane];
    transfer.to = locate_write(to, lane, sizes[lane], dropped);
    transfer.from = locate(from, lane, transfer.to.size);
    if (!must_park(transfer)) return;
    transfer.parked = in_transit_.size();
    const std::byte* bytes = transfer.from.bytes();
    in_transit_.insert(in_transit_.end(), bytes, bytes + transfer.from.size);
  });

  for_each_lane(mask, [&](unsigned lane) {
    const Transfer& transfer = transfers[lane];
    const uint64_t size = transfer.from.size;
    if (size != 0) {
      std::memmove(transfer.to.bytes(),
                   must_park(transfer) ? &in_transit_[transfer.parked] : transfer.from.bytes(),
                   size);
    }
    if (size < transfer.to.size)
      std::memset(transfer.to.bytes() + size, 0, transfer.to.size - size);
    if (transfer.to.origin() && transfer.from.origin()) {
      std::memmove(transfer.to.origin(), transfer.from.origin(),
                   size / sizeof(uint64_t) * sizeof(Origin));
    }
  });
  return dropped;
}

Mask Memory::fill(Pointers to, const Lanes& values, const Lanes& sizes, Mask mask) {
  Mask dropped = 0;
  for_each_lane(mask, [&](unsigned lane) {
    const Place place = locate_write(to, lane, sizes[lane], dropped);
    if (place.size != 0) std::memset(place.bytes(), static_cast<int>(values[lane]), place.size);
  });
  return dropped;
}

template <class Change>
Mask Memory::change(Lanes& old, Pointers at, unsigned size, Mask mask, Change new_value) {
  Mask dropped = 0;
  for_each_lane(mask, [&](unsigned lane) {
    const Place place = locate_write(at, lane, size, dropped);
    old[lane] = 0;
    if (place.size != size) return;
    do {
      std::memcpy(&old[lane], place.bytes(), size);
    } while (!replace(place.bytes(), size, old[lane], new_value(lane)));
  });
  return dropped;
}

Mask Memory::update(Lanes& old, Pointers at, const Lanes& operands, LaneFunction combine,
                    unsigned size, Mask mask) {
  Lanes combined;
  return change(old, at, size, mask, [&](unsigned lane) {
    if (!combine) return operands[lane];
    combine(combined, old, operands, operands, size * 8, Mask{1} << lane);
    return combined[lane];
  });
}

Mask Memory::compare_exchange(Lanes& old, Pointers at, const Lanes& expected, const Lanes& desired,
                              unsigned size, Mask mask) {
  return change(old, at, size, mask, [&](unsigned lane) {
    return old[lane] == expected[lane] ? desired[lane] : old[lane];
  });
}

}  // namespace metalloid::check
