#include "check/instrument.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "check/program.hpp"
#include "passes/pipeline.hpp"

namespace metalloid::check {
namespace {

using namespace llvm;
using llvm::Function;
using llvm::Instruction;

constexpr StringLiteral probe_name = "mld.probe";
constexpr StringLiteral unset_name = "mld.unset";
constexpr unsigned max_inlined_instructions = 1000;

StringRef file_of(const Function& function) {
  return function.getSubprogram() ? function.getSubprogram()->getFilename() : "";
}

bool is_math(const Function& function) {
  return !is_users(function) && file_of(function).contains("/__metal/math/");
}

CallInst* emit_call(IRBuilderBase& builder, StringRef name, Type* result,
                    ArrayRef<Value*> operands) {
  Module& module = *builder.GetInsertBlock()->getModule();
  return builder.CreateCall(module.getOrInsertFunction(name, FunctionType::get(result, true)),
                            operands);
}

void emit_probe(IRBuilderBase& builder, Probe probe, ArrayRef<Value*> values) {
  SmallVector<Value*> operands{builder.getInt32(static_cast<uint32_t>(probe))};
  append_range(operands, values);
  emit_call(builder, probe_name, builder.getVoidTy(), operands);
}

// The front end marks the arithmetic that is not in the safe mode. A math function counts as one
// operation, whatever it computes on the way.
bool may_assume_finite(const Instruction& instruction) {
  if (!instruction.getType()->isFloatingPointTy() || is_math(*instruction.getFunction())) {
    return false;
  }
  if (isa<FPTruncInst>(instruction)) return true;
  if (isa<SIToFPInst, UIToFPInst>(instruction)) return instruction.getType()->isHalfTy();
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (call && call->getCalledFunction() && is_math(*call->getCalledFunction())) return true;
  return (instruction.isBinaryOp() || isa<IntrinsicInst>(instruction)) &&
         instruction.hasApproxFunc();
}

void probe_result(Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  SmallVector<Value*> values{&instruction};
  for (Value* operand : call ? call->args() : std::as_const(instruction).operands()) {
    if (operand->getType()->isFloatingPointTy()) values.push_back(operand);
  }
  if ((call && values.size() < 2) || values.size() > 4) return;
  IRBuilder<> builder(instruction.getNextNode());
  builder.SetCurrentDebugLocation(instruction.getDebugLoc());
  emit_probe(builder, Probe::finite, values);
}

// Apple's compiler tests the success of this exchange by comparing floats, which a NaN fails.
void fail_on_nan(AtomicCmpXchgInst& exchange) {
  Function& function = *exchange.getFunction();
  auto* exit = dyn_cast<ReturnInst>(function.back().getTerminator());
  const bool of_floats = any_of(
      function.args(), [](const auto& parameter) { return parameter.getType()->isFloatTy(); });
  if (!of_floats || !exit || !function.getReturnType()->isIntegerTy(1) ||
      !exchange.getCompareOperand()->getType()->isIntegerTy(32) ||
      !DominatorTree(function).dominates(&exchange, exit)) {
    return;
  }
  IRBuilder<> builder(exit);
  Value* old =
      builder.CreateBitCast(builder.CreateExtractValue(&exchange, 0), builder.getFloatTy());
  Value* is_nan = builder.CreateFCmpUNO(old, old);
  emit_probe(builder, Probe::nan_exchange, is_nan);
  exit->setOperand(0, builder.CreateAnd(exit->getOperand(0), builder.CreateNot(is_nan)));
}

void add_probes(Function& function, bool fast_math) {
  const bool in_library = !is_users(function);
  if (is_math(function) && function.getSubprogram()->getName() == "fast_tanh") {
    IRBuilder<> builder(&*function.front().getFirstNonPHIOrDbgOrAlloca());
    emit_probe(builder, Probe::fast_tanh, function.getArg(0));
  }
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    if (fast_math && may_assume_finite(instruction)) probe_result(instruction);
    if (!in_library) continue;
    if (auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction)) fail_on_nan(*exchange);
  }
}

