// The flags of `xcrun metal`. They follow Clang's conventions, which CLI11 cannot express.
#pragma once

#include <metalloid/library.hpp>
#include <string>
#include <vector>

namespace metalloid::cli {

inline constexpr const char* compiler_flags_help = R"(Compiler flags, as for xcrun metal:
  -I DIR, -D NAME[=VALUE], -U NAME, -std=metalX.Y, -W..., -w, -ffast-math, -fno-fast-math,
  -fmetal-math-mode=fast|relaxed|safe, -fmetal-math-fp32-functions=fast|precise,
  -fmetal-enable-logging. Those that change nothing here (-c, -O2, -g, ...) are accepted.)";

// Removes the compiler's flags from `words`, and returns what they ask for.
MLD::CompileOptions take_compiler_flags(std::vector<std::string>& words);

// Throws UsageError if the compiler would refuse them whatever the source.
void check_compiler_flags(const MLD::CompileOptions& options);

}  // namespace metalloid::cli
