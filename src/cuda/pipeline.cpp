#include "cuda/pipeline.hpp"

#include <algorithm>
#include <bit>

#include "backend/specialise.hpp"

namespace metalloid::cuda {
namespace {

// Of the 4 KB that a kernel's parameters may take.
constexpr uint64_t max_inline_parameter_bytes = 1536;

constexpr uint64_t small_grid_threads = 1 << 14;
constexpr uint64_t large_grid_threads = 1 << 19;

uint8_t alignment_of(uint64_t bits) {
  return static_cast<uint8_t>(1U << std::countr_zero(bits | max_vector_bytes));
}

// Keeps three significant bits, so that lengths which follow the data share code.
uint16_t round_down(uint32_t bytes) {
  const uint32_t step = std::max(std::bit_floor(bytes) / 4, 1U);
  return static_cast<uint16_t>(bytes / step * step);
}

}  // namespace

GpuPipeline::GpuPipeline(Context& context, const std::string& device,
                         std::shared_ptr<const KernelModule> kernel, Target target)
    : context_(context),
      kernel_(std::move(kernel)),
      target_(target),
      meter_(std::make_shared<meter::KernelMeter>(info().name, device)) {
  for (const Argument& argument : kernel_->info.arguments) {
    if (argument.space == ArgumentSpace::threadgroup || !argument.used) continue;
    slots_.push_back(
        {argument.index, std::clamp(argument.element.alignment, 1U, 4U), argument.name});
  }
  if (std::ranges::find(slots_, log_slot, &UsedSlot::index) == slots_.end()) {
    slots_.push_back({log_slot, 1, "log"});
  }
}

VariantKey GpuPipeline::key_for(const backend::Dispatch& dispatch,
                                const std::array<DeviceAddress, buffer_slots>& bases) const {
  VariantKey key{.common = backend::specialise(info(), dispatch)};
  const auto [x, y, z] = dispatch.threads;
  key.has_large_grid = dispatch.threadgroup == key.common.group &&
                       x >= 8 * dispatch.threadgroup[0] &&
                       uint64_t{x} * y >= large_grid_threads / z;
  key.has_small_grid = uint64_t{x} * y <= small_grid_threads / z;
  uint64_t inline_room = max_inline_parameter_bytes;
  for (const UsedSlot& slot : slots_) {
    const backend::Binding& binding = dispatch.buffers[slot.index];
    BufferFacts& facts = key.buffers[slot.index];
    const uint64_t size = binding.memory ? binding.memory->size : binding.bytes.size();
    facts.alignment = alignment_of(bases[slot.index] | binding.offset);
    facts.whole_vectors = size % max_vector_bytes == 0;
    key.has_offsets |= binding.offset != 0;
    key.has_large_buffers |= std::max(size, binding.offset) > small_buffer_bytes;
    const uint64_t capacity = std::bit_ceil(std::max<uint64_t>(size, max_vector_bytes));
    if (!binding.memory && size != 0 && capacity <= inline_room) {
      facts.inline_capacity = static_cast<uint16_t>(capacity);
      facts.whole_vectors = false;
      inline_room -= capacity;
    }
  }
  for (const Argument& argument : info().arguments) {
    if (argument.space != ArgumentSpace::threadgroup || !argument.used) continue;
    const uint32_t bytes = dispatch.threadgroup_bytes[argument.index];
    key.least_threadgroup_bytes[argument.index] = round_down(bytes);
    key.whole_threadgroup_vectors &= bytes % max_vector_bytes == 0;
  }
  return key;
}

void GpuPipeline::get_ready(const backend::Dispatch& dispatch) {
  std::array<DeviceAddress, buffer_slots> bases{};
  for (const UsedSlot& slot : slots_) {
    const backend::Memory* memory = dispatch.buffers[slot.index].memory;
    if (memory) bases[slot.index] = memory->address;
  }
  const ContextScope scope(context_);
  variant_for(dispatch, bases);
}

// The first variant shows which facts the code gains from. The others would only multiply variants.
void GpuPipeline::drop_idle_facts(VariantKey& key) const {
  if (!first_->code().reads_in_loops()) key.has_small_grid = first_key_.has_small_grid;
  if (!first_->code().may_join_threads) {
    key.has_large_grid = first_key_.has_large_grid;
  } else if (key.has_large_grid) {
    return;
  }
  for (const UsedSlot& slot : slots_) {
    const BufferUse& use = first_->code().buffers[slot.index];
    BufferFacts& facts = key.buffers[slot.index];
    facts.alignment = std::min(facts.alignment, use.widest);
    facts.whole_vectors &= use.has_vectors;
  }
}

Family& GpuPipeline::family_for(VariantKey key) {
  if (first_ && key != first_key_) drop_idle_facts(key);
  return families_.try_emplace(key, context_, *kernel_, key, target_, *meter_).first->second;
}

std::shared_ptr<const Variant> GpuPipeline::variant_for(
    const backend::Dispatch& dispatch, const std::array<DeviceAddress, buffer_slots>& bases) {
  const VariantKey key = key_for(dispatch, bases);
  const std::scoped_lock lock(mutex_);
  if (!last_family_ || key != last_key_) {
    last_family_ = &family_for(key);
    last_key_ = key;
  }
  std::shared_ptr<const Variant> variant = last_family_->variant_for(dispatch);
  if (!first_) {
    first_ = variant;
    first_key_ = key;
  }
  return variant;
}

}  // namespace metalloid::cuda
