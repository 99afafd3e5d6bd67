#pragma once

// A layout's tensors in a safetensors file that may hold more, as a snapshot does.

#include "engine/parameters.hpp"
#include "models/files/safetensors.hpp"

namespace deepnet {

/// Adds every tensor, and to `metadata` the model's description and any count of updates. A tied matrix is
/// written under each of its names.
template <Real T>
void add_weights(TensorWriter& file, Metadata& metadata, const Weights<T>& weights);

/// What add_weights noted; 0 if the file does not say.
Index updates_in(const TensorReader& file);

/// Refuses a file that lacks a tensor, or has one of another shape; messages call the layout "this MODEL".
/// Returns the file's floating-point tensors that the layout does not use.
std::vector<std::string> check_weights(const TensorReader& file, const Layout& layout,
                                       const std::string& model);

/// Such as "a, b and 3 more".
std::string listed(const std::vector<std::string>& names);

/// For a file that check_weights has passed.
template <Real T>
Weights<T> read_weights(const TensorReader& file, const std::shared_ptr<const Layout>& layout);

}  // namespace deepnet
