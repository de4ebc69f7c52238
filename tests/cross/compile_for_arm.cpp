// usage: metalloid-compile-for-arm KERNEL GRID(3) THREADGROUP(3), in the job's folder, which has
// kernel.metal.
#include <llvm/Support/TargetSelect.h>

#include <iostream>

#include "backend/specialise.hpp"
#include "cpu/target.hpp"
#include "frontend/frontend.hpp"
#include "job.hpp"

using namespace metalloid;

int main(int count, char** words) try {
  if (count != 8) throw std::invalid_argument("expected a kernel, a grid and a threadgroup");
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  const cpu::Target target = cpu::describe_target("aarch64-linux-gnu", "neoverse-n1", "");

  frontend::Options options;
  options.math_mode = frontend::MathMode::safe;
  options.precise_functions = true;
  const KernelModule kernel =
      frontend::parse(cross::read_file("kernel.metal"), "kernel.metal", options)
          ->build(words[1], {});
  backend::Dispatch dispatch;
  for (size_t axis = 0; axis < 3; ++axis) {
    dispatch.threads[axis] = std::stoul(words[2 + axis]);
    dispatch.threadgroup[axis] = std::stoul(words[5 + axis]);
  }
  // The code for a narrow edge serves every threadgroup.
  const cpu::Variant variant{backend::specialise(kernel.info, dispatch),
                             dispatch.threads[0] % dispatch.threadgroup[0] != 0,
                             cpu::GridSize::huge};
  const cross::Job job{cpu::compile(kernel, variant, target, false), dispatch.threads,
                       dispatch.threadgroup};
  std::string bytes;
  cache::encode(bytes, job);
  std::ofstream("job", std::ios::binary) << bytes;
  std::ofstream("kernel.o", std::ios::binary) << job.kernel.code;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
