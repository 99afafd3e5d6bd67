#pragma once

// What summary.json holds. docs/reference/formats.md explains each field.

#include "models/training/profile.hpp"
#include "tools/config/run_config.hpp"
#include "tools/store/model_description.hpp"

namespace deepnet::tools {

inline constexpr Index kSummaryVersion = 1;

enum class Status { trained, stalled, diverged, interrupted };
inline const Names<Status> kStatuses{"trained", "stalled", "diverged", "interrupted"};

enum class Verdict { trained, stalled, ignores_source, diverged, collapsed };
inline const Names<Verdict> kVerdicts{"trained", "stalled", "ignores_source", "diverged", "collapsed"};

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
std::string text_of(const Place& place);

/// The snapshots of a run that can be asked for by name.
enum class Kept { last, best, average };
inline const Names<Kept> kKept{"last", "best", "average"};

/// The scores are NaN unless the outputs were decoded.
struct MetricValues {
  double loss = NAN;
  double bleu = NAN;
  double chrf = NAN;
  double exact_match = NAN;

  double operator[](Metric metric) const;
  /// The metric, signed so that higher is better.
  double merit(Metric metric) const { return metric == Metric::loss ? -loss : (*this)[metric]; }
  bool decoded() const { return !std::isnan(bleu); }
  double perplexity() const { return std::exp(loss); }
};

struct ValidationFigures {
  MetricValues mean;
  std::map<std::string, MetricValues> directions{};  ///< of a multilingual model
  bool held_out = true;
  Index tokens = 0;  ///< that the loss is a mean over
  Index blank_pairs = 0;
  Index long_pairs = 0;
  double unknown_share = 0;
};

struct Sample {
  std::string source, reference, output;
};

/// Validation losses that a run's own is judged against.
struct Baselines {
  double unigram = NAN;              ///< of knowing only how common each token is
  double blind = NAN;                ///< of knowing all that can be counted without a source
  std::optional<double> shuffled{};  ///< the run's own, with each target given another pair's source
};

struct Diagnosis {
  Verdict verdict = Verdict::trained;
  Index updates = 0;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
  std::optional<Index> first_bad_step;
  std::optional<Place> first_bad_layer;
  std::optional<double> retry_lr;      ///< after a divergence, a rate to resume at
  std::optional<Baselines> baselines;  ///< unless it diverged
  std::vector<Cause> causes;
  std::string command;  ///< to try after a failure

  bool has(Cause cause) const { return std::ranges::count(causes, cause) > 0; }
};

struct Summary {
  Status status = Status::interrupted;
  std::string save_dir;
  std::string resume_command;  ///< not stored
  ModelDescription model;
  Index updates = 0;
  double seconds = 0;
  double loss = 0;  ///< of the last few updates
  double tokens_per_second = 0;
  bool stopped_early = false;

  Index shards = 0;
  Index recompute = 0;
  double memory_estimate_bytes = 0;
  double peak_memory_bytes = 0;
  std::vector<OpTime> profile;

  // Of the training data.
  Index training_tokens = 0;
  Index blank_pairs = 0;
  Index long_pairs = 0;
  double unknown_share = 0;
  std::optional<std::string> data_fingerprint;  ///< the first release wrote none

  std::optional<Index> last_snapshot_update;
  bool weights_set_aside = false;
  std::optional<Index> best_step;
  std::optional<Kept> snapshot;  ///< the one that validated best

  std::optional<ValidationFigures> valid;  ///< of the final weights, unless it diverged or was interrupted
  std::map<Kept, ValidationFigures> valid_others;  ///< of the best and the average snapshots
  std::vector<Sample> samples;
  std::optional<Diagnosis> diagnosis;  ///< unless it was interrupted
  bool partly_learned = false;         ///< its verdict is trained, but most of its outputs are still wrong

  /// All NaN if there was no final validation.
  MetricValues final_metrics() const { return valid ? valid->mean : MetricValues{}; }
};

Json to_json(const Summary& summary);

/// Reads back what a sweep needs: the status, the verdict and its update, the losses and scores, the updates
/// and their time, and what identifies the data.
Summary summary_from(const Json& json, const std::string& origin);
/// That of the run in `folder`, if it has run to its end.
std::optional<Summary> finished_summary(const Path& folder);
/// The snapshot that the summary in `folder` names, if there is one.
std::optional<Kept> chosen_snapshot(const Path& folder);

}  // namespace deepnet::tools
