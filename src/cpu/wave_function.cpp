#include "cpu/wave_function.hpp"

#include "cpu/abi.hpp"
#include "cpu/open_lines.hpp"

namespace metalloid::cpu {

using namespace llvm;

Function* create_wave_function(Module& module, StringRef name, unsigned waves) {
  LLVMContext& context = module.getContext();
  Type* pointer = PointerType::get(context, 0);
  Type* i32 = Type::getInt32Ty(context);
  auto* type = FunctionType::get(
      i32, {pointer, pointer, pointer, i32, i32, i32, i32, i32, pointer, pointer}, false);
  Function* function = Function::Create(type, Function::InternalLinkage, name, module);
  function->setDoesNotThrow();
  function->addDereferenceableParamAttr(launch_parameter, sizeof(Launch));
  function->addParamAttr(launch_parameter,
                         Attribute::getWithAlignment(context, Align(alignof(Launch))));
  const ConstantRange range(APInt(32, 0), APInt(32, waves));
  function->addParamAttr(wave_parameter, Attribute::get(context, Attribute::Range, range));
  return function;
}

Value* wave_argument(IRBuilderBase& builder, unsigned parameter) {
  return builder.GetInsertBlock()->getParent()->getArg(parameter);
}

Value* load_launch_field(IRBuilderBase& builder, Type* type, size_t offset) {
  Value* launch = wave_argument(builder, launch_parameter);
  LoadInst* field =
      builder.CreateLoad(type, builder.CreateInBoundsPtrAdd(launch, builder.getInt64(offset)));
  field->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder.getContext(), {}));
  return field;
}

Value* load_open_lines(IRBuilderBase& builder) {
  static_assert(offsetof(OpenLines, lines) == 0);
  return builder.CreateLoad(builder.getPtrTy(), wave_argument(builder, open_lines_parameter));
}

FunctionCallee declare_yield(Module& module) {
  LLVMContext& context = module.getContext();
  FunctionCallee yield =
      module.getOrInsertFunction("mld.yield", Type::getVoidTy(context), Type::getInt1Ty(context));
  cast<Function>(yield.getCallee())->setDoesNotThrow();
  // Each copy would be one more state, with the branches that led there kept in the frame.
  cast<Function>(yield.getCallee())->setCannotDuplicate();
  return yield;
}

void emit_yield(IRBuilderBase& builder, bool waits) {
  builder.CreateCall(declare_yield(*builder.GetInsertBlock()->getModule()), builder.getInt1(waits));
}

}  // namespace metalloid::cpu
