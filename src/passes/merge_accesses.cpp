#include "passes/merge_accesses.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ValueHandle.h>
#include <llvm/Transforms/Utils/Local.h>

#include <algorithm>
#include <bit>

#include "passes/access.hpp"
#include "passes/offset_algebra.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::passes {
namespace {

using namespace llvm;

constexpr size_t max_elements = 8;
constexpr uint64_t max_bytes = 32;

struct Element {
  Instruction* call = nullptr;
  Access access;
  int64_t constant = 0;
  unsigned time = 0;  // rises through the block
};

// Accesses that differ only in their offset's constant, with nothing between them in the way.
struct Group {
  OffsetSum::Terms terms;
  std::vector<Element> elements;
  const Access& access() const { return elements.front().access; }
};

uint64_t width_of(const Access& access) { return access.type->getPrimitiveSizeInBits() / 8; }

bool is_mergeable(const Access& access) {
  const bool is_number = access.type->isIntegerTy() || access.type->isFloatingPointTy();
  return access.is_simple() && is_number && std::has_single_bit(width_of(access)) &&
         access.base->getType()->getPointerAddressSpace() != address_space::thread;
}

bool orders_memory(const Instruction& instruction) {
  return isa<FenceInst>(instruction) || is_convergent_primitive(&instruction);
}

// A back end may have put it in the place of some loads.
bool is_assembly_that_reads(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call && call->isInlineAsm() && call->mayReadFromMemory();
}

// Finds the groups in one block.
class Grouper {
 public:
  Grouper(const PreparedKernel& kernel, OffsetAlgebra& algebra, std::vector<Group>& closed)
      : kernel_(kernel), algebra_(algebra), closed_(closed) {}

  void run(BasicBlock& block) {
    auto every_group = [](const Group&) { return true; };
    for (Instruction& instruction : block) {
      const auto access = Access::match(&instruction);
      if (orders_memory(instruction) || (access && isStrongerThanMonotonic(access->ordering))) {
        close_if(every_group);
      } else if (access) {
        visit(instruction, *access);
      } else if (is_assembly_that_reads(instruction)) {
        close_if([](const Group& group) { return group.access().writes(); });
      }
    }
    close_if(every_group);
  }

 private:
  void visit(Instruction& call, const Access& access) {
    const bool mergeable = is_mergeable(access);
    const OffsetSum offset = mergeable ? algebra_.sum_of(access.offset) : OffsetSum();
    auto continues = [&](const Group& group) {
      const Access& first = group.access();
      if (!mergeable || first.kind != access.kind || first.base != access.base ||
          first.size != access.size || first.type != access.type ||
          first.invariant != access.invariant || group.terms != offset.terms) {
        return false;
      }
      // Other lanes may write the same addresses, so stores keep their order.
      return !access.writes() ||
             offset.constant == group.elements.back().constant + width_of(first);
    };
    close_if(
        [&](const Group& group) { return !continues(group) && conflict(group.access(), access); });
    if (!mergeable) return;
    auto group = std::ranges::find_if(open_, continues);
    if (group == open_.end()) group = open_.insert(group, Group{offset.terms, {}});
    group->elements.push_back({&call, access, static_cast<int64_t>(offset.constant), time_++});
  }

  bool conflict(const Access& first, const Access& second) const {
    return (first.writes() || second.writes()) && !first.invariant && !second.invariant &&
           kernel_.may_alias(first.object, second.object);
  }

  void close_if(function_ref<bool(const Group&)> ends) {
    for (Group& group : open_) {
      if (!ends(group)) continue;
      if (group.elements.size() > 1) closed_.push_back(group);
      group.elements.clear();
    }
    std::erase_if(open_, [](const Group& group) { return group.elements.empty(); });
  }

  const PreparedKernel& kernel_;
  OffsetAlgebra& algebra_;
  std::vector<Group>& closed_;
  std::vector<Group> open_;
  unsigned time_ = 0;
};

// Loads join at the earliest of them, and stores at the last. Operands are read afresh, since an
// earlier merge may have replaced them.
void merge(ArrayRef<Element> run, SmallVectorImpl<WeakTrackingVH>& unused) {
  const bool stores = run.front().access.writes();
  const Element& place = stores ? run.back() : *std::ranges::min_element(run, {}, &Element::time);
  IRBuilder<> builder(place.call);
  Access merged = *Access::match((stores ? run.front() : place).call);
  merged.type = FixedVectorType::get(merged.type, run.size());
  merged.align = run.front().access.align;
  if (stores) {
    merged.value = PoisonValue::get(merged.type);
    for (auto [index, element] : enumerate(run)) {
      merged.value =
          builder.CreateInsertElement(merged.value, Access::match(element.call)->value, index);
    }
  } else if (&place != &run.front()) {
    merged.offset =
        builder.CreateAdd(merged.offset, builder.getInt64(run.front().constant - place.constant));
  }
  CallInst* vector = merged.emit(builder);
  if (!stores) {
    for (auto [index, element] : enumerate(run)) {
      element.call->replaceAllUsesWith(builder.CreateExtractElement(vector, index));
    }
  }
  for (const Element& element : run) {
    Value* offset = Access::match(element.call)->offset;
    if (isa<Instruction>(offset)) unused.push_back(offset);
    element.call->eraseFromParent();
  }
}

void merge_runs(Group& group, SmallVectorImpl<WeakTrackingVH>& unused) {
  const uint64_t width = width_of(group.access());
  const size_t longest = std::min<size_t>(max_elements, max_bytes / width);
  std::ranges::sort(group.elements, {},
                    [](const Element& one) { return std::pair(one.constant, one.time); });
  for (ArrayRef<Element> rest = group.elements; !rest.empty();) {
    size_t count = 1;
    while (count < std::min(longest, rest.size()) &&
           static_cast<uint64_t>(rest[count].constant) == rest[count - 1].constant + width) {
      ++count;
    }
    if (count != 3) count = std::bit_floor(count);
    if (count > 1) merge(rest.take_front(count), unused);
    rest = rest.drop_front(count);
  }
}

}  // namespace

void merge_accesses(PreparedKernel& kernel) {
  OffsetAlgebra algebra(kernel.module->getDataLayout());
  std::vector<Group> groups;
  for (BasicBlock& block : *kernel.entry) Grouper(kernel, algebra, groups).run(block);

  SmallVector<WeakTrackingVH> unused;
  for (Group& group : groups) merge_runs(group, unused);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

}  // namespace metalloid::passes
