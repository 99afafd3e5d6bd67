#pragma once
// A verdict on a run, with its causes. docs/diagnosis.md has the rules.

#include <cmath>

#include "models/config.hpp"
#include "tools/config/choices.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

enum class Verdict { trained, stalled, ignores_source, diverged, collapsed, undecided };
inline const Names<Verdict> kVerdicts{"trained",  "stalled",   "ignores_source",
                                      "diverged", "collapsed", "undecided"};

enum class Cause {
  collapsed_tokens,
  vanished_gradients,
  exploding_update,
  too_few_updates,
  frozen_layers,
  memorising,
  harmful_setting,
  scheme_not_finite
};
inline const Names<Cause> kCauses{"collapsed_tokens", "vanished_gradients", "exploding_update",
                                  "too_few_updates",  "frozen_layers",      "memorising",
                                  "harmful_setting",  "scheme_not_finite"};

/// As in "decoder layer 3".
std::string layer_text(const Place& place);

/// Validation losses that a run's own is judged against.
struct Baselines {
  double unigram = NAN;              ///< of knowing only how common each token is
  double blind = NAN;                ///< of knowing all that can be counted without a source
  std::optional<double> shuffled{};  ///< the run's own, with each target given another pair's source
  std::optional<double> start{};     ///< of the weights from transformers that it started from
};

struct Diagnosis {
  Verdict verdict = Verdict::trained;
  Index updates = 0;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
  std::optional<Index> first_bad_step;
  std::optional<Place> first_bad_layer;
  std::optional<double> retry_lr;      ///< after a divergence, a rate to resume at
  std::optional<Baselines> baselines;  ///< unless it diverged, or only its logs are known
  std::vector<Cause> causes;
  std::string command;  ///< to try after a failure

  bool has(Cause cause) const { return std::ranges::count(causes, cause) > 0; }
};

Json to_json(const Diagnosis& diagnosis);
Diagnosis diagnosis_from(const Json& json, const std::string& origin);
/// `partly_learned` is as in a run's summary.
std::string diagnosis_text(const Diagnosis& diagnosis, bool partly_learned = false);

}  // namespace deepnet::tools
