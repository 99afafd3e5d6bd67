#pragma once

#include <functional>

#include "models/measure/model_update.hpp"
#include "tools/io/console.hpp"
#include "tools/train/data_parallel.hpp"
#include "tools/train/run_log.hpp"
#include "tools/train/setup.hpp"

namespace deepnet::tools {

using StepCallback = std::function<void(const StepRecord&)>;

/// How the training loop ended.
struct LoopResult {
  TrainingState state;
  bool interrupted = false;
  bool failed = false;  ///< interrupted by an exception
  bool stopped_early = false;
  std::optional<Index> diverged_step;

  std::optional<Index> last_step;  ///< the update that last.safetensors holds, if this run has one
  bool set_aside = false;          ///< the final weights were unhealthy, and went to diverged.safetensors
  double seconds = 0;
  std::vector<OpTime> profile;
};

/// The training loop: batches in, and logs and snapshots out.
class Trainer {
 public:
  Trainer(Setup& setup, Cluster& cluster, StageCallback on_stage = ignore_stage);

  /// False once the run has finished, diverged or failed.
  bool can_step() const { return !is_finished() && !diverged_step_ && !failed_; }
  /// Makes an update, and validates, logs and saves as is due.
  void step(const StepCallback& on_step);
  /// Saves. A run that could still step counts as interrupted. It may be called again, as after a full disk.
  LoopResult end();
  /// Validates the weights as they are, and keeps them if they are the best.
  void keep_if_best();

  const Weights<float>& weights() const { return learner_.weights(); }
  Weights<float>& weights_to_change();
  Weights<float> take_weights() && { return std::move(learner_.weights()); }

 private:
  bool has_lost_patience() const;
  bool is_finished() const;
  bool is_out_of_time() const;
  /// Whether the run may end with the update that it is about to make.
  bool may_end_next() const;
  void advance(const StepCallback& on_step);
  StepRecord train_step(bool may_be_last);
  /// After an exception: makes the logs end with the last update that was made.
  void mend_logs();
  /// Fills batch_ from `position`, and returns the position after it.
  DataPosition read_batch(DataPosition position);
  void validate(StepRecord& record);
  void log_final_loss(StepRecord& record);
  Evaluation evaluate_for_metric(const Weights<float>& weights) const;
  /// The weights of an earlier sitting must not be lost to what this one does.
  void protect_earlier_weights(const RunConfig& before);

  enum class Health {
    good,
    exploded,  ///< finite, but far worse than guessing
    not_finite,
  };
  /// Of the weights as they are now. Only the next update's loss and gradient can tell.
  Health health();
  void save_what_is_due();
  void keep_validated_weights();
  /// True if the weights were unhealthy, and were set aside.
  bool save_at_end(bool diverged);
  void save_last();
  void save_with_state(const char* name);
  StoredModel stored() const { return setup_.stored(learner_.weights()); }
  double seconds() const { return earlier_seconds_ + clock_.seconds(); }

  const RunConfig& config_;
  Dataset& data_;
  const RunFolder& folder_;
  TrainingState state_;
  const Setup& setup_;
  StageCallback on_stage_;
  Stopwatch clock_;
  double earlier_seconds_ = 0;  // before a resume
  Learner learner_;
  DataParallel data_parallel_;
  LayerRecorder<float> recorder_;
  ModelUpdate<float> model_update_;
  std::optional<RunLog> log_;
  Batch batch_;
  bool started_ = false;
  std::optional<Index> diverged_step_;
  bool timed_out_ = false;  // known before an update, so that the last one can be logged
  bool failed_ = false;
  std::optional<StepRecord> unlogged_;  // an update that has been made, and has no row yet
  Evaluation validation_;
  std::optional<double> latest_merit_;  // of a validation in this process
  double first_loss_ = HUGE_VAL;        // of the whole run
  std::optional<Index> last_step_;      // of this run's last.safetensors
  Index saved_step_ = -1;               // the same, if this process wrote it
};

}  // namespace deepnet::tools
