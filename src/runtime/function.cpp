#include "runtime/function.hpp"

#include <algorithm>

#include "cache/profiler_files.hpp"
#include "cache/shared.hpp"
#include "common/scalar_bytes.hpp"
#include "cpu/cpu.hpp"
#include "cuda/cuda.hpp"
#include "runtime/checking.hpp"
#include "runtime/compile_ahead.hpp"
#include "runtime/device.hpp"
#include "runtime/error.hpp"
#include "runtime/library.hpp"
#include "runtime/print_ir.hpp"
#include "runtime/values.hpp"
#include "runtime/worker.hpp"

namespace metalloid::runtime {
namespace {

constexpr uint64_t max_constant_index = 65535;

void save_source_copies(const KernelModule& kernel, Unit& unit) {
  for (const auto& [file, text] : check::SourceText(source_files(unit)).by_file()) {
    cache::save_source_copy(kernel, file, text);
  }
}

struct Constants final : Object {
  void set(const char* name, uint64_t index, mld_scalar scalar, uint32_t lanes, const void* value) {
    const size_t size = size_t{scalar_bytes(static_cast<Scalar>(scalar))} * lanes;
    if (size == 0 || lanes > 4 || !value || (!name && index > max_constant_index)) {
      mistake = fmt::format(
          "function constant {} needs a scalar or vector value, and an index of at most {}",
          name ? fmt::format("'{}'", name) : fmt::to_string(index), max_constant_index);
      return;
    }
    const auto* bytes = static_cast<const uint8_t*>(value);
    frontend::ConstantValue constant{
        static_cast<uint32_t>(index), static_cast<Scalar>(scalar), lanes, {bytes, bytes + size}};
    if (name) constant.key = name;
    std::erase_if(values, [&](const auto& earlier) { return earlier.key == constant.key; });
    values.push_back(std::move(constant));
  }

  std::vector<frontend::ConstantValue> values;
  std::string mistake;  // setting a value cannot report one, so making a function does
};

uint32_t thread_limit(const KernelInfo& kernel, uint64_t wanted) {
  if (wanted > kernel.max_threads) {
    refuse("kernel '{}' allows {} threads in a threadgroup, but the pipeline asks for {}",
           kernel.name, kernel.max_threads, wanted);
  }
  return wanted == 0 ? kernel.max_threads : wanted;
}

std::string code(Function& function, mld_code_form form, const char* architecture) {
  const auto module = function.module();
  switch (form) {
    case MLD_CODE_IR:
      return print_ir(module->bitcode);
    case MLD_CODE_ASSEMBLY:
      return cpu::assembly(*module);
    case MLD_CODE_PTX:
      return architecture && *architecture ? cuda::ptx(*module, architecture) : cuda::ptx(*module);
  }
  refuse("{} is not a form of code", static_cast<int>(form));
}

}  // namespace

Function::Function(Device* device, std::shared_ptr<Unit> unit, std::string name,
                   std::vector<frontend::ConstantValue> values)
    : Object(device), unit_(std::move(unit)), name_(std::move(name)), values_(std::move(values)) {}

bool Function::logs() const { return unit_->source().options.logging; }

const ConstantsReflection& Function::constants() {
  const std::lock_guard lock(mutex_);
  if (!constants_) constants_.emplace(unit_->parsed().function_constants(name_));
  return *constants_;
}

std::shared_ptr<const KernelModule> Function::module() {
  const std::lock_guard lock(mutex_);
  if (!module_) {
    const meter::Nanoseconds start = meter::now();
    auto built = unit_->parsed().build(name_, values_);
    build_time_ = meter::Interval::since(start);
    if (cache::keeps_line_info()) save_source_copies(*built, *unit_);
    reflection_.emplace(built->info, built->info.max_threads);
    module_ = std::move(built);
  }
  return module_;
}

const mld_kernel_info& Function::info() {
  module();
  return reflection_->info();
}

std::optional<meter::Interval> Function::take_build_time() {
  const std::lock_guard lock(mutex_);
  return std::exchange(build_time_, std::nullopt);
}

Pipeline::Pipeline(Device& device, Function& function, uint64_t max_threads, bool checked)
    : Object(&device),
      module_(function.module()),
      reflection_(kernel(), thread_limit(kernel(), max_threads)),
      logs_(function.logs()) {
  if (kernel().static_threadgroup_bytes > max_threadgroup_bytes) {
    fail(MLD_ERROR_COMPILE,
         "{}:{}: kernel '{}' declares {} bytes of threadgroup memory, but the limit is {}",
         kernel().file, kernel().line, kernel().name, kernel().static_threadgroup_bytes,
         max_threadgroup_bytes);
  }
  for (const Argument& argument : kernel().arguments) {
    if (argument.used && argument.space != ArgumentSpace::threadgroup && !argument.holds_shapes) {
      buffer_arguments_.at(argument.index) = &argument;
    }
  }
  if (checked || (device.is_host() && checking_is_on())) {
    checker_ = new_checker(*module_, function.unit());
  }
  meter_.emplace(kernel().name, checker_ ? "checker" : device.id());
  if (const auto time = function.take_build_time())
    meter_->compiled(meter::Stage::front_end, *time);
  // Pipelines of one kernel share its machine code, and so the compiling of it.
  static cache::Shared<backend::Pipeline> alive;
  backend_ = alive.get(cache::key_of("pipeline", reinterpret_cast<uintptr_t>(&device), *module_),
                       [&] { return device.backend().compile(module_); });
}

}  // namespace metalloid::runtime

