#include "array/fusion/program.hpp"

#include <algorithm>
#include <unordered_map>

#include "array/graph/checks.hpp"

namespace metalloid::core {
namespace {

constexpr const char* part_names[] = {"depth", "row", "column"};

bool has_strides(const Slot& slot) {
  return slot.pattern != Pattern::dense && slot.pattern != Pattern::table;
}
bool is_narrow_float(Dtype dtype) { return dtype == float16 || dtype == bfloat16; }

class Generator {
 public:
  explicit Generator(const Program& program) : program_(program) {}

  Kernel kernel() const {
    const LoopText loop = program_.loop.spell(program_.loop);
    const std::string work = operation_names() + loop.ending;
    const std::string title = work.empty() ? "fused_copy" : "fused" + work;
    return {
        join({loop.includes, "#include \"array_loops.h\"\n#include \"array_ops.h\"\n\n",
              arguments(), results(), "kernel void ", title, "(\n    constant Arguments& args,\n",
              parameters(), loop.parameters, ") {\n", compute(), store(), loop.body, "}\n"}),
        title};
  }

 private:
  // The first few kinds, by which people tell kernels apart in a profile.
  std::string operation_names() const {
    constexpr size_t most = 4;
    std::vector<Op> named;
    for (const Instruction& instruction : program_.instructions) {
      const Op op = instruction.op;
      if (op == Op::read || op == Op::constant || op == Op::locate) continue;
      if (std::ranges::count(named, op) != 0) continue;
      named.insert(op == Op::product ? named.begin() : named.end(), op);
    }
    std::string text;
    for (size_t i = 0; i < std::min(named.size(), most); ++i) {
      text += join({"_", named[i] == Op::product ? "matmul" : name_of(named[i])});
    }
    return named.size() > most ? text + "_etc" : text;
  }

  std::string name(size_t slot) const {
    constexpr const char* prefixes[] = {"in", "out", "counter"};
    return join({prefixes[program_.slots[slot].use], slot});
  }

  const char* type_of(uint8_t value) const {
    return metal_name(program_.instructions[value].dtype);
  }

  // Expression::launch packs them in this order.
  std::string arguments() const {
    std::string text = "struct Arguments {\n  mld::Extents extents;\n";
    int rank = 0;
    for (size_t part = 0; part < 3; ++part) {
      rank += program_.ranks[part];
      if (program_.ranks[part] < 2) continue;
      text +=
          join({"  mld::Divisor ", part_names[part], "_axes[", program_.ranks[part] - 1, "];\n"});
    }
    for (size_t slot = 0; slot < program_.slots.size(); ++slot) {
      if (has_strides(program_.slots[slot]))
        text += join({"  long ", name(slot), "_strides[", rank, "];\n"});
    }
    for (const Instruction& instruction : program_.instructions) {
      if (instruction.op == Op::constant)
        text += join({"  ulong constant", instruction.source, ";\n"});
    }
    return text + "};\n\n";
  }

  std::string results() const {
    if (program_.results.size() == 1) return "";
    std::string text = "struct Results {\n";
    for (size_t i = 0; i < program_.results.size(); ++i) {
      text += join({"  ", type_of(program_.results[i]), " result", i, ";\n"});
    }
    return text + "};\n\n";
  }

  std::string parameters() const {
    std::string text;
    for (size_t i = 0; i < program_.slots.size(); ++i) {
      const Slot& slot = program_.slots[i];
      if (slot.use == Slot::counter) continue;
      text += join({"    device ", slot.use == Slot::input ? "const " : "", metal_name(slot.dtype),
                    "* ", name(i), ",\n"});
    }
    return text;
  }

  // Splits each part of the place into the coordinates of its axes.
  std::string coordinates(bool for_outputs) const {
    const auto needs_them = [&](const Slot& slot) {
      return has_strides(slot) && (slot.use == Slot::output) == for_outputs;
    };
    if (std::ranges::none_of(program_.slots, needs_them)) return "";
    std::string text;
    for (size_t part = 0; part < 3; ++part) {
      const char* const word = part_names[part];
      const int rank = program_.ranks[part];
      if (rank == 0) continue;
      const char* const type = rank == 1 || program_.is_wide ? "ulong" : "uint";
      text += join({"    ", type, " ", word, "0 = ", type, "(at.", word, ");\n"});
      for (int axis = rank - 1; axis > 0; --axis) {
        text += join({"    const long ", word, axis, " = mld::peel(", word, "0, args.", word,
                      "_axes[", axis - 1, "]);\n"});
      }
    }
    return text;
  }

