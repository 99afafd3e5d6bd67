#pragma once

// Corpus-level scores against one reference, with sacreBLEU 2.6's defaults.

#include <array>
#include <string>
#include <vector>

#include "engine/tensor.hpp"

namespace deepnet::tools {

struct Scores {
  double bleu = 0;         ///< 0 to 100
  double chrf = 0;         ///< 0 to 100
  double exact_match = 0;  ///< 0 to 1; spacing aside
  std::array<double, 4> precisions{};
  double brevity_penalty = 0;
  Index hypothesis_words = 0;
  Index reference_words = 0;
};

/// `tokenize` is 13a or none.
Scores score(const std::vector<std::string>& hypotheses, const std::vector<std::string>& references,
             const std::string& tokenize);

/// The tokenisation of WMT's mteval-v13a.
std::string tokenize_13a(std::string line);

std::string bleu_signature(const std::string& tokenize);
inline constexpr const char* kChrfSignature = "nrefs:1|case:mixed|eff:yes|nc:6|nw:0|space:no|version:2.6.0";

}  // namespace deepnet::tools
