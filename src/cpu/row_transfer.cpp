#include "cpu/row_transfer.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>

#include <set>

#include "cpu/abi.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr int64_t word_bytes = 4;

// Reading a whole span and shuffling beats reading lane by lane while it is this dense.
constexpr uint64_t max_span_per_element = 4;

constexpr int64_t max_lines = 16;  // for one row

using Quad = std::array<Value*, 4>;

// Transposes the 4x4 blocks in the two halves of four vectors of eight words. Written as the
// shuffles that processors have, since LLVM does not find them in the general form.
Quad transpose(IRBuilderBase& builder, const Quad& in) {
  constexpr std::array low_words{0, 8, 1, 9, 4, 12, 5, 13};
  constexpr std::array high_words{2, 10, 3, 11, 6, 14, 7, 15};
  constexpr std::array low_pairs{0, 1, 8, 9, 4, 5, 12, 13};
  constexpr std::array high_pairs{2, 3, 10, 11, 6, 7, 14, 15};
  const Quad mixed{builder.CreateShuffleVector(in[0], in[1], low_words),
                   builder.CreateShuffleVector(in[2], in[3], low_words),
                   builder.CreateShuffleVector(in[0], in[1], high_words),
                   builder.CreateShuffleVector(in[2], in[3], high_words)};
  return {builder.CreateShuffleVector(mixed[0], mixed[1], low_pairs),
          builder.CreateShuffleVector(mixed[0], mixed[1], high_pairs),
          builder.CreateShuffleVector(mixed[2], mixed[3], low_pairs),
          builder.CreateShuffleVector(mixed[2], mixed[3], high_pairs)};
}

}  // namespace

Value* concatenate(IRBuilderBase& builder, ArrayRef<Value*> vectors) {
  return vectors.size() == 1 ? vectors[0] : concatenateVectors(builder, vectors);
}

Value* slice(IRBuilderBase& builder, Value* vector, unsigned start, unsigned count) {
  if (cast<FixedVectorType>(vector->getType())->getNumElements() == count) return vector;
  return builder.CreateShuffleVector(vector, createSequentialMask(start, count, 0));
}

void mark_bypassing(StoreInst& store, uint64_t alignment) {
  Constant* one = ConstantInt::get(Type::getInt32Ty(store.getContext()), 1);
  store.setAlignment(Align(alignment));
  store.setMetadata(LLVMContext::MD_nontemporal,
                    MDNode::get(store.getContext(), ConstantAsMetadata::get(one)));
}

RowTransfer::RowTransfer(IRBuilderBase& builder, Format format, ArrayRef<int64_t> steps)
    : RowTransfer(
          builder, format,
          map_to_vector(steps, [&](int64_t step) { return Place{builder.getInt64(0), step}; }),
          true) {}

RowTransfer::RowTransfer(IRBuilderBase& builder, Format format, ArrayRef<Place> places,
                         bool origins_are_apart)
    : builder_(builder), format_(format), places_(places) {
  const int64_t lane_bytes = element_bytes() * format.elements;
  const auto [first, last] = std::ranges::minmax(places, {}, &Place::step);
  lowest_ = first.step;
  span_ = last.step - lowest_ + lane_bytes;
  for (auto [lane, place] : enumerate(places)) {
    for (const Place& other : places.take_front(lane)) {
      has_one_origin_ &= other.origin == place.origin;
      lanes_may_overlap_ |= other.origin == place.origin
                                ? std::abs(other.step - place.step) < lane_bytes
                                : !origins_are_apart;
    }
  }
}

bool RowTransfer::is_packed() const {
  return has_one_origin_ && !lanes_may_overlap_ &&
         span_ == uint64_t{lanes()} * format_.elements * element_bytes();
}

bool RowTransfer::is_one_vector() const {
  return format_.elements == 1 && is_packed() && std::ranges::is_sorted(places_, {}, &Place::step);
}

bool RowTransfer::transposes() const {
  return element_bytes() == word_bytes && format_.elements % 4 == 0;
}

