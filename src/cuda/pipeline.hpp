// A kernel, and the machine code made so far for its dispatches.
#pragma once

#include "backend/backend.hpp"
#include "cuda/family.hpp"

namespace metalloid::cuda {

// A buffer slot that the kernel may use.
struct UsedSlot {
  uint32_t index = 0;
  uint32_t alignment = 1;  // that its memory needs
  std::string name;
};

class GpuPipeline final : public backend::Pipeline {
 public:
  GpuPipeline(Context& context, const std::string& device,
              std::shared_ptr<const KernelModule> kernel, Target target);

  const KernelInfo& info() const { return kernel_->info; }
  std::span<const UsedSlot> slots() const { return slots_; }
  const std::shared_ptr<const meter::KernelMeter>& meter() const { return meter_; }

  void get_ready(const backend::Dispatch& dispatch) override;

  // `bases` says where the GPU will find each slot's memory. Needs a ContextScope.
  std::shared_ptr<const Variant> variant_for(const backend::Dispatch& dispatch,
                                             const std::array<DeviceAddress, buffer_slots>& bases);

  std::atomic<meter::Nanoseconds> last_sample = 0;

 private:
  VariantKey key_for(const backend::Dispatch& dispatch,
                     const std::array<DeviceAddress, buffer_slots>& bases) const;
  void drop_idle_facts(VariantKey& key) const;
  Family& family_for(VariantKey key);

  Context& context_;
  std::shared_ptr<const KernelModule> kernel_;
  Target target_;
  std::vector<UsedSlot> slots_;
  std::shared_ptr<const meter::KernelMeter> meter_;  // a time may arrive after we are gone

  std::mutex mutex_;
  std::shared_ptr<const Variant> first_;
  VariantKey first_key_;  // without its proofs
  std::map<VariantKey, Family> families_;
  VariantKey last_key_;  // most dispatches are like the one before
  Family* last_family_ = nullptr;
};

}  // namespace metalloid::cuda
