#include "cuda/matrices/products.hpp"

#include <llvm/ADT/SmallPtrSet.h>

#include <map>
#include <queue>

#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {

using namespace llvm;

namespace {

bool is_product(const Value* value) {
  return passes::primitive_of(value) == Primitive::matrix_product;
}

// Whether every value that the float can have is also one of the narrow format's.
bool fits(const Value* value, const fltSemantics& narrow, SmallPtrSetImpl<const Value*>& seen) {
  if (isa<UndefValue>(value) || !seen.insert(value).second) return true;
  if (const auto* number = dyn_cast<ConstantFP>(value)) {
    bool loses = false;
    APFloat(number->getValue()).convert(narrow, APFloat::rmNearestTiesToEven, &loses);
    return !loses;
  }
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return false;
  auto all_fit = [&](auto&& operands) {
    return all_of(operands, [&](const Value* operand) { return fits(operand, narrow, seen); });
  };
  switch (instruction->getOpcode()) {
    case Instruction::FPExt:
      return &instruction->getOperand(0)->getType()->getFltSemantics() == &narrow;
    case Instruction::SIToFP:
    case Instruction::UIToFP:
      return instruction->getOperand(0)->getType()->getIntegerBitWidth() <= 8;
    case Instruction::PHI:
    case Instruction::FNeg:
    case Instruction::Freeze:
      return all_fit(instruction->operands());
    case Instruction::Select:
      return all_fit(drop_begin(instruction->operands()));
    default:
      return false;
  }
}

bool fits(Fragment fragment, const fltSemantics& narrow) {
  SmallPtrSet<const Value*, 8> seen;
  return fits(fragment[0], narrow, seen) && fits(fragment[1], narrow, seen);
}

unsigned bfloat_terms(Fragment fragment) {
  if (fits(fragment, APFloat::BFloat())) return 1;
  return fits(fragment, APFloat::IEEEhalf()) ? 2 : 3;
}

bool keeps_its_place(const Instruction& instruction) {
  return !is_product(&instruction) &&
         (instruction.mayHaveSideEffects() || instruction.mayReadFromMemory());
}

std::vector<Chain> find_chains(BasicBlock& block, Target target) {
  std::vector<Chain> chains;
  std::map<Fragment, size_t> open;  // by result
  for (const Product& product : find_products(block)) {
    const Precision precision = product.precision();
    if (target.architecture < 80 && !precision.is_half) continue;
    const auto before = open.find(product.c());
    if (before != open.end() && chains[before->second].front().precision() == precision) {
      chains[before->second].push_back(product);
      open.erase(before);
      continue;
    }
    if (target.architecture >= 80 && product.has_one_use()) open[product.result()] = chains.size();
    chains.push_back({product});
  }
  return chains;
}

// How many chains must end before each instruction can, itself included. Chains of equal depth do
// not depend on each other.
DenseMap<const Value*, unsigned> find_depths(BasicBlock& block, ArrayRef<Chain> chains) {
  SmallPtrSet<const Value*, 32> ends;
  for (const Chain& chain : chains) ends.insert_range(chain.back().calls);
  DenseMap<const Value*, unsigned> depths;
  unsigned last_in_place = 0;
  for (const Instruction& instruction : make_range(block.getFirstNonPHIIt(), block.end())) {
    unsigned depth = 0;
    for (const Value* operand : instruction.operands()) {
      depth = std::max(depth, depths.lookup(operand));
    }
    if (keeps_its_place(instruction)) depth = last_in_place = std::max(depth, last_in_place);
    depths[&instruction] = depth + (ends.contains(&instruction) ? 1 : 0);
  }
  return depths;
}

}  // namespace

Precision Product::precision() const {
  if (fits(a(), APFloat::IEEEhalf()) && fits(b(), APFloat::IEEEhalf())) return {.is_half = true};
  return {.a_terms = bfloat_terms(a()), .b_terms = bfloat_terms(b())};
}

std::vector<Product> find_products(BasicBlock& block) {
  std::vector<Product> products;
  for (Instruction& instruction : block) {
    if (!is_product(&instruction)) continue;
    const uint32_t element = passes::selector_of(&instruction);
    if (element == 0) products.emplace_back();
    products.back().calls.at(element) = cast<CallInst>(&instruction);
  }
  return products;
}

std::vector<Step> plan_steps(BasicBlock& block, Target target) {
  const std::vector<Chain> chains = find_chains(block, target);
  const auto depths = find_depths(block, chains);
  std::vector<Step> steps;
  std::map<std::tuple<unsigned, Precision, size_t, Fragment, Fragment>, size_t> open;
  for (const Chain& chain : chains) {
    const Precision precision = chain.front().precision();
    const auto [partner, is_first] =
        open.try_emplace({depths.lookup(chain.back().calls[0]), precision, chain.size(),
                          chain.front().b(), chain.back().b()},
                         steps.size());
    if (is_first) {
      steps.push_back({{chain}, precision});
    } else {
      steps[partner->second].chains.push_back(chain);
      open.erase(partner);
    }
  }
  return steps;
}

void restore_order(BasicBlock& block) {
  struct Node {
    Instruction* instruction = nullptr;
    unsigned waits_for = 0;
    SmallVector<unsigned, 4> followers;
  };
  std::vector<Node> nodes;
  DenseMap<const Value*, unsigned> numbers;
  Instruction* end = block.getTerminator();
  for (Instruction& instruction : make_range(block.getFirstNonPHIIt(), end->getIterator())) {
    numbers[&instruction] = nodes.size();
    nodes.emplace_back().instruction = &instruction;
  }

  std::priority_queue<unsigned, std::vector<unsigned>, std::greater<>> ready;
  const Value* last_in_place = nullptr;
  for (auto [number, node] : enumerate(nodes)) {
    SmallVector<const Value*> needed(node.instruction->operand_values());
    if (keeps_its_place(*node.instruction)) {
      needed.push_back(std::exchange(last_in_place, node.instruction));
    }
    for (const Value* value : needed) {
      const auto found = numbers.find(value);
      if (found == numbers.end()) continue;
      nodes[found->second].followers.push_back(number);
      ++node.waits_for;
    }
    if (node.waits_for == 0) ready.push(number);
  }
  while (!ready.empty()) {
    const Node& node = nodes[ready.top()];
    ready.pop();
    node.instruction->moveBefore(end->getIterator());
    for (const unsigned follower : node.followers) {
      if (--nodes[follower].waits_for == 0) ready.push(follower);
    }
  }
}

}  // namespace metalloid::cuda
