#pragma once

// A Transformer in a safetensors file under torchscale's names, whoever wrote it.

#include "models/files/weight_tensors.hpp"
#include "models/transformer.hpp"

namespace deepnet::tools {

/// Refuses a model whose Python function has the name of `scheme`, but not the `fingerprint` that `stored`
/// has.
void require_same_function(const std::string& scheme, std::optional<double> fingerprint,
                           const Transformer& model, const std::string& stored);

/// Refuses a file that does not fit the model, and warns of any tensors that the model does not use.
void check_weights(const TensorReader& file, const Transformer& model);

template <Real T>
Weights<T> weights_in(const TensorReader& file, const Transformer& model) {
  check_weights(file, model);
  return read_weights<T>(file, model.layout());
}

/// Sets the depths, the widths and the vocabulary's size from the shapes of the file's tensors, and ties the
/// embeddings if the file stores them once.
void read_sizes(const TensorReader& file, ModelConfig& config);

}  // namespace deepnet::tools
