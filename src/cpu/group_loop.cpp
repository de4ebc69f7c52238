#include "cpu/group_loop.hpp"

#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu/abi.hpp"
#include "cpu/wave_function.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr uint32_t span_growth = 8;
constexpr uint32_t span_growth_by_rows = 1 << 12;
constexpr uint32_t max_span = 1 << 16;

class GroupLoop {
 public:
  GroupLoop(Function& wave, const WavePlan& plan)
      : waves_(plan.waves), rows_(plan.rows_of_waves()), builder_(wave.getContext()) {
    Type* pointer = builder_.getPtrTy();
    Type* i32 = builder_.getInt32Ty();
    auto* type = FunctionType::get(builder_.getVoidTy(),
                                   {pointer, pointer, pointer, i32, i32, i32, i32, pointer}, false);
    entry_ = Function::Create(type, Function::ExternalLinkage, entry_symbol, wave.getParent());
    entry_->setDoesNotThrow();
    entry_->addParamAttrs(
        launch_parameter,
        AttrBuilder(wave.getContext(), wave.getAttributes().getParamAttrs(launch_parameter)));
    builder_.SetInsertPoint(new_block("entry"));
  }

  Function* build(const SplitWave& general, const SplitWave& inner, const Interior& interior) {
    states_ = builder_.CreateAlloca(builder_.getInt32Ty(), builder_.getInt32(waves_));
    fetched_ = builder_.CreateAlloca(ArrayType::get(builder_.getInt64Ty(), interior.fetched_words));
    if (interior.test) {
      run_by_spans(general, inner, *interior.test);
    } else {
      count(entry_->getArg(first_x), entry_->getArg(end_x),
            [&](Value* x) { run_group(general, x); });
    }
    builder_.CreateRetVoid();

    for (CallInst* call : calls_) {
      Function* callee = call->getCalledFunction();
      InlineFunctionInfo inlined;
      InlineFunction(*call, inlined, false, nullptr, false);
      callee->eraseFromParent();
    }
    return entry_;
  }

 private:
  enum Parameter : unsigned { first_x = frame_parameter + 1, end_x, group_y, group_z, open_lines };

  BasicBlock* new_block(StringRef name) {
    return BasicBlock::Create(entry_->getContext(), name, entry_);
  }

