#pragma once

// Corpus-level scores, with sacreBLEU 2.6's defaults.

#include <array>
#include <string>
#include <vector>

#include "tools/config/run_config.hpp"

namespace deepnet::tools {

struct Scores {
  double bleu = 0;         ///< 0 to 100
  double chrf = 0;         ///< 0 to 100
  double exact_match = 0;  ///< 0 to 1; with any reference, spacing aside
  std::array<double, 4> precisions{};
  double brevity_penalty = 0;
  Index hypothesis_words = 0;
  Index reference_words = 0;
};

/// One list of lines for each reference translation.
using References = std::vector<std::vector<std::string>>;

Scores score(const std::vector<std::string>& hypotheses, const References& references, Tokenizer tokenizer);

std::string bleu_signature(Index references, Tokenizer tokenizer);
std::string chrf_signature(Index references);

}  // namespace deepnet::tools
