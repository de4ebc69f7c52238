// The part of FunctionDecoder that only the checker's programs need.
#include <functional>

#include "check/function_decoder.hpp"
#include "check/instrument.hpp"

namespace metalloid::check {
namespace {

constexpr size_t max_region_blocks = 256;

// Past these, a branch is taken to write the whole of each variable.
constexpr size_t max_exact_writes = 16;
constexpr size_t max_steps_ahead = 16;

uint32_t exponent_mask(const llvm::Type* type) {
  if (type->isFloatTy()) return 0x7f800000;
  return type->isHalfTy() ? 0x7c00 : 0x7f80;
}

bool depends_on_path(const llvm::PHINode& phi, const llvm::BasicBlock& start,
                     const Region& region) {
  const llvm::Value* only = nullptr;
  for (const llvm::Use& incoming : phi.incoming_values()) {
    const llvm::BasicBlock* from = phi.getIncomingBlock(incoming);
    if (from != &start && !region.contains(from)) continue;
    const auto* made = llvm::dyn_cast<llvm::Instruction>(incoming);
    if ((only && only != incoming) || (made && region.contains(made->getParent()))) return true;
    only = incoming;
  }
  return false;
}

}  // namespace

Registers FunctionDecoder::decode_probe(const llvm::CallInst& call) {
  Registers values;
  for (const llvm::Value* value : llvm::drop_begin(call.args()))
    values.push_back(register_of(value));
  values.resize(4, zero_register);
  const llvm::Type* last = call.getArgOperand(call.arg_size() - 1)->getType();
  emit({.opcode = Opcode::probe,
        .detail = static_cast<uint32_t>(
            llvm::cast<llvm::ConstantInt>(call.getArgOperand(0))->getZExtValue()),
        .a = values[0],
        .b = values[1],
        .c = values[2],
        .pointer = {values[3], module_.number(exponent_mask(last))},
        .offset = exponent_mask(call.getArgOperand(1)->getType())});
  return {};
}

Registers FunctionDecoder::decode_unset(const llvm::CallInst& call) {
  const uint32_t label = module_.add_scalar(
      module_.variables().label(call.getName().str(), call.getType(), Space::thread));
  Registers result = new_registers(module_.register_count(call.getType()));
  for (const Register each : result) {
    emit({.opcode = Opcode::unset, .detail = label, .result = each});
  }
  return result;
}

void FunctionDecoder::check_subscript(Register address, const llvm::Value* index, uint64_t extent) {
  if (extent > UINT32_MAX) return;
  emit({.opcode = Opcode::subscript,
        .detail = static_cast<uint32_t>(extent),
        .result = address,
        .a = register_of(index),
        .offset = index->getType()->getIntegerBitWidth()});
}

// A buffer, or memory that was cast to a struct, has padding that only the copy's type shows.
Register FunctionDecoder::add_copied_type(const llvm::MemTransferInst& copy) {
  const auto* size = llvm::dyn_cast<llvm::ConstantInt>(copy.getLength());
  for (llvm::Type* type : {type_at(copy.getRawSource()), type_at(copy.getRawDest())}) {
    if (!size || !type || !size->equalsInt(module_.layout().getTypeAllocSize(type)) ||
        size->getZExtValue() > max_private_bytes) {
      continue;
    }
    module_.variables().add_first_states(type, function_.copied_types.emplace_back());
    return static_cast<Register>(function_.copied_types.size() - 1);
  }
  return 0;
}

// Works out an address of the region's before the branch, if nothing in between can change it.
std::optional<Register> FunctionDecoder::decode_ahead(const llvm::Value* pointer,
                                                      const Region& region) {
  llvm::SmallVector<const llvm::Instruction*> steps;
  size_t visits = 0;
  const std::function<bool(const llvm::Value*)> add_steps = [&](const llvm::Value* value) {
    const auto* step = llvm::dyn_cast<llvm::Instruction>(value);
    if (!step || !region.contains(step->getParent())) return true;
    if (++visits > max_steps_ahead || !module_.effects().only_computes(*step)) return false;
    const auto* call = llvm::dyn_cast<llvm::CallInst>(step);
    if (!llvm::all_of(call ? call->args() : step->operands(), add_steps)) return false;
    steps.push_back(step);
    return true;
  };
  if (!add_steps(pointer)) return std::nullopt;

  // The steps get their lasting registers when their own blocks are decoded.
  llvm::SmallVector<Registers> earlier;
  for (const llvm::Instruction* step : steps) {
    Registers result = decode(*step);
    earlier.push_back(std::exchange(values_[step], std::move(result)));
  }
  const Register address = register_of(pointer);
  for (const llvm::Instruction* step : llvm::reverse(steps)) values_[step] = earlier.pop_back_val();
  return address;
}

// Clang makes a branch of `a < b ? b : a`, where a GPU only selects. Garbage may decide such a
// branch as harmlessly as it may be added, so long as all that it decides counts as garbage too.
std::optional<Join> FunctionDecoder::find_join(const llvm::BasicBlock& block) {
  if (!post_dominators_) post_dominators_.emplace(source_);
  const auto* node = post_dominators_->getNode(&block);
  const llvm::BasicBlock* end = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  if (!end) return std::nullopt;

  Region region;
  Effects::Writes writes;
  const auto add_successors = [&](const llvm::BasicBlock* from) {
    for (const llvm::BasicBlock* next : llvm::successors(from)) {
      if (next != end) region.insert(next);
    }
  };
  add_successors(&block);
  for (size_t i = 0; i < region.size(); ++i) {
    const bool decides_loop = region[i] == &block && is_users(source_);
    if (decides_loop || i == max_region_blocks ||
        !module_.effects().add_writes(*region[i], writes)) {
      return std::nullopt;
    }
    add_successors(region[i]);
  }

  Join join{.stop = order_.stop_of(end)};
  for (const Effects::Write& write : writes) {
    const auto* parameter = llvm::dyn_cast<llvm::Argument>(write.variable);
    if ((parameter && !parameter->hasByValAttr()) || !values_.contains(write.variable))
      return std::nullopt;
  }
  const bool may_be_exact = writes.size() <= max_exact_writes && !region.contains(&block);
  for (const Effects::Write& write : writes) {
    JoinTarget target{.pointer = pointer_of(write.variable)};
    if (const auto address =
            may_be_exact && write.size != 0 ? decode_ahead(write.pointer, region) : std::nullopt) {
      target.pointer.address = *address;
      target.size = write.size;
    }
    if (!llvm::is_contained(join.targets, target)) join.targets.push_back(target);
  }
  for (const llvm::PHINode& phi : end->phis()) {
    if (depends_on_path(phi, block, region)) {
      llvm::append_range(join.registers, incoming_registers(phi));
    }
  }
  return join;
}

}  // namespace metalloid::check
