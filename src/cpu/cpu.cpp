#include "cpu/cpu.hpp"

#include <fstream>

#include "backend/specialise.hpp"
#include "cpu/pipeline.hpp"
#include "cpu/target.hpp"
#include "cpu/thread_pool.hpp"

namespace metalloid::cpu {
namespace {

std::string processor_name() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class Device final : public backend::HostDevice {
 public:
  Device() : HostDevice({"cpu", processor_name(), host_target().name, 0, thread_count(), true}) {}

  std::shared_ptr<backend::Pipeline> compile(std::shared_ptr<const KernelModule> kernel) override {
    return std::make_shared<Pipeline>(std::move(kernel));
  }
};

}  // namespace

std::shared_ptr<backend::Device> open_device() { return std::make_shared<Device>(); }

std::string assembly(const KernelModule& kernel) {
  return compile(kernel, {backend::typical_specialisation(kernel.info), false, GridSize::large},
                 host_target(), true)
      .code;
}

}  // namespace metalloid::cpu
