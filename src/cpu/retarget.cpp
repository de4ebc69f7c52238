#include "cpu/retarget.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/MC/MCSubtargetInfo.h>

namespace metalloid::cpu {

using namespace llvm;

namespace {

// LLVM ends any function that used wide registers with `vzeroupper`, even one that has just
// restored them for its caller. Here it belongs only at the start, after they have been saved.
void keep_upper_halves(Function& function, const TargetMachine& machine) {
  const StringRef features = machine.getTargetFeatureString();
  function.addFnAttr("target-features",
                     (features + (features.empty() ? "" : ",") + "-vzeroupper").str());
  IRBuilder<>(&function.getEntryBlock().front()).CreateIntrinsic(Intrinsic::x86_avx_vzeroupper, {});
}

// On x86, stores that bypass the caches are not ordered before the later ones that announce them.
void fence_bypassing_stores(Function& entry) {
  auto bypasses = [](Instruction& store) { return store.hasMetadata(LLVMContext::MD_nontemporal); };
  auto has_any = [&](Function& function) { return any_of(instructions(function), bypasses); };
  if (none_of(*entry.getParent(), has_any)) return;
  for (BasicBlock& block : entry) {
    if (!isa<ReturnInst>(block.back())) continue;
    IRBuilder<>(&block.back()).CreateIntrinsic(Intrinsic::x86_sse_sfence, {});
  }
}

// LLVM takes a millisecond to describe the processor anew for each set of attributes that it meets.
void use_widest_vectors(Function& function) {
  function.addFnAttr("prefer-vector-width", "512");
  function.addFnAttr("min-legal-vector-width", "512");
}

}  // namespace

void retarget(Module& module, const TargetMachine& machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (Function& function : module) {
    if (!function.isDeclaration()) use_widest_vectors(function);
  }
}

void tune_functions(Module& module, const TargetMachine& machine) {
  const bool has_avx =
      machine.getTargetTriple().isX86() && machine.getMCSubtargetInfo()->checkFeatures("+avx");
  for (Function& function : module) {
    if (function.isDeclaration()) continue;
    use_widest_vectors(function);
    function.addFnAttr("probe-stack", "inline-asm");
    if (machine.getTargetTriple().isX86() && function.hasExternalLinkage()) {
      fence_bypassing_stores(function);
    }
    if (has_avx && function.getCallingConv() == CallingConv::PreserveAll) {
      keep_upper_halves(function, machine);
    }
  }
}

}  // namespace metalloid::cpu
