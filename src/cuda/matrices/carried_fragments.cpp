#include "cuda/matrices/carried_fragments.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

using Halves = std::array<Value*, 2>;

bool are_carried(Halves halves) {
  const auto* low = dyn_cast<PHINode>(halves[0]);
  const auto* high = dyn_cast<PHINode>(halves[1]);
  return low && high && low->getParent() == high->getParent() && low->getType() == high->getType();
}

Value* emit_word(BasicBlock& block, Halves halves) {
  IRBuilder<> builder(block.getTerminator());
  Value* pair = PoisonValue::get(FixedVectorType::get(halves[0]->getType(), 2));
  for (auto [index, half] : enumerate(halves))
    pair = builder.CreateInsertElement(pair, half, index);
  return builder.CreateBitCast(pair, builder.getInt32Ty());
}

}  // namespace

void carry_fragments(ArrayRef<FragmentUse> uses, LoadedFragments& loaded) {
  std::map<Halves, PHINode*> words;
  std::vector<Halves> unfilled;
  auto word_for = [&](Halves halves) {
    PHINode*& word = words[halves];
    if (!word) {
      word = IRBuilder<>(cast<PHINode>(halves[0]))
                 .CreatePHI(Type::getInt32Ty(halves[0]->getContext()), 2);
      unfilled.push_back(halves);
    }
    return word;
  };
  for (const auto& [fragment, side] : uses) {
    if (side != Side::left || !all_of(fragment, IsaPred<FPExtInst>)) continue;
    const Halves halves{cast<FPExtInst>(fragment[0])->getOperand(0),
                        cast<FPExtInst>(fragment[1])->getOperand(0)};
    if (are_carried(halves)) loaded[{fragment, side}] = word_for(halves);
  }
  while (!unfilled.empty()) {
    const Halves halves = unfilled.back();
    unfilled.pop_back();
    for (BasicBlock* from : cast<PHINode>(halves[0])->blocks()) {
      const Halves before{cast<PHINode>(halves[0])->getIncomingValueForBlock(from),
                          cast<PHINode>(halves[1])->getIncomingValueForBlock(from)};
      words[halves]->addIncoming(are_carried(before) ? word_for(before) : emit_word(*from, before),
                                 from);
    }
  }
}

}  // namespace metalloid::cuda
