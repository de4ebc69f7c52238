#include "check/checker/access_counts.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

namespace metalloid::check {
namespace {

// The usual distance between the addresses of one instruction, taken in rising order. So a tile
// whose rows are contiguous has none, in whichever order its lanes take it.
std::optional<uint64_t> median_step(const Touch& touch) {
  llvm::SmallVector<uint64_t, simd_width> steps;
  for_each_lane(touch.lanes, [&](unsigned lane) { steps.push_back(touch.addresses[lane]); });
  llvm::sort(steps);
  steps.erase(llvm::unique(steps), steps.end());
  if (steps.size() < 3) return std::nullopt;
  for (size_t i = 0; i + 1 < steps.size(); ++i) steps[i] = steps[i + 1] - steps[i];
  steps.pop_back();
  llvm::sort(steps);
  return steps[(steps.size() - 1) / 2];
}

const char* name_of(Space space) {
  constexpr std::array names = {"device", "constant", "threadgroup", "thread"};
  return names[static_cast<size_t>(space)];
}

}  // namespace

void AccessCounts::add(const Touch& touch, const Label& label) {
  Count& count = counts_[{touch.location, &label}];
  (only_reads(touch.use) ? count.reads : count.writes) += std::popcount(touch.lanes);
  if (label.space == Space::threadgroup) return;
  ++count.visits;

  // The members of neighbouring elements are fetched together.
  const uint64_t step = median_step(touch).value_or(0);
  if (step <= std::max(touch.size, label.element_size)) return;
  ++count.strided_visits;
  count.stride = std::max(count.stride, step);
  count.size = touch.size;
}

std::vector<LineAccesses> AccessCounts::finish(const Locations& locations,
                                               Findings& findings) const {
  std::map<std::tuple<std::string, uint32_t, std::string>, LineAccesses> lines;
  for (const auto& [key, count] : counts_) {
    const auto [location, label] = key;
    const Position position = locations.event("", location).trace[0];
    const std::string name = findings.name_of(*label);
    LineAccesses& line = lines
                             .try_emplace({position.file, position.line, name},
                                          LineAccesses{position, name, name_of(label->space)})
                             .first->second;
    line.reads += count.reads;
    line.writes += count.writes;
    if (count.strided_visits * 2 <= count.visits) continue;
    line.stride = std::max(line.stride, count.stride);
    findings.strided(location, *label, count.stride, count.size);
  }
  const auto values = llvm::make_second_range(lines);
  return {values.begin(), values.end()};
}

}  // namespace metalloid::check
