// Runs LLVM's own passes and code generators.
#pragma once

#include <llvm/IR/Module.h>

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class TargetMachine;
}

namespace metalloid::passes {

// Takes pipelines as `opt -passes=` does. Nothing is remembered about the IR between runs.
class PassRunner {
 public:
  explicit PassRunner(llvm::TargetMachine* machine = nullptr);
  ~PassRunner();

  void run(llvm::Function& function, llvm::StringRef pipeline);
  void run(llvm::Module& module, llvm::StringRef pipeline);

 private:
  struct Managers;
  std::unique_ptr<Managers> managers_;
};

enum class CodeForm { assembly, object };

// `skipped` names optional passes as LLVM's command line does.
using PassNames = std::vector<llvm::StringRef>;
std::string generate_code(llvm::TargetMachine& machine, llvm::Module& module, CodeForm form,
                          const PassNames& skipped);

// Throws an internal Fault for invalid IR, which LLVM would otherwise crash on or miscompile.
// With METALLOID_DUMP_IR set, also prints the function to standard error.
void verify(const llvm::Function& function, llvm::StringRef stage);

}  // namespace metalloid::passes
