#include "cuda/matrices/bulk_products.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/PatternMatch.h>

#include "cuda/codegen/inputs.hpp"
#include "cuda/codegen/member_masks.hpp"
#include "cuda/matrices/assembly.hpp"
#include "cuda/matrices/bulk_plan.hpp"
#include "passes/access.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;
using passes::Access;
using Kind = Parameter::Kind;

// The operands of __mld_bulk_start.
enum Operand : unsigned {
  rows_at,
  columns_at,
  simdgroups_at,
  relaxed_at,
  a_at,
  b_at = a_at + 4,
  m_at = b_at + 4,
  n_at,
  k_at
};

// From a_at or b_at.
constexpr unsigned element_at = 0;
constexpr unsigned transposed_at = 1;
constexpr unsigned first_byte_at = 2;
constexpr unsigned stride_at = 3;

// Setting the copy engine up takes longer than a product that is no deeper than this.
constexpr uint64_t max_shallow_k = 64;

class BulkProduct {
 public:
  explicit BulkProduct(CallInst& start) : start_(start) {
    for (User* user : start.users()) {
      if (passes::primitive_of(user) == Primitive::bulk_sum) sums_.push_back(cast<CallInst>(user));
    }
  }

  // Its own part of the decision: types, shapes, and where the factors lie.
  std::optional<BulkPlan> plan(uint32_t threads) const {
    auto factor = [&](Operand at) {
      return BulkFactor{static_cast<BulkElement>(constant(at + element_at)),
                        (constant(at + transposed_at) != 0) == (at == b_at)};
    };
    const auto found =
        plan_bulk_product({factor(a_at), factor(b_at), constant(relaxed_at) != 0, constant(rows_at),
                           constant(columns_at), constant(simdgroups_at)});
    if (!found || sums_.empty() || threads != found->warps * simd_width || !place_of(a_at) ||
        !place_of(b_at) ||
        computeConstantRange(operand(k_at), true).getSignedMax().sle(max_shallow_k)) {
      return {};
    }
    const bool in_registers = all_of(sums_, [&](const CallInst* sum) {
      const auto* index = dyn_cast<ConstantInt>(sum->getArgOperand(1));
      return index && index->getZExtValue() < found->sum_count() &&
             sum->getParent() == sums_.front()->getParent();
    });
    return in_registers ? found : std::nullopt;
  }

  void emit(const BulkPlan& plan, uint32_t shared_bytes, Parameters& parameters) {
    IRBuilder<> builder(&start_);
    Value* memory = emit_dynamic_memory(
        builder, parameters.get({.kind = Kind::bulk_memory, .constant = shared_bytes}));
    SmallVector<Value*> inputs{builder.CreatePtrToInt(memory, builder.getInt32Ty()),
                               parameters.get(Kind::tensor_maps)};
    Value* usable = builder.getTrue();
    bool may_be_written = false;
    for (const auto [at, factor, extent] :
         {std::tuple(a_at, plan.a, m_at), std::tuple(b_at, plan.b, n_at)}) {
      const Access place = *place_of(at);
      Value* address = builder.CreatePtrAdd(
          parameters.get(Kind::buffer_base, *buffer_slot_of(place.base)), place.offset);
      Value* lines = operand(factor.k_is_contiguous ? extent : k_at);
      Value* length = operand(factor.k_is_contiguous ? k_at : extent);
      Value* stride = operand(at + stride_at);
      usable = builder.CreateAnd(
          emit_test(builder, place, address, stride, lines, length, plan.element_bytes), usable);
      may_be_written |= !place.invariant;
      inputs.append({address, stride});
    }
    inputs.append({operand(m_at), operand(n_at), operand(k_at)});
    Value* started = emit_agreement(builder, usable, plan.warps * simd_width, may_be_written);

    builder.SetInsertPoint(*std::ranges::min_element(
        sums_, [](const CallInst* one, const CallInst* other) { return one->comesBefore(other); }));
    const auto values =
        emit_assembly(builder, bulk_product_code(plan), plan.sum_count(),
                      plan.sums_integers() ? builder.getInt32Ty() : builder.getFloatTy(), inputs,
                      Effects::memory);
    for (CallInst* sum : sums_) {
      builder.SetInsertPoint(sum);
      const uint64_t index = cast<ConstantInt>(sum->getArgOperand(1))->getZExtValue();
      skip_adding_to_zero(*sum);
      replace(*sum, builder.CreateBitCast(values[index], sum->getType()));
    }
    replace(start_, started);
  }

