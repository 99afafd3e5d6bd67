#pragma once

// Weights to and from safetensors files, which PyTorch reads and writes too. Each tensor goes by its name.

#include <filesystem>
#include <map>

#include "engine/parameters.hpp"

namespace deepnet {

/// The strings that a safetensors file holds beside its tensors.
using Metadata = std::map<std::string, std::string>;

/// Replaces the file all at once, so that a failure leaves the old one whole. A Transformer's weights are
/// saved with its config, which load_config() reads.
template <Real T>
void save_weights(const std::filesystem::path& path, const Weights<T>& weights, Metadata metadata = {});

/// Reads F64, F32, F16 or BF16, from a file of save_weights', a run's snapshot, or another program's.
/// Throws an Error if the file is damaged, or if its tensors and their shapes are not those of `layout`.
template <Real T>
Weights<T> load_weights(const std::filesystem::path& path, const std::shared_ptr<const Layout>& layout);

Metadata load_metadata(const std::filesystem::path& path);

}  // namespace deepnet
