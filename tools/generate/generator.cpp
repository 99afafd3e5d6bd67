#include "tools/generate/generator.hpp"

#include "tools/io/console.hpp"
#include "tools/io/text.hpp"
#include "tools/translate/continuation.hpp"

namespace deepnet::tools {

Settings GenerateConfig::settings() {
  const Settings own{
      {"max-output", &max_output, "The most tokens to write after each prompt"},
      {"temperature", &temperature,
       "Sample at this temperature. 0 takes the likeliest token, which is the default unless top-k or top-p "
       "is given"},
      {"top-k", &top_k, "Sample among this many likeliest tokens; 0 sets no limit"},
      {"top-p", &top_p, "Sample among the fewest likeliest tokens that have this share of the probability"},
      {"repetition-penalty", &repetition_penalty,
       "Lower the logit of a token that has come already by this factor; by default the model's own, or 1"}};
  return concat({own, without(engine.settings(), {"recompute"}), {precision_setting(precision)}});
}

void GenerateConfig::validate(const Flags& flags) const {
  engine.validate();
  require_within("max-output", max_output, 1, kMaxPositions);
  require_within("temperature", chosen_temperature(), 0.0, 1000.0);
  require_within("top-k", top_k, 0);
  require<UsageError>(top_p > 0 && top_p <= 1, "top-p must be above 0 and at most 1, not {}", top_p);
  require_within("repetition-penalty", repetition_penalty.value_or(1), 0.01, 100.0);
  for (const char* name : {"seed", "top-k", "top-p"}) {
    if (flags.has(name) && chosen_temperature() == 0)
      warn(fmt::format("{} has no effect: at a temperature of 0 nothing is drawn at random", name));
  }
  warn_of_slow_precision(precision, engine.products);
}

Generator::Generator(const TextModel& model, const Weights<float>& weights, const GenerateConfig& config,
                     std::function<void(double)> on_progress)
    : model_(model),
      search_(model.transformer, weights),
      options_{.max_length_ratio = 0,
               .max_length_extra = config.max_output,
               .temperature = config.chosen_temperature(),
               .top_k = config.top_k,
               .top_p = config.top_p,
               .repetition_penalty = config.repetition_penalty.value_or(1),
               .key = Key(config.engine.seed),
               .verbatim = true,
               .products = config.engine.products,
               .precision = config.precision,
               .on_progress = std::move(on_progress)},
      window_(model.context()) {
  require<UsageError>(!model.predicts_masked(),
                      "this model fills in masked tokens, and cannot continue a text");
  require<UsageError>(model.config().encoder_layers == 0, "this model has an encoder, so use translate");
  if (model.origin() != nullptr) {
    follow_generation_config(*model.origin(), config);
    // As in transformers, rotary positions go on past those that it was trained on.
    if (model.config().positions == Positions::rotary) window_ = std::max(window_, 2 * kMaxPositions);
    return;
  }
  if (model.vocabulary != nullptr) options_.banned = model.vocabulary->control_bytes();
  options_.banned.insert(options_.banned.end(), {kPad, kBos});
}

void Generator::follow_generation_config(const ForeignOrigin& origin, const GenerateConfig& config) {
  const Index ids = model_.config().vocab_size;
  options_.ends = origin.generation_ids("eos_token_id", ids);
  options_.banned = origin.generation_ids("suppress_tokens", ids);
  const Json penalty = origin.generation_setting("repetition_penalty");
  if (!config.repetition_penalty && penalty.is_number()) options_.repetition_penalty = penalty;
  for (const char* key :
       {"no_repeat_ngram_size", "min_length", "min_new_tokens", "bad_words_ids", "begin_suppress_tokens",
        "sequence_bias", "forced_bos_token_id", "forced_eos_token_id", "stop_strings"}) {
    const Json value = origin.generation_setting(key);
    if (!value.empty() && value != 0)
      warn(
          fmt::format("the model asks for {} {:.40}, which deepnet does not implement", key, to_text(value)));
  }
}

std::vector<Token> Generator::start_of(const Tokens& prompt) const {
  require<UsageError>(prompt.verbatim || !model_.translates(),
                      "this model was trained on pairs, so use translate");
  std::vector<Token> tokens = prompt.ids;
  if (const auto unknown = std::ranges::count(tokens, kUnk); unknown > 0 && !prompt.verbatim)
    warn(fmt::format("{} tokens of a prompt are not in the vocabulary", unknown));
  if (!prompt.verbatim || (tokens.empty() && model_.origin() == nullptr)) tokens.insert(tokens.begin(), kBos);
  if (tokens.empty()) tokens = model_.origin()->generation_ids("bos_token_id", model_.config().vocab_size);
  require(!tokens.empty(), "a prompt is empty, and this model has no bos_token_id to start from");
  if (length(tokens) >= window_)
    warn(fmt::format("a prompt fills the model's {} positions, so only its last {} tokens are read", window_,
                     window_ * 3 / 4));
  if (window_ > model_.context() && length(tokens) + options_.max_length_extra > model_.context())
    warn(fmt::format("an output may pass the {} positions that the model has learned", model_.context()));
  return tokens;
}

std::vector<Text> Generator::operator()(const std::vector<Text>& prompts) {
  Sentences starts;
  std::vector<Key> keys;
  for (const Tokens& prompt : encode_texts(prompts, model_.vocabulary, false)) {
    starts.add(start_of(prompt));
    Key key = options_.key;
    for (const Token token : prompt.ids) key = key.fold(token);
    keys.push_back(options_.temperature > 0 ? key.fold(times_sampled_[key.bits()]++) : key);
  }
  const std::vector<std::vector<Joined>> found = continue_prompts(search_, starts, keys, options_, window_);

  std::vector<Text> outputs;
  std::vector<Index> worded;
  for (Index i = 0; i < length(prompts); ++i) {
    const Joined& text = found[i].front();
    std::vector<Token> tokens(text.tokens.begin() + length(starts[i]), text.tokens.end());
    written_ += text.scored;
    if (std::holds_alternative<std::string>(prompts[i])) {
      worded.push_back(i);
    } else if (text.end) {
      tokens.push_back(*text.end);
    }
    outputs.emplace_back(std::move(tokens));
  }
  spell(starts, worded, outputs);
  return outputs;
}

void Generator::spell(const Sentences& prompts, const std::vector<Index>& worded,
                      std::vector<Text>& outputs) const {
  // A tokenizer may drop the space that starts a text, so an output is spelled after its prompt.
  std::vector<std::vector<Token>> lists;
  for (const Index i : worded) {
    std::vector<Token> tokens(prompts[i].begin(), prompts[i].end());
    lists.push_back(tokens);
    std::ranges::copy(std::get<std::vector<Token>>(outputs[i]), std::back_inserter(tokens));
    lists.push_back(std::move(tokens));
  }
  std::vector<std::string> texts;
  if (model_.origin() != nullptr) {
    texts = model_.origin()->decode(lists);
  } else {
    for (const std::vector<Token>& tokens : lists) texts.push_back(model_.vocabulary->decode(tokens));
  }
  for (std::size_t k = 0; k < worded.size(); ++k) {
    const std::string& whole = texts.at(2 * k + 1);
    const auto shared = std::ranges::mismatch(texts[2 * k], whole).in2 - whole.begin();
    outputs[worded[k]] = whole.substr(first_bytes(whole, shared).size());
  }
}

}  // namespace deepnet::tools
