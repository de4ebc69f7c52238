#include "check/function_decoder.hpp"

#include <fmt/format.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "check/instrument.hpp"

namespace metalloid::check {

FunctionDecoder::FunctionDecoder(ModuleDecoder& module, llvm::Function& source)
    : module_(module), source_(source), dominators_(source), order_(source, dominators_) {}

Function FunctionDecoder::run() {
  function_.name = llvm::demangle(source_.getName());
  function_.stops = order_.stops();
  function_.result_registers = module_.register_count(source_.getReturnType());
  promote_variables();
  decode_parameters();

  // In this order each value is decoded before its uses. The entry block's code starts at 0.
  for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&source_)) {
    if (!block->isEntryBlock()) {
      function_.stops[order_.stop_of(block)].target = function_.code.size();
    }
    for (const llvm::Instruction& instruction : *block) {
      module_.move_to(instruction);
      if (instruction.isTerminator()) {
        decode_terminator(instruction);
        continue;
      }
      module_.register_count(instruction.getType());  // rejects the types that Metal lacks
      Registers result = decode(instruction);
      values_[&instruction] = std::move(result);
    }
  }
  return std::move(function_);
}

// Variables that are only ever read and written whole become registers. No block changes.
void FunctionDecoder::promote_variables() {
  std::vector<llvm::AllocaInst*> variables;
  for (llvm::Instruction& instruction : source_.getEntryBlock()) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (!variable || variable->isArrayAllocation() || !llvm::isAllocaPromotable(variable)) continue;
    // Left alone, LLVM may give an unwritten variable any value.
    new llvm::StoreInst(llvm::Constant::getNullValue(variable->getAllocatedType()), variable,
                        std::next(variable->getIterator()));
    variables.push_back(variable);
  }
  llvm::PromoteMemToReg(variables, dominators_);
}

void FunctionDecoder::decode_parameters() {
  for (const llvm::Argument& parameter : source_.args()) {
    values_[&parameter] = new_registers(module_.register_count(parameter.getType()));
  }
  function_.parameter_registers = function_.registers;
  for (const llvm::Argument& parameter : source_.args()) {
    if (!parameter.hasByValAttr()) continue;
    const uint64_t size = module_.layout().getTypeAllocSize(parameter.getParamByValType());
    const Pointer original = pointer_of(&parameter);
    values_[&parameter] = add_variable(parameter.getName(), parameter.getParamByValType());
    emit({.opcode = Opcode::copy_bytes,
          .detail = 1,
          .a = original.address,
          .b = original.object,
          .c = module_.number(size),
          .pointer = pointer_of(&parameter)});
  }
}

Registers FunctionDecoder::decode(const llvm::Instruction& instruction) {
  using Kind = llvm::Instruction;
  switch (instruction.getOpcode()) {
    case Kind::PHI:
      return decode_phi(llvm::cast<llvm::PHINode>(instruction));
    case Kind::Alloca: {
      const auto& variable = llvm::cast<llvm::AllocaInst>(instruction);
      const auto* length = llvm::dyn_cast<llvm::ConstantInt>(variable.getArraySize());
      if (!length) module_.reject("an array whose length is not a constant");
      llvm::Type* type = variable.getAllocatedType();
      return add_variable(
          variable.getName(),
          length->isOne() ? type : llvm::ArrayType::get(type, length->getZExtValue()));
    }
    case Kind::GetElementPtr:
      return decode_address(llvm::cast<llvm::GetElementPtrInst>(instruction));
    case Kind::Load:
      return decode_load(llvm::cast<llvm::LoadInst>(instruction));
    case Kind::Store:
      return decode_store(llvm::cast<llvm::StoreInst>(instruction));
    case Kind::AtomicRMW:
      return decode_update(llvm::cast<llvm::AtomicRMWInst>(instruction));
    case Kind::AtomicCmpXchg:
      return decode_compare_exchange(llvm::cast<llvm::AtomicCmpXchgInst>(instruction));
    case Kind::Fence:
      if (module_.for_checker()) emit({.opcode = Opcode::fence});
      return {};  // the threads of a dispatch take turns, so their accesses are already in order
    case Kind::Call:
      return decode_call(llvm::cast<llvm::CallInst>(instruction));
    default:
      return decode_arithmetic(instruction);
  }
}

