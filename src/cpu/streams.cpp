#include "cpu/streams.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

#include "cpu/abi.hpp"
#include "cpu/interior.hpp"
#include "cpu/matrix_calls.hpp"
#include "cpu/wave_function.hpp"
#include "passes/access.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cpu {

using namespace llvm;
using namespace PatternMatch;
using passes::Access;
using Polynomial = Streams::Polynomial;

namespace {

// About what memory delivers while one request is under way.
constexpr uint64_t lead_bytes = 2048;
constexpr uint64_t max_paces_ahead = 8;

// Of a longer row, the start would have left the cache by the time that it is wanted.
constexpr uint64_t max_row_bytes = 128 << 10;

// An access that takes less than one element in so many does not count as moving along its row.
constexpr uint64_t max_sparseness = 4;

// A wave that moves less is held up by its instructions, whatever order memory sees.
constexpr uint64_t least_wave_bytes = 2 * cache_line_bytes;

constexpr uint64_t max_rows_above = 4;
constexpr size_t max_terms = 24;
constexpr unsigned max_depth = 128;  // since a chain of steps may be longer than the stack allows
constexpr size_t max_streams = 64;

Polynomial sum(Polynomial result, const Polynomial& other, uint64_t factor) {
  for (const auto& [unknowns, coefficient] : other) {
    result[unknowns] += coefficient * factor;
    if (result[unknowns] == 0) result.erase(unknowns);
  }
  return result;
}

Polynomial product(const Polynomial& first, const Polynomial& second) {
  Polynomial result;
  for (const auto& [left, left_coefficient] : first) {
    for (const auto& [right, right_coefficient] : second) {
      auto unknowns = left;
      append_range(unknowns, right);
      sort(unknowns);
      result[unknowns] += left_coefficient * right_coefficient;
    }
  }
  return result;
}

// 0 unless it is a constant.
uint64_t constant_of(const Polynomial& polynomial) {
  return polynomial.size() == 1 && polynomial.begin()->first.empty() ? polynomial.begin()->second
                                                                     : 0;
}

uint64_t bytes_of(const Access& access) { return access.type->getPrimitiveSizeInBits() / 8; }

bool is_product(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  return call && call->getCalledOperand()->getName() == StringRef(matrix::accumulate);
}

SmallVector<const Loop*> loops_around(const Instruction& instruction,
                                      const passes::ControlTree& tree) {
  SmallVector<const Loop*> loops;
  for (const Loop* loop = tree.loops().getLoopFor(instruction.getParent()); loop;
       loop = loop->getParentLoop()) {
    loops.push_back(loop);
  }
  return loops;
}

// The axis, if the value is the size of the dispatch's threadgroups in one.
std::optional<unsigned> dispatch_group_axis(Value& value) {
  Value* base = nullptr;
  uint64_t offset = 0;
  if (!match(&value, m_Load(m_PtrAdd(m_Value(base), m_ConstantInt(offset))))) return std::nullopt;
  const auto* parameter = dyn_cast<llvm::Argument>(base);
  const uint64_t axis = (offset - offsetof(Launch, dispatch_group_size)) / sizeof(uint32_t);
  if (!parameter || parameter->getArgNo() != launch_parameter || axis >= 3) return std::nullopt;
  return axis;
}

Value* in_frame(IRBuilderBase& builder, uint64_t offset) {
  return builder.CreatePtrAdd(wave_argument(builder, frame_parameter), builder.getInt64(offset));
}

// Of the cache, as LLVM numbers them.
enum class Level : unsigned { first = 3, second = 2 };

void emit_prefetch(IRBuilderBase& builder, Value* address, Level level) {
  Value* for_reading = builder.getInt32(0);
  Value* of_data = builder.getInt32(1);
  builder.CreateIntrinsic(
      Intrinsic::prefetch, builder.getPtrTy(),
      {address, for_reading, builder.getInt32(static_cast<unsigned>(level)), of_data});
}

Value* evaluate(const Polynomial& polynomial, LaneValues& values) {
  IRBuilder<>& builder = values.builder();
  Value* result = builder.getInt64(0);
  for (const auto& [unknowns, coefficient] : polynomial) {
    Value* term = builder.getInt64(coefficient);
    for (Value* unknown : unknowns) {
      term = builder.CreateMul(builder.CreateSExtOrTrunc(values.uniform(unknown), term->getType()),
                               term);
    }
    result = builder.CreateAdd(term, result);
  }
  return result;
}

}  // namespace

