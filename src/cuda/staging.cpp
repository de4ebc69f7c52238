#include "cuda/staging.hpp"

#include <algorithm>
#include <cstring>

namespace metalloid::cuda {
namespace {

// A copy keeps the host's address modulo this, unless that is misaligned, so that the same code
// serves both. Keeping more would start the rows of most NumPy arrays within a cache line.
constexpr uint64_t phase_bytes = max_vector_bytes;

void copy_changed_bytes(std::byte* to, const std::byte* now, const std::byte* before, size_t size) {
  auto bytewise = [&](size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (now[i] != before[i]) to[i] = now[i];
    }
  };
  auto word_at = [](const std::byte* bytes) {
    uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  };
  constexpr uint64_t ones = 0x0101010101010101;
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
    const uint64_t changes = word_at(now + at) ^ word_at(before + at);
    if (changes == 0) continue;
    const bool has_unchanged_byte = ((changes - ones) & ~changes & (ones << 7)) != 0;
    if (has_unchanged_byte) {
      bytewise(at, at + sizeof(uint64_t));
    } else {
      std::memcpy(to + at, now + at, sizeof(uint64_t));
    }
  }
  bytewise(at, size);
}

}  // namespace

void Staging::place(std::span<Placement> placements) {
  std::vector<Placement*> on_host;
  for (Placement& placement : placements) {
    placement.base = placement.memory->address;
    if (placement.memory->host && placement.memory->size != 0) on_host.push_back(&placement);
  }
  if (on_host.empty()) return;

  std::ranges::sort(on_host, {}, [](const Placement* one) { return one->memory->address; });
  std::vector<Cluster> clusters;
  for (Placement* const& placement : on_host) {
    const GpuMemory& memory = *placement->memory;
    if (clusters.empty() || memory.address >= clusters.back().end) {
      clusters.push_back({memory.address, 0, {&placement, 0}});
    }
    Cluster& cluster = clusters.back();
    cluster.end = std::max(cluster.end, memory.address + memory.size);
    cluster.members = {cluster.members.data(), cluster.members.size() + 1};
  }
  if (!std::ranges::all_of(clusters, [&](const Cluster& one) { return can_keep_regions(one); })) {
    write_back();
  }

  for (const Cluster& cluster : clusters) {
    auto region = find_overlap(cluster.start, cluster.end);
    const bool wants_copy = std::ranges::any_of(cluster.members, [](const Placement* member) {
      return member->prefers_copy || member->memory->kind == GpuMemory::Kind::pageable;
    });
    if (region == regions_.end() && wants_copy) region = stage(cluster);
    if (region == regions_.end()) continue;
    for (Placement* member : cluster.members) {
      member->base = region->second.base + (member->memory->address - region->first);
    }
  }
}

Staging::Regions::iterator Staging::find_overlap(uint64_t start, uint64_t end) {
  auto region = regions_.lower_bound(end);
  if (region == regions_.begin()) return regions_.end();
  --region;
  return region->first + region->second.size > start ? region : regions_.end();
}

bool Staging::can_keep_regions(const Cluster& cluster) {
  const auto found = find_overlap(cluster.start, cluster.end);
  if (found == regions_.end()) return true;
  const uint64_t host = found->first;
  const Region& region = found->second;
  return host <= cluster.start && cluster.end <= host + region.size &&
         std::ranges::all_of(cluster.members, [&](const Placement* member) {
           return (region.base + member->memory->address - host) % member->alignment == 0;
         });
}

Staging::Regions::iterator Staging::stage(const Cluster& cluster) {
  const Placement* strictest = std::ranges::max(cluster.members, {}, &Placement::alignment);
  const uint64_t phase =
      (cluster.start - strictest->memory->address % strictest->alignment) % phase_bytes;
  Region region;
  region.size = cluster.end - cluster.start;
  region.copy = Scratch(context_, phase + region.size);
  region.base = region.copy.address() + phase;
  check(driver().upload(region.base, reinterpret_cast<const void*>(cluster.start), region.size,
                        stream_),
        "copy host memory to the GPU");
  return regions_.emplace(cluster.start, std::move(region)).first;
}

void Staging::mark_written(const GpuMemory& memory) {
  if (!memory.host || memory.size == 0) return;
  const auto found = find_overlap(memory.address, memory.address + memory.size);
  if (found == regions_.end() || found->second.original.address() != 0) return;
  Region& region = found->second;
  region.original = Scratch(context_, region.size);
  check(driver().copy(region.original.address(), region.base, region.size, stream_),
        "copy memory on the GPU");
}

void Staging::write_back() {
  if (regions_.empty()) return;
  for (const auto& [host, region] : regions_) {
    if (region.original.address() != 0) write_back(host, region);
  }
  check(driver().synchronise_stream(stream_), "wait for the GPU");
  regions_.clear();
}

void Staging::write_back(uint64_t host, const Region& region) {
  constexpr uint64_t chunk = StreamKit::bounce_bytes / 2;
  constexpr std::string_view action = "copy results from the GPU";
  if (!kit_.bounce) kit_.bounce = context_.allocate_mapped(StreamKit::bounce_bytes);
  const auto bounce = reinterpret_cast<DeviceAddress>(kit_.bounce);
  for (uint64_t at = 0; at < region.size; at += chunk) {
    const uint64_t bytes = std::min(chunk, region.size - at);
    check(driver().copy(bounce, region.base + at, bytes, stream_), action);
    check(driver().copy(bounce + chunk, region.original.address() + at, bytes, stream_), action);
    check(driver().synchronise_stream(stream_), action);
    copy_changed_bytes(reinterpret_cast<std::byte*>(host + at), kit_.bounce, kit_.bounce + chunk,
                       bytes);
  }
}

}  // namespace metalloid::cuda
