// .npy and safetensors files. A save replaces its file whole or not at all. A damaged file throws
// std::invalid_argument, and one that cannot be read or written std::system_error.
#pragma once

#include <map>

#include "array.hpp"

namespace metalloid::core {

#pragma GCC visibility push(default)

array load(const std::string& path, StreamOrDevice s = {});
void save(const std::string& path, const array& a);

struct Tensors {
  std::map<std::string, array> arrays;
  std::map<std::string, std::string> metadata = {};
};

// The file is checked now, and each array is read when it is needed.
Tensors load_safetensors(const std::string& path, StreamOrDevice s = {});
void save_safetensors(const std::string& path, const Tensors& tensors);

#pragma GCC visibility pop

}  // namespace metalloid::core
