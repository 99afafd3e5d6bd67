#pragma once

// What summary.json holds. docs/formats.md explains each field.

#include "models/training/profile.hpp"
#include "tools/config/model_description.hpp"
#include "tools/config/run_config.hpp"
#include "tools/diagnose/diagnosis.hpp"
#include "tools/store/snapshot_list.hpp"

namespace deepnet::tools {

inline constexpr Index kSummaryVersion = 1;

enum class Status { trained, stalled, diverged, interrupted };
inline const Names<Status> kStatuses{"trained", "stalled", "diverged", "interrupted"};

/// The scores are NaN unless the outputs were decoded.
struct MetricValues {
  double loss = NAN;
  double bleu = NAN;
  double chrf = NAN;
  double exact_match = NAN;
  std::optional<double> accuracy{};  ///< of a model with no decoder: the share of its tags that is right
  std::optional<double> reach{};     ///< and on cups, the swaps that it follows

  double operator[](Metric metric) const;
  /// The metric, signed so that higher is better.
  double merit(Metric metric) const { return metric == Metric::loss ? -loss : (*this)[metric]; }
  bool decoded() const { return !std::isnan(bleu); }
  double perplexity() const { return std::exp(loss); }
};

struct ValidationMetrics {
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
  std::optional<std::string> data_fingerprint;

  std::optional<Index> last_snapshot_update;
  bool weights_set_aside = false;
  std::optional<Index> best_step;
  std::optional<SnapshotKind> snapshot;  ///< the one that validated best

  std::optional<ValidationMetrics> valid;  ///< of the final weights, unless it diverged or was interrupted
  std::map<SnapshotKind, ValidationMetrics> valid_others;  ///< of the best and the average snapshots
  std::vector<Sample> samples;
  std::optional<Diagnosis> diagnosis;  ///< unless it was interrupted
  bool partly_learned = false;         ///< its verdict is trained, but most of its outputs are still wrong

  /// All NaN if there was no final validation.
  MetricValues final_metrics() const { return valid ? valid->mean : MetricValues{}; }
};

Json to_json(const Summary& summary);

/// Reads back what a sweep needs: the status, the diagnosis, the losses and scores, the updates
/// and their time, and what identifies the data.
Summary summary_from(const Json& json, const std::string& origin);
/// That of the run in `folder`, if it has run to its end.
std::optional<Summary> finished_summary(const Path& folder);

std::string summary_text(const Summary& summary);
/// For a heading: the verdict, unless "trained" would be taken for success. The run must have a diagnosis.
std::string verdict_text(const Summary& summary);

}  // namespace deepnet::tools
