#pragma once

// sacreBLEU 2.6's tokenisers for BLEU.

#include <string>
#include <vector>

#include "tools/config/run_config.hpp"

namespace deepnet::tools {

/// The line with spaces between its tokens.
std::string tokenize(const std::string& line, Tokenizer tokenizer);

/// Warns if the tokeniser looks for spaces and the text has few, as in Chinese. `flag` chooses another.
void warn_if_unspaced(const std::vector<std::string>& references, Tokenizer tokenizer, const char* flag);

/// Whether the text is in a script that has no spaces between its words.
bool is_unspaced(const std::vector<std::string>& references);

}  // namespace deepnet::tools
