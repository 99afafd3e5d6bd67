#pragma once

// Reads a run folder's logs. They may still be growing, so an unfinished last row is ignored.

#include <vector>

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// The rows of metrics.jsonl.
std::vector<Json> read_metrics(const Path& folder);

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
LayerLog read_layers(const Path& folder);

/// Cuts a log off after its last whole row whose step is at most `step`. Each row starts with its step.
void truncate_log(const Path& log, Index step);

}  // namespace deepnet::tools
