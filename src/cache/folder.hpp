// The folder that holds the entries. They are executable code, so it is used only if nobody else
// can have written there. It is opened for each use: a host may close descriptors, or delete it.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace metalloid::cache {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// All that a folder holds.
std::vector<std::string> names_in(const Descriptor& folder);

// An entry, or a draft of one.
struct StoredFile {
  std::string name;
  uint64_t bytes = 0;
  int64_t last_use = 0;  // in nanoseconds
};

class Folder {
 public:
  enum class IfMissing { leave, create };
  explicit Folder(IfMissing if_missing);

  explicit operator bool() const { return bool(entries_); }

  // Why it did not open; empty if it only does not exist yet.
  const std::string& problem() const { return problem_; }
  bool is_unsafe() const { return is_unsafe_; }

  // Opens only a regular file that is the user's alone, and gives its size.
  Descriptor open(const std::string& name, int flags, uint64_t& size) const;

  // These set errno when they fail.
  bool rename(const std::string& from, const std::string& to) const;
  bool remove(const std::string& name) const;
  bool is_writable() const;

  // Lists nothing that the cache did not make.
  std::vector<StoredFile> list() const;

 private:
  Descriptor open_private(int parent, const std::string& name, int flags, const std::string& path);

  Descriptor entries_;
  std::string problem_;
  bool is_unsafe_ = false;
};

}  // namespace metalloid::cache