Streams::Streams(Function& scalar, const passes::PreparedKernel& kernel, const WavePlan& plan,
                 const passes::ControlTree& tree, const passes::LaneShapes& shapes,
                 uint64_t& frame_bytes)
    : scalar_(scalar),
      group_(kernel.specialisation.group),
      plan_(plan),
      tree_(tree),
      shapes_(shapes),
      frame_bytes_(frame_bytes) {
  SmallVector<CallInst*> accesses;
  SmallDenseSet<int> read_objects;
  bool orders_accesses = false;
  bool waves_share = false;
  for (BasicBlock* block : tree.order()) {
    for (Instruction& instruction : *block) {
      if (passes::primitive_of(&instruction) == Primitive::threadgroup_barrier) {
        waves_share = true;
        loops_with_barriers_.insert_range(loops_around(instruction, tree));
      } else if (is_product(instruction)) {
        for (const Loop* loop : loops_around(instruction, tree)) ++deferred_[loop].products_left;
      }
      const auto access = Access::match(&instruction);
      orders_accesses |= isa<FenceInst>(instruction) || (access && !access->is_simple());
      waves_share |=
          access && access->base->getType()->getPointerAddressSpace() == address_space::threadgroup;
      if (access && access->reads()) read_objects.insert(access->object);
      if (access && access->is_simple() && access->object >= 0 &&
          kernel.objects[access->object].space == address_space::device &&
          !shapes.of(access->offset).is_uniform()) {
        accesses.push_back(cast<CallInst>(&instruction));
      }
    }
  }
  if (accesses.size() > max_streams) return;
  auto is_wide = [&](CallInst* call) {
    return bytes_of(*Access::match(call)) * plan.width >= least_wave_bytes;
  };
  goes_by_rows_ = !orders_accesses && !waves_share && plan.keeps_rows() &&
                  any_of(accesses, is_wide) &&
                  all_of(accesses, [&](CallInst* call) { return moves_along_row(*call); });
  for (CallInst* call : accesses) {
    auto stream = follow(*call);
    if (!stream) continue;
    const int object = Access::match(call)->object;
    stream->may_bypass =
        !orders_accesses && is_proved_in_range(*call) &&
        none_of(read_objects, [&](int other) { return kernel.may_alias(object, other); });
    streams_[call] = *stream;
  }
  drop_repeats(accesses);
}

bool Streams::moves_along_row(const CallInst& access) {
  if (!is_proved_in_range(access)) return false;
  const Access plain = *Access::match(&access);
  const auto bytes = pace(plain.offset, 0);
  return bytes && *bytes <= max_sparseness * bytes_of(plain) * plan_.pitch;
}

std::optional<Streams::Stream> Streams::follow(CallInst& call) {
  const Access access = *Access::match(&call);
  const uint64_t group_bytes = std::max<uint64_t>(bytes_of(access), 1) * plan_.waves * plan_.width;
  const Loop* const loop = tree_.loops().getLoopFor(call.getParent());

  // A loop that stages tiles looks to its next pass, and all else to a later threadgroup.
  const bool stages = loops_with_barriers_.contains(loop);
  Value* counter = scalar_.getArg(group_parameter);
  if (stages) counter = loop->getHeader();
  const auto pace = slope(access.offset, counter);
  if (!pace || pace->empty()) return std::nullopt;
  Stream stream{*pace};
  stream.is_continuous = constant_of(*pace) - 1 < group_bytes;
  if (goes_by_rows_ && plan_.rows_of_waves() > 1) {
    const uint64_t row_bytes = group_bytes / plan_.rows_of_waves();
    stream.paces_ahead = std::max<uint64_t>(lead_bytes / row_bytes, 1);
  } else if (!loop) {
    stream.paces_ahead = std::clamp<uint64_t>(lead_bytes / group_bytes, 1, max_paces_ahead);
  } else if (!stages) {
    // The threadgroup strides through a row of its own.
    const auto step = slope(access.offset, loop->getHeader());
    if (!step || constant_of(*step) - 1 >= max_paces_ahead * group_bytes || loop->getParentLoop()) {
      return std::nullopt;
    }
    stream.is_continuous = true;
    stream.strided_loop = loop;
    const auto turn = slope(access.offset, scalar_.getArg(wave_parameter));
    if (turn && constant_of(*turn) * plan_.waves == constant_of(*step)) {
      stream.turn_bytes = constant_of(*turn);
    }
  }
  return stream;
}