// Variables that are only read and written whole become registers, which start out unset.
void promote_variables(Function& function) {
  SmallVector<AllocaInst*> variables;
  for (Instruction& instruction : function.front()) {
    auto* variable = dyn_cast<AllocaInst>(&instruction);
    if (variable && !variable->isArrayAllocation() && isAllocaPromotable(variable)) {
      variables.push_back(variable);
    }
  }
  SmallVector<CallInst*> unset;
  for (AllocaInst* variable : variables) {
    IRBuilder<> builder(variable->getNextNode());
    Value* first = Constant::getNullValue(variable->getAllocatedType());
    if (is_users(function) && !first->getType()->isAggregateType()) {
      first = unset.emplace_back(emit_call(builder, unset_name, first->getType(), {}));
      first->takeName(variable);
    }
    builder.CreateStore(first, variable);
  }
  DominatorTree dominators(function);
  PromoteMemToReg(variables, dominators);
  for (CallInst* call : unset) {
    if (call->use_empty()) call->eraseFromParent();
  }
}

// The standard library builds vectors from small calls on copies in memory. Findings there belong
// to the user's line anyway, so each of its functions is made one piece that works on registers.
class Flattener {
 public:
  void flatten(Function& function) {
    if (is_users(function) || function.isDeclaration() || !seen_.insert(&function).second) return;
    SmallVector<CallInst*> calls;
    for (Instruction& instruction : instructions(function)) {
      auto* call = dyn_cast<CallInst>(&instruction);
      if (call && call->getCalledFunction()) calls.push_back(call);
    }
    for (CallInst* call : calls) {
      Function& callee = *call->getCalledFunction();
      flatten(callee);
      if (!done_.contains(&callee) || callee.getInstructionCount() > max_inlined_instructions) {
        continue;
      }
      InlineFunctionInfo inlined;
      InlineFunction(*call, inlined, false, nullptr, false);  // a call that stays is only slower
    }
    copy_parameters(function);
    runner_.run(function, "sroa<preserve-cfg>");
    done_.insert(&function);
  }

 private:
  static void copy_parameters(Function& function) {
    for (llvm::Argument& parameter : function.args()) {
      Type* type = parameter.getParamByValType();
      if (!type) continue;
      IRBuilder<> builder(&function.front(), function.front().begin());
      AllocaInst* copy = builder.CreateAlloca(type, nullptr, parameter.getName());
      parameter.replaceAllUsesWith(copy);
      builder.SetInsertPoint(function.front().getFirstNonPHIOrDbgOrAlloca());
      builder.CreateMemCpy(copy, copy->getAlign(), &parameter, copy->getAlign(),
                           function.getDataLayout().getTypeAllocSize(type));
      parameter.removeAttr(Attribute::ByVal);
      for (User* user : function.users()) {
        auto* call = dyn_cast<CallInst>(user);
        if (call && call->getCalledFunction() == &function) {
          call->removeParamAttr(parameter.getArgNo(), Attribute::ByVal);
        }
      }
    }
  }

  passes::PassRunner runner_;
  SmallPtrSet<Function*, 32> seen_;
  SmallPtrSet<Function*, 32> done_;
};

}  // namespace

bool is_users(const llvm::Function& function) {
  return function.getSubprogram() && !file_of(function).contains("<metalloid>") &&
         function.getName() != StringRef(entry_name);
}

bool is_probe(const CallInst& call) { return call.getCalledOperand()->getName() == probe_name; }
bool is_unset(const CallInst& call) { return call.getCalledOperand()->getName() == unset_name; }

void instrument(Module& module, bool fast_math) {
  // As instructions, constant subscripts are checked like any other.
  SmallVector<Constant*> variables;
  for (GlobalVariable& variable : module.globals()) variables.push_back(&variable);
  convertUsersOfConstantsToInstructions(variables);

  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    add_probes(function, fast_math);
    promote_variables(function);
  }
  Flattener flattener;
  for (llvm::Function& function : module) flattener.flatten(function);
}

}  // namespace metalloid::check
