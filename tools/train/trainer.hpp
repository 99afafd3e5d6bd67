#pragma once

#include <atomic>
#include <functional>

#include "tools/diagnostics/model_update.hpp"
#include "tools/io/json.hpp"
#include "tools/train/run_log.hpp"
#include "tools/train/setup.hpp"
#include "tools/train/team.hpp"

namespace deepnet::tools {

/// Trains a run to its end, and writes its folder.
class Trainer {
 public:
  explicit Trainer(Setup& setup, Cluster* cluster = nullptr);

  /// Returns the summary, which is also in summary.json. Ends after the current update once `stop` is set.
  Json run(const std::atomic<bool>& stop, const std::function<void(const StepRecord&)>& on_step = {});

 private:
  bool is_finished() const;
  bool is_logged(Index step) const;
  StepRecord train_step();
  void validate(StepRecord& record);
  void save();
  StoredModel stored(const Weights<float>& weights) const {
    return {config_, data_.vocabulary, learner_.model, weights};
  }

  const RunConfig& config_;
  Dataset& data_;
  const RunFolder& folder_;
  TrainingState& state_;
  Setup& setup_;
  Stopwatch clock_;
  double earlier_seconds_ = 0;  // before a resume
  Learner learner_;
  Team team_;
  ModelUpdate model_update_;
  std::optional<RunLog> log_;
  Batch batch_;
  Evaluation validation_;
  Index saved_step_ = -1;
};

}  // namespace deepnet::tools
