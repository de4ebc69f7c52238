#include "cuda/codegen/predicated.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ModRef.h>

#include "cuda/codegen/lowering.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

constexpr StringRef prefix = "mld.if.";

enum Operand : unsigned { predicate_at, pointer_at, value_at };

CallInst* emit_call(IRBuilderBase& builder, StringRef kind, Type* result, MemoryEffects effects,
                    ArrayRef<Value*> operands) {
  const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
  FunctionType* type = FunctionType::get(result, types, false);
  std::string name;
  raw_string_ostream(name) << prefix << kind << ' ' << *type;
  auto* callee = cast<Function>(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type).getCallee());
  callee->setMemoryEffects(effects);
  callee->setDoesNotThrow();
  callee->setWillReturn();
  callee->setNoSync();
  return builder.CreateCall(callee, operands);
}

SmallVector<CallInst*> predicated_calls(Function& function) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(function)) {
    if (predicate_of(instruction)) calls.push_back(cast<CallInst>(&instruction));
  }
  return calls;
}

bool stores(const CallInst& call) { return call.arg_size() > value_at; }

Type* type_of(const CallInst& call) {
  return stores(call) ? call.getArgOperand(value_at)->getType() : call.getType();
}

Value* emit_plain(CallInst& call) {
  IRBuilder<> builder(&call);
  Value* pointer = call.getArgOperand(pointer_at);
  const Align alignment(type_of(call)->getPrimitiveSizeInBits() / 8);
  if (stores(call))
    return builder.CreateAlignedStore(call.getArgOperand(value_at), pointer, alignment);
  LoadInst* load = builder.CreateAlignedLoad(call.getType(), pointer, alignment);
  if (call.doesNotAccessMemory()) {
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(call.getContext(), {}));
  }
  return load;
}

// The data of an access as PTX registers: one of 16 bits, or up to four of 32.
class InlineAccess {
 public:
  explicit InlineAccess(CallInst& call)
      : call_(call),
        builder_(&call),
        bits_(type_of(call)->getPrimitiveSizeInBits()),
        count_(std::max(bits_ / 32, 1U)),
        word_(builder_.getIntNTy(bits_ < 32 ? 16 : 32)),
        packed_(FixedVectorType::get(builder_.getIntNTy(std::min(bits_, 32U)), count_)) {}

  Value* emit_load() {
    const bool invariant = call_.doesNotAccessMemory();
    std::string text;
    for (unsigned i = 0; i < count_; ++i) {
      text += fmt::format("mov.b{} ${}, 0; ", word_->getBitWidth(), i);
    }
    text += fmt::format("@${} ld.{}{}{} {}, [${}];", count_, space(),
                        invariant && is_global() ? ".nc" : "", suffix(), registers(0), count_ + 1);
    std::string constraints;
    for (unsigned i = 0; i < count_; ++i) constraints += fmt::format("=&{},", letter());
    const SmallVector<Type*> words(count_, word_);
    Type* result = count_ == 1 ? words.front() : StructType::get(call_.getContext(), words);
    Value* loaded = emit(result, text, constraints + "b,l", {predicate(), pointer()}, !invariant);

    Value* packed = PoisonValue::get(packed_);
    for (unsigned i = 0; i < count_; ++i) {
      Value* word = count_ == 1 ? loaded : builder_.CreateExtractValue(loaded, i);
      packed = builder_.CreateInsertElement(
          packed, builder_.CreateTrunc(word, packed_->getElementType()), i);
    }
    return builder_.CreateBitCast(packed, call_.getType());
  }

  Value* emit_store() {
    Value* packed = builder_.CreateBitCast(call_.getArgOperand(value_at), packed_);
    SmallVector<Value*> operands{predicate(), pointer()};
    std::string constraints = "b,l";
    for (unsigned i = 0; i < count_; ++i) {
      operands.push_back(builder_.CreateZExt(builder_.CreateExtractElement(packed, i), word_));
      constraints += fmt::format(",{}", letter());
    }
    return emit(builder_.getVoidTy(),
                fmt::format("@$0 st.{}{} [$1], {};", space(), suffix(), registers(2)), constraints,
                operands, true);
  }

 private:
  Value* predicate() const { return call_.getArgOperand(predicate_at); }
  Value* pointer() const { return call_.getArgOperand(pointer_at); }
  bool is_global() const {
    return pointer()->getType()->getPointerAddressSpace() == address_space::device;
  }
  const char* space() const { return is_global() ? "global" : "shared"; }
  char letter() const { return bits_ < 32 ? 'h' : 'r'; }

  std::string suffix() const {
    return count_ == 1 ? fmt::format(".u{}", bits_) : fmt::format(".v{}.u32", count_);
  }

  std::string registers(unsigned first) const {
    if (count_ == 1) return fmt::format("${}", first);
    std::vector<std::string> names;
    names.reserve(count_);
    for (unsigned i = 0; i < count_; ++i) names.push_back(fmt::format("${}", first + i));
    return fmt::format("{{{}}}", fmt::join(names, ", "));
  }

  Value* emit(Type* result, const std::string& text, const std::string& constraints,
              ArrayRef<Value*> operands, bool ordered) {
    const auto types = map_to_vector(operands, [](Value* operand) { return operand->getType(); });
    InlineAsm* code = InlineAsm::get(FunctionType::get(result, types, false), text,
                                     constraints + (ordered ? ",~{memory}" : ""), ordered);
    CallInst* call = builder_.CreateCall(code, operands);
    call->setDoesNotThrow();
    if (!ordered) call->setDoesNotAccessMemory();
    return call;
  }

  CallInst& call_;
  IRBuilder<> builder_;
  unsigned bits_;
  unsigned count_;
  IntegerType* word_;
  FixedVectorType* packed_;
};

}  // namespace

Value* emit_load_if(IRBuilderBase& builder, Value* predicate, Type* type, Value* pointer,
                    bool invariant) {
  return emit_call(builder, invariant ? "fetch" : "load", type,
                   invariant ? MemoryEffects::none() : MemoryEffects::argMemOnly(ModRefInfo::Ref),
                   {predicate, pointer});
}

void emit_store_if(IRBuilderBase& builder, Value* predicate, Value* value, Value* pointer) {
  emit_call(builder, "store", builder.getVoidTy(), MemoryEffects::argMemOnly(ModRefInfo::Mod),
            {predicate, pointer, value});
}

Value* predicate_of(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  const bool is_predicated = call && call->getCalledOperand()->getName().starts_with(prefix);
  return is_predicated ? call->getArgOperand(predicate_at) : nullptr;
}

Value* pointer_of(const Instruction& predicated_access) {
  return predicated_access.getOperand(pointer_at);
}

bool fold_known_predicates(Function& function) {
  bool folded = false;
  for (CallInst* call : predicated_calls(function)) {
    const auto* known = dyn_cast<Constant>(call->getArgOperand(predicate_at));
    if (!known) continue;
    replace(*call,
            known->isOneValue() ? emit_plain(*call) : Constant::getNullValue(type_of(*call)));
    folded = true;
  }
  return folded;
}

void lower_predicated_accesses(Function& function) {
  for (CallInst* call : predicated_calls(function)) {
    InlineAccess access(*call);
    replace(*call, stores(*call) ? access.emit_store() : access.emit_load());
  }
}

}  // namespace metalloid::cuda
