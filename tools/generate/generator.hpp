#pragma once

#include "models/decoding/searcher.hpp"
#include "tools/config/flags.hpp"
#include "tools/data/text_model.hpp"

namespace deepnet::tools {

/// The flags of `generate` that say how to choose tokens.
struct GenerateConfig {
  Index max_output = 64;
  std::optional<double> temperature, repetition_penalty;
  Index top_k = 0;
  double top_p = 1;
  EngineConfig engine;
  ProductPrecision precision = ProductPrecision::f32;

  Settings settings();
  /// Throws a UsageError at the first bad setting.
  void validate(const Flags& flags) const;
  /// 0 if nothing is drawn at random.
  double chosen_temperature() const { return temperature.value_or(top_k > 0 || top_p < 1 ? 1 : 0); }
};

/// Continues prompts with a decoder-only model.
class Generator {
 public:
  /// What `model` refers to, and the weights, must outlast this. `on_progress` may throw to end it.
  Generator(const TextModel& model, const Weights<float>& weights, const GenerateConfig& config,
            std::function<void(double)> on_progress = {});

  /// What follows each of the next prompts: words for words, and for ids the ids, with the one that ended
  /// them. A sample depends on its prompt and on how often that has come before, and on no other prompt.
  std::vector<Text> operator()(const std::vector<Text>& prompts);
  /// Of all calls.
  Index tokens_written() const { return written_; }

 private:
  void follow_generation_config(const ForeignOrigin& origin, const GenerateConfig& config);
  std::vector<Token> start_of(const Tokens& prompt) const;
  /// Replaces the ids of the `worded` outputs by their words.
  void spell(const Sentences& prompts, const std::vector<Index>& worded, std::vector<Text>& outputs) const;

  TextModel model_;
  Searcher<float> search_;
  SearchOptions options_;
  Index window_;
  std::unordered_map<std::uint64_t, Index> times_sampled_;  // by a prompt's hash
  Index written_ = 0;
};

}  // namespace deepnet::tools
