#include "cpu/widen.hpp"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/MDBuilder.h>

#include "cpu/phi_variables.hpp"
#include "cpu/wave_function.hpp"
#include "cpu/widen_arithmetic.hpp"
#include "cpu/widen_matrices.hpp"
#include "cpu/widen_memory.hpp"
#include "cpu/widen_simd.hpp"
#include "passes/primitive_calls.hpp"
#include "passes/unsupported.hpp"

namespace metalloid::cpu {

using namespace llvm;
using passes::ControlNode;

namespace {

// Whether the loop's course depends on something that another wave may have to change first.
bool may_wait_for_others(const Loop& loop) {
  SetVector<const Instruction*> dependent;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      const auto access = passes::Access::match(&instruction);
      if (access && access->reads() && !access->is_simple()) dependent.insert(&instruction);
    }
  }
  for (size_t next = 0; next < dependent.size(); ++next) {
    if (isa<BranchInst>(dependent[next])) return true;
    for (const User* user : dependent[next]->users()) {
      if (loop.contains(cast<Instruction>(user))) dependent.insert(cast<Instruction>(user));
    }
  }
  return false;
}

class Widener {
 public:
  Widener(Function& scalar, const passes::PreparedKernel& kernel, Function& wide,
          const WavePlan& plan, WideningOptions options, std::vector<AccessSite>& sites,
          uint64_t& frame_bytes)
      : plan_(plan),
        tree_(scalar),
        shapes_(tree_, plan.width),
        values_(wide, shapes_, options.mask_registers),
        builder_(values_.builder()),
        streams_(scalar, kernel, plan, tree_, shapes_, frame_bytes),
        joined_(kernel, plan, tree_, shapes_, streams_, values_),
        memory_(values_, kernel, plan, streams_, joined_, sites),
        matrices_(values_),
        phis_(values_, shapes_) {
    if (options.joins_stores) joined_.enable();
  }

  WideWave run() {
    finish_ = values_.new_block("finish");
    IRBuilder<>(finish_).CreateRet(ConstantInt::getSigned(builder_.getInt32Ty(), finished_state));
    emit_node(tree_.root(), values_.all_lanes());
    builder_.CreateBr(finish_);
    return {finish_->getParent(), joined_.runs(), streams_.goes_by_rows()};
  }

 private:
  // The lanes that wait at a block until its turn comes.
  struct Arrivals {
    AllocaInst* any = nullptr;
    AllocaInst* mask = nullptr;
    SmallSetVector<Value*, 2> masks;  // those of its edges
  };

  struct OpenLoop {
    BasicBlock* head = nullptr;
    AllocaInst* mask = nullptr;
  };

  // Throughout, `mask` holds at least one lane.
  void emit_node(const ControlNode& node, Value* mask) {
    if (!node.loop) return emit_block(node, mask);
    for (const ControlNode* child : node.after) expect(*child);
    streams_.enter(*node.loop, values_);
    const OpenLoop loop{values_.new_block("loop"), values_.new_variable(builder_.getInt32Ty())};
    loops_[node.block] = loop;
    builder_.CreateStore(mask, loop.mask);
    builder_.CreateBr(loop.head);
    builder_.SetInsertPoint(loop.head);
    emit_block(node, shapes_.is_divergent(node.loop)
                         ? builder_.CreateLoad(builder_.getInt32Ty(), loop.mask)
                         : mask);
    for (const ControlNode* child : node.after) emit_waiting(*child, mask);
  }

  void emit_block(const ControlNode& node, Value* mask) {
    builder_.SetCurrentDebugLocation({});
    phis_.read(*node.block);
    for (Instruction& instruction : drop_end(*node.block)) emit_instruction(instruction, mask);
    builder_.SetCurrentDebugLocation(node.block->getTerminator()->getDebugLoc());
    for (const ControlNode* child : node.inside) {
      if (!follows_at_once(*child)) expect(*child);
    }
    if (auto* branch = dyn_cast<BranchInst>(node.block->getTerminator())) {
      emit_branch(node, *branch, mask);
    }
    for (const ControlNode* child : node.inside) {
      if (!follows_at_once(*child)) emit_waiting(*child, mask);
    }
  }

