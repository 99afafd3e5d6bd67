#pragma once

#include "tools/store/outputs.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

/// Writes a folder that stock `transformers` loads, with its tokenizer: a Marian for an encoder-decoder, and
/// a Llama for a decoder. If the model cannot be one, or `outputs` objects, it throws before it writes
/// anything. The folder is replaced all at once, and gets the vocabulary too if that
/// has a name. Returns the class of the model.
std::string export_to_transformers(const Path& folder, const StoredModel& stored, Outputs& outputs,
                                   const std::string& vocabulary_file = "");
/// The same for a model that came from `transformers`. It goes back as its family, with the files that it
/// brought.
std::string export_to_transformers(const Path& folder, const Transformer& model,
                                   const Weights<float>& weights, const ForeignOrigin& origin,
                                   Outputs& outputs);

}  // namespace deepnet::tools
