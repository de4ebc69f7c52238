// Loads and stores for a row of lanes, unguarded.
#pragma once

#include <llvm/IR/IRBuilder.h>

namespace metalloid::cpu {

// A vector for each of the consecutive elements that every lane moves.
using Elements = llvm::SmallVector<llvm::Value*, 8>;

class RowTransfer {
 public:
  struct Format {
    llvm::Type* element = nullptr;
    unsigned elements = 1;
    bool is_volatile = false;
  };

  // A lane's distance in bytes from the row's address.
  struct Place {
    llvm::Value* origin = nullptr;  // the part that is known only at run time
    int64_t step = 0;

    bool operator==(const Place&) const = default;
  };

  RowTransfer(llvm::IRBuilderBase& builder, Format format, llvm::ArrayRef<int64_t> steps);

  // `origins_are_apart` promises that lanes with different origins never overlap.
  RowTransfer(llvm::IRBuilderBase& builder, Format format, llvm::ArrayRef<Place> places,
              bool origins_are_apart);

  // The bytes that it may touch, from an origin.
  int64_t lowest() const { return lowest_; }
  uint64_t span() const { return span_; }

  llvm::ArrayRef<Place> places() const { return places_; }
  bool lanes_may_overlap() const { return lanes_may_overlap_; }
  bool is_one_vector() const;

  Elements load(llvm::Value* row) const;

  // Where lanes overlap, later elements win, and then higher lanes.
  void store(llvm::Value* row, const Elements& values) const;

  // Whether store_past_caches() is possible. It needs the row's address to be a multiple of this.
  static constexpr uint64_t bypass_alignment = 16;
  bool can_bypass_caches() const;
  void store_past_caches(llvm::Value* row, const Elements& values) const;

  // An address in each cache line that it would touch if every lane moved `more` bytes more, or
  // none if there are many. `skips_first` leaves out the line that a row before it may share.
  llvm::SmallVector<llvm::Value*> lines(llvm::Value* row, int64_t more, bool skips_first) const;

 private:
  // The same transfer, in 32-bit words. Null if that is no better.
  std::optional<RowTransfer> in_words() const;

  int64_t element_bytes() const { return format_.element->getScalarSizeInBits() / 8; }
  unsigned lanes() const { return places_.size(); }
  bool transposes() const;
  bool is_packed() const;
  llvm::SmallVector<int> positions_of(unsigned element) const;
  llvm::Value* address(llvm::Value* row, unsigned lane, unsigned element) const;
  llvm::Value* address(llvm::Value* row, Place place) const;
  llvm::Value* load_at(llvm::Type* type, llvm::Value* address) const;
  void store_at(llvm::Value* value, llvm::Value* address) const;
  Elements load_transposed(llvm::Value* row) const;
  void store_transposed(llvm::Value* row, const Elements& values) const;
  std::optional<Place> block_around(unsigned lane, unsigned element) const;
  Elements load_blocks(llvm::Value* row) const;
  bool store_blocks(llvm::Value* row, const Elements& values) const;

  llvm::IRBuilderBase& builder_;
  Format format_;
  llvm::SmallVector<Place, 32> places_;
  bool has_one_origin_ = true;
  int64_t lowest_ = 0;
  uint64_t span_ = 0;
  bool lanes_may_overlap_ = false;
  bool bypasses_caches_ = false;
};

llvm::Value* concatenate(llvm::IRBuilderBase& builder, llvm::ArrayRef<llvm::Value*> vectors);
llvm::Value* slice(llvm::IRBuilderBase& builder, llvm::Value* vector, unsigned start,
                   unsigned count);

// Makes the store bypass the caches.
void mark_bypassing(llvm::StoreInst& store, uint64_t alignment);

}  // namespace metalloid::cpu
