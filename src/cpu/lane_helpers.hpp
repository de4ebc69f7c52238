// Work that compiled kernels hand back to be done lane by lane.
#pragma once

#include <string_view>

#include "cpu/abi.hpp"

namespace metalloid::cpu {

namespace helper {
// void (const Launch*, u32 site, u32 mask, LaneExchange*, byte* base, u64 size)
inline constexpr std::string_view access = "metalloid_access";
// void (const Launch*, LaneExchange*, u32 lanes): from addresses in `offsets` to `bases` and
// `sizes`
inline constexpr std::string_view find = "metalloid_find";
// void (LaneExchange*): `data` becomes the words of `data` that the words of `expected` choose
inline constexpr std::string_view shuffle = "metalloid_shuffle";
// void (LaneExchange*, u32 lanes, u32 is_signed): `bases` over `sizes`, into `bases`
inline constexpr std::string_view divide = "metalloid_divide";
// void (OpenLines*)
inline constexpr std::string_view close_lines = "metalloid_close_lines";
// void (OpenLine*, byte* start, const byte* bytes)
inline constexpr std::string_view restart_run = "metalloid_restart_run";
}  // namespace helper

// The address of a helper, or of one of the few C functions that LLVM's code may call. Null for
// any other name: a kernel cannot link to the host.
void* find_symbol(std::string_view name);

}  // namespace metalloid::cpu
