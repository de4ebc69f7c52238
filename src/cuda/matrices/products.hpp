// Finds the 8x8 products of a block, and groups them into tensor-core instructions.
#pragma once

#include <llvm/IR/Instructions.h>

#include <array>
#include <compare>
#include <vector>

#include "cuda/variant.hpp"

namespace metalloid::cuda {

// A lane's two elements of a matrix, as floats.
using Fragment = std::array<llvm::Value*, 2>;

// How the factors reach the tensor cores: as halves, or each as a sum of bfloats. A half needs two
// of those, and a float three.
struct Precision {
  bool is_half = false;
  unsigned a_terms = 1;
  unsigned b_terms = 1;

  bool is_split() const { return a_terms + b_terms > 2; }
  auto operator<=>(const Precision&) const = default;
};

// The two calls of __mld_matrix_product that give a lane's elements of a * b + c.
struct Product {
  std::array<llvm::CallInst*, 2> calls;

  Fragment a() const { return operands(1); }
  Fragment b() const { return operands(3); }
  Fragment c() const { return operands(5); }
  Fragment result() const { return {calls[0], calls[1]}; }
  Precision precision() const;

  // Whether a product that adds to its result would be the only user of that.
  bool has_one_use() const { return calls[0]->hasNUses(2) && calls[1]->hasNUses(2); }

 private:
  Fragment operands(unsigned first) const {
    return {calls[0]->getArgOperand(first), calls[0]->getArgOperand(first + 1)};
  }
};

std::vector<Product> find_products(llvm::BasicBlock& block);

// One product, or two of which the second adds to the first.
using Chain = llvm::SmallVector<Product, 2>;

// One chain, or two independent ones with the same right factors: 8 or 16 rows.
struct Step {
  llvm::SmallVector<Chain, 2> chains;
  Precision precision;
};

// Leaves out the products that the target's tensor cores cannot do.
std::vector<Step> plan_steps(llvm::BasicBlock& block, Target target);

// A step is emitted where its last product was, which may be after uses of its first. This moves
// those uses down. Instructions with effects keep their order.
void restore_order(llvm::BasicBlock& block);

}  // namespace metalloid::cuda
