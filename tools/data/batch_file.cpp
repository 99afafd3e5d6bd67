#include "tools/data/batch_file.hpp"

#include "tools/config/data_config.hpp"
#include "tools/data/texts.hpp"

namespace deepnet::tools {
namespace {

Sentences read_side(const Json& json, const char* side, const std::string& origin, Index vocab_size,
                    bool may_be_empty, bool may_be_unscored = false) {
  require(json.is_object() && json.contains(side) && json[side].is_array(),
          "{} needs \"{}\", a list of lists of token ids", origin, side);
  Sentences sentences;
  for (const Json& ids : json[side]) {
    const std::string where = fmt::format("{}: {} {}", origin, side, sentences.size());
    require(ids.is_array() && (may_be_empty || !ids.empty()), "{} is not a list of one or more token ids",
            where);
    require(length(ids) <= kMaxPositions, "{} has more than the limit of {} tokens", where, kMaxPositions);
    // A model with no decoder is scored only where it has labels. -100 is PyTorch's mark for the others.
    const auto is_unscored = [&](const Json& id) {
      return may_be_unscored && (id.is_null() || id == -100 || id == kUnscored);
    };
    Json scored = ids;
    std::ranges::replace_if(scored, is_unscored, 0);
    std::vector<Token> tokens = ids_from(scored, vocab_size, where);
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (is_unscored(ids[i])) tokens[i] = kUnscored;
    }
    sentences.add(tokens);
  }
  return sentences;
}

Batch read_verbatim(const Json& json, const std::string& origin, const ModelConfig& model) {
  require(model.encoder_layers == 0,
          R"({}: "tokens" is for a decoder-only model; give "source" and "target")", origin);
  require(!json.contains("source") && !json.contains("target"),
          R"({} has "tokens", so it cannot have "source" or "target")", origin);
  Batch batch{
      .source = {}, .target = read_side(json, "tokens", origin, model.vocab_size, false), .verbatim = true};
  require(batch.size() > 0, "{} has no sentences", origin);
  for (Index i = 0; i < batch.size(); ++i) {
    require(batch.target[i].size() > 1, "{}: tokens {} has one token, which leaves none to predict", origin,
            i);
    batch.source.add({});
  }
  return batch;
}

}  // namespace

Batch batch_from(const Json& json, const std::string& origin, const ModelConfig& model) {
  if (json.contains("tokens")) return read_verbatim(json, origin, model);
  require(model.encoder_layers > 0 || json.contains("target"),
          R"({} needs "tokens" or "target", a list of lists of token ids)", origin);
  Batch batch{{}, read_side(json, "target", origin, model.vocab_size, false, model.decoder_layers == 0)};
  if (json.contains("source") || model.encoder_layers > 0) {
    batch.source = read_side(json, "source", origin, model.vocab_size, model.encoder_layers == 0);
  }
  if (model.encoder_layers == 0 && batch.source.size() == 0) {
    while (batch.source.size() < batch.size()) batch.source.add({});
  }
  require(batch.size() > 0 && batch.source.size() == batch.size(), "{} has {} sources and {} targets", origin,
          batch.source.size(), batch.size());
  require(batch.scored_tokens() > 0, "{} has no label to score", origin);
  return batch;
}

Batch read_batch(const Path& path, const ModelConfig& model) {
  return batch_from(read_json(path), path.string(), model);
}

}  // namespace deepnet::tools
