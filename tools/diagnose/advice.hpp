#pragma once
// What to change. This is the only part of the diagnosis that knows a run's settings.

#include "tools/config/run_config.hpp"
#include "tools/diagnose/evidence.hpp"
#include "tools/store/watch_record.hpp"

namespace deepnet::tools {

/// The evidence on a run whose settings are known.
struct RunEvidence : Evidence {
  /// Adds to the logs what the settings say.
  RunEvidence(Evidence logs, const RunConfig& config);

  const RunConfig& config;
  bool can_resume = false;  ///< it diverged, and left a healthy snapshot
  CorpusSize corpus{};
  /// Only for a scheme that changes during training: the first t at which it is not finite, whatever the
  /// weights.
  std::function<std::optional<Index>(Range steps)> first_unusable_step{};

  bool scheme_changes() const { return static_cast<bool>(first_unusable_step); }
  /// The highest learning rate of the updates that were made.
  double peak_rate() const;
  /// The model update that one step at that rate would make on the fresh model, scaled from the first step's.
  /// Nothing if the first was not measured, or cannot be scaled.
  std::optional<double> peak_update() const;
};

/// With so many layers collapsed before the first update, Post-Norm learned next to nothing at any rate.
inline constexpr Index kHopelessLayers = 16;

inline bool broke(const Diagnosis& found) {
  return found.verdict == Verdict::collapsed || found.verdict == Verdict::diverged ||
         found.has(Cause::exploding_update);
}

/// Whether its layers have stopped passing on the tokens or the gradient.
inline bool is_damaged(const Diagnosis& found) {
  return found.has(Cause::collapsed_tokens) || found.has(Cause::vanished_gradients);
}

/// diagnose(), with what to change: in words and, if a change of settings may help, as a command.
Diagnosis diagnose_and_advise(const RunEvidence& run);
/// diagnose(), with advice in PyTorch's terms.
Diagnosis diagnose_watched(Evidence run, const WatchRecord& record);
/// Adds the advice that needs no settings.
void advise_in_general(Diagnosis& found);

}  // namespace deepnet::tools
