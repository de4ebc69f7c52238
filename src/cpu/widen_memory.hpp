// Widens accesses. Where the lanes' addresses form a pattern, a scalar test or two guards them all;
// whatever fails that test goes lane by lane.
#pragma once

#include "cpu/access_by_lane.hpp"
#include "cpu/address_patterns.hpp"
#include "cpu/joined_stores.hpp"
#include "cpu/streams.hpp"
#include "cpu/wave_plan.hpp"

namespace metalloid::cpu {

class MemoryWidener {
 public:
  MemoryWidener(LaneValues& values, const passes::PreparedKernel& kernel, const WavePlan& plan,
                Streams& streams, JoinedStores& joined, std::vector<AccessSite>& sites);

  void widen(llvm::CallInst& call, const passes::Access& access, llvm::Value* mask);

  // mld.find.start or mld.find.size.
  void widen_look_up(llvm::CallInst& call, bool wants_size);

 private:
  using Path = llvm::function_ref<Elements()>;

  WideAccess describe(llvm::CallInst& call, const passes::Access& access) const;
  llvm::Value* address(const WideAccess& access, llvm::Value* offset, unsigned lane = 0);

  bool has_one_object(const WideAccess& access) const;
  void define(const WideAccess& load, const Elements& results);
  void copy(const WideAccess& load, const WideAccess& store, llvm::Value* mask);
  Elements load_scalars(const WideAccess& access, unsigned row, llvm::Value* mask);
  Elements transfer(const WideAccess& access, llvm::Value* mask);
  Elements attempt(const WideAccess& access, const Pattern& pattern, llvm::Value* mask,
                   Path otherwise);
  void prefetch(const WideAccess& access, llvm::ArrayRef<Row> rows);
  Elements stored_in_row(const WideAccess& access, unsigned row, unsigned rows);
  void store_whole(const WideAccess& access, llvm::ArrayRef<Row> rows);
  void store_joined(const WideAccess& access, llvm::Value* mask);
  Elements load_rows(const WideAccess& access, llvm::ArrayRef<Row> rows);
  void store_scalar(const WideAccess& access, llvm::Value* mask);

  enum class Masking { rewrite, instruction };
  void store_rows(const WideAccess& access, llvm::ArrayRef<Row> rows, llvm::Value* mask,
                  Masking masking);

  Elements either(llvm::Value* condition, Path usual, Path otherwise, bool is_guess = false);

  LaneValues& values_;
  llvm::IRBuilder<>& builder_;
  const passes::PreparedKernel& kernel_;
  const WavePlan& plan_;
  Streams& streams_;
  JoinedStores& joined_;
  AccessByLane by_lane_;
  llvm::DenseMap<const llvm::CallInst*, llvm::CallInst*> copied_loads_;  // by their store
  unsigned scattered_lanes_ = 0;
  llvm::GlobalVariable* zero_ = nullptr;
  const llvm::CallInst* last_look_up_ = nullptr;
  std::array<llvm::Value*, 2> found_{};
};

}  // namespace metalloid::cpu
