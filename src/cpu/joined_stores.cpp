#include "cpu/joined_stores.hpp"

#include <llvm/IR/MDBuilder.h>

#include "cpu/join_row.hpp"
#include "cpu/lane_helpers.hpp"
#include "cpu/open_lines.hpp"
#include "cpu/wave_function.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cpu {

using namespace llvm;
using passes::Access;
using Direction = Runs::Direction;

namespace {

// Each takes code, and an open line for every wave.
constexpr unsigned max_wave_runs = 8;
constexpr unsigned max_inline_runs = 2;

Value* at(IRBuilderBase& builder, Value* start, uint64_t bytes) {
  return builder.CreatePtrAdd(start, builder.getInt64(bytes));
}

// The alignment that the store's rows must have.
uint64_t unit_of(const WideAccess& store) { return MinAlign(store.lane_bytes(), 4); }

}  // namespace

JoinedStores::JoinedStores(const passes::PreparedKernel& kernel, const WavePlan& plan,
                           const passes::ControlTree& tree, const passes::LaneShapes& shapes,
                           Streams& streams, LaneValues& values)
    : plan_(plan), shapes_(shapes), streams_(streams), values_(values), builder_(values.builder()) {
  if (!tree.loops().empty() || !plan.keeps_rows()) return;
  MapVector<int, SmallVector<const CallInst*>> stores;  // by object
  for (BasicBlock* block : tree.order()) {
    for (Instruction& instruction : *block) {
      if (passes::primitive_of(&instruction) == Primitive::threadgroup_barrier) {
        if (!stores.empty()) return;
        has_barrier_ = true;
      }
      const auto access = Access::match(&instruction);
      if (access && access->writes() &&
          (access->object < 0 || kernel.objects[access->object].space == address_space::device)) {
        stores[access->object].push_back(cast<CallInst>(&instruction));
      }
    }
  }
  for (const auto& entry : stores) {
    auto is_alias = [&](int other) { return kernel.may_alias(entry.first, other); };
    if (count_if(make_first_range(stores), is_alias) == 1) choose(entry.second);
  }
  const unsigned waves = runs_.direction == Direction::across ? plan.rows_of_waves() : plan.waves;
  runs_.per_column = wave_runs_ * waves;
}

void JoinedStores::enable() {
  is_enabled_ = true;
  if (has_barrier_) streams_.hold_requests_for(first_runs_.size());
}

// Takes all of an object's stores, or none.
void JoinedStores::choose(ArrayRef<const CallInst*> stores) {
  const Direction direction = direction_of(*Access::match(stores[0]));
  const unsigned rows = plan_.width / std::min(plan_.pitch, plan_.width);
  auto qualifies = [&](const CallInst* store) {
    return streams_.may_bypass(*store) && direction_of(*Access::match(store)) == direction;
  };
  if (direction == Direction::none || (wave_runs_ != 0 && direction != runs_.direction) ||
      wave_runs_ + rows * stores.size() > max_wave_runs || !all_of(stores, qualifies)) {
    return;
  }
  runs_.direction = direction;
  for (const CallInst* store : stores) {
    first_runs_[store] = wave_runs_;
    wave_runs_ += rows;
    const uint64_t bytes = Access::match(store)->type->getPrimitiveSizeInBits() / 8;
    runs_.step_bytes = bytes * plan_.pitch;
    runs_.group_bytes += bytes * plan_.width * plan_.waves;
  }
}

// The store must fill a row of the threadgroup, next to the same row of a neighbouring one. A grid
// that is a single run has no need of open lines.
Direction JoinedStores::direction_of(const Access& store) {
  const passes::Shape& shape = shapes_.of(store.offset);
  const unsigned row_lanes = std::min(plan_.pitch, plan_.width);
  const uint64_t bytes = store.type->getPrimitiveSizeInBits() / 8;
  if (shape.rows * row_lanes != plan_.width || bytes == 0 ||
      bytes * row_lanes % cache_line_bytes != 0) {
    return Direction::none;
  }
  for (unsigned lane = 0; lane < plan_.width; ++lane) {
    if (shape.step(lane, plan_.width) != static_cast<int64_t>(lane % row_lanes * bytes)) {
      return Direction::none;
    }
  }
  const auto across = streams_.pace(store.offset, 0);
  const auto down = streams_.pace(store.offset, 1);
  if (across == 0 || down == 0) return Direction::none;
  // Memory is slow to take a little of each of many rows by turns.
  if (across == bytes * plan_.pitch) {
    return streams_.goes_by_rows() ? Direction::across : Direction::none;
  }
  return down == bytes * row_lanes ? Direction::down : Direction::none;
}