  // A block with one way in is emitted on that edge.
  static bool follows_at_once(const ControlNode& node) {
    return node.loop || node.block->getSinglePredecessor();
  }

  static const ControlNode* child_on_edge(const ControlNode& node, const BasicBlock* to) {
    for (const ControlNode* child : node.inside) {
      if (child->block == to && follows_at_once(*child)) return child;
    }
    return nullptr;
  }

  void expect(const ControlNode& node) {
    Arrivals& arrivals = arrivals_[node.block];
    arrivals.any = values_.new_variable(builder_.getInt1Ty());
    arrivals.mask = values_.new_variable(builder_.getInt32Ty());
    builder_.CreateStore(builder_.getFalse(), arrivals.any);
    builder_.CreateStore(builder_.getInt32(0), arrivals.mask);
    phis_.reset(*node.block);
  }

  void emit_waiting(const ControlNode& node, Value* parent_mask) {
    if (node.rejoins) return emit_node(node, parent_mask);
    const Arrivals arrivals = arrivals_.at(node.block);
    const bool all_or_none = arrivals.masks.size() == 1 && arrivals.masks[0] == parent_mask;
    emit_if(builder_.CreateLoad(builder_.getInt1Ty(), arrivals.any), [&] {
      emit_node(node, all_or_none ? parent_mask
                                  : builder_.CreateLoad(builder_.getInt32Ty(), arrivals.mask));
    });
  }

  void emit_if(Value* condition, function_ref<void()> if_true,
               function_ref<void()> if_false = nullptr) {
    BasicBlock* taken = values_.new_block("then");
    BasicBlock* not_taken = if_false ? values_.new_block("else") : nullptr;
    BasicBlock* done = values_.new_block("endif");
    builder_.CreateCondBr(condition, taken, not_taken ? not_taken : done);
    for (auto [block, emit] : {std::pair(taken, if_true), std::pair(not_taken, if_false)}) {
      if (!block) continue;
      builder_.SetInsertPoint(block);
      emit();
      builder_.CreateBr(done);
    }
    builder_.SetInsertPoint(done);
  }

  void emit_branch(const ControlNode& node, BranchInst& branch, Value* mask) {
    if (branch.isUnconditional()) return take_edge(node, *branch.getSuccessor(0), mask);
    if (!shapes_.is_divergent(node.block)) {
      return emit_if(
          values_.uniform(branch.getCondition()),
          [&] { take_edge(node, *branch.getSuccessor(0), mask); },
          [&] { take_edge(node, *branch.getSuccessor(1), mask); });
    }
    Value* condition = values_.bits(branch.getCondition());
    Value* taken = builder_.CreateAnd(mask, condition);
    std::array edges{std::pair(branch.getSuccessor(0), taken),
                     std::pair(branch.getSuccessor(1), builder_.CreateXor(mask, taken))};
    // An edge that runs code, or may jump back, must come after one that only leaves lanes waiting.
    auto leaves_waiting = [&](const auto& edge) {
      return arrivals_.contains(edge.first) && !loops_.contains(edge.first);
    };
    if (!leaves_waiting(edges[0]) && leaves_waiting(edges[1])) std::swap(edges[0], edges[1]);
    for (const auto& edge : edges) {
      const auto [to, lanes] = edge;
      Value* any = builder_.CreateIsNotNull(lanes);
      const bool blends_each_pass = to->getSinglePredecessor() && isa<PHINode>(to->front());
      if (leaves_waiting(edge) && !blends_each_pass) {
        leave_waiting(*node.block, *to, lanes, any);
      } else {
        emit_if(any, [&] { take_edge(node, *edge.first, edge.second); });
      }
    }
  }

  void take_edge(const ControlNode& from, BasicBlock& to, Value* mask) {
    builder_.SetCurrentDebugLocation(from.block->getTerminator()->getDebugLoc());
    if (loops_.contains(&to)) return repeat(*from.block, to, mask);
    const ControlNode* child = child_on_edge(from, &to);
    if (!child) return leave_waiting(*from.block, to, mask, builder_.getTrue());
    phis_.write(*from.block, to, mask);
    emit_node(*child, mask);
  }

