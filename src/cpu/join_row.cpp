#include "cpu/join_row.hpp"

#include <fmt/format.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "cpu/lane_helpers.hpp"
#include "cpu/open_lines.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

BasicBlock* new_block(IRBuilderBase& builder, StringRef name) {
  return BasicBlock::Create(builder.getContext(), name, builder.GetInsertBlock()->getParent());
}

// Moves the bytes up by `distance`, a multiple of `unit`, with a branch for each of its bits. A
// round trip through memory would stall, since each load would span two stores.
void shift(IRBuilderBase& builder, Elements& lines, Value* distance, uint64_t unit) {
  for (uint64_t bytes = cache_line_bytes / 2; bytes >= unit; bytes /= 2) {
    const uint64_t piece = std::min<uint64_t>(bytes, 4);
    const unsigned pieces = cache_line_bytes / piece;
    Type* type = FixedVectorType::get(builder.getIntNTy(8 * piece), pieces);
    const auto picks = createSequentialMask(pieces - bytes / piece, pieces, 0);
    BasicBlock* before = builder.GetInsertBlock();
    BasicBlock* moving = new_block(builder, "shift");
    BasicBlock* done = new_block(builder, "shift.done");
    builder.CreateCondBr(builder.CreateIsNull(builder.CreateAnd(distance, bytes)), done, moving);
    builder.SetInsertPoint(moving);
    Value* below = Constant::getNullValue(type);
    for (Value*& line : lines) {
      Value* own = builder.CreateBitCast(line, type);
      Value* moved = builder.CreateShuffleVector(std::exchange(below, own), own, picks);
      PHINode* merged = PHINode::Create(line->getType(), 2, "", done);
      merged->addIncoming(line, before);
      merged->addIncoming(builder.CreateBitCast(moved, line->getType()), moving);
      line = merged;
    }
    builder.CreateBr(done);
    builder.SetInsertPoint(done);
  }
}

void restart(IRBuilderBase& builder, const JoinedRow& row, Value* first_line) {
  Function& function = *builder.GetInsertBlock()->getParent();
  Value* copy = IRBuilder<>(&function.getEntryBlock().front()).CreateAlloca(line_type(builder));
  builder.CreateStore(first_line, copy);
  Type* pointer = builder.getPtrTy();
  FunctionCallee helper = function.getParent()->getOrInsertFunction(
      helper::restart_run, builder.getVoidTy(), pointer, pointer, pointer);
  builder.CreateCall(helper, {row.open_line, row.start, copy})->setDoesNotThrow();
}

}  // namespace

Type* line_type(IRBuilderBase& builder) {
  return FixedVectorType::get(builder.getInt32Ty(), cache_line_bytes / 4);
}

void emit_join(IRBuilderBase& builder, const JoinedRow& row) {
  auto at = [&](Value* start, uint64_t bytes) {
    return builder.CreatePtrAdd(start, builder.getInt64(bytes));
  };
  Value* last = at(row.open_line, offsetof(OpenLine, last));
  Value* end = at(row.open_line, offsetof(OpenLine, end));
  Value* waiting = builder.CreateAnd(builder.CreatePtrToInt(row.start, builder.getInt64Ty()),
                                     cache_line_bytes - 1);
  Elements lines{builder.CreateAlignedLoad(line_type(builder), last, Align(alignof(OpenLine)))};
  append_range(lines, row.lines);
  shift(builder, lines, waiting, row.alignment);
  Value* first = builder.CreatePtrAdd(row.start, builder.CreateNeg(waiting));
  auto send = [&](size_t index) {
    mark_bypassing(*builder.CreateStore(lines[index + 1], at(first, index * cache_line_bytes)),
                   cache_line_bytes);
  };

  BasicBlock* goes_on = new_block(builder, "run.goes_on");
  BasicBlock* starts = new_block(builder, "run.starts");
  BasicBlock* rest = new_block(builder, "run.rest");
  builder.CreateCondBr(builder.CreateICmpEQ(builder.CreateLoad(builder.getPtrTy(), end), row.start),
                       goes_on, starts,
                       MDBuilder(builder.getContext()).createLikelyBranchWeights());
  builder.SetInsertPoint(goes_on);
  send(0);
  builder.CreateBr(rest);
  builder.SetInsertPoint(starts);
  restart(builder, row, lines[1]);
  builder.CreateBr(rest);
  builder.SetInsertPoint(rest);
  for (size_t index = 1; index < row.lines.size(); ++index) send(index);
  builder.CreateAlignedStore(row.lines.back(), last, Align(alignof(OpenLine)));
  builder.CreateStore(at(row.start, row.lines.size() * cache_line_bytes), end);
}

void call_join(IRBuilderBase& builder, const JoinedRow& row) {
  Module& module = *builder.GetInsertBlock()->getModule();
  const std::string name = fmt::format("join_{}_lines_at_{}", row.lines.size(), row.alignment);
  Elements operands{row.open_line, row.start};
  append_range(operands, row.lines);
  Function* routine = module.getFunction(name);
  if (!routine) {
    SmallVector<Type*> types(2, builder.getPtrTy());
    types.append(row.lines.size(), line_type(builder));
    routine = Function::Create(FunctionType::get(builder.getVoidTy(), types, false),
                               Function::InternalLinkage, name, module);
    routine->addFnAttr(Attribute::NoInline);
    routine->setDoesNotThrow();
    IRBuilder<> inside(BasicBlock::Create(module.getContext(), "", routine));
    emit_join(inside, {routine->getArg(0), routine->getArg(1), row.alignment,
                       Elements(make_pointer_range(drop_begin(routine->args(), 2)))});
    inside.CreateRetVoid();
  }
  builder.CreateCall(routine, operands);
}

}  // namespace metalloid::cpu