// Of the loops that walk an object, the longest has the most time to spare. Of neighbouring
// accesses, the first serves for all. Of loads from neighbouring rows, the lowest does, since the
// others come to its bytes soon after.
void Streams::drop_repeats(ArrayRef<CallInst*> accesses) {
  auto length = [](const Loop* loop) {
    size_t result = 0;
    for (const BasicBlock* block : loop->blocks()) result += block->size();
    return result;
  };
  const DominatorTree dominators(scalar_);
  for (CallInst* call : accesses) {
    const auto found = streams_.find(call);
    if (found == streams_.end() || found->second.may_bypass) continue;
    const Access access = *Access::match(call);
    const Loop* loop = found->second.strided_loop;
    const bool is_repeat = any_of(accesses, [&](CallInst* other_call) {
      const Access other = *Access::match(other_call);
      if (other_call == call || other.object != access.object || !streams_.contains(other_call)) {
        return false;
      }
      const Loop* other_loop = streams_.lookup(other_call).strided_loop;
      if (loop && other_loop && loop != other_loop) return length(other_loop) >= length(loop);
      const Polynomial apart = sum(polynomial(access.offset), polynomial(other.offset), -1);
      if (goes_by_rows_ && access.reads() && other.reads() && is_rows_above(access.offset, apart)) {
        return true;
      }
      const auto distance = static_cast<int64_t>(constant_of(apart));
      const int64_t line = cache_line_bytes;
      if ((distance == 0 && !apart.empty()) || distance <= -line || distance >= line ||
          !dominators.dominates(other_call, call)) {
        return false;
      }
      int64_t& reach = streams_.find(other_call)->second.reach;
      reach = std::max(reach, distance);
      return true;
    });
    if (is_repeat) streams_.erase(found);
  }
}

// Whether an offset that lies `distance` from another is a few rows of threads behind it.
bool Streams::is_rows_above(Value* offset, Polynomial distance) {
  distance.erase(Polynomial::key_type{});
  const auto down = slope(offset, scalar_.getArg(group_parameter + 1));
  if (!down || distance.empty()) return false;
  const Polynomial scaled = sum({}, distance, group_[1]);
  return any_of(seq_inclusive<uint64_t>(1, max_rows_above),
                [&](uint64_t rows) { return sum(scaled, *down, rows).empty(); });
}

Polynomial Streams::polynomial(Value* value) {
  if (const auto found = polynomials_.find(value); found != polynomials_.end())
    return found->second;
  if (depth_ == max_depth) return {{{value}, 1}};
  const SaveAndRestore deeper(depth_, depth_ + 1);
  polynomials_[value] = {{{value}, 1}};
  Polynomial expanded = expand(value);
  if (expanded.size() <= max_terms) polynomials_[value] = std::move(expanded);
  return polynomials_[value];
}

