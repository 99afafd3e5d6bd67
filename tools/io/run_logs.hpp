#pragma once

// Reads a run folder's logs. They may still be growing, so an unfinished last row is ignored.

#include <functional>
#include <map>
#include <vector>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// The files of a run or a sweep that the report reads. RunFolder names the others.
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kLayersFile = "layers.csv";
inline constexpr const char* kSummaryFile = "summary.json";
inline constexpr const char* kSweepResultsFile = "sweep.json";

/// What is read back of a row of metrics.jsonl. A figure that was not finite is NaN.
struct MetricsRow {
  Index step = 0;
  double loss = 0;
  double nll = 0;
  double tokens = 0;
  double seconds = 0;
  double elapsed = 0;
  std::optional<double> model_update{};
  std::optional<double> valid_loss{};
};

/// Visits the rows of metrics.jsonl, which may be too many to hold.
void read_metrics(const Path& folder, const std::function<void(const MetricsRow&)>& visit);

/// The two ends of metrics.jsonl, and its totals.
struct MetricsDigest {
  static constexpr Index kRows = 10;
  std::vector<MetricsRow> first, last;  ///< up to kRows each
  Index updates = 0;
  double tokens = 0;
  double seconds = 0;

  /// The mean of a figure over `last`.
  double recent(double MetricsRow::*figure) const;
};
MetricsDigest digest_metrics(const Path& folder);

/// layers.csv as a step-by-layer table for each column. An empty field is read as NaN.
struct LayerLog {
  Index encoder_layers = 0;
  Index layers = 0;  ///< the encoder's, then the decoder's
  std::vector<Index> steps;
  std::map<std::string, std::vector<double>> columns;

  std::span<const double> row(const std::string& column, Index step_number) const {
    return std::span(columns.at(column)).subspan(step_number * layers, layers);
  }
};
/// Holds the last step, and those for which `keep` is true when they are the last in the log so far.
LayerLog read_layers(const Path& folder, const std::function<bool(const LayerLog&)>& keep);
/// Holds the first and the last step.
inline LayerLog read_layer_ends(const Path& folder) {
  return read_layers(folder, [](const LayerLog& log) { return log.steps.size() == 1; });
}

/// Cuts a log off after its last whole row whose step is at most `step`. Each row starts with its step.
void truncate_log(const Path& log, Index step);
/// Takes the figures whose names start with `prefix` out of the last row of metrics.jsonl, if that is of
/// `step`.
void erase_metrics(const Path& folder, Index step, std::string_view prefix);

}  // namespace deepnet::tools
