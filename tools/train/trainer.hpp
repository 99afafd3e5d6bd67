#pragma once

#include <atomic>
#include <functional>

#include "tools/diagnostics/model_update.hpp"
#include "tools/io/json.hpp"
#include "tools/train/run_log.hpp"
#include "tools/train/setup.hpp"
#include "tools/train/summary.hpp"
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
  /// Fills batch_ from `position`, and returns the position after it.
  DataPosition read_batch(DataPosition position);
  void validate(StepRecord& record);

  enum class Health {
    good,
    exploded,  ///< finite, but far worse than guessing
    not_finite,
  };
  /// Of the weights as they are now. Only the next update's loss and gradient can tell.
  Health health();
  void keep_validated_weights(std::optional<Index> earlier_best);
  void save_at_end(Ending& ending);
  void save_last();
  void save_with_state(const char* name);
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
  double first_loss_ = HUGE_VAL;    // of the whole run
  std::optional<Index> last_step_;  // of this run's last.safetensors
  Index saved_step_ = -1;           // the same, if this process wrote it
};

}  // namespace deepnet::tools
