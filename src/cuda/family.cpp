#include "cuda/family.hpp"

#include <fmt/format.h>

#include "cache/profiler_files.hpp"
#include "cache/store.hpp"
#include "common/error.hpp"

namespace metalloid::cuda {
namespace {

// Past this many, a dispatch makes do with a member that relies on less, or else on nothing.
constexpr size_t max_members = 3;

// Hopper lets a block have this much, but only on request.
Status allow_all_shared_memory(FunctionHandle function) {
  constexpr int most_bytes = 227 * 1024;
  int used = 0;
  const Status status =
      driver().get_function_attribute(&used, FunctionAttribute::static_shared_bytes, function);
  if (status != Status::success) return status;
  return driver().set_function_attribute(function, FunctionAttribute::max_dynamic_shared_bytes,
                                         most_bytes - used);
}

}  // namespace

Variant::Variant(Context& context, std::string name, const VariantKey& key, CompiledKernel code)
    : context_(context), name_(std::move(name)), key_(key), code_(std::move(code)) {
  std::array<char, 2048> log{};
  std::array options{JitOption::error_log, JitOption::error_log_bytes, JitOption::line_info};
  std::array<void*, 3> values{log.data(), reinterpret_cast<void*>(log.size() - 1),
                              reinterpret_cast<void*>(1)};
  const unsigned option_count = cache::keeps_line_info() ? 3 : 2;
  Status status = driver().load_module(&module_, code_.ptx.c_str(), option_count, options.data(),
                                       values.data());
  if (status == Status::success) {
    status = driver().get_function(&function_, module_, code_.symbol.c_str());
    if (status == Status::success && code_.takes(Parameter::Kind::bulk_memory)) {
      status = allow_all_shared_memory(function_);
    }
    if (status != Status::success) driver().unload_module(module_);
  }
  if (status != Status::success) {
    throw Fault(status == Status::out_of_memory ? ErrorKind::out_of_memory : ErrorKind::device,
                fmt::format("cannot load kernel '{}' on the GPU: {}{}{}", name_, describe(status),
                            log.front() ? "\n" : "", log.data()));
  }
  std::string().swap(code_.ptx);
}

Variant::~Variant() {
  context_.release([&](const Driver& cuda) { cuda.unload_module(module_); });
}

std::shared_ptr<const Variant> Family::variant_for(const backend::Dispatch& dispatch) {
  if (!prover_) return make_first(dispatch);
  const Proofs proofs = prover_->prove(dispatch);
  std::shared_ptr<const Variant> best;
  for (const auto& member : members_) {
    const Proofs needed = member->key().proofs;
    if (needed == proofs) return member;
    if (proofs.includes(needed) && (!best || needed.includes(best->key().proofs))) best = member;
  }
  if (members_.size() < max_members) return make(proofs, meter::now());
  return best ? best : make({}, meter::now());
}

// The proofs choose the code, and compiling yields the means to them. One compile serves for both.
std::shared_ptr<const Variant> Family::make_first(const backend::Dispatch& dispatch) {
  const meter::Nanoseconds start = meter::now();
  Proofs proofs;
  auto prove_with = [&](BoundsProgram program) {
    return proofs = prover_.emplace(std::move(program)).prove(dispatch);
  };
  const cache::Key key = cache::key_of("bounds", kernel_, key_, target_);
  if (auto stored = cache::get<BoundsProgram>(key))
    return make(prove_with(std::move(*stored)), start);
  CompiledKernel code = compile_variant(kernel_, key_, target_, [&](BoundsProgram traced) {
    cache::put(key, traced);
    return prove_with(std::move(traced));
  });
  return make(proofs, start, std::move(code));
}

std::shared_ptr<const Variant> Family::make(Proofs proofs, meter::Nanoseconds start,
                                            std::optional<CompiledKernel> ready) {
  VariantKey key = key_;
  key.proofs = proofs;
  CompiledKernel code = cache::get_or_make(
      cache::key_of("ptx", kernel_, key, target_, cache::profiler_folder()),
      [&] { return ready ? std::move(*ready) : compile_variant(kernel_, key, target_); });
  members_.push_back(std::make_shared<Variant>(context_, kernel_.info.name, key, std::move(code)));
  meter_.compiled(meter::Stage::machine_code, meter::Interval::since(start));
  return members_.back();
}

}  // namespace metalloid::cuda