  void leave_waiting(BasicBlock& from, BasicBlock& to, Value* mask, Value* any) {
    phis_.write(from, to, mask);
    Arrivals& arrivals = arrivals_.find(&to)->second;
    arrivals.masks.insert(mask);
    for (auto [variable, value] : {std::pair(arrivals.any, any), std::pair(arrivals.mask, mask)}) {
      builder_.CreateStore(
          builder_.CreateOr(builder_.CreateLoad(value->getType(), variable), value), variable);
    }
  }

  void repeat(BasicBlock& latch, BasicBlock& header, Value* mask) {
    const OpenLoop loop = loops_.at(&header);
    phis_.write(latch, header, mask);
    builder_.CreateStore(mask, loop.mask);
    if (plan_.waves > 1 && may_wait_for_others(*tree_.loops().getLoopFor(&header))) {
      emit_yield(builder_, false);
    }
    Value* flag = load_launch_field(builder_, builder_.getPtrTy(), offsetof(Launch, cancel));
    Value* cancelled =
        builder_.CreateIsNotNull(builder_.CreateLoad(builder_.getInt8Ty(), flag, true));
    builder_.CreateCondBr(cancelled, finish_, loop.head,
                          MDBuilder(builder_.getContext()).createUnlikelyBranchWeights());
    builder_.SetInsertPoint(values_.new_block("unreachable"));
  }

  void emit_instruction(Instruction& instruction, Value* mask) {
    // Vectors in the scalar function only lead into and out of merged accesses.
    if (isa<PHINode, InsertElementInst, ExtractElementInst>(instruction)) return;
    builder_.SetCurrentDebugLocation(instruction.getDebugLoc());
    if (auto* fence = dyn_cast<FenceInst>(&instruction)) {
      builder_.CreateFence(fence->getOrdering());
    } else if (const auto access = passes::Access::match(&instruction)) {
      memory_.widen(cast<CallInst>(instruction), *access, mask);
    } else if (const auto primitive = passes::primitive_of(&instruction)) {
      emit_primitive(cast<CallInst>(instruction), *primitive, mask);
    } else if (matrices_.widen(instruction, mask)) {
      streams_.prefetch_beside(instruction, values_);
    } else {
      widen_arithmetic(values_, instruction);
    }
  }

  void emit_primitive(CallInst& call, Primitive primitive, Value* mask) {
    switch (primitive) {
      case Primitive::builtin:            // the lane, whose shape says it all
      case Primitive::simdgroup_barrier:  // lanes are always in step
        return;
      case Primitive::threadgroup_barrier:
        if (plan_.waves > 1) emit_yield(builder_, true);
        return;
      case Primitive::never:
        return values_.set_rows(&call, builder_.getFalse());
      case Primitive::find_start:
      case Primitive::find_size:
        return memory_.widen_look_up(call, primitive == Primitive::find_size);
      case Primitive::approx:
        throw passes::unsupported(call, "__mld_approx is not supported on the CPU");
      default:
        return widen_simd(values_, call, primitive, mask);
    }
  }

  const WavePlan& plan_;
  passes::ControlTree tree_;
  passes::LaneShapes shapes_;
  LaneValues values_;
  IRBuilder<>& builder_;
  Streams streams_;
  JoinedStores joined_;
  MemoryWidener memory_;
  MatrixWidener matrices_;
  PhiVariables phis_;
  DenseMap<const BasicBlock*, Arrivals> arrivals_;
  DenseMap<const BasicBlock*, OpenLoop> loops_;
  BasicBlock* finish_ = nullptr;
};

}  // namespace

WideWave widen(Function& scalar, const passes::PreparedKernel& kernel, const WavePlan& plan,
               WideningOptions options, std::vector<AccessSite>& sites, uint64_t& frame_bytes) {
  Function* wide = create_wave_function(*kernel.module, "wave", plan.waves);
  const WideWave widened = Widener(scalar, kernel, *wide, plan, options, sites, frame_bytes).run();
  scalar.eraseFromParent();
  return widened;
}

}  // namespace metalloid::cpu
