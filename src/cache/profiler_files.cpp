#include "cache/profiler_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/Path.h>
#include <sys/file.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "common/error.hpp"

namespace metalloid::cache {
namespace {

using llvm::StringRef;

constexpr size_t digest_bytes = 12;
constexpr time_t seconds_kept = time_t{7} * 24 * 60 * 60;

// Each file has a folder to itself, since profilers show only its own name.
struct Place {
  std::string folder;
  std::string name;

  std::string path() const { return fmt::format("{}/{}/{}", profiler_folder(), folder, name); }
};

bool is_wanted() {
  const StringRef value = secure_getenv("METALLOID_LINE_INFO");
  if (value.empty()) {
    // perf and Nsight Compute set these for the commands that they start.
    return secure_getenv("PERF_BUILDID_DIR") || secure_getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
  }
  if (value != "0" && value != "1") {
    throw Fault(ErrorKind::argument, "METALLOID_LINE_INFO must be 0 or 1");
  }
  return value == "1";
}

std::string choose_folder() {
  if (!is_wanted()) return "";
  StringRef parent = secure_getenv("TMPDIR");
  const auto suits_ptx = [](char each) {
    return llvm::isPrint(each) && each != '"' && each != '\\';
  };
  if (!parent.starts_with("/") || !std::ranges::all_of(parent, suits_ptx)) parent = "/tmp";
  return fmt::format("{}/metalloid-symbols-{}", parent.rtrim('/').str(), geteuid());
}

std::string digest(StringRef first, StringRef second = "") {
  llvm::BLAKE3 hash;
  hash.update(first);
  hash.update(second);
  return llvm::toHex(hash.final<digest_bytes>(), /*LowerCase=*/true);
}

std::string plain_name(StringRef text) {
  std::string name = text.take_front(100).str();
  std::ranges::replace_if(
      name, [](char each) { return !llvm::isAlnum(each) && each != '.' && each != '-'; }, '_');
  return name.empty() || name[0] == '.' ? "_" + name : name;
}

Place place_of_source(const KernelModule& kernel, StringRef file) {
  return {digest(kernel.bitcode, llvm::sys::path::remove_leading_dotslash(file)),
          plain_name(llvm::sys::path::filename(file))};
}

constexpr int open_flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

// What is checked is what was opened, and nobody else can reach what lies inside it.
Descriptor open_own_folder(int parent, const std::string& name) {
  if (mkdirat(parent, name.c_str(), S_IRWXU) != 0 && errno != EEXIST) return Descriptor();
  Descriptor folder(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | open_flags));
  struct stat status{};
  if (!folder || fstat(folder.get(), &status) != 0) return Descriptor();
  if (status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0) return folder;
  errno = EPERM;
  return Descriptor();
}

bool holds(const Descriptor& file, std::string_view bytes) {
  std::string found(bytes.size() + 1, '\0');
  return pread(file.get(), found.data(), found.size(), 0) == std::ssize(bytes) &&
         found.starts_with(bytes);
}

// Another process may be running the file's code, so it is never changed in place.
Descriptor save_in(const Descriptor& folder, const std::string& name, std::string_view bytes) {
  Descriptor file(openat(folder.get(), name.c_str(), O_RDONLY | open_flags));
  if (file && holds(file, bytes)) return file;

  const std::string draft = fmt::format(".{}.draft", gettid());
  unlinkat(folder.get(), draft.c_str(), 0);
  file = Descriptor(openat(folder.get(), draft.c_str(), O_RDWR | O_CREAT | O_EXCL | open_flags,
                           S_IRUSR | S_IWUSR));
  if (!file) return file;
  errno = ENOSPC;  // a short write sets none
  if (write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
      renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) == 0) {
    return file;
  }
  const int reason = errno;
  unlinkat(folder.get(), draft.c_str(), 0);
  errno = reason;
  return Descriptor();
}

// Removes a place that nobody has used lately, apart from code that is still mapped.
void remove_if_stale(const Descriptor& outer, const std::string& name) {
  if (name.size() != 2 * digest_bytes || !std::ranges::all_of(name, llvm::isHexDigit)) return;
  const Descriptor inner(openat(outer.get(), name.c_str(), O_RDONLY | O_DIRECTORY | open_flags));
  struct stat status{};
  if (!inner || fstat(inner.get(), &status) != 0) return;
  if (status.st_mtime > std::time(nullptr) - seconds_kept) return;
  for (const std::string& each : names_in(inner)) {
    const Descriptor file(openat(inner.get(), each.c_str(), O_RDONLY | open_flags));
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
    unlinkat(inner.get(), each.c_str(), 0);
  }
  unlinkat(outer.get(), name.c_str(), AT_REMOVEDIR);
}

void prune_once(const Descriptor& outer) {
  static std::atomic<bool> pruned = false;
  if (pruned.exchange(true)) return;
  for (const std::string& name : names_in(outer)) remove_if_stale(outer, name);
}

Descriptor save(const Place& place, std::string_view bytes) {
  const Descriptor outer = open_own_folder(AT_FDCWD, profiler_folder());
  if (outer) prune_once(outer);
  const Descriptor inner = outer ? open_own_folder(outer.get(), place.folder) : Descriptor();
  if (inner) futimens(inner.get(), nullptr);  // its last use
  Descriptor file = inner ? save_in(inner, place.name, bytes) : Descriptor();
  if (!file) {
    const std::string reason = std::generic_category().message(errno);
    warn_of_lost_line_info(
        fmt::format("cannot keep private files in {:?}: {}", profiler_folder(), reason));
  }
  return file;
}

}  // namespace

const std::string& profiler_folder() {
  static const std::string once = choose_folder();
  return once;
}

std::string source_copy_path(const KernelModule& kernel, std::string_view file) {
  return place_of_source(kernel, file).path();
}

void save_source_copy(const KernelModule& kernel, std::string_view file, std::string_view text) {
  // The IR names each file that it has a line of, which is seldom more than a few of the headers.
  if (StringRef(kernel.bitcode).contains(llvm::sys::path::filename(file))) {
    save(place_of_source(kernel, file), text);
  }
}

Descriptor save_code(std::string_view kernel_name, std::string_view bytes) {
  Descriptor file = save({digest(bytes), plain_name(kernel_name) + ".so"}, bytes);
  if (file) flock(file.get(), LOCK_SH | LOCK_NB);  // a mapping keeps the lock after the close
  return file;
}

void warn_of_lost_line_info(const std::string& problem) {
  static std::atomic<bool> warned = false;
  if (warned.exchange(true)) return;
  std::fprintf(stderr, "metalloid: profilers will lack kernels' names or source: %s; set TMPDIR\n",
               problem.c_str());
}

}  // namespace metalloid::cache
