// The steps from a kernel's module to PTX, in order.
#include <fmt/format.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "cache/profiler_files.hpp"
#include "common/error.hpp"
#include "common/guarded_call.hpp"
#include "cuda/bounds/trace.hpp"
#include "cuda/codegen/accesses.hpp"
#include "cuda/codegen/address_table.hpp"
#include "cuda/codegen/arithmetic.hpp"
#include "cuda/codegen/buffer_use.hpp"
#include "cuda/codegen/direct_copies.hpp"
#include "cuda/codegen/fit_vectors.hpp"
#include "cuda/codegen/group_guards.hpp"
#include "cuda/codegen/inputs.hpp"
#include "cuda/codegen/predicated.hpp"
#include "cuda/codegen/simd.hpp"
#include "cuda/codegen/version_loops.hpp"
#include "cuda/matrices/matrices.hpp"
#include "cuda/matrices/partial_warps.hpp"
#include "passes/footprint.hpp"
#include "passes/join_threads.hpp"
#include "passes/line_info.hpp"
#include "passes/lockstep.hpp"
#include "passes/long_chains.hpp"
#include "passes/merge_accesses.hpp"
#include "passes/pipeline.hpp"
#include "passes/primitive_calls.hpp"

namespace metalloid::cuda {
namespace {

using namespace llvm;

// Enough to fold the guards that ranges can prove, before the real optimisation.
constexpr StringRef guard_folding =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm,loop-rotate),"
    "loop(indvars),correlated-propagation,instcombine<no-verify-fixpoint>,loop-simplify";
constexpr StringRef clean_up = "early-cse<memssa>,instcombine<no-verify-fixpoint>";

std::unique_ptr<TargetMachine> make_machine(Target target, bool for_hopper_alone) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const llvm::Target* nvptx = TargetRegistry::lookupTarget(triple, problem);
  if (!nvptx) throw Fault(ErrorKind::internal, problem);
  const uint32_t version =
      for_hopper_alone ? target.ptx_version : std::min(target.ptx_version, Target().ptx_version);
  return std::unique_ptr<TargetMachine>(nvptx->createTargetMachine(
      triple, fmt::format("sm_{}{}", target.architecture, for_hopper_alone ? "a" : ""),
      fmt::format("+ptx{}", version), TargetOptions(), std::nullopt, std::nullopt,
      CodeGenOptLevel::Aggressive));
}

// Profilers show this name. The prefix keeps it clear of PTX's own words, and of leading digits.
std::string symbol_for(const std::string& name) {
  std::string symbol = "metal_" + name.substr(0, 200);
  std::ranges::replace_if(symbol, [](char letter) { return !isAlnum(letter); }, '_');
  return symbol;
}

// What the source calls its variables need not be valid in PTX.
void adopt_module(Module& module, const TargetMachine& machine) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  module.setModuleIdentifier("kernel");
  module.setSourceFileName("kernel");
  for (GlobalVariable& global : module.globals()) {
    global.setName("variable");
    global.setComdat(nullptr);
  }
}

// Left to itself, LLVM prints its warnings and ends the process on an error.
void collect_errors(LLVMContext& context, std::string& errors) {
  auto handle = [](const DiagnosticInfo* diagnostic, void* text) {
    if (diagnostic->getSeverity() != DS_Error) return;
    raw_string_ostream stream(*static_cast<std::string*>(text));
    DiagnosticPrinterRawOStream printer(stream);
    diagnostic->print(printer);
  };
  context.setDiagnosticHandlerCallBack(handle, &errors);
}

void drop_offsets(Function& function) {
  for (CallInst* offset : calls_to(function, Primitive::buffer_offset)) {
    replace(*offset, ConstantInt::get(offset->getType(), 0));
  }
}

// Joined stores that are not one vector would be slower than before.
unsigned join_if_worthwhile(passes::PreparedKernel& kernel, const VariantKey& key) {
  auto suits = [&](uint32_t slot) {
    return kernel.objects[slot].read_only || key.buffers[slot].alignment == max_vector_bytes;
  };
  if (!key.has_large_grid || !all_of(seq(buffer_slots), suits)) return 1;
  const unsigned count = passes::count_joinable_threads(kernel);
  if (count > 1) passes::join_threads(kernel, count);
  return count;
}

// A pinned prefetch keeps its guard. As a plain load it would become ld.nc, which ptxas sinks.
void drop_proved_guards(const passes::PreparedKernel& kernel, Proofs proofs) {
  for (CallInst* call : access_calls(*kernel.entry)) {
    passes::Access access = *passes::Access::match(call);
    const auto slot = buffer_slot_of(access.base);
    if (!slot || !(proofs.in_range >> *slot & 1)) continue;
    if (kernel.objects[*slot].read_only && access.is_simple() && !access.invariant) continue;
    IRBuilder<> builder(call);
    access.size = builder.getInt64(UINT64_MAX);
    replace(*call, access.emit(builder));
  }
}

std::string describe(Proofs proofs) {
  return fmt::format("// Buffers proved in range: {:#x}. With vectors proved aligned: {:#x}.\n",
                     proofs.in_range, proofs.aligned);
}

