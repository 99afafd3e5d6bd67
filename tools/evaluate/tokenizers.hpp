#pragma once

// sacreBLEU 2.6's tokenisers for BLEU.

#include <string>
#include <vector>

namespace deepnet::tools {

/// The line with spaces between its tokens. `tokenizer` is 13a, zh, char or none.
std::string tokenize(const std::string& line, const std::string& tokenizer);

/// Warns if the tokeniser looks for spaces and the text has few, as in Chinese. `flag` is what chooses
/// another.
void warn_if_unspaced(const std::vector<std::string>& references, const std::string& tokenizer,
                      const char* flag);

}  // namespace deepnet::tools