  std::string offset(size_t slot) const {
    const Pattern pattern = program_.slots[slot].pattern;
    if (pattern == Pattern::dense) return "at.index";
    std::string text;
    int stride = 0;
    for (size_t part = 0; part < (pattern == Pattern::strided ? 3 : 2); ++part) {
      for (int axis = 0; axis < program_.ranks[part]; ++axis) {
        text += join({stride == 0 ? "" : " + ", part_names[part], axis, " * args.", name(slot),
                      "_strides[", stride, "]"});
        ++stride;
      }
    }
    return pattern == Pattern::unit ? text + " + column0" : text;
  }

  std::string operation(const Instruction& instruction) const {
    const char* const type = metal_name(instruction.dtype);
    switch (instruction.op) {
      case Op::read:
        return join({name(instruction.source), "[", offset(instruction.source), "]"});
      case Op::iota:
        return join({type, "(", offset(instruction.source), ")"});
      case Op::constant:
        return join({"mld::from_bits<", type, ">(args.constant", instruction.source, ")"});
      case Op::product:
        return join({type, "(sum)"});
      case Op::take:
        return join({"mld::take(", name(instruction.source), ", v", instruction.operands[0], ")"});
      default:
        break;
    }
    // Each result is rounded to its dtype, so that no value depends on what was fused.
    std::string text;
    for (const char* letter = pattern_of(instruction.op); *letter; ++letter) {
      if (*letter != '$') {
        text += *letter;
        continue;
      }
      const uint8_t operand = instruction.operands[*++letter - '0'];
      const bool widens =
          is_narrow_float(program_.instructions[operand].dtype) && instruction.op != Op::select;
      text += widens ? join({"float(v", operand, ")"}) : join({"v", operand});
    }
    if (instruction.op != Op::cast)
      return instruction.dtype == float32 ? text : join({type, "(", text, ")"});
    return is_narrow_float(instruction.dtype) ? join({type, "(float(", text, "))"})
                                              : join({type, "(", text, ")"});
  }

  std::string compute() const {
    const bool takes_sum =
        std::ranges::count(program_.instructions, Op::product, &Instruction::op) != 0;
    std::string text = join({"  auto compute = [&](mld::Place at", takes_sum ? ", float sum" : "",
                             ") {\n", coordinates(false)});
    for (size_t i = 0; i < program_.instructions.size(); ++i) {
      text += join(
          {"    const ", type_of(i), " v", i, " = ", operation(program_.instructions[i]), ";\n"});
    }
    std::string values;
    for (const uint8_t result : program_.results)
      values += join({values.empty() ? "v" : ", v", result});
    return join({text, "    return ",
                 program_.results.size() == 1 ? values : "Results{" + values + "}", ";\n  };\n"});
  }

  std::string store() const {
    std::string text;
    size_t result = 0;
    for (size_t i = 0; i < program_.slots.size(); ++i) {
      if (program_.slots[i].use != Slot::output) continue;
      text += join({"    ", name(i), "[", offset(i), "] = ",
                    program_.results.size() == 1
                        ? join({metal_name(program_.slots[i].dtype), "(value)"})
                        : join({"value.result", result++}),
                    ";\n"});
    }
    if (text.empty()) return text;
    return join(
        {"  auto store = [&](mld::Place at, auto value) {\n", coordinates(true), text, "  };\n"});
  }

  const Program& program_;
};

template <class... Fields>
void append(std::string& key, const Fields&... fields) {
  static_assert((std::has_unique_object_representations_v<Fields> && ...));
  (key.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
}

}  // namespace

Kernel kernel_for(const Program& program) {
  static auto& kernels = *new std::unordered_map<std::string, Kernel>;
  static auto& key = *new std::string;
  const auto& [spell, sum_dtype, has_depth, has_index, options] = program.loop;
  key.clear();
  append(key, program.slots.size(), program.instructions.size(), program.is_wide, program.ranks,
         spell, sum_dtype, has_depth, has_index, options);
  for (const auto& [use, dtype, pattern] : program.slots) append(key, use, dtype, pattern);
  for (const auto& [op, dtype, operand_count, source, operands] : program.instructions) {
    append(key, op, dtype, operand_count, source, operands);
  }
  key.append(program.results.begin(), program.results.end());
  if (const auto known = kernels.find(key); known != kernels.end()) return known->second;
  return kernels.emplace(key, Generator(program).kernel()).first->second;
}

}  // namespace metalloid::core
