// The objects that a simdgroup can reach, and guarded access to them.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "backend/backend.hpp"
#include "check/program.hpp"

namespace metalloid::check {

// Remembers the object of a pointer that was stored in private memory. It holds for as long as
// the same address is read back, so other stores need not erase it.
struct Origin {
  uint64_t address = 0;
  ObjectId object = no_object;
};

struct Watch;

// A buffer, or a threadgroup, constant or private variable.
struct Object {
  uint64_t address = 0;  // as kernels see it
  uint64_t size = 0;
  std::byte* bytes = nullptr;
  uint64_t lane_stride = 0;   // between the lanes' copies of a private variable; otherwise 0
  Origin* origins = nullptr;  // of a private variable: one for each 8 bytes
  bool read_only = false;
  std::string_view name{};
  Watch* watch = nullptr;  // what the checker keeps about it
};

// Calls `visit` with the size as a compile-time constant, if it is one of the common ones.
template <uint64_t Common, uint64_t... Others, class Visit>
[[gnu::always_inline]] inline void with_size(uint64_t size, Visit visit) {
  if (size == Common) {
    visit(std::integral_constant<uint64_t, Common>{});
  } else if constexpr (sizeof...(Others) != 0) {
    with_size<Others...>(size, visit);
  } else {
    visit(size);
  }
}

// What all the threads of a dispatch share.
class SharedMemory {
 public:
  SharedMemory(const Program& program, const backend::Dispatch& dispatch);

  const std::vector<Object>& objects() const { return objects_; }  // by ObjectId
  std::vector<Object>& objects() { return objects_; }
  std::vector<Object>& buffers() { return buffers_; }
  const Object* find_buffer(uint64_t address, uint64_t size) const;

  // Gives each threadgroup the same first contents, which no kernel should like.
  void reset_threadgroup_memory();

 private:
  Object own(ObjectId id, uint64_t size, std::string_view name);

  std::vector<Object> objects_;
  std::vector<Object> buffers_;  // bound or reachable, by address
  std::vector<std::vector<std::byte>> storage_;
  std::vector<std::span<std::byte>> threadgroup_memory_;
};

// A pointer for each lane.
struct Pointers {
  const Lanes& address;
  const Lanes& object;
  uint64_t offset = 0;
};

// One simdgroup's view of memory. Reads out of range give zero. Writes out of range are dropped,
// and their lanes are returned.
class Memory {
 public:
  explicit Memory(const SharedMemory& shared) : shared_(shared), objects_(shared.objects()) {}

  ObjectId next_object() const { return objects_.size(); }
  Object& object(ObjectId id) { return objects_[id]; }
  void add_object(const Object& object) { objects_.push_back(object); }
  void remove_objects_from(ObjectId first) { objects_.resize(first); }

  // The object that guards an access. It is empty if there is none.
  const Object& object_of(ObjectId id, uint64_t address, uint64_t size) const;

  void load(Lanes& values, Pointers from, unsigned size, Mask mask) const;
  Mask store(Pointers to, const Lanes& values, unsigned size, Mask mask);
  void load_pointers(Lanes& address, Lanes& object, Pointers from, Mask mask) const;
  Mask store_pointers(Pointers to, Pointers values, Mask mask);
  Mask copy(Pointers to, Pointers from, const Lanes& sizes, Mask mask);
  Mask fill(Pointers to, const Lanes& values, const Lanes& sizes, Mask mask);

  // Atomically stores `combine` of the old value and the operand; if it is null, the operand.
  Mask update(Lanes& old, Pointers at, const Lanes& operands, LaneFunction combine, unsigned size,
              Mask mask);
  Mask compare_exchange(Lanes& old, Pointers at, const Lanes& expected, const Lanes& desired,
                        unsigned size, Mask mask);

 private:
  // Where one lane's access lands.
  struct Place {
    const Object* object = nullptr;
    uint64_t offset = 0;  // in the object's bytes, past the other lanes' copies
    uint64_t size = 0;    // how much of the access is in range

    std::byte* bytes() const { return object->bytes + offset; }
    Origin* origin() const;
  };

  const Object& find(uint64_t address, uint64_t size) const;
  Place locate(Pointers pointers, unsigned lane, uint64_t size) const;
  Place locate_write(Pointers pointers, unsigned lane, uint64_t size, Mask& dropped) const;
  template <class Change>
  Mask change(Lanes& old, Pointers at, unsigned size, Mask mask, Change new_value);

  const SharedMemory& shared_;
  std::vector<Object> objects_;  // the shared ones, and then the private ones
  std::vector<std::byte> in_transit_;
};

}  // namespace metalloid::check
