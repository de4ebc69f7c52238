#include "cache/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/Support/FileSystem.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <tuple>

#include "cache/key.hpp"
#include "cache/settings.hpp"

namespace metalloid::cache {
namespace {

// The user may name a folder that holds other things, or that others can read.
constexpr const char* entries_name = "entries";

bool is_ours(const struct stat& status) { return status.st_uid == geteuid(); }
bool others_can_write(const struct stat& status) { return status.st_mode & (S_IWGRP | S_IWOTH); }

}  // namespace

Folder::Folder(IfMissing if_missing) {
  const std::string& path = settings().folder;
  const bool creates = if_missing == IfMissing::create;
  Descriptor outer = open_private(AT_FDCWD, path, 0, path);
  if (!outer && problem_.empty() && creates) {
    std::ignore = llvm::sys::fs::create_directories(path, true, llvm::sys::fs::owner_all);
    outer = open_private(AT_FDCWD, path, 0, path);
  }
  if (!outer) return;
  if (creates) mkdirat(outer.get(), entries_name, S_IRWXU);
  entries_ = open_private(outer.get(), entries_name, O_NOFOLLOW, path + "/" + entries_name);
}

// What is checked is what was opened, so swapping a folder on the path gains nothing.
Descriptor Folder::open_private(int parent, const std::string& name, int flags,
                                const std::string& path) {
  Descriptor folder(openat(parent, name.c_str(), flags | O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!folder || fstat(folder.get(), &status) != 0) {
    if (const int reason = errno; reason != ENOENT) {
      problem_ = fmt::format("cannot open {:?}: {}", path, std::generic_category().message(reason));
    }
    return Descriptor();
  }
  if (is_ours(status) && !others_can_write(status)) return folder;
  is_unsafe_ = true;
  problem_ = is_ours(status)
                 ? fmt::format("other users can write to {:?}; run 'chmod go-w' on it", path)
                 : fmt::format("{:?} belongs to another user; set METALLOID_CACHE_DIR", path);
  return Descriptor();
}

Descriptor Folder::open(const std::string& name, int flags, uint64_t& size) const {
  Descriptor file(openat(entries_.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || !is_ours(status) ||
      others_can_write(status)) {
    return Descriptor();
  }
  size = status.st_size;
  return file;
}

bool Folder::rename(const std::string& from, const std::string& to) const {
  return renameat(entries_.get(), from.c_str(), entries_.get(), to.c_str()) == 0;
}

bool Folder::remove(const std::string& name) const {
  return unlinkat(entries_.get(), name.c_str(), 0) == 0 || errno == ENOENT;
}

bool Folder::is_writable() const { return faccessat(entries_.get(), ".", W_OK, AT_EACCESS) == 0; }

std::vector<StoredFile> Folder::list() const {
  std::vector<StoredFile> files;
  for (const std::string& name : names_in(entries_)) {
    struct stat status{};
    if (starts_with_key(name) &&
        fstatat(entries_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode)) {
      files.push_back({name, static_cast<uint64_t>(status.st_size),
                       status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec});
    }
  }
  return files;
}

std::vector<std::string> names_in(const Descriptor& folder) {
  std::vector<std::string> names;
  dirent** entries = nullptr;
  const int count = scandirat(folder.get(), ".", &entries, nullptr, nullptr);
  for (int i = 0; i < count; ++i) {
    const std::string_view name = entries[i]->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    std::free(entries[i]);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

}  // namespace metalloid::cache
