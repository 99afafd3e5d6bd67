#pragma once

// Reads a run folder's logs. They may still be growing, so an unfinished last row is ignored.
// Another program may have written them, so a log or a column may be missing, and columns may be in any
// order.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <vector>

#include "models/config.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

/// RunFolder names the other files.
inline constexpr const char* kMetricsFile = "metrics.jsonl";
inline constexpr const char* kLayersFile = "layers.csv";
inline constexpr const char* kSublayersFile = "sublayers.csv";
inline constexpr const char* kTensorsFile = "tensors.csv";
inline constexpr const char* kSummaryFile = "summary.json";
inline constexpr const char* kSweepResultsFile = "sweep.json";

/// A column of a watched run that has dropout.
inline constexpr const char* kWithoutDropout = "similarity_without_dropout";

/// What is read back of a row of metrics.jsonl. A value that is missing or was not finite is NaN.
struct MetricsRow {
  Index step = 0;
  double loss = 0;
  double nll = 0;
  double lr = 0;
  double tokens = 0;
  double seconds = 0;
  double elapsed = 0;
  bool has_loss = true;
  bool finite = true;  ///< whether the loss and the gradient were
  std::optional<double> model_update{};
  std::optional<double> valid_loss{};
  /// At a watched run's logged steps: the loss of predictions made for other inputs, and what the right ones
  /// save.
  std::optional<double> blind_loss{}, input_gain{};

  double gain_share() const { return input_gain.value_or(0) / blind_loss.value_or(1); }
};

/// Visits the rows of metrics.jsonl, which may be too many to hold.
void read_metrics(const Path& folder, const std::function<void(const MetricsRow&)>& visit);

/// The two ends of metrics.jsonl, and its totals.
struct MetricsDigest {
  static constexpr Index kRows = 10;
  std::vector<MetricsRow> first, last;  ///< up to kRows each
  Index updates = 0;
  Index rows = 0;  ///< fewer, if not every update is logged
  double tokens = 0;
  double seconds = 0;

  std::optional<Index> not_finite_from{};  ///< the update from which no row is finite
  std::vector<MetricsRow> last_gains{};    ///< the last two rows that have an input_gain
  double best_gain_share = 0;              ///< the most that one ever was of its blind_loss

  /// The mean of a value over `last`.
  double recent(double MetricsRow::*value) const {
    double sum = 0;
    for (const MetricsRow& row : last) sum += row.*value;
    return sum / static_cast<double>(last.size());
  }
};
MetricsDigest digest_metrics(const Path& folder);

/// An empty field, as a frozen layer's gradient is. It is the NaN that has a sign, and one in a log has none.
inline const double kNotMeasured = std::copysign(NAN, -1);
inline bool is_measured(double value) { return !std::isnan(value) || !std::signbit(value); }

/// layers.csv as a step-by-layer table for each column.
struct LayerLog {
  std::vector<Place> places;  ///< the encoder's layers, then the decoder's
  std::vector<Index> steps;
  std::map<std::string, std::vector<double>> columns;
  /// Only if the loops followed the length, so that steps differ: the layers that each had. The rest are NaN.
  std::vector<Index> depths{};
  /// At the last step: the first layer whose output is not finite, or else the last whose gradient is not.
  std::optional<Place> not_finite{};

  Index layers() const { return length(places); }
  Index layers_at(Index step_number) const { return depths.empty() ? layers() : depths[step_number]; }
  Index encoder_layers() const { return std::ranges::count(places, Stack::encoder, &Place::stack); }

  std::span<const double> row(const std::string& column, Index step_number) const {
    return std::span(columns.at(column)).subspan(step_number * layers(), layers());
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
/// Takes the values whose names start with `prefix` out of the last row of metrics.jsonl, if that is of
/// `step`.
void erase_metrics(const Path& folder, Index step, std::string_view prefix);

}  // namespace deepnet::tools
