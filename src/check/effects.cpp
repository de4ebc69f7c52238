#include "check/effects.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "check/instrument.hpp"
#include "check/variable_layout.hpp"
#include "common/primitives.hpp"

namespace metalloid::check {

using namespace llvm;

bool Effects::only_computes(const llvm::Instruction& instruction) {
  if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    return call->getCalledFunction() && summary_of(*call->getCalledFunction()).is_accessor;
  }
  return isa<GetElementPtrInst, CastInst, BinaryOperator, CmpInst, SelectInst>(instruction);
}

const Value* Effects::variable_of(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer, 0);
  const auto* call = dyn_cast<CallInst>(object);
  return call && only_computes(*call) ? variable_of(call->getArgOperand(0)) : object;
}

bool Effects::add_write(const Value* pointer, uint64_t size, Writes& writes) {
  const Value* variable = variable_of(pointer);
  writes.push_back({variable, pointer, size});
  return isa<AllocaInst, llvm::Argument>(variable);
}

bool Effects::add_writes(const BasicBlock& block, Writes& writes) {
  return all_of(block, [&](const llvm::Instruction& instruction) {
    if (const auto* store = dyn_cast<StoreInst>(&instruction)) {
      return add_write(store->getPointerOperand(),
                       block.getDataLayout().getTypeStoreSize(store->getAccessType()), writes);
    }
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call ? add_writes(*call, writes) : !instruction.mayWriteToMemory();
  });
}

bool Effects::add_writes(const CallInst& call, Writes& writes) {
  if (const auto* bytes = dyn_cast<MemIntrinsic>(&call)) {
    const auto* size = dyn_cast<ConstantInt>(bytes->getLength());
    return add_write(bytes->getRawDest(), size ? size->getZExtValue() : 0, writes);
  }
  if (isa<IntrinsicInst>(call)) return call.getIntrinsicID() != Intrinsic::trap;
  if (is_probe(call) || is_unset(call)) return true;
  const llvm::Function* callee = call.getCalledFunction();
  if (!callee) return false;
  if (const auto primitive = primitive_named(callee->getName())) return !is_convergent(*primitive);
  const Summary summary = summary_of(*callee);
  return summary.is_contained && all_of(summary.written_parameters, [&](unsigned parameter) {
           // The user's code may step on from a pointer, but the library's stays in what it was
           // given.
           const Value* pointer = call.getArgOperand(parameter);
           Type* type = is_users(*callee) ? nullptr : type_at(pointer);
           return add_write(pointer,
                            type ? call.getDataLayout().getTypeAllocSize(type).getFixedValue() : 0,
                            writes);
         });
}

bool Effects::is_accessor(const llvm::Function& function) {
  if (function.size() != 1 || function.arg_empty() || !function.getReturnType()->isPointerTy()) {
    return false;
  }
  return all_of(function.front(), [&](const llvm::Instruction& instruction) {
    if (const auto* exit = dyn_cast<ReturnInst>(&instruction)) {
      return variable_of(exit->getReturnValue()) == function.getArg(0);
    }
    return isa<ConvergenceControlInst>(instruction) || only_computes(instruction);
  });
}

Effects::Summary Effects::summary_of(const llvm::Function& function) {
  // A recursive call finds the empty summary, which promises nothing.
  const auto [known, is_new] = summaries_.try_emplace(&function);
  if (!is_new) return known->second;
  Summary summary;
  Writes writes;
  summary.is_accessor = is_accessor(function);
  summary.is_contained =
      all_of(function, [&](const BasicBlock& block) { return add_writes(block, writes); });
  for (const Write& write : writes) {
    const auto* parameter = dyn_cast<llvm::Argument>(write.variable);
    if (parameter && !parameter->hasByValAttr() &&
        !is_contained(summary.written_parameters, parameter->getArgNo())) {
      summary.written_parameters.push_back(parameter->getArgNo());
    }
  }
  return summaries_[&function] = summary;
}

}  // namespace metalloid::check
