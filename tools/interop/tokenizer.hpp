#pragma once

#include "tools/data/vocabulary.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// The tokens that go around a text when a model reads it.
struct Framing {
  std::vector<Token> before, after;
};

/// A tokenizer.json that gives the vocabulary's own ids. A language's tag is written as in >>de<<. Throws a
/// UsageError for a SentencePiece model that the format cannot express.
Json tokenizer_json(const Vocabulary& vocabulary, const Framing& framing);

/// A tokenizer.model that gives the same ids, for llama.cpp.
std::string sentencepiece_model(const Vocabulary& vocabulary);

}  // namespace deepnet::tools
