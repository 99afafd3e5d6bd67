#pragma once

#include "tools/config/flags.hpp"
#include "tools/translate/translator.hpp"

namespace deepnet::tools {

/// The flags of `translate` that say how to search.
struct SearchConfig {
  Index beam = 1;
  Index nbest = 1;
  double length_penalty = 1;
  double temperature = 0;
  std::string language;
  std::optional<Index> max_output;
  std::optional<Index> loops;
  EngineConfig engine;
  bool has_products = false;  ///< otherwise they are the run's
  ProductPrecision precision = ProductPrecision::f32;

  Settings settings();
  /// After the flags were applied: fills in the defaults, and throws a UsageError at the first bad setting.
  void resolve(const Flags& flags);
};

/// Translates a text a part at a time, and warns of what the model cannot read.
class TextTranslator {
 public:
  /// What `stored` refers to must outlast this, unchanged.
  TextTranslator(const StoredModel& stored, const SearchConfig& config,
                 std::function<void(double)> on_progress = {});

  /// The outputs for each of the text's next lines, best first.
  std::vector<std::vector<Translation>> translate(std::span<const std::string> lines);
  void warn_of_unknown_tokens() const;

 private:
  void warn_of_guesses(std::span<const std::string> games);

  Transformer model_;
  Translator translator_;
  SearchOptions options_;
  bool plays_cups_;
  bool warned_of_guesses_ = false;
  Index unknown_tokens_ = 0;
};

/// The flag --snapshot.

}  // namespace deepnet::tools
