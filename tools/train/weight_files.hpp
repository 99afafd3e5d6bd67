#pragma once

// A model's tensors in a safetensors file, under torchscale's names.

#include "models/transformer.hpp"
#include "tools/io/safetensors.hpp"

namespace deepnet::tools {

/// Adds every tensor. A tied matrix is written under each of its names.
template <Real T>
void add_weights(TensorWriter& file, const Transformer& model, const Weights<T>& weights);

/// Refuses a file that lacks a tensor, has one of another shape, or has parameters that the model lacks.
/// Warns of any other floating-point tensor.
void check_weights(const TensorReader& file, const Transformer& model);

template <Real T>
Weights<T> load_weights(const TensorReader& file, const Transformer& model);

/// Sets the depths, the widths and the vocabulary's size from the shapes of the file's tensors, and ties the
/// embeddings if the file stores them once.
void read_sizes(const TensorReader& file, ModelConfig& config);

}  // namespace deepnet::tools
