// Lets the interior of a grid of rows write a large output past the caches, however it is aligned.
// Each row of a store is joined to the one that a neighbouring wave left in an OpenLine.
//
// Bytes that wait there are late, so the kernel may not read them, order them by an atomic or a
// barrier, or store to them again. The last is tested at run time.
#pragma once

#include "cpu/abi.hpp"
#include "cpu/address_patterns.hpp"
#include "cpu/streams.hpp"

namespace metalloid::cpu {

class JoinedStores {
 public:
  JoinedStores(const passes::PreparedKernel& kernel, const WavePlan& plan,
               const passes::ControlTree& tree, const passes::LaneShapes& shapes, Streams& streams,
               LaneValues& values);

  // Those that it would join.
  const Runs& runs() const { return runs_; }
  void enable();
  bool has(const llvm::CallInst& store) const {
    return is_enabled_ && first_runs_.contains(&store);
  }

  // Must come first. Returns the wave's open lines, which is null if it must use the caches.
  llvm::Value* find_lines(const WideAccess& store, llvm::ArrayRef<Row> rows, llvm::Value* mask);

  void store(const WideAccess& store, llvm::Value* lines, unsigned row, const RowTransfer& transfer,
             llvm::Value* start, const Elements& values);

 private:
  void choose(llvm::ArrayRef<const llvm::CallInst*> stores);
  Runs::Direction direction_of(const passes::Access& store);
  Elements in_lines(const RowTransfer& transfer, const Elements& values);

  const WavePlan& plan_;
  const passes::LaneShapes& shapes_;
  Streams& streams_;
  LaneValues& values_;
  llvm::IRBuilder<>& builder_;
  Runs runs_;
  bool has_barrier_ = false;
  bool is_enabled_ = false;
  unsigned wave_runs_ = 0;                                      // that each wave adds to
  llvm::DenseMap<const llvm::CallInst*, unsigned> first_runs_;  // among those
  std::map<int, llvm::AllocaInst*> reached_;  // by object, the end of the wave's last store
};

}  // namespace metalloid::cpu
