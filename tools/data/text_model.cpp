#include "tools/data/text_model.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {

std::vector<Tokens> encode_texts(const std::vector<Text>& texts, const Vocabulary* vocabulary,
                                 bool skips_blank) {
  std::vector<Tokens> all(texts.size());
  std::vector<std::string> foreign;  // which go to the tokenizer together
  std::vector<Tokens*> of_foreign;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const auto* words = std::get_if<std::string>(&texts[i]);
    if (words == nullptr) {
      all[i].ids = std::get<std::vector<Token>>(texts[i]);
      continue;
    }
    all[i].bytes = length(*words);
    if (skips_blank && is_blank(*words)) continue;
    require<UsageError>(vocabulary != nullptr,
                        "this model has no vocabulary, so give token ids in place of text");
    if (vocabulary->origin() != nullptr) {
      foreign.push_back(*words);
      of_foreign.push_back(&all[i]);
    } else {
      all[i].verbatim = false;
      if (!is_blank(*words)) vocabulary->encode(*words, all[i].ids);
    }
  }
  if (foreign.empty()) return all;
  std::vector<ForeignOrigin::Encoded> encoded = vocabulary->origin()->encode(foreign, vocabulary->size());
  for (std::size_t i = 0; i < foreign.size(); ++i) {
    of_foreign[i]->ids = std::move(encoded.at(i).tokens);
    of_foreign[i]->first_token_bytes = encoded[i].first_token_bytes;
  }
  return all;
}

}  // namespace deepnet::tools