std::optional<RowTransfer> RowTransfer::in_words() const {
  const int64_t lane_bytes = element_bytes() * format_.elements;
  if (element_bytes() >= word_bytes || lane_bytes % word_bytes != 0) return std::nullopt;
  RowTransfer words = *this;
  words.format_.element = builder_.getInt32Ty();
  words.format_.elements = lane_bytes / word_bytes;
  return words;
}

// Where each lane's element lies in the span.
SmallVector<int> RowTransfer::positions_of(unsigned element) const {
  SmallVector<int> positions;
  for (const Place& place : places_)
    positions.push_back((place.step - lowest_) / element_bytes() + element);
  return positions;
}

Value* RowTransfer::address(Value* row, unsigned lane, unsigned element) const {
  return address(row, {places_[lane].origin, places_[lane].step + element * element_bytes()});
}

Value* RowTransfer::address(Value* row, Place place) const {
  return builder_.CreatePtrAdd(builder_.CreatePtrAdd(row, place.origin),
                               builder_.getInt64(place.step));
}

Value* RowTransfer::load_at(Type* type, Value* address) const {
  return builder_.CreateAlignedLoad(type, address, Align(1), format_.is_volatile);
}

void RowTransfer::store_at(Value* value, Value* address) const {
  StoreInst* store = builder_.CreateAlignedStore(value, address, Align(1), format_.is_volatile);
  if (bypasses_caches_) mark_bypassing(*store, bypass_alignment);
}

// A packed row is stored whole, or in the pieces of 16 bytes that a transposition gives.
bool RowTransfer::can_bypass_caches() const {
  return is_packed() && lowest_ == 0 && span_ % bypass_alignment == 0;
}

void RowTransfer::store_past_caches(Value* row, const Elements& values) const {
  RowTransfer bypassing = *this;
  bypassing.bypasses_caches_ = true;
  bypassing.store(row, values);
}

SmallVector<Value*> RowTransfer::lines(Value* row, int64_t more, bool skips_first) const {
  MapVector<Value*, std::set<int64_t>> steps;  // by origin
  for (const Place& place : places_) steps[place.origin].insert(place.step);
  const int64_t lane_bytes = element_bytes() * format_.elements;
  const int64_t line = cache_line_bytes;
  SmallVector<Place> hints;
  for (const auto& [origin, sorted] : steps) {
    const int64_t first = *sorted.begin();
    if (!skips_first) hints.push_back({origin, first});
    const int64_t last = *sorted.rbegin() + lane_bytes + more - 1;
    if (last - first > line * max_lines) return {};
    for (int64_t step = first + (last - first) % line; step <= last; step += line) {
      hints.push_back({origin, step});
    }
  }
  if (hints.size() > max_lines) return {};
  return map_to_vector(hints, [&](const Place& hint) { return address(row, hint); });
}

Elements RowTransfer::load_transposed(Value* row) const {
  Type* four = FixedVectorType::get(format_.element, 4);
  Elements values;
  for (unsigned element = 0; element < format_.elements; element += 4) {
    std::array<SmallVector<Value*>, 4> columns;
    for (unsigned start = 0; start < lanes(); start += 8) {
      Quad pairs;
      for (unsigned index = 0; index < 4; ++index) {
        pairs[index] =
            concatenate(builder_, {load_at(four, address(row, start + index, element)),
                                   load_at(four, address(row, start + index + 4, element))});
      }
      for (auto [column, piece] : zip(columns, transpose(builder_, pairs))) column.push_back(piece);
    }
    for (const auto& column : columns) values.push_back(concatenate(builder_, column));
  }
  return values;
}