// A wave whose stores to an object ascend cannot overwrite what it has left open.
Value* JoinedStores::find_lines(const WideAccess& store, ArrayRef<Row> rows, Value* mask) {
  AllocaInst*& reached = reached_[store.object];
  if (!reached) reached = values_.new_zeroed_variable(builder_.getInt64Ty());
  BasicBlock* closes = values_.new_block("lines.close");
  BasicBlock* done = values_.new_block("lines.found");
  auto require = [&](Value* condition, BasicBlock* otherwise) {
    BasicBlock* next = values_.new_block("lines.next");
    builder_.CreateCondBr(condition, next, otherwise,
                          MDBuilder(builder_.getContext()).createLikelyBranchWeights());
    builder_.SetInsertPoint(next);
  };
  Value* none = Constant::getNullValue(builder_.getPtrTy());
  PHINode* found = PHINode::Create(none->getType(), 3, "", done);
  found->addIncoming(none, builder_.GetInsertBlock());
  Value* lines = load_open_lines(builder_);
  require(builder_.CreateIsNotNull(lines), done);
  require(builder_.CreateICmpEQ(mask, values_.all_lanes()), closes);
  Value* base = builder_.CreatePtrToInt(values_.uniform(store.base), builder_.getInt64Ty());
  for (const auto& [transfer, start] : rows) {
    Value* excess = builder_.CreateAnd(builder_.CreateAdd(base, start), unit_of(store) - 1);
    require(builder_.CreateIsNull(excess), closes);
    require(builder_.CreateICmpUGE(start, builder_.CreateLoad(start->getType(), reached)), closes);
    builder_.CreateStore(builder_.CreateAdd(start, builder_.getInt64(transfer.span())), reached);
  }
  found->addIncoming(lines, builder_.CreateBr(done)->getParent());

  builder_.SetInsertPoint(closes);
  values_.call_helper(helper::close_lines, wave_argument(builder_, open_lines_parameter));
  found->addIncoming(none, builder_.CreateBr(done)->getParent());
  builder_.SetInsertPoint(done);
  return found;
}

// The row's bytes, a line's worth in each vector. The variable goes when LLVM tidies up.
Elements JoinedStores::in_lines(const RowTransfer& transfer, const Elements& values) {
  Elements lines;
  if (transfer.is_one_vector()) {
    const unsigned lanes = transfer.places().size();
    const unsigned per_line = lanes * cache_line_bytes / transfer.span();
    for (unsigned lane = 0; lane < lanes; lane += per_line) {
      lines.push_back(
          builder_.CreateBitCast(slice(builder_, values[0], lane, per_line), line_type(builder_)));
    }
    return lines;
  }
  Value* row = values_.new_variable(ArrayType::get(builder_.getInt8Ty(), transfer.span()));
  transfer.store(row, values);
  for (uint64_t offset = 0; offset < transfer.span(); offset += cache_line_bytes) {
    lines.push_back(
        builder_.CreateAlignedLoad(line_type(builder_), at(builder_, row, offset), Align(1)));
  }
  return lines;
}

void JoinedStores::store(const WideAccess& store, Value* lines, unsigned row,
                         const RowTransfer& transfer, Value* start, const Elements& values) {
  Value* index = wave_argument(builder_, wave_parameter);
  if (runs_.direction == Direction::across) {
    index = builder_.CreateUDiv(index, builder_.getInt32(plan_.waves / plan_.rows_of_waves()));
  } else {
    Value* open = wave_argument(builder_, open_lines_parameter);
    Value* mask = builder_.CreateLoad(builder_.getInt32Ty(),
                                      at(builder_, open, offsetof(OpenLines, column_mask)));
    Value* column = builder_.CreateAnd(wave_argument(builder_, group_parameter), mask);
    index = builder_.CreateAdd(builder_.CreateMul(column, builder_.getInt32(plan_.waves)), index);
  }
  Value* line = builder_.CreatePtrAdd(
      at(builder_, lines, (first_runs_.at(store.call) + row) * sizeof(OpenLine)),
      builder_.CreateMul(builder_.CreateZExt(index, builder_.getInt64Ty()),
                         builder_.getInt64(wave_runs_ * sizeof(OpenLine))));
  const JoinedRow joined{line, start, unit_of(store), in_lines(transfer, values)};
  if (wave_runs_ <= max_inline_runs) return emit_join(builder_, joined);
  call_join(builder_, joined);
}

}  // namespace metalloid::cpu
