#include "cuda/matrices/partial_warps.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cuda/codegen/lowering.hpp"
#include "cuda/codegen/simd.hpp"
#include "cuda/matrices/products.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;

namespace {

// Returns the copy.
BasicBlock* duplicate(BasicBlock& head) {
  BasicBlock* some = head.splitBasicBlock(head.getFirstNonPHIIt());
  BasicBlock* tail = some->splitBasicBlock(some->getTerminator());
  ValueToValueMapTy copies;
  BasicBlock* all = CloneBasicBlock(some, copies, "", head.getParent());
  all->moveAfter(&head);
  remapInstructionsInBlocks({all}, copies);

  IRBuilder<> builder(head.getTerminator());
  Value* present = passes::emit_primitive(builder, Primitive::ballot, builder.getInt32(1));
  Value* is_whole = builder.CreateICmpEQ(present, builder.getInt32(~0U));
  ReplaceInstWithInst(head.getTerminator(), BranchInst::Create(all, some, is_whole));

  builder.SetInsertPoint(tail->getTerminator());
  for (Instruction& value : *some) {
    if (!value.isUsedOutsideOfBlock(some)) continue;
    PHINode* either = builder.CreatePHI(value.getType(), 2);
    value.replaceUsesOutsideBlock(either, some);
    either->addIncoming(&value, some);
    either->addIncoming(copies[&value], all);
  }
  return all;
}

// ptxas takes a minute over 500 expanded products.
constexpr size_t max_expanded_products = 16;

Fragment emit_product(IRBuilderBase& builder, Value* lane, Fragment a, Fragment b, Fragment sums) {
  constexpr uint32_t row_bits = 0b10110;
  constexpr uint32_t column_bits = 0b01001;
  auto read = [&](Value* element, uint32_t kept_bits, uint32_t other_bits) {
    Value* source = builder.CreateOr(builder.CreateAnd(lane, kept_bits), other_bits);
    Value* bits = builder.CreateBitCast(element, builder.getInt32Ty());
    return builder.CreateBitCast(
        passes::emit_primitive(builder, Primitive::shuffle, {bits, source}), element->getType());
  };
  for (uint32_t k = 0; k < 8; ++k) {
    Value* left = read(a[k % 2], row_bits, (k >> 1 & 1) | (k << 1 & 8));
    for (unsigned i = 0; i < 2; ++i) {
      Value* right = read(b[i], column_bits, (k << 1 & 6) | (k << 2 & 16));
      sums[i] = builder.CreateFMA(left, right, sums[i]);
    }
  }
  return sums;
}

std::vector<Product> products_in(Function& function) {
  std::vector<Product> products;
  for (BasicBlock& block : function) append_range(products, find_products(block));
  return products;
}

// Its arguments are the member mask, the lane, and the lane's elements of a, b and c.
Function* make_routine(Module& module, LaneOrder order, Target target) {
  IRBuilder<> builder(module.getContext());
  SmallVector<Type*> types(2, builder.getInt32Ty());
  types.append(6, builder.getFloatTy());
  Type* pair = StructType::get(builder.getFloatTy(), builder.getFloatTy());
  Function* routine = Function::Create(FunctionType::get(pair, types, false),
                                       Function::InternalLinkage, "matrix_product", module);
  routine->addFnAttr(Attribute::NoInline);
  routine->setConvergent();
  routine->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", routine));
  auto fragment = [&](unsigned at) {
    return Fragment{routine->getArg(at), routine->getArg(at + 1)};
  };
  const Fragment sums =
      emit_product(builder, routine->getArg(1), fragment(2), fragment(4), fragment(6));
  builder.CreateAggregateRet(sums.data(), sums.size());

  MemberMasks masks;
  for (CallInst* shuffle : calls_to(*routine, Primitive::shuffle)) {
    masks.of_call[shuffle] = routine->getArg(0);
  }
  lower_simd(*routine, masks, order, target);
  return routine;
}

}  // namespace

void copy_for_whole_warps(Function& function, DenseSet<const BasicBlock*>& whole_warps) {
  auto is_doubtful = [&](BasicBlock& block) {
    return !whole_warps.contains(&block) && !find_products(block).empty();
  };
  // Warps that choose differently must still meet at the same barrier.
  for (CallInst* barrier : calls_to(function, Primitive::threadgroup_barrier)) {
    if (!is_doubtful(*barrier->getParent())) continue;
    barrier->getParent()->splitBasicBlock(barrier)->splitBasicBlock(barrier->getNextNode());
  }
  const auto doubtful = to_vector(make_pointer_range(make_filter_range(function, is_doubtful)));
  for (BasicBlock* block : doubtful) whole_warps.insert(duplicate(*block));
}

void expand_products(Function& function, bool however_many) {
  const std::vector<Product> products = products_in(function);
  if (!however_many && products.size() > max_expanded_products) return;
  for (const Product& product : products) {
    IRBuilder<> builder(product.calls[0]);
    const Fragment sums = emit_product(builder, passes::emit_builtin(builder, Builtin::lane),
                                       product.a(), product.b(), product.c());
    for (const auto [call, sum] : zip(product.calls, sums)) replace(*call, sum);
  }
}

void call_for_products(Function& function, const MemberMasks& masks, LaneOrder order,
                       Target target) {
  const std::vector<Product> products = products_in(function);
  if (products.empty()) return;
  Function* routine = make_routine(*function.getParent(), order, target);
  for (const Product& product : products) {
    IRBuilder<> builder(product.calls[0]);
    SmallVector<Value*> arguments{masks.of_call.lookup(product.calls[0]),
                                  passes::emit_builtin(builder, Builtin::lane)};
    append_range(arguments, drop_begin(product.calls[0]->args()));
    Value* sums = builder.CreateCall(routine, arguments);
    const Fragment parts{builder.CreateExtractValue(sums, 0), builder.CreateExtractValue(sums, 1)};
    for (const auto [call, part] : zip(product.calls, parts)) replace(*call, part);
  }
}

}  // namespace metalloid::cuda
