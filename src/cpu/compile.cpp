#include "cpu/compile.hpp"

#include <fmt/format.h>
#include <llvm/Target/TargetMachine.h>

#include "cache/profiler_files.hpp"
#include "common/error.hpp"
#include "common/guarded_call.hpp"
#include "cpu/bind_inputs.hpp"
#include "cpu/cut_long_blocks.hpp"
#include "cpu/group_loop.hpp"
#include "cpu/lane_helpers.hpp"
#include "cpu/long_chains.hpp"
#include "cpu/lower_arithmetic.hpp"
#include "cpu/lower_bfloat.hpp"
#include "cpu/place_matrices.hpp"
#include "cpu/place_private.hpp"
#include "cpu/retarget.hpp"
#include "cpu/split_inductions.hpp"
#include "cpu/widen.hpp"
#include "passes/canonical_cfg.hpp"
#include "passes/footprint.hpp"
#include "passes/line_info.hpp"
#include "passes/merge_accesses.hpp"
#include "passes/pipeline.hpp"

namespace metalloid::cpu {

using namespace llvm;

namespace {

constexpr uint64_t max_private_bytes_per_thread = 512 * 1024;

// While yields are still calls, loops are still loops and guards can be folded by ranges. Nothing
// is hoisted yet, since it would then have to be kept across them.
constexpr StringRef before_splitting =
    "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,jump-threading,"
    "correlated-propagation,loop(indvars),simplifycfg,early-cse,adce";

constexpr StringRef after_splitting =
    "sroa,simplifycfg,loop-mssa(loop-rotate,licm),instcombine<no-verify-fixpoint>,simplifycfg";

CompiledKernel run_steps(const KernelModule& kernel, const Variant& variant, const Target& target,
                         bool as_assembly) {
  const std::unique_ptr<TargetMachine> machine = target.new_machine();
  passes::PassRunner runner(machine.get());
  LLVMContext context;
  CompiledKernel compiled;

  passes::PreparedKernel prepared =
      passes::prepare(context, kernel, variant.specialisation, {.has_matrices = true});
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    compiled.written_buffers |= uint32_t{!prepared.objects[slot].read_only} << slot;
  }
  compiled.footprint = passes::find_footprint(prepared);
  const WavePlan plan = plan_waves(prepared, variant.narrow_edge, target.vector_floats);
  lower_bfloat(*prepared.entry);
  passes::merge_accesses(prepared);
  lower_arithmetic(*prepared.entry);
  compiled.threadgroup_variable_bytes = bind_inputs(prepared, plan);
  const uint64_t private_bytes = place_private_arrays(*prepared.entry, plan.width);
  if (private_bytes / plan.width > max_private_bytes_per_thread) {
    throw Fault(ErrorKind::compile,
                fmt::format("{}:{}: error: kernel '{}' needs {} bytes of private memory for each "
                            "thread, and the limit is {}",
                            kernel.info.file, kernel.info.line, kernel.info.name,
                            private_bytes / plan.width, max_private_bytes_per_thread));
  }
  passes::canonicalise_cfg(*prepared.entry);
  split_inductions(*prepared.entry, plan.width);
  uint64_t frame_bytes = place_matrices(*prepared.entry, private_bytes);
  passes::canonicalise_cfg(*prepared.entry);
  passes::verify(*prepared.entry, "binding inputs");

  Interior interior;
  if (may_have_interior(*prepared.entry)) {
    if (variant.grid == GridSize::small) {
      compiled.best_up_to = GridSize::small;
    } else {
      interior = find_interior(*prepared.entry, plan);
    }
  }
  const WideningOptions options{target.mask_registers, variant.grid == GridSize::huge};
  std::array<SplitWave, 2> waves{{{prepared.entry, {}}, {interior.wave, {}}}};
  const auto present = MutableArrayRef(waves).take_front(interior.wave ? 2 : 1);
  for (SplitWave& wave : present) {
    const WideWave wide =
        widen(*wave.function, prepared, plan, options, compiled.sites, frame_bytes);
    wave.function = wide.function;
    wave.by_rows = wide.by_rows;
    if (wide.runs.direction == Runs::Direction::none) continue;
    if (options.joins_stores) {
      compiled.runs = wide.runs;
    } else {
      compiled.best_up_to = GridSize::large;
    }
  }
  passes::strip_debug_info(*prepared.module, cache::keeps_line_info());
  retarget(*prepared.module, *machine);
  for (auto& [function, yields, by_rows] : present) {
    passes::verify(*function, "widening");
    runner.run(*function, before_splitting);
    yields = split_at_yields(*function, frame_bytes);
    compiled.frame_bytes =
        std::max(compiled.frame_bytes, yields.frame_bytes * (yields.any ? plan.waves : 1));
  }
  if (interior.test) runner.run(*interior.test, "early-cse,instcombine<no-verify-fixpoint>");
  Function& entry = *build_group_loop(waves[0], waves[1], interior, plan);
  passes::verify(entry, "splitting at barriers");
  tune_functions(*prepared.module, *machine);
  runner.run(entry, after_splitting);
  const passes::PassNames too_slow = ease_long_chains(entry);
  cut_long_blocks(entry);
  if (cache::keeps_line_info()) {
    passes::add_line_info(*prepared.module, kernel.info, passes::LineForm::tables,
                          [&](StringRef file) { return cache::source_copy_path(kernel, file); });
  }
  passes::verify(entry, "optimising");

  compiled.code = passes::generate_code(
      *machine, *prepared.module,
      as_assembly ? passes::CodeForm::assembly : passes::CodeForm::object, too_slow);
  compiled.entry_symbol = entry_symbol;
  compiled.looks_up_addresses = prepared.module->getFunction(helper::find) != nullptr;
  const auto [x, y, z] = variant.specialisation.group;
  compiled.needs_full_rows = plan.dense && plan.pitch != 0 && y * z > 1;
  return compiled;
}

}  // namespace

CompiledKernel compile(const KernelModule& kernel, const Variant& variant, const Target& target,
                       bool as_assembly) {
  return guarded_result(kernel.info.file,
                        [&] { return run_steps(kernel, variant, target, as_assembly); });
}

}  // namespace metalloid::cpu
