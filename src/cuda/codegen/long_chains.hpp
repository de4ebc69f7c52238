// Keeps LLVM's straight-line strength reduction from kernels with long chains of integer
// arithmetic. It compares each link with all before it, which takes minutes for a thousand.
#pragma once

#include <llvm/IR/Function.h>
#include <llvm/IR/OptBisect.h>

namespace metalloid::cuda {

// It acts on the function's context while it lives.
class LongChainGate final : public llvm::OptPassGate {
 public:
  explicit LongChainGate(llvm::Function& function);
  ~LongChainGate() override { context_.setOptPassGate(usual_); }
  LongChainGate(const LongChainGate&) = delete;
  LongChainGate& operator=(const LongChainGate&) = delete;

  bool isEnabled() const override { return has_long_chain_; }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef /*target*/) const override {
    return pass != "slsr";
  }

 private:
  llvm::LLVMContext& context_;
  llvm::OptPassGate& usual_;
  bool has_long_chain_;
};

}  // namespace metalloid::cuda