 private:
  Value* operand(unsigned at) const { return start_.getArgOperand(at); }
  uint32_t constant(unsigned at) const { return cast<ConstantInt>(operand(at))->getZExtValue(); }

  // The sums themselves start from zero.
  static void skip_adding_to_zero(CallInst& sum) {
    using namespace PatternMatch;
    for (User* number : sum.users()) {
      for (User* user : make_early_inc_range(number->users())) {
        if (match(user, m_c_FAdd(m_Specific(number), m_AnyZeroFP())))
          user->replaceAllUsesWith(number);
      }
    }
  }

  // The load of a factor's first byte knows its buffer and its offset.
  std::optional<Access> place_of(Operand at) const {
    const auto* byte = dyn_cast<ZExtInst>(operand(at + first_byte_at));
    const auto access = byte ? Access::match(byte->getOperand(0)) : std::nullopt;
    return access && buffer_slot_of(access->base) ? access : std::nullopt;
  }

  // Whether the copy engine can read the factor, and all of it lies within its buffer.
  static Value* emit_test(IRBuilderBase& builder, const Access& place, Value* address,
                          Value* stride, Value* lines, Value* length, uint32_t element_bytes) {
    Type* i64 = builder.getInt64Ty();
    Value* line_bytes =
        builder.CreateMul(builder.CreateZExt(length, i64), builder.getInt64(element_bytes));
    Value* last_line = builder.CreateZExt(builder.CreateSub(lines, builder.getInt32(1)), i64);
    Value* span = builder.CreateAdd(builder.CreateMul(last_line, stride), line_bytes);
    Value* room = builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, place.size, place.offset);
    Value* bits = builder.CreateOr(builder.CreatePtrToInt(address, i64), stride);
    return builder.CreateAnd({builder.CreateICmpSGT(lines, builder.getInt32(0)),
                              builder.CreateICmpSGT(length, builder.getInt32(0)),
                              builder.CreateIsNull(builder.CreateAnd(bits, 15)),
                              builder.CreateICmpUGE(stride, line_bytes),
                              builder.CreateICmpULE(stride, builder.getInt64(UINT32_MAX)),
                              builder.CreateICmpULE(span, room)});
  }

  // Threads that have ended do not count, so this also shows that all are there.
  static Value* emit_agreement(IRBuilderBase& builder, Value* usable, uint32_t threads,
                               bool may_be_written) {
    const std::string text = fmt::format(
        "{{ .reg .pred p; setp.ne.u32 p, $1, 0; {}barrier.red.popc.aligned.u32 $0, 0, p; }}",
        may_be_written ? "fence.proxy.async.global; " : "");
    Type* i32 = builder.getInt32Ty();
    Value* count =
        emit_assembly(builder, text, 1, i32, builder.CreateZExt(usable, i32), Effects::memory)[0];
    return builder.CreateZExt(builder.CreateICmpEQ(count, builder.getInt32(threads)), i32);
  }

  CallInst& start_;
  SmallVector<CallInst*> sums_;
};

}  // namespace

void lower_bulk_products(passes::PreparedKernel& kernel, Parameters& parameters) {
  Function& function = *kernel.entry;
  const auto [width, height, depth] = kernel.specialisation.group;
  const auto whole_warps = find_whole_warps(kernel);
  std::vector<std::pair<CallInst*, BulkPlan>> accepted;
  uint32_t shared_bytes = 0;  // they take turns
  for (CallInst* start : calls_to(function, Primitive::bulk_start)) {
    const auto plan = BulkProduct(*start).plan(width * height * depth);
    if (!plan || !whole_warps.contains(start->getParent())) continue;
    accepted.emplace_back(start, *plan);
    shared_bytes = std::max(shared_bytes, plan->shared_bytes());
  }
  for (const auto& [start, plan] : accepted)
    BulkProduct(*start).emit(plan, shared_bytes, parameters);
  for (const Primitive declined : {Primitive::bulk_start, Primitive::bulk_sum}) {
    for (CallInst* call : calls_to(function, declined)) {
      replace(*call, Constant::getNullValue(call->getType()));
    }
  }
}

}  // namespace metalloid::cuda
