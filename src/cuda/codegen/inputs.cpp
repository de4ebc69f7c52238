#include "cuda/codegen/inputs.hpp"

#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;
using Kind = Parameter::Kind;
using Triplet = std::array<Value*, 3>;

ConstantRange between(uint32_t lowest, uint32_t highest) {
  return ConstantRange::getNonEmpty(APInt(32, lowest), APInt(32, highest) + 1);
}

uint32_t threads_in(const Specialisation& shape) {
  return shape.group[0] * shape.group[1] * shape.group[2];
}

// Computes where the thread is, before the kernel's first block.
class Prologue {
 public:
  Prologue(Function& function, const Specialisation& shape, LaneOrder order, Parameters& parameters)
      : shape_(shape), parameters_(parameters), builder_(function.getContext()) {
    BasicBlock& entry = function.getEntryBlock();
    Instruction* start = BranchInst::Create(
        &entry, BasicBlock::Create(function.getContext(), "prologue", &function, &entry));
    for (Instruction& instruction : make_early_inc_range(entry)) {
      if (isa<AllocaInst>(instruction)) instruction.moveBefore(start->getIterator());
    }
    builder_.SetInsertPoint(start);
    thread_ = builder_.CreateIntrinsic(Intrinsic::nvvm_read_ptx_sreg_tid_x, {});
    thread_->addRangeRetAttr(between(0, threads_in(shape) - 1));
    index_ = order.to_metal(builder_, thread_);
    for (unsigned axis = 0; axis < 3; ++axis) locate_group(axis);
    position_ = position_in(dispatch_size_);
    if (!shape.exact) handle_edges(*start);
  }

  Value* builtin(uint32_t code) {
    switch (static_cast<Builtin>(code)) {
      case Builtin::local_index:
        return index_;
      case Builtin::lane:
        return builder_.CreateAnd(index_, simd_width - 1);
      case Builtin::simdgroup:
        return builder_.CreateUDiv(thread_, builder_.getInt32(simd_width));
      default:
        break;
    }
    const unsigned axis = code % 3;
    switch (static_cast<Builtin>(code - axis)) {
      case Builtin::local_position:
        return position_[axis];
      case Builtin::group_position:
        return group_[axis];
      case Builtin::group_size:
        return size_[axis];
      case Builtin::dispatch_group_size:
        return dispatch_size_[axis];
      case Builtin::grid_size:
        return parameters_.get(Kind::grid_size, axis);
      default:
        return parameters_.get(Kind::group_count, axis);
    }
  }

 private:
  bool is_flat() const { return shape_.group[1] == 1 && shape_.group[2] == 1; }

  void locate_group(unsigned axis) {
    static constexpr std::array<Intrinsic::ID, 3> block_index = {
        Intrinsic::nvvm_read_ptx_sreg_ctaid_x, Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
        Intrinsic::nvvm_read_ptx_sreg_ctaid_z};
    group_[axis] = builder_.CreateNUWAdd(builder_.CreateIntrinsic(block_index[axis], {}),
                                         parameters_.get(Kind::first_group, axis));
    // Only flat threadgroups share code between sizes.
    const bool varies = axis == 0 && is_flat() && !shape_.exact;
    dispatch_size_[axis] = varies ? parameters_.get(Kind::dispatch_group_size, axis)
                                  : builder_.getInt32(shape_.group[axis]);
    size_[axis] = dispatch_size_[axis];
    if (shape_.exact || shape_.group[axis] == 1) return;
    Value* left = builder_.CreateSub(parameters_.get(Kind::grid_size, axis),
                                     builder_.CreateMul(group_[axis], size_[axis]));
    size_[axis] = builder_.CreateBinaryIntrinsic(Intrinsic::umin, left, size_[axis]);
  }

  Triplet position_in(const Triplet& size) {
    Value* zero = builder_.getInt32(0);
    if (is_flat()) return {index_, zero, zero};
    Value* row = builder_.CreateUDiv(index_, size[0]);
    Value* x = builder_.CreateURem(index_, size[0]);
    if (shape_.group[2] == 1) return {x, row, zero};
    return {x, builder_.CreateURem(row, size[1]), builder_.CreateUDiv(row, size[1])};
  }

  void handle_edges(Instruction& start) {
    Value* threads = builder_.CreateMul(builder_.CreateMul(size_[0], size_[1]), size_[2]);
    Instruction* exit =
        SplitBlockAndInsertIfThen(builder_.CreateICmpUGE(index_, threads), &start, true);
    ReplaceInstWithInst(exit, ReturnInst::Create(start.getContext()));
    builder_.SetInsertPoint(&start);
    if (is_flat()) return;

    // Only edge threadgroups pay for real divisions.
    BasicBlock* whole = start.getParent();
    Instruction* edge = SplitBlockAndInsertIfThen(
        builder_.CreateICmpNE(threads, builder_.getInt32(threads_in(shape_))), &start, false);
    builder_.SetInsertPoint(edge);
    const Triplet at_edge = position_in(size_);
    builder_.SetInsertPoint(&start);
    for (unsigned axis = 0; axis < 3; ++axis) {
      PHINode* either = builder_.CreatePHI(builder_.getInt32Ty(), 2);
      either->addIncoming(position_[axis], whole);
      either->addIncoming(at_edge[axis], edge->getParent());
      position_[axis] = either;
    }
    // This changes nothing, but tells LLVM the range, by which guards fold.
    for (unsigned axis = 0; axis < 3; ++axis) {
      position_[axis] = builder_.CreateBinaryIntrinsic(Intrinsic::umin, position_[axis],
                                                       builder_.getInt32(shape_.group[axis] - 1));
    }
  }

