#include "cpu/pipeline.hpp"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

#include "backend/metering.hpp"
#include "backend/read_only.hpp"
#include "backend/specialise.hpp"
#include "backend/write_fault.hpp"
#include "cache/profiler_files.hpp"
#include "cache/store.hpp"
#include "cpu/grid_runner.hpp"
#include "cpu/target.hpp"

namespace metalloid::cpu {

using backend::Dispatch;

namespace {

const std::atomic<bool> never_cancelled = false;

// Threads, from which on a grid's interior gets code of its own.
constexpr double large_grid_threads = 1 << 16;

GridSize size_of_grid(const KernelInfo& kernel, const Dispatch& dispatch) {
  const auto [width, height, depth] = dispatch.threads;
  if (1.0 * width * height * depth < large_grid_threads) return GridSize::small;
  uint64_t output_bytes = 0;
  for (const Argument& argument : kernel.arguments) {
    if (argument.space != ArgumentSpace::device || !argument.writable) continue;
    const backend::Binding& binding = dispatch.buffers[argument.index];
    if (binding.memory) output_bytes += binding.memory->size;
  }
  return height > 1 && output_bytes >= least_bypassing_bytes ? GridSize::huge : GridSize::large;
}

using InlineCopies = std::vector<std::vector<std::byte>>;

void bind_buffers(const KernelInfo& kernel, const Dispatch& dispatch, Launch& launch,
                  InlineCopies& copies) {
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    const backend::Binding& binding = dispatch.buffers[slot];
    launch.buffers[slot] =
        binding.memory
            ? Launch::Buffer{binding.memory->host, binding.memory->size, binding.offset}
            : Launch::Buffer{const_cast<std::byte*>(binding.bytes.data()), binding.bytes.size(), 0};
  }
  // The caller's bytes must not change.
  for (const Argument& argument : kernel.arguments) {
    if (argument.space != ArgumentSpace::device) continue;
    const auto bytes = dispatch.buffers[argument.index].bytes;
    if (dispatch.buffers[argument.index].memory || bytes.empty()) continue;
    launch.buffers[argument.index].base = copies.emplace_back(bytes.begin(), bytes.end()).data();
  }
}

// Overlapping buffers count as one.
std::vector<Region> find_regions(const Launch& launch, const Dispatch& dispatch) {
  std::vector<Region> all;
  for (const Launch::Buffer& buffer : launch.buffers) {
    if (buffer.size != 0) all.push_back({reinterpret_cast<uint64_t>(buffer.base), buffer.size});
  }
  for (const backend::Memory* memory : dispatch.reachable)
    all.push_back({memory->address, memory->size});
  std::ranges::sort(all, {}, &Region::start);

  std::vector<Region> merged;
  for (const Region& region : all) {
    if (merged.empty() || region.start - merged.back().start >= merged.back().size) {
      merged.push_back(region);
    } else {
      Region& last = merged.back();
      last.size = std::max(last.size, region.start + region.size - last.start);
    }
  }
  return merged;
}

Fault describe(const WriteFault& fault, const AccessSite& site, const std::string& kernel) {
  backend::DroppedWrite write{kernel, site.position, site.object, fault.offset, fault.size};
  if (site.is_interleaved) {
    const int64_t piece = site.lanes * site.element_bytes;
    write.offset = llvm::divideFloorSigned(fault.offset, piece) * site.element_bytes;
    write.size /= site.lanes;
  }
  return backend::write_fault(write);
}

}  // namespace

Pipeline::Code::Code(CompiledKernel kernel, const std::string& name)
    : compiled(std::move(kernel)), loaded(compiled.code, compiled.entry_symbol, name) {
  compiled.code = {};
}

Pipeline::Pipeline(std::shared_ptr<const KernelModule> kernel)
    : kernel_(std::move(kernel)), meter_(kernel_->info.name, "cpu") {}

Pipeline::Code& Pipeline::code_for(const Variant& variant) {
  std::unique_lock table_lock(mutex_);
  Slot& slot = variants_[variant];
  if (slot.code) return *slot.code;
  table_lock.unlock();

  const std::lock_guard compile_lock(slot.compiling);
  if (slot.code) return *slot.code;
  const meter::Nanoseconds start = meter::now();
  auto code = std::make_unique<Code>(
      cache::get_or_make(
          cache::key_of("cpu", *kernel_, variant, host_target(), cache::profiler_folder()),
          [&] { return compile(*kernel_, variant, host_target(), false); }),
      kernel_->info.name);
  meter_.compiled(meter::Stage::machine_code, meter::Interval::since(start));
  table_lock.lock();
  slot.code = std::move(code);
  return *slot.code;
}

