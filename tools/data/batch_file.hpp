#pragma once

#include "models/batch.hpp"
#include "models/config.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Reads {"source": [[ids]], "target": [[ids]]}, or {"tokens": [[ids]]} for a verbatim batch.
Batch read_batch(const Path& path, const ModelConfig& model);
/// The same, from the file's content. Messages name its `origin`.
Batch batch_from(const Json& json, const std::string& origin, const ModelConfig& model);

}  // namespace deepnet::tools
