// Finds the accesses that walk through a buffer at a steady pace, in an order that the processor's
// own prefetcher does not follow for long: a little of each of many rows, or by turns among waves.
#pragma once

#include <llvm/ADT/MapVector.h>

#include <deque>
#include <map>

#include "cpu/lane_values.hpp"
#include "cpu/row_transfer.hpp"
#include "cpu/wave_plan.hpp"

namespace metalloid::cpu {

class Streams {
 public:
  // An integer as a sum of products of values, as if nothing wrapped and no clamp bound. It leads
  // only to hints, and so may be wrong.
  using Polynomial = std::map<llvm::SmallVector<llvm::Value*, 2>, uint64_t>;

  // `frame_bytes` grows by what it takes of the frame.
  Streams(llvm::Function& scalar, const passes::PreparedKernel& kernel, const WavePlan& plan,
          const passes::ControlTree& tree, const passes::LaneShapes& shapes, uint64_t& frame_bytes);

  // Must come before each loop.
  void enter(const llvm::Loop& loop, LaneValues& values);

  // Asks for what the access will soon touch, if that is worth it. `row` is where it is now.
  void prefetch(const llvm::CallInst& access, const RowTransfer& transfer, llvm::Value* row,
                LaneValues& values);

  // Requests in a burst stall as loads do. So in a loop of matrix products they wait in the wave's
  // frame, and each product makes one. Does nothing for another instruction.
  void prefetch_beside(const llvm::Instruction& product, LaneValues& values);

  // Whether the store fills so much memory that it had better not pass through the caches. Null if
  // it never does.
  llvm::Value* bypasses_caches(const llvm::CallInst& store, LaneValues& values) const;

  // Whether nothing in the kernel can tell when the store reaches memory.
  bool may_bypass(const llvm::CallInst& store) const { return streams_.lookup(&store).may_bypass; }

  // What the offset gains from one threadgroup to the next, if that is a constant. Only a hint.
  std::optional<uint64_t> pace(llvm::Value* offset, unsigned axis);

  // Whether this is an interior whose waves share nothing and only move along rows. Then each row
  // of waves should run through a whole span of threadgroups, before the next starts.
  bool goes_by_rows() const { return goes_by_rows_; }

  // Memory would idle while a tile goes past the caches. So in that case the requests of the loads
  // that come first wait, and each of so many stores releases its share.
  void hold_requests_for(unsigned stores) { stores_left_ = stores; }
  void release_requests(LaneValues& values);

 private:
  struct Stream {
    Polynomial pace;  // in bytes
    unsigned paces_ahead = 1;
    int64_t reach = 0;           // beyond its own bytes, to those of the neighbours that it serves
    bool is_continuous = false;  // it leads to a place next to one that was fetched before
    bool may_bypass = false;
    const llvm::Loop* strided_loop = nullptr;
    uint64_t turn_bytes = 0;          // if the waves take turns in that loop, at so many each
    llvm::AllocaInst* lag = nullptr;  // what the other waves' turns have added to its address
  };

  struct Deferred {
    unsigned products_left = 0;
    std::deque<uint64_t> slots;  // in the frame
  };

  struct HeldRequest {
    const Stream* stream = nullptr;
    RowTransfer transfer;
    llvm::AllocaInst* row = nullptr;
  };

  bool moves_along_row(const llvm::CallInst& access);
  llvm::Value* hold(const Stream& stream, const RowTransfer& transfer, llvm::Value* row,
                    LaneValues& values);
  std::optional<Stream> follow(llvm::CallInst& call);
  llvm::Value* lead_into_next_row(const Stream& stream, llvm::Value* pace,
                                  LaneValues& values) const;
  void drop_repeats(llvm::ArrayRef<llvm::CallInst*> accesses);
  bool is_rows_above(llvm::Value* offset, Polynomial distance);
  Polynomial polynomial(llvm::Value* value);
  Polynomial expand(llvm::Value* value);
  std::optional<Polynomial> slope(llvm::Value* offset, llvm::Value* counter);

  llvm::Function& scalar_;
  std::array<uint32_t, 3>
      group_;  // the usual size, which the last in a row or a column may fall short of
  const WavePlan& plan_;
  const passes::ControlTree& tree_;
  const passes::LaneShapes& shapes_;
  uint64_t& frame_bytes_;
  std::map<const llvm::Loop*, Deferred> deferred_;
  bool goes_by_rows_ = false;
  unsigned stores_left_ = 0;
  std::deque<HeldRequest> held_;
  llvm::DenseSet<const llvm::Loop*> loops_with_barriers_;
  llvm::DenseMap<llvm::Value*, Polynomial> polynomials_;
  unsigned depth_ = 0;  // of calls to polynomial()
  llvm::DenseMap<llvm::Value*, llvm::DenseSet<llvm::Value*>> dependents_;  // by counter
  llvm::MapVector<const llvm::CallInst*, Stream> streams_;
};

}  // namespace metalloid::cpu
