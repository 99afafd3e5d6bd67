#include "tools/translate/search_config.hpp"

#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

Settings SearchConfig::settings() {
  const Settings own{
      {"beam", &beam, "The beam's width; 1 is greedy"},
      {"lenpen", &length_penalty, "The length penalty: with this as X, a hypothesis scores log p / length^X"},
      {"nbest", &nbest, "Give this many outputs for each line, each with the line's number and its score"},
      {"to", free_text(language), "The target language of a multilingual model"},
      {"temperature", &temperature, "Sample at this temperature instead of searching; 0 searches"},
      {"loops", &loops, "Run the layers this many times, in place of the run's loops"},
      {"max-output", &max_output, "The most tokens in an output; by default it follows from the input"}};
  return concat({own, without(engine.settings(), {"recompute"}), {precision_setting(precision)}});
}

void SearchConfig::resolve(const Flags& flags) {
  engine.validate();
  has_products = flags.has("products");
  if (flags.has("seed") && temperature == 0) warn("seed has no effect: only --temperature draws at random");
  if (!flags.has("beam")) beam = nbest;
  require_within("nbest", nbest, 1, flags.has("beam") ? std::max<Index>(beam, 1) : 1000);
  require_within("loops", loops.value_or(1), 1, ModelConfig::kMaxLoops);
  require_within("beam", beam, 1, 1000);
  require_within("lenpen", length_penalty, -10.0, 10.0);
  require_within("temperature", temperature, 0.0, 1000.0);
  require_within("max-output", max_output.value_or(1), 1, kMaxPositions);
}

TextTranslator::TextTranslator(const StoredModel& stored, const SearchConfig& config,
                               std::function<void(double)> on_progress)
    : model_(config.loops ? stored.model.with_loops(*config.loops) : stored.model),
      translator_({stored.config, stored.vocabulary, model_, stored.weights}, config.language),
      options_(translator_.default_options()),
      plays_cups_(stored.config.data.toy.task == Task::cups) {
  options_.key = Key(config.engine.seed);
  options_.on_progress = std::move(on_progress);
  options_.beam = config.beam;
  options_.outputs = config.nbest;
  options_.length_penalty = config.length_penalty;
  options_.temperature = config.temperature;
  if (config.has_products) options_.products = config.engine.products;
  options_.precision = config.precision;
  warn_of_slow_precision(options_.precision, options_.products);
  if (config.max_output) {
    require<UsageError>(stored.config.model.decoder_layers > 0,
                        "an encoder-only model writes one token a position, so max-output does not apply");
    options_.max_length_ratio = 0;
    options_.max_length_extra = *config.max_output;
  }
}

std::vector<std::vector<Translation>> TextTranslator::translate(std::span<const std::string> lines) {
  if (plays_cups_) warn_of_guesses(lines);
  std::vector<std::vector<Translation>> outputs;
  for (Translator::Result& result : translator_.translate(lines, options_)) {
    unknown_tokens_ += result.unknown_tokens;
    outputs.push_back(std::move(result.outputs));
  }
  return outputs;
}

void TextTranslator::warn_of_guesses(std::span<const std::string> games) {
  const ModelConfig& config = model_.config();
  if (config.window == 0 || config.decoder_layers > 0) return;
  for (const std::string& game : games) {
    const Index swaps = length(split_words(game)) - 1;
    const Index layers = config.encoder_layers * model_.loops_for(swaps + 2);
    if (swaps <= layers * (config.window - 1) || std::exchange(warned_of_guesses_, true)) continue;
    warn(fmt::format(
        "{} layers carry the ball through {} swaps at most, so the later answers of a game of {} are guesses",
        layers, layers * (config.window - 1), swaps));
  }
}

void TextTranslator::warn_of_unknown_tokens() const {
  if (unknown_tokens_ > 0) warn(fmt::format("{} input tokens are not in the vocabulary", unknown_tokens_));
}

}  // namespace deepnet::tools
