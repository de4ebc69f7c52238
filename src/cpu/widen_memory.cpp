#include "cpu/widen_memory.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "common/primitives.hpp"
#include "cpu/copies.hpp"
#include "cpu/interior.hpp"
#include "cpu/lane_helpers.hpp"
#include "cpu/wave_function.hpp"

namespace metalloid::cpu {

using namespace llvm;
using passes::Access;

namespace {

// Scattered accesses take code for each lane. Past this much, a kernel calls the helper instead.
constexpr unsigned max_scattered_lanes = 1024;

// The scalar values that a load defines, each with its element.
SmallVector<std::pair<Value*, unsigned>> results_of(CallInst& call) {
  if (!call.getType()->isVectorTy()) return {{&call, 0}};
  SmallVector<std::pair<Value*, unsigned>> results;
  for (User* user : call.users()) {
    results.emplace_back(user, cast<ConstantInt>(user->getOperand(1))->getZExtValue());
  }
  return results;
}

}  // namespace

MemoryWidener::MemoryWidener(LaneValues& values, const passes::PreparedKernel& kernel,
                             const WavePlan& plan, Streams& streams, JoinedStores& joined,
                             std::vector<AccessSite>& sites)
    : values_(values),
      builder_(values.builder()),
      kernel_(kernel),
      plan_(plan),
      streams_(streams),
      joined_(joined),
      by_lane_(values, kernel, sites) {}

WideAccess MemoryWidener::describe(CallInst& call, const Access& access) const {
  WideAccess wide{access, &call, access.type->getScalarType(), 1, {}, false};
  if (auto* vector = dyn_cast<FixedVectorType>(access.type)) {
    wide.elements = vector->getNumElements();
  }
  for (unsigned element = 0; access.value && element < wide.elements; ++element) {
    wide.stored.push_back(access.type->isVectorTy() ? findScalarElement(access.value, element)
                                                    : access.value);
  }
  wide.is_local =
      access.base->getType()->getPointerAddressSpace() == address_space::threadgroup ||
      (access.object >= 0 && kernel_.objects[access.object].space == address_space::thread);
  wide.is_in_range = is_proved_in_range(call);
  return wide;
}

Value* MemoryWidener::address(const WideAccess& access, Value* offset, unsigned lane) {
  return builder_.CreatePtrAdd(
      builder_.CreateAddrSpaceCast(values_.at_lane(access.base, lane), builder_.getPtrTy()),
      offset);
}

Elements MemoryWidener::either(Value* condition, Path usual, Path otherwise, bool is_guess) {
  if (auto* known = dyn_cast<ConstantInt>(condition)) return known->isOne() ? usual() : otherwise();
  BasicBlock* usual_block = values_.new_block("access.usual");
  BasicBlock* other_block = values_.new_block("access.other");
  BasicBlock* done = values_.new_block("access.done");
  builder_.CreateCondBr(
      condition, usual_block, other_block,
      MDBuilder(builder_.getContext()).createBranchWeights(is_guess ? 4 : 2000, 1));
  builder_.SetInsertPoint(usual_block);
  Elements results = usual();
  usual_block = builder_.CreateBr(done)->getParent();
  builder_.SetInsertPoint(other_block);
  const Elements other_results = otherwise();
  other_block = builder_.CreateBr(done)->getParent();
  builder_.SetInsertPoint(done);
  for (auto [result, other] : zip(results, other_results)) {
    PHINode* merged = builder_.CreatePHI(result->getType(), 2);
    merged->addIncoming(result, usual_block);
    merged->addIncoming(other, other_block);
    result = merged;
  }
  return results;
}

// Out of range, it reads a zero kept for the purpose, and so a single element needs no branch.
Elements MemoryWidener::load_scalars(const WideAccess& access, unsigned row, Value* mask) {
  if (!zero_) {
    zero_ = new GlobalVariable(*kernel_.module, builder_.getInt64Ty(), false,
                               GlobalValue::InternalLinkage, builder_.getInt64(0), "zero");
  }
  const unsigned row_lanes = values_.width() / values_.shape(access.call).rows;
  const unsigned lane = row * row_lanes;
  Value* first = values_.at_lane(access.offset, lane);
  auto is_safe = [&](Value* offset, uint64_t bytes) -> Value* {
    if (access.is_in_range) return builder_.getTrue();
    if (access.is_guarded())
      return fits(builder_, values_.at_lane(access.size, lane), offset, bytes);
    if (row_lanes == values_.width()) return builder_.getTrue();
    return builder_.CreateIsNotNull(
        builder_.CreateAnd(mask, maskTrailingOnes<uint64_t>(row_lanes) << lane));
  };
  auto load = [&](bool tests_each) {
    Elements results;
    for (unsigned element = 0; element < access.elements; ++element) {
      Value* offset =
          builder_.CreateAdd(first, builder_.getInt64(element * access.element_bytes()));
      Value* pointer = address(access, offset, lane);
      if (tests_each) {
        pointer = builder_.CreateSelect(is_safe(offset, access.element_bytes()), pointer, zero_);
      }
      results.push_back(
          builder_.CreateAlignedLoad(access.element, pointer, Align(1), !access.is_simple()));
    }
    if (isStrongerThanMonotonic(access.ordering)) builder_.CreateFence(AtomicOrdering::Acquire);
    return results;
  };
  if (access.elements == 1) return load(true);
  return either(
      is_safe(first, access.lane_bytes()), [&] { return load(false); }, [&] { return load(true); });
}

void MemoryWidener::prefetch(const WideAccess& access, ArrayRef<Row> rows) {
  for (const auto& [transfer, offset] : rows) {
    streams_.prefetch(*access.call, transfer, address(access, offset), values_);
  }
}

// Inactive lanes read too: that is harmless, since it is in range.
Elements MemoryWidener::load_rows(const WideAccess& access, ArrayRef<Row> rows) {
  prefetch(access, rows);
  SmallVector<SmallVector<Value*, max_rows>, 8> pieces(access.elements);
  for (const auto& [transfer, offset] : rows) {
    for (auto [element, piece] : zip(pieces, transfer.load(address(access, offset)))) {
      element.push_back(piece);
    }
  }
  Elements results;
  for (const auto& element : pieces) results.push_back(concatenate(builder_, element));
  return results;
}

// All lanes write the same place, and the highest wins.
void MemoryWidener::store_scalar(const WideAccess& access, Value* mask) {
  Value* offset = values_.uniform(access.offset);
  auto store = [&] {
    Value* above = builder_.CreateBinaryIntrinsic(Intrinsic::ctlz, mask, builder_.getTrue());
    Value* highest = builder_.CreateSub(builder_.getInt32(simd_width - 1), above);
    for (auto [element, value] : enumerate(access.stored)) {
      Value* chosen = values_.shape(value).is_uniform()
                          ? values_.uniform(value)
                          : builder_.CreateExtractElement(values_.vector(value), highest);
      Value* at = builder_.CreateAdd(offset, builder_.getInt64(element * access.element_bytes()));
      builder_.CreateAlignedStore(chosen, address(access, at), Align(1), access.is_volatile);
    }
    return Elements{};
  };
  Value* is_safe = access.is_guarded() && !access.is_in_range
                       ? fits(builder_, values_.uniform(access.size), offset, access.lane_bytes())
                       : builder_.getTrue();
  either(is_safe, store, [&] { return by_lane_.emit(access, mask, true); });
}

Elements MemoryWidener::stored_in_row(const WideAccess& access, unsigned row, unsigned rows) {
  const unsigned row_lanes = values_.width() / rows;
  Elements pieces;
  for (Value* value : access.stored) {
    pieces.push_back(slice(builder_, values_.vector(value), row * row_lanes, row_lanes));
  }
  return pieces;
}

void MemoryWidener::store_whole(const WideAccess& access, ArrayRef<Row> rows) {
  auto through_caches = [&] {
    prefetch(access, rows);
    for (auto [index, row] : enumerate(rows)) {
      row.transfer.store(address(access, row.offset), stored_in_row(access, index, rows.size()));
    }
    return Elements{};
  };
  const bool can_bypass =
      rows.size() == 1 && rows[0].transfer.can_bypass_caches() && !joined_.has(*access.call);
  Value* is_large = can_bypass ? streams_.bypasses_caches(*access.call, values_) : nullptr;
  if (!is_large) {
    through_caches();
    return;
  }
  Value* start = address(access, rows[0].offset);
  Value* is_aligned = builder_.CreateIsNull(builder_.CreateAnd(
      builder_.CreatePtrToInt(start, builder_.getInt64Ty()), RowTransfer::bypass_alignment - 1));
  auto past_caches = [&] {
    rows[0].transfer.store_past_caches(start, stored_in_row(access, 0, 1));
    return Elements{};
  };
  either(builder_.CreateNot(builder_.CreateAnd(is_aligned, is_large)), through_caches, past_caches,
         true);
}

void MemoryWidener::store_rows(const WideAccess& access, ArrayRef<Row> rows, Value* mask,
                               Masking masking) {
  const unsigned row_lanes = values_.width() / rows.size();
  for (auto [index, row] : enumerate(rows)) {
    Value* first = address(access, row.offset);
    Elements pieces = stored_in_row(access, index, rows.size());
    Value* active = values_.to_vector(builder_.CreateLShr(mask, index * row_lanes), row_lanes);
    if (masking == Masking::instruction) {
      builder_.CreateMaskedStore(pieces[0], first, Align(1), active);
      continue;
    }
    for (auto [piece, old] : zip(pieces, row.transfer.load(first))) {
      piece = builder_.CreateSelect(active, piece, old);
    }
    row.transfer.store(first, pieces);
  }
}

Elements MemoryWidener::attempt(const WideAccess& access, const Pattern& pattern, Value* mask,
                                Path otherwise) {
  const ArrayRef<Row> rows = pattern.rows;
  if (!access.writes()) {
    return either(
        pattern.holds, [&] { return load_rows(access, rows); }, otherwise, pattern.is_guess);
  }
  Value* holds = pattern.holds;
  if (access.elements > 1) holds = builder_.CreateAnd(are_apart(builder_, rows), holds);
  Value* all_active = builder_.CreateICmpEQ(mask, values_.all_lanes());
  auto store_all = [&] {
    store_whole(access, rows);
    return Elements{};
  };
  // Only memory that no other core can see may have its old values written back.
  const bool can_rewrite = access.is_local && none_of(rows, [](const Row& row) {
                             return row.transfer.lanes_may_overlap();
                           });
  const bool can_mask = access.element_bytes() >= 4 &&
                        all_of(rows, [](const Row& row) { return row.transfer.is_one_vector(); });
  if (!can_rewrite && !can_mask) {
    if (all_active == builder_.getFalse()) return otherwise();
    return either(builder_.CreateAnd(holds, all_active), store_all, otherwise, pattern.is_guess);
  }
  auto store_some = [&] {
    store_rows(access, rows, mask, can_rewrite ? Masking::rewrite : Masking::instruction);
    return Elements{};
  };
  auto store_active = [&] { return either(all_active, store_all, store_some, true); };
  return either(holds, store_active, otherwise, pattern.is_guess);
}

void MemoryWidener::store_joined(const WideAccess& access, Value* mask) {
  const Pattern pattern = *AddressPatterns(values_, access, mask).regular();
  const ArrayRef<Row> rows = pattern.rows;
  Value* lines = joined_.find_lines(access, rows, mask);
  auto past_caches = [&] {
    streams_.release_requests(values_);
    for (auto [index, row] : enumerate(rows)) {
      joined_.store(access, lines, index, row.transfer, address(access, row.offset),
                    stored_in_row(access, index, rows.size()));
    }
    return Elements{};
  };
  auto through_caches = [&] {
    return attempt(access, pattern, mask, [&] { return by_lane_.emit(access, mask, true); });
  };
  either(builder_.CreateIsNull(lines), through_caches, past_caches, true);
}

bool MemoryWidener::has_one_object(const WideAccess& access) const {
  return values_.shape(access.base).is_uniform() && values_.shape(access.size).is_uniform();
}

// Tries the patterns from the fastest to the most general.
Elements MemoryWidener::transfer(const WideAccess& access, Value* mask) {
  if (access.is_atomic() || !has_one_object(access)) return by_lane_.emit(access, mask, false);
  if (values_.shape(access.offset).is_uniform()) {
    store_scalar(access, mask);
    return {};
  }
  AddressPatterns patterns(values_, access, mask);
  auto rarely_by_lane = [&] { return by_lane_.emit(access, mask, true); };
  if (const auto pattern = patterns.regular())
    return attempt(access, *pattern, mask, rarely_by_lane);
  auto scatter = [&] {
    const unsigned lanes = values_.width() * (access.writes() ? access.elements : 1);
    if (scattered_lanes_ + lanes > max_scattered_lanes) return by_lane_.emit(access, mask, false);
    scattered_lanes_ += lanes;
    return attempt(access, patterns.scattered(), mask, rarely_by_lane);
  };
  const auto guess = patterns.consecutive(plan_.row_lanes());
  return guess ? attempt(access, *guess, mask, scatter) : scatter();
}

void MemoryWidener::define(const WideAccess& load, const Elements& results) {
  for (auto [result, element] : results_of(*load.call))
    values_.set_vector(result, results[element]);
}

void MemoryWidener::copy(const WideAccess& load, const WideAccess& store, Value* mask) {
  auto in_two_steps = [&] {
    define(load, transfer(load, mask));
    return transfer(store, mask);
  };
  auto rarely_by_lane = [&] {
    define(load, by_lane_.emit(load, mask, true));
    return by_lane_.emit(store, mask, true);
  };
  auto pattern_of = [&](const WideAccess& access) {
    return has_one_object(access) ? AddressPatterns(values_, access, mask).regular() : std::nullopt;
  };
  const auto source = pattern_of(load);
  const auto target = pattern_of(store);
  if (!source || !target ||
      any_of(target->rows, [](const Row& row) { return row.transfer.lanes_may_overlap(); })) {
    in_two_steps();
    return;
  }
  Value* all_active = builder_.CreateICmpEQ(mask, values_.all_lanes());
  Value* holds = builder_.CreateAnd(
      {source->holds, target->holds, are_apart(builder_, target->rows), all_active});
  auto directly = [&] {
    prefetch(load, source->rows);
    prefetch(store, target->rows);
    Value* start = builder_.getInt64(0);
    Value* from = address(load, start);
    copy_rows(builder_, from, source->rows, address(store, start), target->rows, load.lane_bytes());
    return Elements{};
  };
  const bool is_whole = mask == values_.all_lanes();
  either(holds, directly, is_whole ? Path(rarely_by_lane) : Path(in_two_steps), !is_whole);
}

void MemoryWidener::widen(CallInst& call, const Access& plain, Value* mask) {
  const WideAccess access = describe(call, plain);
  if (CallInst* load = copied_loads_.lookup(&call)) {
    return copy(describe(*load, *Access::match(load)), access, mask);
  }
  if (joined_.has(call)) return store_joined(access, mask);
  const unsigned rows = access.writes() ? 0 : values_.shape(&call).rows;
  if (rows == 0) {
    if (const CallInst* store = store_copying(call, kernel_); store && !joined_.has(*store)) {
      copied_loads_[store] = &call;
      return;
    }
    const Elements results = transfer(access, mask);
    if (access.reads()) define(access, results);
    return;
  }
  SmallVector<Elements, max_rows> loaded;
  for (unsigned row = 0; row < rows; ++row) loaded.push_back(load_scalars(access, row, mask));
  for (auto [result, element] : results_of(call)) {
    SmallVector<Value*, max_rows> firsts;
    for (const Elements& row : loaded) firsts.push_back(row[element]);
    values_.set_rows(result, firsts);
  }
}

void MemoryWidener::widen_look_up(CallInst& call, bool wants_size) {
  Value* address = call.getArgOperand(0);
  if (!last_look_up_ || last_look_up_->getParent() != call.getParent() ||
      last_look_up_->getArgOperand(0) != address) {
    values_.store_to_exchange(values_.vector(address), offsetof(LaneExchange, offsets));
    Value* launch = wave_argument(builder_, launch_parameter);
    values_.call_helper(helper::find,
                        {launch, values_.exchange(), builder_.getInt32(values_.width())});
    Type* longs = values_.vector_type(builder_.getInt64Ty());
    found_ = {values_.load_from_exchange(longs, offsetof(LaneExchange, bases)),
              values_.load_from_exchange(longs, offsetof(LaneExchange, sizes))};
    last_look_up_ = &call;
  }
  const passes::Shape& shape = values_.shape(&call);
  if (shape.is_varying()) return values_.set_vector(&call, found_[wants_size]);
  SmallVector<Value*, max_rows> firsts;
  for (unsigned lane = 0; lane < values_.width(); lane += values_.width() / shape.rows) {
    firsts.push_back(builder_.CreateExtractElement(found_[wants_size], lane));
  }
  values_.set_rows(&call, firsts);
}

}  // namespace metalloid::cpu
