#include "meter/trace.hpp"

#include <fmt/format.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/file.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>
#include <system_error>
#include <vector>

namespace metalloid::meter {
namespace {

constexpr std::string_view opening = "[\n";

// Each row's name carries it, since the processes that share a file may be of different releases.
constexpr int format_version = 1;

// Above every thread id that Linux gives out.
constexpr uint32_t first_numbered_track = 1U << 23;

// Returns an errno. One write is never mixed with another process's.
int append(int file, std::string_view text) {
  const ssize_t written = write(file, text.data(), text.size());
  return written < 0 ? errno : static_cast<size_t>(written) < text.size() ? ENOSPC : 0;
}

int begin_or_continue(int file) {
  std::string start(opening.size(), '\0');
  flock(file, LOCK_EX);
  const ssize_t length = pread(file, start.data(), start.size(), 0);
  const int error = length < 0 ? errno : length == 0 ? append(file, opening) : 0;
  flock(file, LOCK_UN);
  return length > 0 && start != opening ? EEXIST : error;
}

std::string naming(std::string_view kind, pid_t process, uint32_t thread, std::string_view name) {
  return fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},)"
                     R"("args":{{"name":{},"metalloid_format":{}}}}},)"
                     "\n",
                     kind, process, thread, json_string(name), format_version);
}

}  // namespace

class Traces {
 public:
  static Traces& all() {
    static auto* const instance = new Traces;
    return *instance;
  }

  bool any() const { return any_.load(std::memory_order_relaxed); }

  void add(Trace& trace) {
    const std::scoped_lock lock(mutex_);
    open_.push_back(&trace);
    named_.clear();
    any_ = true;
  }

  void remove(Trace& trace) {
    const std::scoped_lock lock(mutex_);
    std::erase(open_, &trace);
    any_ = !open_.empty();
  }

  void write(std::string event, pid_t process, uint32_t thread, std::string_view track_name) {
    const std::scoped_lock lock(mutex_);
    if (named_.emplace(process, 0).second) {
      event.insert(0, naming("process_name", process, process, program_invocation_short_name));
    }
    if (!track_name.empty() && named_.emplace(process, thread).second) {
      event += naming("thread_name", process, thread, track_name);
    }
    for (Trace* trace : open_) {
      if (trace->error_ != 0) continue;
      trace->error_ = append(trace->file_.get(), event);
      if (trace->error_ == 0) continue;
      std::fprintf(stderr, "metalloid: warning: the trace %s is incomplete: %s\n",
                   json_string(trace->path_).c_str(),
                   std::generic_category().message(trace->error_).c_str());
    }
  }

 private:
  std::mutex mutex_;
  std::vector<Trace*> open_;
  std::set<std::pair<pid_t, uint32_t>> named_;
  std::atomic<bool> any_ = false;
};

Trace::Trace(std::string path) : path_(std::move(path)) {
  const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  int error = file < 0 ? errno : begin_or_continue(file);
  file_.reset(file);
  if (error != 0) {
    throw std::system_error(
        error, std::generic_category(),
        fmt::format("cannot trace to {}{}", json_string(path_),
                    error == EEXIST ? ", which holds something other than an open trace" : ""));
  }
  Traces::all().add(*this);
}

Trace::~Trace() { Traces::all().remove(*this); }

void Trace::end() {
  Traces::all().remove(*this);
  if (error_ == 0) return;
  throw std::system_error(error_, std::generic_category(),
                          fmt::format("the trace {} is incomplete", json_string(path_)));
}

bool is_tracing() {
  [[maybe_unused]] static const Trace* const from_environment = []() -> const Trace* {
    const char* path = std::getenv("METALLOID_TRACE");
    try {
      return path && *path ? new Trace(path) : nullptr;
    } catch (const std::system_error& error) {
      std::fprintf(stderr, "metalloid: warning: METALLOID_TRACE: %s\n", error.what());
      return nullptr;
    }
  }();
  return Traces::all().any();
}

std::string json_string(std::string_view text) {
  std::string result;
  llvm::raw_string_ostream(result) << llvm::json::Value(
      llvm::json::isUTF8(text) ? std::string(text) : llvm::json::fixUTF8(text));
  return result;
}

void trace(std::string_view category, std::string_view name, Interval interval,
           std::string_view arguments, Track track) {
  const pid_t process = getpid();
  const uint32_t thread = track.number != 0 ? first_numbered_track + track.number : gettid();
  Traces::all().write(
      fmt::format(R"({{"ph":"X","cat":"{}","name":{},"ts":{}.{:03},"dur":{}.{:03},)"
                  R"("pid":{},"tid":{},"args":{{{}}}}},)"
                  "\n",
                  category, json_string(name), interval.start / 1000, interval.start % 1000,
                  interval.length / 1000, interval.length % 1000, process, thread, arguments),
      process, thread, track.name);
}

}  // namespace metalloid::meter
