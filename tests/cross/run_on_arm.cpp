// Runs the job in the current folder, whose kernel.o has been linked as kernel.so. It changes the
// buffers' files, and prints "dropped" if a write was.
#include <dlfcn.h>

#include <bit>
#include <cstdio>
#include <cstdlib>

#include "cpu/lane_helpers.hpp"
#include "cpu/open_lines.hpp"
#include "job.hpp"

using namespace metalloid;

// The dynamic linker finds each helper here, by the name that kernels use.
#define HELPER(name)                                                                          \
  extern "C" [[gnu::visibility("default")]] void name(long a, long b, long c, long d, long e, \
                                                      long f) {                               \
    reinterpret_cast<decltype(&(name))>(cpu::find_symbol(#name))(a, b, c, d, e, f);           \
  }
HELPER(metalloid_access)
HELPER(metalloid_find)
HELPER(metalloid_shuffle)
HELPER(metalloid_divide)
HELPER(metalloid_close_lines)
HELPER(metalloid_restart_run)

int main() {
  const auto job = cache::Decoder(cross::read_file("job")).read<cross::Job>();
  void* code = dlopen("./kernel.so", RTLD_NOW);
  if (!code) {
    std::fputs(dlerror(), stderr);
    return 1;
  }
  const auto entry = reinterpret_cast<cpu::Entry>(dlsym(code, job.kernel.entry_symbol.c_str()));

  cpu::Launch launch{};
  std::array<std::string, buffer_slots> buffers;
  std::vector<cpu::Region> regions;
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    std::string& bytes = buffers[slot] = cross::read_file(std::to_string(slot));
    launch.buffers[slot] = {reinterpret_cast<std::byte*>(bytes.data()), bytes.size(), 0};
    regions.push_back({reinterpret_cast<uint64_t>(bytes.data()), bytes.size()});
  }
  std::ranges::sort(regions, {}, &cpu::Region::start);
  for (size_t axis = 0; axis < 3; ++axis) {
    launch.grid_size[axis] = job.grid[axis];
    launch.dispatch_group_size[axis] = job.threadgroup[axis];
    launch.group_count[axis] = (job.grid[axis] - 1) / job.threadgroup[axis] + 1;
  }
  const std::atomic<bool> never = false;
  cpu::WriteFault fault;
  launch.cancel = &never;
  launch.sites = job.kernel.sites.data();
  launch.regions = regions.data();
  launch.region_count = regions.size();
  launch.fault = &fault;

  const uint64_t shared_bytes = job.kernel.threadgroup_variable_bytes;
  auto* scratch = static_cast<std::byte*>(std::aligned_alloc(
      cpu::scratch_alignment, shared_bytes + job.kernel.frame_bytes + cpu::scratch_alignment));
  // Stores are joined however small the grid is.
  const uint32_t columns = std::bit_ceil(launch.group_count[0]);
  std::vector<cpu::OpenLine> lines(columns * job.kernel.runs.per_column);
  cpu::OpenLines open{lines.data(), lines.size(), columns - 1};
  for (uint32_t z = 0; z < launch.group_count[2]; ++z) {
    for (uint32_t y = 0; y < launch.group_count[1]; ++y) {
      entry(&launch, scratch, scratch + shared_bytes, 0, launch.group_count[0], y, z, &open);
    }
  }
  open.close();
  for (uint32_t slot = 0; slot < buffer_slots; ++slot) {
    std::ofstream(std::to_string(slot), std::ios::binary) << buffers[slot];
  }
  if (fault.happened) std::puts("dropped");
}