  // Runs at least once.
  void count(Value* from, Value* to, function_ref<void(Value*)> body) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* head = new_block("count");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    PHINode* index = builder_.CreatePHI(builder_.getInt32Ty(), 2);
    index->addIncoming(from, before);
    body(index);
    Value* next = builder_.CreateNUWAdd(index, builder_.getInt32(1));
    index->addIncoming(next, builder_.GetInsertBlock());
    BasicBlock* done = new_block("counted");
    builder_.CreateCondBr(builder_.CreateICmpULT(next, to), head, done);
    builder_.SetInsertPoint(done);
  }

  void for_each_wave(function_ref<void(Value*)> body) {
    count(builder_.getInt32(0), builder_.getInt32(waves_), body);
  }

  // One test serves a span of threadgroups, which grows while it passes and shrinks while it fails.
  void run_by_spans(const SplitWave& general, const SplitWave& inner, Function& test) {
    const bool by_rows = inner.by_rows && rows_ > 1;
    Value* one = builder_.getInt32(1);
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* head = new_block("span");
    BasicBlock* inside = new_block("interior");
    BasicBlock* failed = new_block("span.failed");
    BasicBlock* edge = new_block("edge");
    BasicBlock* done = new_block("spans.done");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    PHINode* x = builder_.CreatePHI(one->getType(), 4);
    PHINode* wanted = builder_.CreatePHI(one->getType(), 4);
    x->addIncoming(entry_->getArg(first_x), before);
    wanted->addIncoming(one, before);
    auto go_on = [&](Value* next_x, Value* next_span, Value* condition, BasicBlock* otherwise) {
      x->addIncoming(next_x, builder_.GetInsertBlock());
      wanted->addIncoming(next_span, builder_.GetInsertBlock());
      builder_.CreateCondBr(condition, head, otherwise);
    };
    auto remains = [&](Value* next) { return builder_.CreateICmpULT(next, entry_->getArg(end_x)); };
    Value* span = builder_.CreateBinaryIntrinsic(
        Intrinsic::umin,
        builder_.CreateBinaryIntrinsic(Intrinsic::umin, wanted, builder_.getInt32(max_span)),
        builder_.CreateSub(entry_->getArg(end_x), x));
    Value* end = builder_.CreateAdd(x, span);
    Value* passes = run({&test, {}}, x, builder_.getInt32(0), builder_.CreateSub(end, one));
    builder_.CreateCondBr(builder_.CreateIsNotNull(passes), inside, failed);

    builder_.SetInsertPoint(inside);
    if (by_rows) {
      run_by_rows(inner, x, end);
    } else {
      count(x, end, [&](Value* each) { run_group(inner, each); });
    }
    Value* growth = builder_.getInt32(by_rows ? span_growth_by_rows : span_growth);
    go_on(end, builder_.CreateMul(span, growth), remains(end), done);

    builder_.SetInsertPoint(failed);
    Value* shorter = builder_.CreateLShr(span, 1);
    // Rows should stay whole, and most often only their last threadgroup is at an edge.
    if (by_rows) {
      shorter = builder_.CreateSelect(remains(end), shorter, builder_.CreateSub(span, one));
    }
    go_on(x, shorter, builder_.CreateICmpUGT(span, one), edge);

    builder_.SetInsertPoint(edge);
    run_group(general, x);
    go_on(end, one, remains(end), done);
    builder_.SetInsertPoint(done);
  }

  void run_by_rows(const SplitWave& code, Value* first, Value* end) {
    Value* zero = builder_.getInt32(0);
    Value* abreast = builder_.getInt32(waves_ / rows_);
    count(zero, builder_.getInt32(rows_), [&](Value* row) {
      Value* first_wave = builder_.CreateNUWMul(row, abreast);
      count(first, end, [&](Value* x) {
        auto run_wave = [&](Value* column) {
          run(code, x, builder_.CreateNUWAdd(first_wave, column), builder_.getInt32(start_state));
        };
        if (rows_ == waves_) return run_wave(zero);
        count(zero, abreast, run_wave);
      });
    });
  }

  void run_group(const SplitWave& code, Value* x) {
    if (code.yields.any) return run_in_rounds(code, x);
    for_each_wave([&](Value* wave) { run(code, x, wave, builder_.getInt32(start_state)); });
  }

  // Waves that never yield take turns in one frame.
  Value* run(const SplitWave& code, Value* x, Value* wave, Value* state) {
    Value* frame = builder_.CreateGEP(
        ArrayType::get(builder_.getInt8Ty(), code.yields.any ? code.yields.frame_bytes : 0),
        entry_->getArg(frame_parameter), builder_.CreateZExt(wave, builder_.getInt64Ty()));
    return calls_.emplace_back(builder_.CreateCall(
        code.function, {entry_->getArg(launch_parameter), entry_->getArg(threadgroup_parameter),
                        frame, x, entry_->getArg(group_y), entry_->getArg(group_z), wave, state,
                        fetched_, entry_->getArg(open_lines)}));
  }

  // Each round runs every wave to its next yield. But while any wave has not reached a barrier,
  // those that have stay there.
  void run_in_rounds(const SplitWave& code, Value* x) {
    Type* i32 = builder_.getInt32Ty();
    Value* finished = ConstantInt::getSigned(i32, finished_state);
    auto variable = [&] { return IRBuilder<>(states_).CreateAlloca(i32); };
    AllocaInst* unfinished = variable();  // the states, less the finished state, ORed together
    AllocaInst* behind = variable();      // 1 if a wave has yet to reach the barrier
    builder_.CreateMemSet(states_, builder_.getInt8(start_state), waves_ * sizeof(uint32_t),
                          Align(4));
    builder_.CreateStore(builder_.getInt32(0), unfinished);

    BasicBlock* round = new_block("round");
    builder_.CreateBr(round);
    builder_.SetInsertPoint(round);
    builder_.CreateStore(builder_.CreateAnd(builder_.CreateLoad(i32, unfinished),
                                            code.yields.any_without_waiting ? 1 : 0),
                         behind);
    builder_.CreateStore(builder_.getInt32(0), unfinished);
    for_each_wave([&](Value* wave) {
      Value* slot = builder_.CreateGEP(i32, states_, wave);
      Value* state = builder_.CreateLoad(i32, slot);
      Value* needed = builder_.CreateLoad(i32, behind);
      Value* may_run =
          builder_.CreateAnd(builder_.CreateICmpNE(state, finished),
                             builder_.CreateICmpEQ(builder_.CreateAnd(state, needed), needed));
      BasicBlock* before = builder_.GetInsertBlock();
      BasicBlock* resume = new_block("resume");
      BasicBlock* next = new_block("next");
      builder_.CreateCondBr(may_run, resume, next);
      builder_.SetInsertPoint(resume);
      Value* stopped_in = run(code, x, wave, state);
      builder_.CreateStore(stopped_in, slot);
      builder_.CreateBr(next);
      builder_.SetInsertPoint(next);
      PHINode* now = builder_.CreatePHI(i32, 2);
      now->addIncoming(state, before);
      now->addIncoming(stopped_in, resume);
      builder_.CreateStore(builder_.CreateOr(builder_.CreateLoad(i32, unfinished),
                                             builder_.CreateXor(now, finished)),
                           unfinished);
    });
    BasicBlock* done = new_block("done");
    builder_.CreateCondBr(builder_.CreateIsNotNull(builder_.CreateLoad(i32, unfinished)), round,
                          done);
    builder_.SetInsertPoint(done);
  }

  unsigned waves_;
  unsigned rows_;  // of waves
  IRBuilder<> builder_;
  Function* entry_ = nullptr;
  AllocaInst* states_ = nullptr;
  AllocaInst* fetched_ = nullptr;
  SmallVector<CallInst*, 3> calls_;
};

}  // namespace

Function* build_group_loop(const SplitWave& general, const SplitWave& inner,
                           const Interior& interior, const WavePlan& plan) {
  return GroupLoop(*general.function, plan).build(general, inner, interior);
}

}  // namespace metalloid::cpu
