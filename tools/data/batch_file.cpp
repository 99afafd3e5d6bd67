#include "tools/data/batch_file.hpp"

#include "tools/config/data_config.hpp"
#include "tools/io/lines.hpp"

namespace deepnet::tools {
namespace {

Sentences read_side(const Json& json, const char* side, const std::string& origin, Index vocab_size,
                    bool may_be_empty) {
  require(json.is_object() && json.contains(side) && json[side].is_array(),
          "{} needs \"{}\", a list of lists of token ids", origin, side);
  Sentences sentences;
  for (const Json& ids : json[side]) {
    const std::string where = fmt::format("{}: {} {}", origin, side, sentences.size());
    require(ids.is_array() && (may_be_empty || !ids.empty()), "{} is not a list of one or more token ids",
            where);
    require(length(ids) <= kMaxPositions, "{} has more than the limit of {} tokens", where, kMaxPositions);
    std::vector<Token> tokens;
    for (const Json& id : ids) {
      const double value = id.is_number() ? id.get<double>() : -1;
      require(value >= 0 && value < static_cast<double>(vocab_size) && value == std::floor(value),
              "{} holds {:.20}, but the token ids are 0 to {}", where, to_text(id), vocab_size - 1);
      tokens.push_back(static_cast<Token>(value));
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
  Batch batch{{}, read_side(json, "target", origin, model.vocab_size, false)};
  if (json.contains("source") || model.encoder_layers > 0) {
    batch.source = read_side(json, "source", origin, model.vocab_size, model.encoder_layers == 0);
  }
  if (model.encoder_layers == 0 && batch.source.size() == 0) {
    while (batch.source.size() < batch.size()) batch.source.add({});
  }
  require(batch.size() > 0 && batch.source.size() == batch.size(), "{} has {} sources and {} targets", origin,
          batch.source.size(), batch.size());
  return batch;
}

Batch read_batch(const Path& path, const ModelConfig& model) {
  return batch_from(read_json(path), path.string(), model);
}

}  // namespace deepnet::tools