// A loop's header stands for the number of its pass.
Polynomial Streams::expand(Value* value) {
  const auto* number = dyn_cast<ConstantInt>(value);
  if (number && number->getBitWidth() <= 64) return sum({}, {{{}, 1}}, number->getSExtValue());
  if (const auto axis = dispatch_group_axis(*value)) return {{{}, group_[*axis]}};
  Value* left = nullptr;
  Value* right = nullptr;
  uint64_t shift = 0;
  if (match(value, m_CombineOr(m_ZExtOrSExt(m_Value(left)), m_Trunc(m_Value(left))))) {
    return polynomial(left);
  }
  if (match(value, m_Add(m_Value(left), m_Value(right)))) {
    return sum(polynomial(left), polynomial(right), 1);
  }
  if (match(value, m_Sub(m_Value(left), m_Value(right)))) {
    return sum(polynomial(left), polynomial(right), -1);
  }
  if (match(value, m_Mul(m_Value(left), m_Value(right)))) {
    const Polynomial result = product(polynomial(left), polynomial(right));
    if (all_of(result, [](const auto& term) { return term.first.size() <= 4; })) return result;
  }
  if (match(value, m_Shl(m_Value(left), m_ConstantInt(shift))) && shift < 32) {
    return sum({}, polynomial(left), uint64_t{1} << shift);
  }
  // What is left of a cast to 32 bits and back.
  uint64_t mask = 0;
  if (match(value, m_And(m_Value(left), m_ConstantInt(mask))) && isShiftedMask_64(mask) &&
      llvm::popcount(mask) >= 20) {
    return polynomial(left);
  }
  if (match(value, m_MaxOrMin(m_Value(left), m_Value(right))) &&
      shapes_.of(left).is_uniform() != shapes_.of(right).is_uniform()) {
    return polynomial(shapes_.of(left).is_uniform() ? right : left);
  }
  auto* phi = dyn_cast<PHINode>(value);
  const Loop* loop = phi ? tree_.loops().getLoopFor(phi->getParent()) : nullptr;
  if (loop && loop->getHeader() == phi->getParent() &&
      match(phi->getIncomingValueForBlock(loop->getLoopLatch()),
            m_c_Add(m_Specific(phi), m_Value(right))) &&
      loop->isLoopInvariant(right)) {
    return sum(polynomial(phi->getIncomingValueForBlock(loop->getLoopPreheader())),
               product(polynomial(right), {{{loop->getHeader()}, 1}}), 1);
  }
  return {{{value}, 1}};
}

// What the offset gains when the counter gains 1, if that is the same in all lanes.
std::optional<Polynomial> Streams::slope(Value* offset, Value* counter) {
  const auto [found, is_new] = dependents_.try_emplace(counter);
  DenseSet<Value*>& dependents = found->second;
  SmallVector<Value*> pending;
  if (auto* header = dyn_cast<BasicBlock>(counter); is_new && header) {
    append_range(pending, make_pointer_range(header->phis()));
  } else if (is_new) {
    append_range(pending, counter->users());
  }
  while (!pending.empty()) {
    Value* next = pending.pop_back_val();
    if (dependents.insert(next).second) append_range(pending, next->users());
  }

  Polynomial result;
  for (const auto& [unknowns, coefficient] : polynomial(offset)) {
    if (any_of(unknowns, [&](Value* unknown) { return dependents.contains(unknown); })) {
      return std::nullopt;
    }
    auto factors = unknowns;
    erase(factors, counter);
    if (factors.size() == unknowns.size()) continue;
    if (factors.size() + 1 != unknowns.size() || any_of(factors, [&](Value* factor) {
          return isa<BasicBlock>(factor) || !shapes_.of(factor).is_uniform();
        })) {
      return std::nullopt;
    }
    result[factors] = coefficient;
  }
  return result;
}

std::optional<uint64_t> Streams::pace(Value* offset, unsigned axis) {
  const auto gain = slope(offset, scalar_.getArg(group_parameter + axis));
  if (!gain || (!gain->empty() && constant_of(*gain) == 0)) return std::nullopt;
  return constant_of(*gain);
}

void Streams::enter(const Loop& loop, LaneValues& values) {
  for (Stream& stream : make_second_range(streams_)) {
    if (stream.strided_loop != &loop || stream.turn_bytes == 0) continue;
    stream.lag = values.new_variable(values.builder().getInt64Ty());
    values.builder().CreateStore(values.builder().getInt64(0), stream.lag);
  }
}

// Memory serves a row far faster from end to end than in the order in which the waves, one after
// the other, stride through it. So each wave asks for one unbroken share of the next row.
Value* Streams::lead_into_next_row(const Stream& stream, Value* pace, LaneValues& values) const {
  IRBuilder<>& builder = values.builder();
  Value* groups = load_launch_field(builder, builder.getInt32Ty(), offsetof(Launch, group_count));
  Value* is_wanted =
      builder.CreateAnd(builder.CreateICmpUGT(groups, builder.getInt32(1)),
                        builder.CreateICmpULE(pace, builder.getInt64(max_row_bytes)));
  auto if_wanted = [&](Value* bytes) {
    return builder.CreateSelect(is_wanted, bytes, builder.getInt64(0));
  };
  if (!stream.lag) return if_wanted(pace);
  Value* wave = builder.CreateZExt(values.uniform(scalar_.getArg(wave_parameter)), pace->getType());
  Value* share = builder.CreateUDiv(pace, builder.getInt64(plan_.waves));
  Value* start =
      builder.CreateMul(builder.CreateSub(share, builder.getInt64(stream.turn_bytes)), wave);
  Value* lag = builder.CreateLoad(pace->getType(), stream.lag);
  Value* others = if_wanted(builder.getInt64(stream.turn_bytes * (plan_.waves - 1)));
  builder.CreateStore(builder.CreateAdd(lag, others), stream.lag);
  return builder.CreateSub(if_wanted(builder.CreateAdd(pace, start)), lag);
}

