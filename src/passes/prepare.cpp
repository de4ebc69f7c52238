#include "passes/prepare.hpp"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "common/error.hpp"
#include "passes/access.hpp"
#include "passes/bind_builtins.hpp"
#include "passes/canonical_cfg.hpp"
#include "passes/finish_broadcasts.hpp"
#include "passes/fold.hpp"
#include "passes/guard_accesses.hpp"
#include "passes/inline_calls.hpp"
#include "passes/legalise.hpp"
#include "passes/pipeline.hpp"
#include "passes/primitive_calls.hpp"
#include "passes/promote_private.hpp"
#include "passes/restore_loops.hpp"
#include "passes/split_transfers.hpp"
#include "passes/strip_promises.hpp"
#include "passes/unroll.hpp"

namespace metalloid::passes {

using namespace llvm;

namespace {

// Unrolling exposes constant indices, and promoting those arrays exposes trip counts.
constexpr unsigned max_rounds = 8;

std::unique_ptr<Module> read(LLVMContext& context, const KernelModule& kernel) {
  auto module = parseBitcodeFile(MemoryBufferRef(kernel.bitcode, kernel.info.name), context);
  if (!module) throw Fault(ErrorKind::internal, toString(module.takeError()));
  return std::move(*module);
}

void bind_target(Module& module, const TargetTraits& target) {
  auto answer = [&](Primitive query, unsigned value) {
    for (User* user : to_vector(declare(module, query)->users())) {
      user->replaceAllUsesWith(ConstantInt::get(user->getType(), value));
      cast<Instruction>(user)->eraseFromParent();
    }
  };
  answer(Primitive::has_approx, target.has_approx);
  answer(Primitive::has_matrices, target.has_matrices);
  answer(Primitive::has_bulk_products, target.has_bulk_products);
}

// While tables are not marked constant, only fold() reads them, and it checks the range.
void mark_tables_constant(Module& module, bool constant) {
  for (GlobalVariable& global : module.globals()) {
    if (global.getAddressSpace() != address_space::threadgroup) global.setConstant(constant);
  }
}

void simplify(Function& function, PassRunner& runner) {
  auto promote = [&] {
    for (unsigned round = 0; round < max_rounds && promote_private(function, runner); ++round) {
    }
  };
  promote();
  drop_idle_anchors(function);
  fold(function);
  for (unsigned round = 0; round < max_rounds && unroll_loops(function); ++round) promote();
}

// What LLVM inferred under a branch, such as that `i + 1` is `i | 1` and cannot carry, may be false
// above it, where the load now uses the result. InstCombine infers again what still holds.
void hoist(const Loop& loop, ArrayRef<Instruction*> loads) {
  if (loads.empty() || !loop.getLoopPreheader()) return;
  Instruction* end = loop.getLoopPreheader()->getTerminator();
  const Instruction* last = end->getPrevNode();
  bool moved = false;
  for (Instruction* load : loads) loop.makeLoopInvariant(load, moved);
  for (Instruction* at = end->getPrevNode(); at != last; at = at->getPrevNode()) {
    if (at->getType()->isIntegerTy() && !isa<FPMathOperator>(at)) at->dropPoisonGeneratingFlags();
  }
}

// A load that may not have run is safe to move only because of its guard.
void hoist_invariant_loads(Function& function, bool guarded) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  const auto outermost_first = loops.getLoopsInPreorder();
  for (const Loop* loop : reverse(outermost_first)) {
    SmallVector<Instruction*> loads;
    for (BasicBlock* block : loop->blocks()) {
      for (Instruction& instruction : *block) {
        const auto access = Access::match(&instruction);
        if (access && (guarded ? access->invariant : access->reads_parameter())) {
          loads.push_back(&instruction);
        }
      }
    }
    hoist(*loop, loads);
  }
}

void drop_unused_globals(Module& module) {
  for (GlobalVariable& global : make_early_inc_range(module.globals())) {
    global.removeDeadConstantUsers();
    if (global.use_empty()) global.eraseFromParent();
  }
}

}  // namespace

PreparedKernel prepare(LLVMContext& context, const KernelModule& kernel,
                       const Specialisation& specialisation, const TargetTraits& target) {
  PreparedKernel prepared;
  prepared.module = read(context, kernel);
  Module& module = *prepared.module;
  Function& entry = *module.getFunction(entry_name);
  prepared.entry = &entry;
  prepared.specialisation = specialisation;
  PassRunner runner;

  // Until accesses are guarded, nothing may run that moves, merges or drops one.
  strip_promises(module);
  mark_tables_constant(module, false);
  bind_target(module, target);
  bind_builtins(entry, specialisation);
  inline_calls(entry, runner);
  bind_builtins(entry, specialisation);
  simplify(entry, runner);
  split_transfers(entry);
  runner.run(entry, "scalarizer");
  fold(entry);
  prepared.objects = guard_accesses(entry, kernel.info, specialisation);
  mark_tables_constant(module, true);

  runner.run(entry, "early-cse,instcombine<no-verify-fixpoint>");
  fold(entry);
  canonicalise_cfg(entry);
  hoist_invariant_loads(entry, specialisation.guarded);
  runner.run(entry, "early-cse,instcombine<no-verify-fixpoint>,adce");
  legalise(entry);
  if (!specialisation.guarded) drop_guards(prepared);
  restore_loops(entry);
  canonicalise_cfg(entry);
  finish_broadcasts(prepared);
  drop_unused_globals(module);
  verify(entry, "preparing");
  return prepared;
}

}  // namespace metalloid::passes
