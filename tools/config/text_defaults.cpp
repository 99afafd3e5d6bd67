#include "tools/config/text_defaults.hpp"

#include <cmath>

#include "engine/division.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// A model for corpora of up to so many target tokens.
struct Size {
  double tokens;
  Index layers, dim, batch_tokens;
  double dropout;
};
constexpr std::array<Size, 5> kSizes{{{2e4, 2, 64, 256, 0.2},
                                      {2e5, 3, 96, 512, 0.15},
                                      {2e6, 3, 96, 1024, 0.05},
                                      {1e7, 4, 128, 2048, 0.05},
                                      {HUGE_VAL, 4, 192, 2048, 0}}};

const Size& size_for(const CorpusSize& corpus) {
  return *std::ranges::find_if(
      kSizes, [&](const Size& size) { return static_cast<double>(corpus.tokens) <= size.tokens; });
}

/// The most, up to 4 or to one for every 48 features, that the model's other settings allow.
Index suited_heads(const ModelConfig& model) {
  const Index group = std::max<Index>(model.kv_heads, 1);
  const Index even = model.positions == Positions::rotary ? 2 : 1;
  for (Index heads = std::max<Index>(4, model.dim / 48) / group * group; heads > group; heads -= group) {
    if (model.dim % (heads * even) == 0 && model.dim / heads >= 8) return heads;
  }
  return group;
}

}  // namespace

void choose_for_corpus(RunConfig& config, const CorpusSize& corpus) {
  const auto set = [&]<typename Value>(const char* name, Value& setting,
                                       const std::type_identity_t<Value>& value) {
    if (config.left_to_corpus.contains(name)) setting = value;
  };
  const Size& size = size_for(corpus);
  const bool language_model = config.data.text.is_language_model();
  ModelConfig& model = config.model;
  set("encoder-layers", model.encoder_layers, language_model ? 0 : size.layers);
  set("decoder-layers", model.decoder_layers, model.encoder_layers == 0 ? 2 * size.layers : size.layers);
  const Index heads = config.left_to_corpus.contains("heads") ? model.kv_heads : model.heads;
  set("dim", model.dim, round_up(size.dim, 2 * std::clamp<Index>(heads, 1, ModelConfig::kMaxWidth)));
  set("ffn-dim", model.ffn_dim, 2 * std::clamp<Index>(model.dim, 1, ModelConfig::kMaxWidth / 2));
  if (model.dim <= ModelConfig::kMaxWidth) set("heads", model.heads, suited_heads(model));
  set("dropout", model.dropout, size.dropout);

  set("max-tokens", config.data.max_tokens, config.is_fine_tuning() ? 512 : size.batch_tokens);
  set("label-smoothing", config.label_smoothing, language_model ? 0 : 0.1);
  // None of the rest follows a max-update that was given, so a resume that raises it leaves them right.
  const Index updates = suited_updates(config, corpus);
  set("max-update", config.max_update, updates);
  set("warmup-updates", config.warmup_updates, suited_warmup(updates));
  set("clip-norm", config.clip_norm, 1);
  set("lr", config.lr, suited_rate(config));
  set("lr-scheduler", config.lr_scheduler, Schedule::Decay::cosine);
  set("valid-interval", config.valid_interval, std::clamp<Index>(updates / 8 / 50 * 50, 50, 2000));
}

Index suited_updates(const RunConfig& config, const CorpusSize& corpus) {
  // A small corpus is read many times, and a large one once or twice. A model that knows the language reads
  // it once.
  const auto tokens = static_cast<double>(corpus.tokens);
  const double to_read =
      config.is_fine_tuning() ? tokens : std::min({35 * tokens, 6000 * std::sqrt(tokens), 2e8});
  const DataConfig& data = config.data;
  double a_batch = tokens;
  if (data.max_tokens > 0) a_batch = static_cast<double>(data.max_tokens);
  if (data.batch_size > 0)
    a_batch =
        std::min(a_batch, static_cast<double>(data.batch_size) * tokens / static_cast<double>(corpus.pairs));
  const double an_update = std::max(a_batch * static_cast<double>(config.update_freq), 256.0);
  return std::llround(to_digits(2, std::max(to_read / an_update, config.is_fine_tuning() ? 20.0 : 600.0)));
}

Index suited_warmup(Index updates) { return std::min<Index>(updates / 4, 500); }

double suited_rate(const RunConfig& config) {
  const bool sgd = config.optimizer == OptimizerConfig::Kind::sgd;
  if (config.is_fine_tuning()) {
    const double by_width = to_digits(1, (config.model.decoder_layers > 0 ? 0.08 : 0.024) /
                                             std::max(static_cast<double>(config.model.dim), 96.0));
    return sgd ? 0.01 : by_width;
  }
  if (sgd) return 0.3;
  // Past about twice this, the encoder's tokens collapse early on, and the model learns to do without its
  // source. That comes sooner for a wider or a deeper model, and under a shorter warm-up.
  const ModelConfig& model = config.model;
  const auto depth = static_cast<double>(
      std::max(model.encoder_layers, model.decoder_layers / (model.encoder_layers == 0 ? 2 : 1)));
  const bool same_at_any_depth = model.scheme == "deepnorm-adam" || model.scheme == "completep";
  const double by_depth = same_at_any_depth ? 1 : std::sqrt(3 / std::max(depth, 3.0));
  const double by_warmup = std::sqrt(std::clamp(static_cast<double>(config.warmup_updates) / 500, 0.1, 1.0));
  return to_digits(2, 0.29 / std::max(static_cast<double>(model.dim), 96.0) * by_depth * by_warmup);
}

double suited_dropout(const CorpusSize& corpus) { return size_for(corpus).dropout; }

void leave_to_corpus(RunConfig& config, const std::function<bool(const std::string&)>& given) {
  std::set<std::string>& left = config.left_to_corpus;
  left = {"label-smoothing", "max-update", "warmup-updates", "lr", "lr-scheduler", "valid-interval"};
  if (!config.has_weights())
    left.insert({"encoder-layers", "decoder-layers", "dim", "ffn-dim", "heads", "dropout"});
  if (!config.has_weights() && config.data.text.sentencepiece_model.empty()) left.insert("vocab-size");
  if (config.is_fine_tuning()) left.insert("clip-norm");
  if (!given("batch-size")) left.insert("max-tokens");
  if (!config.data.text.is_language_model()) left.insert("valid-tokenize");
  if (!config.data.text.is_language_model() && config.data.max_positions == 0) left.insert("max-positions");
  std::erase_if(left, given);
  config.data.fit_vocabulary = left.contains("vocab-size");
  config.data.fit_positions = left.contains("max-positions");
  choose_for_corpus(config, {.pairs = 10'000, .tokens = 100'000});
}

}  // namespace deepnet::tools