void Streams::prefetch(const CallInst& access, const RowTransfer& transfer, Value* row,
                       LaneValues& values) {
  const auto found = streams_.find(&access);
  if (found == streams_.end()) return;
  const Stream& stream = found->second;
  IRBuilder<>& builder = values.builder();
  Value* lead = evaluate(sum({}, stream.pace, stream.paces_ahead), values);
  if (stream.strided_loop) lead = lead_into_next_row(stream, lead, values);
  if (stores_left_ != 0 && is_proved_in_range(access) && Access::match(&access)->reads()) {
    lead = builder.CreateSelect(hold(stream, transfer, row, values), builder.getInt64(0), lead);
  }
  const Loop* loop = tree_.loops().getLoopFor(access.getParent());
  Deferred& deferred = deferred_[loop];
  for (Value* line :
       transfer.lines(builder.CreatePtrAdd(row, lead), stream.reach, stream.is_continuous)) {
    if (deferred.slots.size() >= deferred.products_left) {
      emit_prefetch(builder, line, stream.strided_loop ? Level::second : Level::first);
      continue;
    }
    deferred.slots.push_back(alignTo(frame_bytes_, sizeof(void*)));
    frame_bytes_ = deferred.slots.back() + sizeof(void*);
    builder.CreateStore(line, in_frame(builder, deferred.slots.back()));
  }
}

// A slot that this pass has not filled holds some other address, which is as harmless.
void Streams::prefetch_beside(const Instruction& product, LaneValues& values) {
  if (!is_product(product)) return;
  IRBuilder<>& builder = values.builder();
  for (const Loop* loop : loops_around(product, tree_)) {
    Deferred& deferred = deferred_[loop];
    --deferred.products_left;
    if (deferred.slots.empty()) continue;
    Value* line = builder.CreateLoad(builder.getPtrTy(), in_frame(builder, deferred.slots.front()));
    emit_prefetch(builder, line, Level::second);
    deferred.slots.pop_front();
  }
}

// Returns whether a store will release it.
Value* Streams::hold(const Stream& stream, const RowTransfer& transfer, Value* row,
                     LaneValues& values) {
  IRBuilder<>& builder = values.builder();
  AllocaInst* variable = values.new_zeroed_variable(row->getType());
  builder.CreateStore(builder.CreatePtrAdd(row, evaluate(stream.pace, values)), variable);
  held_.push_back({&stream, transfer, variable});
  return builder.CreateIsNotNull(load_open_lines(builder));
}

void Streams::release_requests(LaneValues& values) {
  if (stores_left_ == 0) return;
  IRBuilder<>& builder = values.builder();
  for (size_t share = divideCeil(held_.size(), stores_left_--); share > 0; --share) {
    const auto& [stream, transfer, variable] = held_.front();
    Value* row = builder.CreateLoad(builder.getPtrTy(), variable);
    for (Value* line : transfer.lines(row, stream->reach, stream->is_continuous)) {
      emit_prefetch(builder, line, Level::first);
    }
    held_.pop_front();
  }
}

Value* Streams::bypasses_caches(const CallInst& store, LaneValues& values) const {
  const auto found = streams_.find(&store);
  if (found == streams_.end() || !found->second.may_bypass) return nullptr;
  IRBuilder<>& builder = values.builder();
  const uint64_t group_bytes = bytes_of(*Access::match(&store)) * plan_.waves * plan_.width;
  Value* leaves_no_gaps =
      builder.CreateICmpEQ(evaluate(found->second.pace, values), builder.getInt64(group_bytes));
  Value* groups = load_launch_field(builder, builder.getInt32Ty(), offsetof(Launch, group_count));
  return builder.CreateAnd(
      builder.CreateICmpUGE(groups, builder.getInt32(least_bypassing_bytes / group_bytes)),
      leaves_no_gaps);
}

}  // namespace metalloid::cpu
