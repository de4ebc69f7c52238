#include "cuda/matrices/mma.hpp"

#include <fmt/format.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include <limits>

#include "cuda/matrices/assembly.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

// A lane's floats of the upper 8 rows, and then of the lower 8.
using Sums = SmallVector<Value*, 4>;

// A fragment as registers of two 16-bit numbers, which add up to it. The largest comes first.
using Terms = SmallVector<Value*, 3>;

constexpr unsigned max_terms = 3;

class StepEmitter {
 public:
  StepEmitter(LLVMContext& context, const LoadedFragments& loaded)
      : builder_(context), loaded_(loaded) {}

  Sums emit(const Step& step) {
    CallInst* last = step.chains.front().back().calls[1];
    if (CallInst* other = step.chains.back().back().calls[1]; last->comesBefore(other))
      last = other;
    builder_.SetInsertPoint(last);
    Sums sums;
    for (const Chain& chain : step.chains) append_range(sums, chain.front().c());
    sums.resize(4, zero());
    return step.precision.is_split() ? emit_split(step, sums) : emit_mma(step, 0, 0, sums);
  }

 private:
  Value* zero() { return ConstantFP::get(builder_.getFloatTy(), 0); }

  // The products of terms that matter to a float, smallest first. Tensor cores round towards zero,
  // so the running sum is added outside them.
  Sums emit_split(const Step& step, const Sums& before) {
    Sums sums(4, zero());
    for (unsigned order = max_terms - 1; order > 0; --order) {
      for (unsigned a = 0; a <= order; ++a) {
        if (a < step.precision.a_terms && order - a < step.precision.b_terms) {
          sums = emit_mma(step, a, order - a, sums);
        }
      }
    }
    // An infinite factor makes these NaN. The product of the largest terms then decides alone.
    for (Value*& sum : sums) {
      sum = builder_.CreateMaxNum(
          sum, ConstantFP::get(sum->getType(), std::numeric_limits<float>::lowest()));
    }
    sums = emit_mma(step, 0, 0, sums);
    for (auto [sum, old] : zip(sums, before)) sum = builder_.CreateFAdd(sum, old);
    return sums;
  }

  Sums emit_mma(const Step& step, unsigned a_term, unsigned b_term, const Sums& sums) {
    const Precision& precision = step.precision;
    const unsigned length = step.chains[0].size();
    SmallVector<Value*> operands;
    for (unsigned i = 0; i < length; ++i) {
      for (const Chain& chain : step.chains) {
        operands.push_back(terms_of(chain[i].a(), Side::left, precision)[a_term]);
      }
      if (step.chains.size() == 1) operands.push_back(builder_.getInt32(0));
    }
    for (const Product& product : step.chains[0]) {
      operands.push_back(terms_of(product.b(), Side::right, precision)[b_term]);
    }
    for (Value* sum : sums) operands.push_back(sum);
    const std::string text = fmt::format(
        "mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {2}, {3}, {4}, {5};", 8 * length,
        precision.is_half ? "f16" : "bf16", register_list(0, 4), register_list(4, 2 * length),
        register_list(4 + 2 * length, length), register_list(4 + 3 * length, 4));
    return emit_assembly(builder_, text, 4, builder_.getFloatTy(), operands, Effects::none);
  }

  const Terms& terms_of(Fragment fragment, Side side, const Precision& precision) {
    const unsigned count = side == Side::left ? precision.a_terms : precision.b_terms;
    Terms& terms = terms_[{fragment, side, precision.is_half, count}];
    if (!terms.empty()) return terms;
    const auto ready = loaded_.find({fragment, side});
    if (ready != loaded_.end() && count == 1) return terms = {ready->second};

    terms = count > 1 ? split(fragment, count)
                      : Terms{emit_pair(builder_, fragment, precision.is_half)};
    if (side == Side::left) return terms;
    for (Value*& term : terms) {
      term = emit_assembly(builder_, "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;", 1,
                           builder_.getInt32Ty(), term, Effects::none)[0];
    }
    return terms;
  }

  // Every subtraction is exact. The first term is cut short, since rounding it could overflow.
  Terms split(Fragment rest, unsigned count) {
    Value* first = builder_.CreateIntrinsic(Intrinsic::nvvm_ff2bf16x2_rz, {rest[1], rest[0]});
    Terms terms{builder_.CreateBitCast(first, builder_.getInt32Ty())};
    while (terms.size() < count) {
      const Fragment taken{builder_.CreateShl(terms.back(), 16),
                           builder_.CreateAnd(terms.back(), 0xffff0000)};
      for (auto [element, part] : zip(rest, taken)) {
        element = builder_.CreateFSub(element, builder_.CreateBitCast(part, element->getType()));
      }
      terms.push_back(emit_pair(builder_, rest, false));
    }
    return terms;
  }

  IRBuilder<> builder_;
  const LoadedFragments& loaded_;
  std::map<std::tuple<Fragment, Side, bool, unsigned>, Terms> terms_;
};

}  // namespace

Value* emit_pair(IRBuilderBase& builder, Fragment fragment, bool is_half) {
  Type* narrow = is_half ? builder.getHalfTy() : builder.getBFloatTy();
  Value* pair = PoisonValue::get(FixedVectorType::get(narrow, 2));
  for (auto [index, element] : enumerate(fragment)) {
    pair = builder.CreateInsertElement(pair, builder.CreateFPTrunc(element, narrow), index);
  }
  return builder.CreateBitCast(pair, builder.getInt32Ty());
}

std::vector<FragmentUse> uses_of(ArrayRef<Step> steps) {
  std::vector<FragmentUse> uses;
  for (const Step& step : steps) {
    if (step.precision.is_split()) continue;
    for (size_t i = 0; i < step.chains[0].size(); ++i) {
      for (const Chain& chain : step.chains) uses.emplace_back(chain[i].a(), Side::left);
      uses.emplace_back(step.chains[0][i].b(), Side::right);
    }
  }
  return uses;
}

void emit_steps(ArrayRef<Step> steps, const LoadedFragments& loaded, Results& results) {
  if (steps.empty()) return;
  StepEmitter emitter(steps.front().chains[0][0].calls[0]->getContext(), loaded);
  for (const Step& step : steps) {
    const Sums sums = emitter.emit(step);
    for (auto [index, chain] : enumerate(step.chains)) {
      for (unsigned element = 0; element < 2; ++element) {
        // Only the last product of a chain has other users than the chain itself.
        for (const Product& product : chain) {
          results.emplace_back(product.calls[element], sums[2 * index + element]);
        }
      }
    }
  }
}

}  // namespace metalloid::cuda