// Edges write a second set of registers, since one phi may read another.
Registers FunctionDecoder::decode_phi(const llvm::PHINode& phi) {
  const Registers incoming = incoming_registers(phi);
  Registers result = new_registers(incoming.size());
  for (const auto [to, from] : llvm::zip(result, incoming)) {
    emit({.opcode = Opcode::move, .result = to, .a = from});
  }
  return result;
}

Registers FunctionDecoder::decode_call(const llvm::CallInst& call) {
  if (call.isInlineAsm()) module_.reject("inline assembly");
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&call)) {
    return decode_intrinsic(*intrinsic);
  }
  if (is_probe(call)) return decode_probe(call);
  if (is_unset(call)) return decode_unset(call);
  if (const llvm::Function* callee = call.getCalledFunction(); callee && callee->isDeclaration()) {
    const std::optional<Primitive> primitive = primitive_named(callee->getName());
    if (primitive && *primitive <= Primitive::approx) return decode_primitive(call, *primitive);
  }
  Registers arguments;
  for (const llvm::Value* argument : call.args()) arguments.append(registers_of(argument));
  const auto first_result = static_cast<Register>(function_.registers);
  Registers result = new_registers(module_.register_count(call.getType()));
  emit({.opcode = Opcode::call,
        .detail = add_arguments(arguments),
        .result = first_result,
        .a = register_of(call.getCalledOperand()),
        .offset = static_cast<uint32_t>(result.size())});
  return result;
}

Registers FunctionDecoder::decode_primitive(const llvm::CallInst& call, Primitive primitive) {
  if (primitive == Primitive::anchor) return {};
  if (primitive == Primitive::simdgroup_barrier && !module_.for_checker()) return {};
  if (is_target_query(primitive)) return {zero_register};
  Registers result = new_registers(module_.register_count(call.getType()));
  emit({.opcode = Opcode::primitive,
        .detail = static_cast<uint32_t>(primitive),
        .result = result.empty() ? 0 : result[0],
        .a = call.arg_size() > 0 ? register_of(call.getArgOperand(0)) : zero_register,
        .b = call.arg_size() > 1 ? register_of(call.getArgOperand(1)) : zero_register});
  return result;
}

Registers FunctionDecoder::decode_intrinsic(const llvm::IntrinsicInst& call) {
  if (const auto* bytes = llvm::dyn_cast<llvm::MemIntrinsic>(&call)) {
    return decode_transfer(*bytes);
  }
  switch (call.getIntrinsicID()) {
    case llvm::Intrinsic::expect:
    case llvm::Intrinsic::expect_with_probability:
    case llvm::Intrinsic::ptr_annotation:
      return registers_of(call.getArgOperand(0));
    case llvm::Intrinsic::trap:
      emit({.opcode = Opcode::trap});
      return {};
    case llvm::Intrinsic::assume:
    case llvm::Intrinsic::donothing:
    case llvm::Intrinsic::experimental_convergence_anchor:
    case llvm::Intrinsic::experimental_convergence_entry:
    case llvm::Intrinsic::experimental_convergence_loop:
    case llvm::Intrinsic::experimental_noalias_scope_decl:
    case llvm::Intrinsic::invariant_end:
    case llvm::Intrinsic::invariant_start:
    case llvm::Intrinsic::is_constant:
    case llvm::Intrinsic::lifetime_end:
    case llvm::Intrinsic::lifetime_start:
    case llvm::Intrinsic::sideeffect:
    case llvm::Intrinsic::var_annotation:
      return Registers(module_.register_count(call.getType()), zero_register);
    default:
      return decode_arithmetic(call);
  }
}

