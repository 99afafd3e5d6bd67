#pragma once

#include <map>

#include "models/batch.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What a model from transformers brings besides its weights. It goes wherever they go.
struct ForeignOrigin {
  static constexpr std::array kFiles{"config.json",
                                     "generation_config.json",
                                     "tokenizer.json",
                                     "tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "chat_template.jinja",
                                     "vocab.json",
                                     "merges.txt",
                                     "vocab.txt",
                                     "tokenizer.model"};

  std::string title;                           ///< such as "GPT-2"
  std::map<std::string, std::string> files{};  ///< the bytes of those of kFiles that it has

  /// Empty if it has no such file.
  std::string_view bytes(const std::string& file) const;
  Json json(const std::string& file) const;
  /// A setting of generation_config.json, or else of config.json; null if neither has it.
  Json generation_setting(const char* key) const;
  /// Such a setting that is an id, a list of ids, or null. Ids outside the vocabulary are left out.
  std::vector<Token> generation_ids(const char* key, Index vocab_size) const;

  struct Encoded {
    std::vector<Token> tokens;
    Index first_token_bytes = 0;
  };
  /// Through its tokenizer, with the special tokens that it adds. These need Python.
  std::vector<Encoded> encode(const std::vector<std::string>& texts, Index vocab_size) const;
  /// Special tokens leave no trace.
  std::vector<std::string> decode(const std::vector<std::vector<Token>>& tokens) const;
};

/// What a model that predicts masked tokens needs to know of its ids.
struct MaskingIds {
  MaskingIds(const ForeignOrigin& origin, Index vocab_size);
  bool is_special(Token token) const { return std::ranges::count(special, token) > 0; }

  Token mask = 0;
  std::vector<Token> special;  ///< such as [CLS], which are never masked
};

}  // namespace deepnet::tools
