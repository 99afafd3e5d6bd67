#pragma once

#include "models/transformer.hpp"
#include "tools/config/run_config.hpp"
#include "tools/data/texts.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// A text as a model reads it.
struct Tokens {
  std::vector<Token> ids;  ///< none for a blank text
  /// As in Batch. Otherwise the words were in our own vocabulary, and bos and eos are yet to be added.
  bool verbatim = true;
  std::optional<Index> bytes{};  ///< of the words
  Index first_token_bytes = 0;
};

/// Words need a `vocabulary`. With `skips_blank`, a blank text gets no special tokens either.
std::vector<Tokens> encode_texts(const std::vector<Text>& texts, const Vocabulary* vocabulary,
                                 bool skips_blank = true);

/// A model, and what is known of the text that it reads.
struct TextModel {
  const Transformer& transformer;
  const Vocabulary* vocabulary = nullptr;  ///< null for a fresh model
  const RunConfig* run = nullptr;          ///< null unless it was trained here

  const ModelConfig& config() const { return transformer.config(); }
  const ForeignOrigin* origin() const { return vocabulary != nullptr ? vocabulary->origin() : nullptr; }
  /// As BERT does.
  bool predicts_masked() const { return origin() != nullptr && config().decoder_layers == 0; }
  /// Whether it was trained to turn a source into a target.
  bool translates() const {
    return origin() == nullptr &&
           (config().encoder_layers > 0 || (run != nullptr && !run->data.text.is_language_model()));
  }
  /// The most tokens that it has learned to read at once.
  Index context() const {
    if (origin() != nullptr || config().positions == Positions::learned) return config().learned_positions;
    return run != nullptr ? run->data.max_positions : kMaxPositions;
  }
};

}  // namespace deepnet::tools
