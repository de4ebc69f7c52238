#include "cli/compiler_flags.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "cli/commands.hpp"
#include "cli/words.hpp"

namespace metalloid::cli {
namespace {

// Flags about Apple's targets, tools and debug information, and about optimisation, which is
// always on. A star matches any ending.
constexpr auto ignored_flags = std::to_array<std::string_view>({
    "-c",
    "-O*",
    "-g",
    "-g0",
    "-g1",
    "-g2",
    "-g3",
    "-gline-tables-only",
    "-MO",
    "-MD",
    "-MMD",
    "-frecord-sources*",
    "-fmodules*",
    "-fno-modules",
    "-fmodule-map-file=*",
    "-fimplicit-module-maps",
    "-fno-implicit-module-maps",
    "-fmax-total-threads-per-threadgroup=*",
    "-ftexture-write-rounding-mode=*",
    "-fpreserve-invariance",
    "-fcolor-diagnostics",
    "-fno-color-diagnostics",
    "-fdiagnostics-*",
    "-fmessage-length=*",
    "-ferror-limit=*",
    "-mmacos*",
    "-mios*",
    "-mtargetos=*",
    "--target=*",
    "--sysroot=*",
    "-xmetal",
});
constexpr auto ignored_flags_with_value =
    std::to_array<std::string_view>({"-x", "-target", "-arch", "-gpu-family", "-isysroot", "-sdk"});

bool matches(std::string_view pattern, std::string_view word) {
  if (!pattern.ends_with('*')) return word == pattern;
  return word.starts_with(pattern.substr(0, pattern.size() - 1));
}

// "metal3.1" is 310.
uint32_t language_version(std::string_view name) {
  std::string_view rest = name;
  for (const std::string_view platform : {"macos-", "osx-", "ios-"}) {
    if (rest.starts_with(platform)) rest.remove_prefix(platform.size());
  }
  constexpr auto versions =
      std::to_array<uint32_t>({100, 110, 120, 200, 210, 220, 230, 240, 300, 310, 320, 400, 410});
  for (const uint32_t version : versions) {
    if (rest == "metal" + std::to_string(version / 100) + "." + std::to_string(version / 10 % 10)) {
      return version;
    }
  }
  throw UsageError("-std=" + std::string(name) + " is not a version of Metal, such as metal3.2");
}

mld_math_mode math_mode(const std::string& name) {
  if (name == "fast") return MLD_MATH_FAST;
  if (name == "relaxed") return MLD_MATH_RELAXED;
  if (name == "safe") return MLD_MATH_SAFE;
  throw UsageError("-fmetal-math-mode takes fast, relaxed or safe, not '" + name + "'");
}

class FlagReader {
 public:
  explicit FlagReader(const std::vector<std::string>& words) : words_(words) {}

  // Returns the words that are not compiler flags.
  std::vector<std::string> read(MLD::CompileOptions& options) {
    std::vector<std::string> others;
    bool ended = false;
    for (; position_ < words_.size(); ++position_) {
      ended |= word() == "--";
      if (!ended && (read_preprocessor_flag(options) || read_language_flag(options) || skip())) {
        continue;
      }
      if (const auto file = ended ? std::nullopt : value_of("-MF")) {
        others.insert(others.end(), {"--dependency-file", *file});
        continue;
      }
      if (!ended) refuse_if_flag();
      others.push_back(word());
    }
    return others;
  }

 private:
  const std::string& word() const { return words_[position_]; }

  // "-Idir" or "-I dir", and "-std=x" for a flag that ends in "=".
  std::optional<std::string> value_of(std::string_view flag) {
    if (!word().starts_with(flag)) return std::nullopt;
    if (word().size() > flag.size() || flag.ends_with('=')) return word().substr(flag.size());
    if (position_ + 1 == words_.size()) throw UsageError(word() + " needs a value");
    return words_[++position_];
  }

  bool read_preprocessor_flag(MLD::CompileOptions& options) {
    for (const std::string_view flag : {"-I", "-isystem", "-iquote"}) {
      if (const auto folder = value_of(flag)) {
        options.include_dirs.push_back(*folder);
        return true;
      }
    }
    if (const auto define = value_of("-D")) {
      options.defines.push_back(*define);
    } else if (const auto name = value_of("-U")) {
      std::erase_if(options.defines, [&](const std::string& each) {
        return each.substr(0, each.find_first_of("=(")) == *name;
      });
    } else {
      return false;
    }
    return true;
  }

  bool read_language_flag(MLD::CompileOptions& options) {
    if (word() == "-ffast-math" || word() == "-fno-fast-math") {
      options.precise_functions = word() == "-fno-fast-math";
      options.math_mode = options.precise_functions ? MLD_MATH_SAFE : MLD_MATH_FAST;
    } else if (const auto mode = value_of("-fmetal-math-mode=")) {
      options.math_mode = math_mode(*mode);
    } else if (const auto set = value_of("-fmetal-math-fp32-functions=")) {
      if (*set != "fast" && *set != "precise") {
        throw UsageError("-fmetal-math-fp32-functions takes fast or precise, not '" + *set + "'");
      }
      options.precise_functions = *set == "precise";
    } else if (const auto version = value_of(word().starts_with("--") ? "--std=" : "-std=")) {
      options.language_version = language_version(*version);
    } else if (const auto contract = value_of("-ffp-contract=")) {
      if (*contract != "off" && *contract != "on" && *contract != "fast") {
        throw UsageError("-ffp-contract takes off, on or fast, not '" + *contract + "'");
      }
      options.defines.push_back("__METALLOID_FP_CONTRACT=" + *contract);
    } else if (word() == "-fmetal-enable-logging") {
      options.logging = true;
    } else if (word() == "-w" || word().starts_with("-W")) {
      options.warning_flags.push_back(word());
    } else {
      return false;
    }
    return true;
  }

  bool skip() {
    const auto is_word = [&](std::string_view pattern) { return matches(pattern, word()); };
    if (std::any_of(ignored_flags_with_value.begin(), ignored_flags_with_value.end(), is_word)) {
      return value_of(word()).has_value();
    }
    return std::any_of(ignored_flags.begin(), ignored_flags.end(), is_word);
  }

  // CLI11 would read an unknown "-fsomething" as a row of one-letter flags.
  void refuse_if_flag() const {
    constexpr std::string_view not_compiler_flags = "-.0123456789hjo";
    if (word().size() > 1 && word()[0] == '-' && !parse_numbers(word()) &&
        not_compiler_flags.find(word()[1]) == std::string_view::npos) {
      throw UsageError("the flag " + word() + " is not supported");
    }
  }

  const std::vector<std::string>& words_;
  size_t position_ = 0;
};

}  // namespace

MLD::CompileOptions take_compiler_flags(std::vector<std::string>& words) {
  MLD::CompileOptions options;
  words = FlagReader(words).read(options);
  return options;
}

void check_compiler_flags(const MLD::CompileOptions& options) {
  if (options.defines.empty() && options.warning_flags.empty()) return;
  try {
    MLD::compile("", {}, options);
  } catch (const MLD::Error& error) {
    MLD::compile("");  // if this fails too, the flags are not to blame
    throw UsageError(error.what());
  }
}

}  // namespace metalloid::cli