void FunctionDecoder::decode_terminator(const llvm::Instruction& terminator) {
  const llvm::BasicBlock* block = terminator.getParent();
  Branch branch;
  Register condition = zero_register;
  if (const auto* leave = llvm::dyn_cast<llvm::ReturnInst>(&terminator)) {
    const llvm::Value* value = leave->getReturnValue();
    emit({.opcode = Opcode::leave,
          .detail = add_arguments(value ? registers_of(value) : Registers{})});
    return;
  }
  if (llvm::isa<llvm::UnreachableInst>(terminator)) {
    emit({.opcode = Opcode::trap});
    return;
  }
  if (const auto* jump = llvm::dyn_cast<llvm::BranchInst>(&terminator)) {
    branch.otherwise = edge(block, jump->getSuccessor(0));
    if (jump->isConditional()) {
      condition = register_of(jump->getCondition());
      branch.cases.push_back(edge(block, jump->getSuccessor(1), 0));
    }
  } else if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&terminator)) {
    condition = register_of(choice->getCondition());
    branch.otherwise = edge(block, choice->getDefaultDest());
    for (const auto& label : choice->cases()) {
      branch.cases.push_back(
          edge(block, label.getCaseSuccessor(), label.getCaseValue()->getZExtValue()));
    }
  } else {
    module_.reject(fmt::format("the instruction '{}'", terminator.getOpcodeName()));
  }
  if (module_.for_checker() && !branch.cases.empty()) branch.join = find_join(*block);
  emit({.opcode = Opcode::jump,
        .detail = static_cast<uint32_t>(function_.branches.size()),
        .a = condition});
  function_.branches.push_back(std::move(branch));
}

Edge FunctionDecoder::edge(const llvm::BasicBlock* from, const llvm::BasicBlock* to,
                           uint64_t value) {
  Edge result{.value = value, .stop = order_.stop_after(from, to)};
  // Of a loop's back edges, Clang marks those that have the line of the loop itself.
  Stop& stop = function_.stops[result.stop];
  if (stop.ends_pass && (stop.site == 0 || from->getTerminator()->hasMetadata("llvm.loop"))) {
    stop.site = module_.site();
  }
  for (const llvm::PHINode& phi : to->phis()) {
    const Registers values = registers_of(phi.getIncomingValueForBlock(from));
    for (const auto [target, source] : llvm::zip(incoming_registers(phi), values)) {
      result.moves.push_back({target, source});
    }
  }
  return result;
}

Registers FunctionDecoder::add_variable(llvm::StringRef name, llvm::Type* type) {
  Registers pointer = new_registers(2);
  name.consume_back(".addr");
  const Label label = module_.variables().label(name.str(), type, Space::thread);
  const uint64_t size = label.size;
  function_.variables.push_back(
      {label, function_.private_bytes, {pointer[0], pointer[1]}, holds_pointers(type)});
  if (size > max_private_bytes - function_.private_bytes) {
    module_.reject(fmt::format("over {} bytes of private memory", max_private_bytes));
  }
  function_.private_bytes += llvm::alignTo(size, sizeof(uint64_t));
  if (module_.for_checker()) {
    module_.variables().add_first_states(type, function_.first_states);
    function_.first_states.resize(function_.private_bytes, unwritten_byte);
  }
  return pointer;
}

uint32_t FunctionDecoder::add_arguments(const Registers& registers) {
  function_.arguments.emplace_back(registers.begin(), registers.end());
  return function_.arguments.size() - 1;
}

Registers FunctionDecoder::registers_of(const llvm::Value* value) {
  if (const auto* constant = llvm::dyn_cast<llvm::Constant>(value)) {
    return module_.constant(*constant);
  }
  const auto found = values_.find(value);
  if (found == values_.end()) module_.reject("a value before its definition");
  return found->second;
}

Pointer FunctionDecoder::pointer_of(const llvm::Value* value) {
  const Registers registers = registers_of(value);
  return {registers[0], registers[1]};
}

Registers FunctionDecoder::new_registers(unsigned count) {
  Registers registers(count);
  for (Register& next : registers) next = static_cast<Register>(function_.registers++);
  return registers;
}

Registers& FunctionDecoder::incoming_registers(const llvm::PHINode& phi) {
  const auto [place, added] = incoming_.try_emplace(&phi);
  if (added) place->second = new_registers(module_.register_count(phi.getType()));
  return place->second;
}

void FunctionDecoder::emit(Instruction instruction) {
  instruction.site = module_.site();
  function_.code.push_back(instruction);
}

}  // namespace metalloid::check
