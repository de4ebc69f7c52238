#include "cuda/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace metalloid::cuda {
namespace {

using backend::Size3;

// A 32-bit parameter is read from the start of its 64-bit value.
static_assert(std::endian::native == std::endian::little);

Size3 largest_launch(const Size3& groups, bool has_maps) {
  if (!has_maps) return {0x7fffffff, 0xffff, 0xffff};
  const uint32_t x = std::min(groups[0], max_groups_with_maps);
  const uint32_t y = std::min(groups[1], max_groups_with_maps / x);
  return {x, y, max_groups_with_maps / (x * y)};
}

// The values of a launch's parameters.
class Values {
 public:
  Values(const backend::Dispatch& dispatch, const LaunchAddresses& addresses)
      : dispatch_(dispatch), addresses_(addresses) {
    for (size_t axis = 0; axis < 3; ++axis) {
      groups_[axis] = dispatch.group_count(axis);
    }
  }

  const Size3& groups() const { return groups_; }
  uint32_t threadgroup_bytes() const { return threadgroup_bytes_; }

  // Asking for a threadgroup offset sets that memory aside.
  uint64_t of(const Parameter& parameter) {
    using enum Parameter::Kind;
    const uint32_t index = parameter.index;
    switch (parameter.kind) {
      case threadgroup_offset:
        return set_aside(dispatch_.threadgroup_bytes[index]);
      case bulk_memory:
        return set_aside(parameter.constant);
      case tensor_maps:
        return addresses_.tensor_maps;
      case threadgroup_size:
        return dispatch_.threadgroup_bytes[index];
      case first_group:
        return 0;
      case dispatch_group_size:
        return dispatch_.threadgroup[index];
      case grid_size:
        return dispatch_.threads[index];
      case group_count:
        return groups_[index];
      case fault_record:
        return addresses_.fault_record;
      case address_table:
        return addresses_.address_table;
      case address_count:
        return addresses_.address_count;
      default:
        return of_buffer(parameter, dispatch_.buffers[index], addresses_.bases[index]);
    }
  }

 private:
  uint32_t set_aside(uint32_t bytes) {
    const uint32_t start = (threadgroup_bytes_ + max_vector_bytes - 1) & -max_vector_bytes;
    threadgroup_bytes_ = start + bytes;
    return start;
  }

  static uint64_t of_buffer(const Parameter& parameter, const backend::Binding& binding,
                            DeviceAddress base) {
    using enum Parameter::Kind;
    const uint64_t size = binding.memory ? binding.memory->size : binding.bytes.size();
    const uint64_t first = binding.offset + parameter.constant;
    auto count_from = [&](uint64_t start, uint64_t step) -> uint64_t {
      return start + parameter.width > size ? 0 : (size - start - parameter.width) / step + 1;
    };
    switch (parameter.kind) {
      case buffer_start:
        return base + binding.offset;
      case buffer_address:
        return binding.memory ? binding.memory->address : base;
      case buffer_size:
        return size;
      case buffer_offset:
        return binding.offset;
      case byte_limit:
        return count_from(parameter.constant, 1);
      case unsigned_limit:
        return count_from(first, parameter.scale);
      case signed_bias:
        return first / parameter.scale;
      case signed_limit:
        return count_from(first % parameter.scale, parameter.scale);
      default:
        return base;
    }
  }

  const backend::Dispatch& dispatch_;
  const LaunchAddresses& addresses_;
  Size3 groups_{};
  uint32_t threadgroup_bytes_ = 0;
};

}  // namespace

uint32_t Launcher::launch(const Variant& variant, const backend::Dispatch& dispatch,
                          const LaunchAddresses& addresses, StreamHandle stream) {
  const std::vector<Parameter>& parameters = variant.code().parameters;
  Values values(dispatch, addresses);
  values_.resize(parameters.size());
  pointers_.resize(parameters.size());
  inline_bytes_.clear();
  inline_bytes_.reserve(max_inline_bytes);  // more than the parameters take, so it never moves
  std::array<uint64_t*, 3> first_group{};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (parameter.kind == Parameter::Kind::inline_bytes) {
      const size_t start = inline_bytes_.size();
      inline_bytes_.resize(start + variant.key().buffers[parameter.index].inline_capacity);
      std::ranges::copy(dispatch.buffers[parameter.index].bytes, &inline_bytes_[start]);
      pointers_[i] = &inline_bytes_[start];
    } else {
      values_[i] = values.of(parameter);
      pointers_[i] = &values_[i];
      if (parameter.kind == Parameter::Kind::first_group)
        first_group[parameter.index] = &values_[i];
    }
  }

  // A grid beyond CUDA's limits takes several launches.
  Size3 groups = values.groups();
  groups[0] = (groups[0] - 1) / variant.code().joined_threads + 1;
  const Size3 max_blocks = largest_launch(groups, addresses.tensor_maps != 0);
  const uint32_t threads =
      dispatch.threadgroup[0] * dispatch.threadgroup[1] * dispatch.threadgroup[2];
  auto blocks = [&](size_t axis) {
    return static_cast<unsigned>(
        std::min<uint64_t>(groups[axis] - *first_group[axis], max_blocks[axis]));
  };
  auto [x, y, z] = first_group;
  for (*z = 0; *z < groups[2]; *z += max_blocks[2]) {
    for (*y = 0; *y < groups[1]; *y += max_blocks[1]) {
      for (*x = 0; *x < groups[0]; *x += max_blocks[0]) {
        const Status status =
            driver().launch(variant.function(), blocks(0), blocks(1), blocks(2), threads, 1, 1,
                            values.threadgroup_bytes(), stream, pointers_.data(), nullptr);
        if (status != Status::success)
          check(status, fmt::format("launch kernel '{}'", variant.name()));
      }
    }
  }
  return values.threadgroup_bytes();
}

}  // namespace metalloid::cuda
