// Where operations run. The streams of one device share a queue, which runs work in order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace metalloid::core {

#pragma GCC visibility push(default)

// GPU 0 is METALLOID_DEVICE if that is set, or else the first NVIDIA GPU, or else the CPU.
struct Device {
  enum Type : uint16_t { cpu, gpu };

  constexpr Device(Type type, uint16_t index = 0) : type(type), index(index) {}
  friend bool operator==(Device, Device) = default;

  Type type;
  uint16_t index;
};

struct alignas(8) Stream {
  friend bool operator==(Stream, Stream) = default;

  int index = 0;
  Device device = Device::gpu;
};

// With no argument, the default stream of the default device.
class StreamOrDevice {
 public:
  StreamOrDevice() = default;
  StreamOrDevice(Stream stream) : stream_(stream) {}
  StreamOrDevice(Device device);
  StreamOrDevice(Device::Type type) : StreamOrDevice(Device(type)) {}

  Stream stream() const;

 private:
  std::optional<Stream> stream_;
};

// Sets this thread's default stream and device while it lives.
class StreamContext {
 public:
  explicit StreamContext(StreamOrDevice s);
  StreamContext(const StreamContext&) = delete;
  StreamContext& operator=(const StreamContext&) = delete;
  ~StreamContext();

 private:
  std::optional<Stream> outer_;
};

Device default_device();
void set_default_device(Device device);
Stream default_stream(Device device);
void set_default_stream(Stream stream);
Stream new_stream(Device device);

// Waits for all that was scheduled there, and throws its first failure.
void synchronize(StreamOrDevice s = {});

int device_count(Device::Type type);

struct DeviceInfo {
  std::string id;  // what really runs the work: "cpu" or "cuda:0"
  std::string name;
  std::string architecture;
  uint64_t memory_bytes = 0;
};

DeviceInfo device_info(Device device);

#pragma GCC visibility pop

}  // namespace metalloid::core
