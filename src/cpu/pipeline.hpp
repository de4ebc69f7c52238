// A kernel on the CPU: compiles a variant for each kind of dispatch, and runs it.
#pragma once

#include <map>
#include <mutex>

#include "backend/host_device.hpp"
#include "cpu/compile.hpp"
#include "cpu/loaded_code.hpp"
#include "meter/kernel_meter.hpp"

namespace metalloid::cpu {

class Pipeline final : public backend::HostPipeline {
 public:
  explicit Pipeline(std::shared_ptr<const KernelModule> kernel);
  void get_ready(const backend::Dispatch& dispatch) override { choose_code(dispatch); }
  void run(const backend::Dispatch& dispatch) override;

 private:
  struct Code {
    Code(CompiledKernel kernel, const std::string& name);
    CompiledKernel compiled;
    LoadedCode loaded;
    std::atomic<float> group_nanoseconds = 0;
  };

  // Compiling one variant holds up neither the others nor their launches.
  struct Slot {
    std::mutex compiling;
    std::unique_ptr<Code> code;  // set under both mutexes
  };

  // `edge` is for the last threadgroup of each row, and null if `body` serves that too.
  struct Choice {
    Code& body;
    Code* edge;
  };

  Choice choose_code(const backend::Dispatch& dispatch);
  Code& body_for(const Specialisation& specialisation, GridSize grid);
  Code& code_for(const Variant& variant);
  void run_code(Choice choice, const backend::Dispatch& dispatch) const;
  void run_columns(Code& code, const backend::Dispatch& dispatch, Launch& launch, uint32_t first_x,
                   uint32_t end_x) const;

  std::shared_ptr<const KernelModule> kernel_;
  meter::KernelMeter meter_;
  std::mutex mutex_;
  std::map<Variant, Slot> variants_;
};

}  // namespace metalloid::cpu
