#pragma once

#include "models/measure/recorder.hpp"
#include "tools/store/layer_log_writer.hpp"
#include "tools/store/tensorboard.hpp"
#include "tools/train/validation.hpp"

namespace deepnet::tools {

/// What one update adds to the logs.
struct StepRecord {
  Index step = 0;
  StepResult result;
  Index epoch = 0;
  double seconds = 0;  ///< of this update, with its logging and without validation
  double elapsed = 0;  ///< since the run began
  std::optional<double> model_update{};
  const Evaluation* validation = nullptr;
  const LayerStatistics* layers = nullptr;  ///< if they were logged
  bool held_out = true;                     ///< as in Dataset
};

/// Appends the update's line of metrics.jsonl.
void append_metrics_row(std::string& text, const StepRecord& record);

/// Appends to a run's logs. Each call is one write for each file, so a reader sees whole steps.
class RunLog {
 public:
  RunLog(const Path& folder, const RunConfig& config, const Transformer& model, Index last_step);

  void write_layers(Index step, const LayerStatistics& statistics);
  void write_step(const StepRecord& record);
  void sync();

 private:
  void add_layer_scalars(const std::vector<LayerStats>& layers);
  void write_events(const StepRecord& record);

  File metrics_;
  LayerLogWriter layers_;
  std::optional<EventWriter> events_;
  EventWriter::Scalars scalars_;
  std::string text_;  // kept, so that logging allocates nothing
};

}  // namespace deepnet::tools
