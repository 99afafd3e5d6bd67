#pragma once
// What to change. This is the only part of the diagnosis that knows a run's settings.

#include "tools/config/run_config.hpp"
#include "tools/diagnose/evidence.hpp"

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

/// diagnose(), with what to change: in words and, if a change of settings may help, as a command.
Diagnosis diagnose_and_advise(const RunEvidence& run);
/// Adds the advice that needs no settings.
void advise_in_general(Diagnosis& found);

}  // namespace deepnet::tools