  const Specialisation& shape_;
  Parameters& parameters_;
  IRBuilder<> builder_;
  CallInst* thread_ = nullptr;
  Value* index_ = nullptr;
  Triplet group_{}, dispatch_size_{}, size_{}, position_{};
};

void lower_memory_inputs(Function& function, Parameters& parameters, bool observes_addresses) {
  auto lower = [&](Primitive primitive, function_ref<Value*(IRBuilderBase&, uint32_t)> value) {
    for (CallInst* call : calls_to(function, primitive)) {
      IRBuilder<> builder(call);
      if (!call->use_empty()) call->replaceAllUsesWith(value(builder, passes::selector_of(call)));
      call->eraseFromParent();
    }
  };
  auto lower_to = [&](Primitive primitive, Kind kind) {
    lower(primitive, [&](IRBuilderBase&, uint32_t slot) { return parameters.get(kind, slot); });
  };
  lower_to(Primitive::buffer_base, observes_addresses ? Kind::buffer_address : Kind::buffer_base);
  lower_to(Primitive::buffer_size, Kind::buffer_size);
  lower_to(Primitive::buffer_offset, Kind::buffer_offset);
  lower(Primitive::threadgroup_buffer_size, [&](IRBuilderBase& builder, uint32_t slot) {
    return builder.CreateZExt(parameters.get(Kind::threadgroup_size, slot), builder.getInt64Ty());
  });

  lower(Primitive::threadgroup_buffer, [&](IRBuilderBase& builder, uint32_t slot) {
    return emit_dynamic_memory(builder, parameters.get(Kind::threadgroup_offset, slot));
  });
}

void describe(llvm::Argument& argument, const Parameter& parameter, const VariantKey& key,
              const std::array<BufferUse, buffer_slots>& uses) {
  AttrBuilder attributes(argument.getContext());
  attributes.addAttribute(Attribute::NoUndef);
  if (parameter.kind == Kind::inline_bytes) {
    attributes.addByValAttr(ArrayType::get(Type::getInt8Ty(argument.getContext()),
                                           key.buffers[parameter.index].inline_capacity));
    attributes.addAlignmentAttr(max_vector_bytes).addAttribute("nvvm.grid_constant");
  } else if (parameter.kind == Kind::buffer_base || parameter.kind == Kind::buffer_start) {
    // LLVM forgets that a load is invariant when it splits one, and works it out again from these.
    if (const BufferUse& use = uses[parameter.index]; !use.written && !use.polled) {
      attributes.addAttribute(Attribute::NoAlias).addAttribute(Attribute::ReadOnly);
    }
  } else if (parameter.kind == Kind::threadgroup_size) {
    attributes.addRangeAttr(
        between(key.least_threadgroup_bytes[parameter.index], max_threadgroup_bytes));
  } else if (parameter.kind == Kind::dispatch_group_size) {
    attributes.addRangeAttr(between(1, key.common.group[parameter.index]));
  }
  argument.addAttrs(attributes);
}

Function* add_signature(Function& function, const std::string& symbol, const VariantKey& key,
                        const std::array<BufferUse, buffer_slots>& uses,
                        const Parameters& parameters) {
  SmallVector<Type*> types;
  for (size_t i = 0; i < parameters.list().size(); ++i) {
    types.push_back(parameters.placeholder(i)->getType());
  }
  Function* kernel = Function::Create(FunctionType::get(function.getReturnType(), types, false),
                                      Function::ExternalLinkage, symbol, function.getParent());
  kernel->setCallingConv(CallingConv::PTX_Kernel);
  kernel->setConvergent();
  kernel->setDoesNotThrow();
  kernel->addFnAttr(Attribute::NullPointerIsValid);
  // This bounds the registers, so that a block of this size can always be launched.
  kernel->addFnAttr("nvvm.maxntid", std::to_string(threads_in(key.common)));
  kernel->splice(kernel->end(), &function);
  for (auto [index, parameter] : enumerate(parameters.list())) {
    describe(*kernel->getArg(index), parameter, key, uses);
    replace(*parameters.placeholder(index), kernel->getArg(index));
  }
  function.eraseFromParent();
  return kernel;
}

}  // namespace

Value* emit_dynamic_memory(IRBuilderBase& builder, Value* offset) {
  constexpr StringRef name = "__threadgroup_memory";
  Module& module = *builder.GetInsertBlock()->getModule();
  GlobalVariable* memory = module.getNamedGlobal(name);
  if (!memory) {
    memory = new GlobalVariable(module, ArrayType::get(builder.getInt8Ty(), 0), false,
                                GlobalValue::ExternalLinkage, nullptr, name, nullptr,
                                GlobalValue::NotThreadLocal, address_space::threadgroup);
    memory->setAlignment(Align(max_vector_bytes));
  }
  return builder.CreatePtrAdd(memory, offset);
}

Function* lower_inputs(Function& function, const std::string& symbol, const VariantKey& key,
                       const std::array<BufferUse, buffer_slots>& uses, LaneOrder order,
                       Parameters& parameters, bool observes_addresses) {
  lower_memory_inputs(function, parameters, observes_addresses);
  Prologue prologue(function, key.common, order, parameters);
  for (CallInst* call : calls_to(function, Primitive::builtin)) {
    replace(*call, prologue.builtin(passes::selector_of(call)));
  }
  return add_signature(function, symbol, key, uses, parameters);
}

}  // namespace metalloid::cuda
