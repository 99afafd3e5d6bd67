#pragma once

#include "models/files/safetensors.hpp"

namespace deepnet::test {

template <Real T>
std::vector<T> numbers_in(const TensorReader& file, const std::string& tensor) {
  std::vector<T> numbers(file.entry(tensor).shape.size());
  file.read<T>(tensor, {numbers.data(), {length(numbers)}});
  return numbers;
}

}  // namespace deepnet::test