// Code for another size of grid is used unless better can be had.
Pipeline::Code& Pipeline::body_for(const Specialisation& specialisation, GridSize grid) {
  {
    const std::lock_guard lock(mutex_);
    for (const GridSize size : {grid, GridSize::large, GridSize::huge, GridSize::small}) {
      const auto found = variants_.find({specialisation, false, size});
      Code* code = found == variants_.end() ? nullptr : found->second.code.get();
      if (code && grid <= code->compiled.best_up_to) return *code;
    }
  }
  return code_for({specialisation, false, grid});
}

Pipeline::Choice Pipeline::choose_code(const Dispatch& dispatch) {
  const Specialisation specialisation = backend::specialise(kernel_->info, dispatch);
  Code& body = body_for(specialisation, size_of_grid(kernel_->info, dispatch));
  const bool has_narrow_edge =
      body.compiled.needs_full_rows && dispatch.threads[0] % dispatch.threadgroup[0] != 0;
  return {body, has_narrow_edge ? &code_for({specialisation, true}) : nullptr};
}

void Pipeline::run_columns(Code& code, const Dispatch& dispatch, Launch& launch, uint32_t first_x,
                           uint32_t end_x) const {
  uint64_t threadgroup_bytes = code.compiled.threadgroup_variable_bytes;
  for (uint32_t slot = 0; slot < user_slots; ++slot) {
    launch.threadgroup_buffers[slot] = {threadgroup_bytes, dispatch.threadgroup_bytes[slot]};
    threadgroup_bytes += llvm::alignTo(dispatch.threadgroup_bytes[slot], scratch_alignment);
  }
  launch.sites = code.compiled.sites.data();
  run_grid({code.loaded.entry(), &launch, first_x, end_x, threadgroup_bytes,
            code.compiled.frame_bytes, code.compiled.runs},
           code.group_nanoseconds);
}

void Pipeline::run(const Dispatch& dispatch) {
  const Choice choice = choose_code(dispatch);
  const backend::MeteredRun metered(meter_, dispatch, choice.body.compiled.footprint);
  backend::run_sparing_read_only(kernel_->info, dispatch, choice.body.compiled.written_buffers,
                                 [&](const Dispatch& safe) { run_code(choice, safe); });
}

void Pipeline::run_code(Choice choice, const Dispatch& dispatch) const {
  const KernelInfo& info = kernel_->info;
  Launch launch;
  InlineCopies copies;
  bind_buffers(info, dispatch, launch, copies);
  for (size_t axis = 0; axis < 3; ++axis) {
    launch.grid_size[axis] = dispatch.threads[axis];
    launch.dispatch_group_size[axis] = dispatch.threadgroup[axis];
    launch.group_count[axis] = dispatch.group_count(axis);
  }
  launch.cancel = dispatch.cancel ? dispatch.cancel : &never_cancelled;

  const auto [code, edge_code] = choice;
  const std::vector<Region> regions =
      code.compiled.looks_up_addresses ? find_regions(launch, dispatch) : std::vector<Region>();
  launch.regions = regions.data();
  launch.region_count = regions.size();

  const uint32_t columns = launch.group_count[0];
  const uint32_t full_columns = edge_code ? columns - 1 : columns;
  std::array<WriteFault, 2> faults;
  launch.fault = &faults[0];
  if (full_columns > 0) run_columns(code, dispatch, launch, 0, full_columns);
  launch.fault = &faults[1];
  if (edge_code) run_columns(*edge_code, dispatch, launch, full_columns, columns);

  if (launch.cancel->load()) throw backend::cancellation_fault(info.name);
  if (faults[0].happened) throw describe(faults[0], code.compiled.sites[faults[0].site], info.name);
  if (faults[1].happened) {
    throw describe(faults[1], edge_code->compiled.sites[faults[1].site], info.name);
  }
}

}  // namespace metalloid::cpu
