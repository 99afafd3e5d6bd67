#pragma once

#include "models/batch.hpp"
#include "models/config.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Reads {"source": [[ids]], "target": [[ids]]}, or {"tokens": [[ids]]} for a verbatim batch.
Batch read_batch(const Path& path, const ModelConfig& model);

}  // namespace deepnet::tools
