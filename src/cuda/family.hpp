// The variants of a kernel that differ only in what was proved of their dispatches.
#pragma once

#include "cuda/bounds/prover.hpp"
#include "cuda/context.hpp"
#include "meter/kernel_meter.hpp"

namespace metalloid::cuda {

// A CompiledKernel that the driver has loaded.
class Variant {
 public:
  Variant(Context& context, std::string name, const VariantKey& key, CompiledKernel code);
  ~Variant();
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;

  const std::string& name() const { return name_; }
  const VariantKey& key() const { return key_; }
  const CompiledKernel& code() const { return code_; }
  FunctionHandle function() const { return function_; }

 private:
  Context& context_;
  std::string name_;
  VariantKey key_;
  CompiledKernel code_;
  ModuleHandle module_ = nullptr;
  FunctionHandle function_ = nullptr;
};

class Family {
 public:
  Family(Context& context, const KernelModule& kernel, const VariantKey& key, Target target,
         const meter::KernelMeter& meter)
      : context_(context), kernel_(kernel), key_(key), target_(target), meter_(meter) {}

  // The dispatch must suit the key. Needs a ContextScope.
  std::shared_ptr<const Variant> variant_for(const backend::Dispatch& dispatch);

 private:
  std::shared_ptr<const Variant> make_first(const backend::Dispatch& dispatch);
  std::shared_ptr<const Variant> make(Proofs proofs, meter::Nanoseconds start,
                                      std::optional<CompiledKernel> ready = {});

  Context& context_;
  const KernelModule& kernel_;
  VariantKey key_;
  Target target_;
  const meter::KernelMeter& meter_;
  std::optional<Prover> prover_;
  std::vector<std::shared_ptr<const Variant>> members_;
};

}  // namespace metalloid::cuda