void keep_lockstep(const passes::PreparedKernel& kernel) {
  for (Instruction* point : passes::find_lockstep_points(kernel)) {
    IRBuilder<> builder(point);
    passes::emit_primitive(builder, Primitive::simdgroup_barrier, builder.getInt32(0));
  }
}

void optimise(Function& kernel, TargetMachine& machine) {
  passes::PassRunner runner(&machine);
  runner.run(kernel, guard_folding);
  version_loops(kernel);
  fold_known_predicates(kernel);
  runner.run(*kernel.getParent(), "default<O3>");
  if (fold_known_predicates(kernel)) runner.run(kernel, clean_up);
  fold_known_predicates(kernel);
}

// Straight-line strength reduction compares each step of a chain with all before it.
passes::PassNames too_slow_for(Function& kernel) {
  constexpr unsigned max_chain = 80;
  if (passes::ends_of_chains(kernel, max_chain + 1).empty()) return {};
  return {"slsr"};
}

CompiledKernel run_steps(const KernelModule& kernel, VariantKey key, Target target,
                         const ProofSource& prove) {
  std::string errors;
  LLVMContext context;
  collect_errors(context, errors);
  const bool matrices = has_matrices(key.common, target);
  passes::PreparedKernel prepared =
      passes::prepare(context, kernel, key.common,
                      {.has_approx = true,
                       .has_matrices = true,
                       .has_bulk_products = matrices && target.ptx_version == bulk_ptx_version});
  CompiledKernel compiled;
  const Proofs given =
      std::exchange(key.proofs, {});  // they are of the accesses in their last form
  compiled.footprint = passes::find_footprint(prepared);
  const bool multiplies = matrices && !calls_to(*prepared.entry, Primitive::matrix_product).empty();
  Function& entry = *prepared.entry;
  auto machine = make_machine(target, false);
  adopt_module(*prepared.module, *machine);
  if (!key.has_offsets) drop_offsets(entry);
  const bool observes = observes_addresses(entry);
  Parameters parameters(entry);
  const auto [order, for_hopper_alone] = lower_matrices(prepared, key, target, parameters);
  if (for_hopper_alone) machine = make_machine(target, true);
  compiled.symbol = symbol_for(kernel.info.name);
  compiled.may_join_threads = passes::may_join_threads(prepared);
  compiled.joined_threads = join_if_worthwhile(prepared, key);
  key.common = prepared.specialisation;
  passes::merge_accesses(prepared);

  compiled.buffers = find_buffer_uses(prepared, key);
  for (BufferUse& use : compiled.buffers) {
    use.reread &= compiled.joined_threads == 1;  // the only loop is then over threads
  }
  fit_vectors(prepared, key, compiled.buffers);
  const bool shares_guards = compiled.joined_threads > 1;
  key.proofs =
      prove ? prove(shares_guards ? BoundsProgram{} : trace_bounds(entry, key, compiled.buffers))
            : given;
  drop_proved_guards(prepared, key.proofs);
  keep_lockstep(prepared);
  const MemberMasks masks = find_member_masks(prepared);
  call_for_products(entry, masks, order, target);
  lower_simd(entry, masks, order, target);
  passes::verify(entry, "lowering SIMD-group functions");

  lower_approximations(entry);
  group_guards(entry, key, compiled.buffers);
  compiled.write_sites = lower_accesses(prepared, key, compiled.buffers, parameters, observes);
  lower_finds(entry, parameters);
  passes::strip_debug_info(*prepared.module, cache::keeps_line_info());
  Function& function =
      *lower_inputs(entry, compiled.symbol, key, compiled.buffers, order, parameters, observes);
  // Otherwise ptxas saves registers for threads that will not come, and overlaps fewer loads.
  if (key.has_small_grid && compiled.reads_in_loops()) function.addFnAttr("nvvm.minctasm", "1");
  compiled.parameters = parameters.list();
  compiled.needs_address_table =
      is_contained(compiled.parameters, Parameter{Parameter::Kind::address_table});
  passes::verify(function, "lowering accesses");

  optimise(function, *machine);
  if (multiplies && target.architecture >= 80) make_direct_copies(function);
  lower_conversions(function);
  if (target.architecture >= 80) pair_conversions(function);
  lower_predicated_accesses(function);
  if (cache::keeps_line_info()) {
    passes::add_line_info(*prepared.module, kernel.info, passes::LineForm::directives,
                          [&](StringRef file) { return cache::source_copy_path(kernel, file); });
  }
  passes::verify(function, "optimising for NVIDIA");
  compiled.ptx = passes::generate_code(*machine, *prepared.module, passes::CodeForm::assembly,
                                       too_slow_for(function));
  compiled.ptx += describe(key.proofs);
  if (!errors.empty()) {
    throw Fault(ErrorKind::compile, fmt::format("kernel '{}' cannot be compiled for sm_{}: {}",
                                                kernel.info.name, target.architecture, errors));
  }
  return compiled;
}

}  // namespace

CompiledKernel compile_variant(const KernelModule& kernel, VariantKey key, Target target,
                               const ProofSource& prove) {
  return guarded_result(kernel.info.file, [&] { return run_steps(kernel, key, target, prove); });
}

}  // namespace metalloid::cuda
