#pragma once

// Puts a converted model on the disk, as a folder of `transformers`.

#include "tools/interop/conversion.hpp"
#include "tools/store/outputs.hpp"

namespace deepnet::tools {

inline constexpr const char* kPieceModel = "tokenizer.model";

/// The text of a JSON file that a later export may replace.
std::string signed_text(Json json);
/// Whether `transformers` could read the file in place of the new weights, or beside them.
bool is_part_of_a_model(const Path& path);

/// Replaces the folder's model all at once. `texts` are the files other than the weights, by name. Returns
/// the class of the model.
std::string write_folder(const Path& folder, const Converted& converted,
                         std::map<std::string, std::string> texts, Outputs& outputs,
                         const std::string& vocabulary_file);

}  // namespace deepnet::tools