using namespace metalloid::runtime;

mld_constants* mld_constants_new() { return make<Constants>().leak(); }

mld_constants* mld_constants_copy(const mld_constants* constants) {
  return lock_free<Constants>(constants, [](Constants& it) {
    auto copy = make<Constants>();
    copy->values = it.values;
    copy->mistake = it.mistake;
    return copy.leak();
  });
}

void mld_constants_clear(mld_constants* constants) {
  lock_free<Constants>(constants, [](Constants& it) {
    it.values.clear();
    it.mistake.clear();
  });
}

void mld_constants_set(mld_constants* constants, const char* name, uint64_t index,
                       mld_scalar scalar, uint32_t lanes, const void* value) {
  lock_free<Constants>(constants,
                       [&](Constants& it) { it.set(name, index, scalar, lanes, value); });
}

mld_function* mld_function_new(const mld_library* library, const char* name,
                               const mld_constants* constants, mld_error** error) {
  return guarded<Library>(library, error, [&](Library& it) {
    if (!name) refuse("a function needs a name, but it is null");
    std::vector<metalloid::frontend::ConstantValue> values;
    if (const Constants* given = as<Constants>(constants)) {
      if (!given->mistake.empty()) refuse("{}", given->mistake);
      values = given->values;
    }
    return make<Function>(it.device(), it.unit_of(name), name, std::move(values)).leak();
  });
}

const char* mld_function_name(const mld_function* function) {
  return lock_free<Function>(function, [](Function& it) { return it.name().c_str(); });
}

const mld_constant_info* const* mld_function_constants(const mld_function* function,
                                                       mld_error** error) {
  return guarded<Function>(function, error, [](Function& it) { return it.constants().list(); });
}

const mld_kernel_info* mld_function_get_info(const mld_function* function, mld_error** error) {
  return guarded<Function>(function, error, [](Function& it) { return &it.info(); });
}

mld_string* mld_function_copy_code(const mld_function* function, mld_code_form form,
                                   const char* architecture, mld_error** error) {
  return guarded<Function>(function, error, [&](Function& it) {
    return make<String>(code(it, form, architecture)).leak();
  });
}

mld_pipeline* mld_pipeline_new(mld_device* device, const mld_function* function,
                               uint64_t max_threads, mld_error** error) {
  return guarded<Device>(device, error, [&](Device& it) {
    Function* kernel = as<Function>(function);
    if (!kernel) refuse("a pipeline needs a function, but it is null");
    auto pipeline = make<Pipeline>(it, *kernel, max_threads);
    // Asynchronous creation has time to spare. A GPU's code depends on too much else to guess.
    if (it.is_host() && compile_workers().is_current()) compile_declared_size(*pipeline);
    return pipeline.leak();
  });
}

const mld_kernel_info* mld_pipeline_get_info(const mld_pipeline* pipeline) {
  return lock_free<Pipeline>(pipeline, [](Pipeline& it) { return &it.info(); });
}
