#pragma once

// What every file of weights says of its model.

#include "models/files/weight_files.hpp"
#include "models/transformer.hpp"

namespace deepnet {

/// The config of the Transformer whose weights are in a file, from save_weights or from a run. Throws an
/// Error if the file has none.
ModelConfig load_config(const std::filesystem::path& path);

struct StoredDescription {
  ModelConfig config;
  std::optional<double> fingerprint{};  ///< as in Transformer::fingerprint()
};

Metadata to_metadata(const StoredDescription& description);
/// Nothing if the metadata, which is from `origin`, has no description.
std::optional<StoredDescription> description_in(const Metadata& metadata, const std::string& origin);

}  // namespace deepnet
