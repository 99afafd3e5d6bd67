#pragma once

// What `probe` runs if it is given no batch and no corpus.

#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

Batch first_pairs(const Batch& pairs, Index count);
/// A model from transformers reads them `verbatim`, and any other is to reverse them.
Batch random_tokens(const ModelConfig& model, Index sentences, bool verbatim, Key key);
/// For a snapshot that holds no pairs, as a toy task's.
Batch pairs_from_data(const Snapshot& snapshot, Index count);

}  // namespace deepnet::tools