void RowTransfer::store_transposed(Value* row, const Elements& values) const {
  for (unsigned element = 0; element < format_.elements; element += 4) {
    for (unsigned start = 0; start < lanes(); start += 8) {
      Quad columns;
      for (unsigned index = 0; index < 4; ++index) {
        columns[index] = slice(builder_, values[element + index], start, 8);
      }
      const Quad pairs = transpose(builder_, columns);
      for (unsigned lane = 0; lane < 8; lane += 2) {
        Value* lower = slice(builder_, pairs[lane % 4], lane / 4 * 4, 4);
        Value* upper = slice(builder_, pairs[lane % 4 + 1], lane / 4 * 4, 4);
        const auto [origin, step] = places_[start + lane];
        if (places_[start + lane + 1] == Place{origin, step + 4 * word_bytes}) {
          store_at(concatenate(builder_, {lower, upper}), address(row, start + lane, element));
        } else {
          store_at(lower, address(row, start + lane, element));
          store_at(upper, address(row, start + lane + 1, element));
        }
      }
    }
  }
}

Elements RowTransfer::load(Value* row) const {
  if (transposes()) return load_transposed(row);
  Type* type = FixedVectorType::get(format_.element, lanes());
  Elements values;
  if (const auto words = in_words()) {
    Type* narrow = type->getWithNewType(builder_.getIntNTy(8 * element_bytes()));
    for (Value* word : words->load(row)) {
      for (int64_t byte = 0; byte < word_bytes; byte += element_bytes()) {
        values.push_back(builder_.CreateBitCast(
            builder_.CreateTrunc(builder_.CreateLShr(word, 8 * byte), narrow), type));
      }
    }
    return values;
  }

  const uint64_t span_elements = span_ / element_bytes();
  if (!has_one_origin_ || span_elements > lanes()) values = load_blocks(row);
  if (!values.empty()) return values;
  auto is_aligned = [&](const Place& place) {
    return (place.step - lowest_) % element_bytes() == 0;
  };
  if (has_one_origin_ && span_elements <= max_span_per_element * lanes() &&
      all_of(places_, is_aligned)) {
    Value* whole = load_at(FixedVectorType::get(format_.element, span_elements),
                           address(row, {places_[0].origin, lowest_}));
    for (unsigned element = 0; element < format_.elements; ++element) {
      values.push_back(builder_.CreateShuffleVector(whole, positions_of(element)));
    }
    return values;
  }
  for (unsigned element = 0; element < format_.elements; ++element) {
    Value* gathered = PoisonValue::get(type);
    for (unsigned lane = 0; lane < lanes(); ++lane) {
      gathered = builder_.CreateInsertElement(
          gathered, load_at(format_.element, address(row, lane, element)), lane);
    }
    values.push_back(gathered);
  }
  return values;
}

void RowTransfer::store(Value* row, const Elements& values) const {
  if (!lanes_may_overlap_ && transposes()) return store_transposed(row, values);
  if (const auto words = lanes_may_overlap_ ? std::nullopt : in_words()) {
    Type* type = FixedVectorType::get(builder_.getInt32Ty(), lanes());
    Elements joined(words->format_.elements, Constant::getNullValue(type));
    for (auto [element, value] : enumerate(values)) {
      const int64_t byte = element * element_bytes();
      Value* bits = builder_.CreateBitCast(value, type->getWithNewBitWidth(8 * element_bytes()));
      Value*& word = joined[byte / word_bytes];
      word = builder_.CreateOr(
          builder_.CreateShl(builder_.CreateZExt(bits, type), 8 * (byte % word_bytes)), word);
    }
    return words->store(row, joined);
  }

  if (is_packed()) {
    SmallVector<int> sources(span_ / element_bytes());
    for (unsigned element = 0; element < format_.elements; ++element) {
      for (auto [lane, position] : enumerate(positions_of(element))) {
        sources[position] = element * lanes() + lane;
      }
    }
    return store_at(builder_.CreateShuffleVector(concatenate(builder_, values), sources),
                    address(row, {places_[0].origin, lowest_}));
  }
  if (!lanes_may_overlap_ && store_blocks(row, values)) return;
  for (auto [element, value] : enumerate(values)) {
    for (unsigned lane = 0; lane < lanes(); ++lane) {
      if (is_contained(drop_begin(places_, lane + 1), places_[lane])) continue;
      store_at(builder_.CreateExtractElement(value, lane), address(row, lane, element));
    }
  }
}

}  // namespace metalloid::cpu
