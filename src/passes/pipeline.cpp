#include "passes/pipeline.hpp"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

#include <cstdlib>

#include "common/error.hpp"

namespace metalloid::passes {

using namespace llvm;

namespace {

// It acts on the context while it lives.
class PassSkipper final : public OptPassGate {
 public:
  PassSkipper(LLVMContext& context, ArrayRef<StringRef> skipped)
      : context_(context), usual_(context.getOptPassGate()), skipped_(skipped) {
    context_.setOptPassGate(*this);
  }
  ~PassSkipper() override { context_.setOptPassGate(usual_); }
  PassSkipper(const PassSkipper&) = delete;
  PassSkipper& operator=(const PassSkipper&) = delete;

  bool isEnabled() const override { return !skipped_.empty(); }
  bool shouldRunPass(StringRef name, StringRef /*unit*/) const override {
    return !is_contained(skipped_, name);
  }

 private:
  LLVMContext& context_;
  OptPassGate& usual_;
  ArrayRef<StringRef> skipped_;
};

}  // namespace

struct PassRunner::Managers {
  explicit Managers(TargetMachine* machine) : builder(machine, tuning()) {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graphs);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  }

  // Lanes are threads here, so LLVM's vectorisers have nothing to add.
  static PipelineTuningOptions tuning() {
    PipelineTuningOptions options;
    options.LoopVectorization = options.SLPVectorization = options.LoopInterleaving = false;
    return options;
  }

  template <class Manager, class Unit, class Analyses>
  void run(Unit& unit, Analyses& analyses, StringRef pipeline) {
    Manager manager;
    if (Error error = builder.parsePassPipeline(manager, pipeline)) {
      throw Fault(ErrorKind::internal, toString(std::move(error)));
    }
    manager.run(unit, analyses);
    loops.clear();
    functions.clear();
    call_graphs.clear();
    modules.clear();
  }

  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager call_graphs;
  ModuleAnalysisManager modules;
};

PassRunner::PassRunner(TargetMachine* machine) : managers_(std::make_unique<Managers>(machine)) {}
PassRunner::~PassRunner() = default;

void PassRunner::run(Function& function, StringRef pipeline) {
  managers_->run<FunctionPassManager>(function, managers_->functions, pipeline);
}

void PassRunner::run(Module& module, StringRef pipeline) {
  managers_->run<ModulePassManager>(module, managers_->modules, pipeline);
}

std::string generate_code(TargetMachine& machine, Module& module, CodeForm form,
                          const PassNames& skipped) {
  const PassSkipper skipper(module.getContext(), skipped);
  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager manager;
  const auto type =
      form == CodeForm::object ? CodeGenFileType::ObjectFile : CodeGenFileType::AssemblyFile;
  if (machine.addPassesToEmitFile(manager, stream, nullptr, type)) {
    throw Fault(ErrorKind::internal, "LLVM cannot generate code for this target");
  }
  manager.run(module);
  return std::string(code);
}

void verify(const Function& function, StringRef stage) {
  static const bool dump = std::getenv("METALLOID_DUMP_IR") != nullptr;
  if (dump) errs() << "; ---- after " << stage << "\n" << function << "\n";
  std::string problems;
  raw_string_ostream stream(problems);
  if (verifyFunction(function, &stream)) {
    throw Fault(ErrorKind::internal,
                "invalid IR after " + stage.str() + ": " + problems.substr(0, 1000));
  }
}

}  // namespace metalloid::passes
