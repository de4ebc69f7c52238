#include "cpu/lane_helpers.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "cpu/open_lines.hpp"
#include "cpu/wave_access.hpp"

#if defined(__x86_64__)
// The compiler's own run-time library has these, for processors without F16C.
extern "C" void __extendhfsf2();
extern "C" void __truncsfhf2();
#endif

namespace metalloid::cpu {
namespace {

void find(const Launch* launch, LaneExchange* exchange, uint32_t lanes) {
  const std::span regions(launch->regions, launch->region_count);
  Region found;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const uint64_t address = exchange->offsets[lane];
    if (address - found.start >= found.size) {
      const auto above = std::ranges::upper_bound(regions, address, {}, &Region::start);
      found = above == regions.begin() ? Region{} : above[-1];
      if (address - found.start >= found.size) found = {};
    }
    exchange->bases[lane] = found.start;
    exchange->sizes[lane] = found.size;
  }
}

void shuffle(LaneExchange* exchange) {
  std::array<uint32_t, simd_width> values, sources, chosen;
  std::memcpy(&values, exchange->data, sizeof values);
  std::memcpy(&sources, exchange->expected, sizeof sources);
  for (unsigned lane = 0; lane < simd_width; ++lane)
    chosen[lane] = values[sources[lane] % simd_width];
  std::memcpy(exchange->data, &chosen, sizeof chosen);
}

// The kernel has already made every divisor harmless.
void divide(LaneExchange* exchange, uint32_t lanes, uint32_t is_signed) {
  for (unsigned lane = 0; lane < lanes; ++lane) {
    uint64_t& dividend = exchange->bases[lane];
    const uint64_t divisor = exchange->sizes[lane];
    dividend = is_signed ? static_cast<int64_t>(dividend) / static_cast<int64_t>(divisor)
                         : dividend / divisor;
  }
}

void close_lines(OpenLines* lines) { lines->close(); }

void restart_run(OpenLine* line, std::byte* start, const std::byte* bytes) {
  line->restart(start, bytes);
}

template <class Signature>
void* address_of(Signature* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

void* find_symbol(std::string_view name) {
  static const std::unordered_map<std::string_view, void*> symbols = {
      {helper::access, address_of(access_by_lane)},
      {helper::find, address_of(find)},
      {helper::shuffle, address_of(shuffle)},
      {helper::divide, address_of(divide)},
      {helper::close_lines, address_of(close_lines)},
      {helper::restart_run, address_of(restart_run)},
      {"memcpy", address_of(::memcpy)},
      {"memmove", address_of(::memmove)},
      {"memset", address_of(::memset)},
      {"fma", address_of<double(double, double, double)>(::fma)},
      {"fmaf", address_of(::fmaf)},
      {"floorf", address_of(::floorf)},
      {"ceilf", address_of(::ceilf)},
      {"truncf", address_of(::truncf)},
      {"rintf", address_of(::rintf)},
      {"roundevenf", address_of(::rintf)},
      {"fminf", address_of(::fminf)},
      {"fmaxf", address_of(::fmaxf)},
#if defined(__x86_64__)
      {"__extendhfsf2", address_of(__extendhfsf2)},
      {"__truncsfhf2", address_of(__truncsfhf2)},
#endif
  };
  const auto found = symbols.find(name);
  return found == symbols.end() ? nullptr : found->second;
}

}  // namespace metalloid::cpu
