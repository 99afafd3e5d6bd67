#pragma once

// A model's tensors in a safetensors file, under torchscale's names.

#include "models/transformer.hpp"
#include "tools/io/safetensors.hpp"

namespace deepnet::tools {

/// Adds every tensor. A tied matrix is written under each of its names.
template <Real T>
void add_weights(TensorWriter& file, const Transformer& model, const Weights<T>& weights);

/// Refuses a file that lacks a tensor, has one of another shape, or has layers or norms that the model lacks.
void check_weights(const TensorReader& file, const Transformer& model);

template <Real T>
Weights<T> load_weights(const TensorReader& file, const Transformer& model);

/// Sets the depths, the widths and the vocabulary's size from the shapes of the file's tensors.
void read_sizes(const TensorReader& file, ModelConfig& config);

}  // namespace deepnet::tools
