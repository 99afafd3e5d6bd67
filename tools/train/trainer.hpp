#pragma once

#include <functional>

#include "models/measure/model_update.hpp"
#include "tools/io/console.hpp"
#include "tools/train/run_log.hpp"
#include "tools/train/setup.hpp"
#include "tools/train/team.hpp"

namespace deepnet::tools {

using StepCallback = std::function<void(const StepRecord&)>;

/// How the training loop ended.
struct Ending {
  Weights<float> weights;
  TrainingState state;
  bool interrupted = false;
  bool stopped_early = false;
  std::optional<Index> diverged_step;
  std::optional<Place> first_bad_layer;
  std::optional<Index> last_step;  ///< the update that last.safetensors holds, if this run has one
  bool set_aside = false;          ///< the final weights were unhealthy, and went to diverged.safetensors
  double seconds = 0;
  std::vector<detail::OpTime> profile;
};

/// The training loop: batches in, and logs and snapshots out.
class Trainer {
 public:
  Trainer(Setup& setup, Cluster& cluster, StageCallback on_stage = ignore_stage);

  /// False once the run has finished or diverged.
  bool can_step() const { return !is_finished() && !diverged_step_; }
  /// Makes an update, and validates, logs and saves as is due.
  void step(const StepCallback& on_step);
  /// Saves. A run that could still step counts as interrupted.
  Ending end() &&;

  const Weights<float>& weights() const { return learner_.weights(); }
  Weights<float>& weights_to_change();

 private:
  bool has_lost_patience() const;
  bool is_finished() const;
  bool is_out_of_time() const;
  /// Whether the run may end with the update that it is about to make.
  bool may_end_next() const;
  StepRecord train_step(bool may_be_last);
  /// Fills batch_ from `position`, and returns the position after it.
  DataPosition read_batch(DataPosition position);
  void validate(StepRecord& record);
  void log_final_loss(StepRecord& record);

  enum class Health {
    good,
    exploded,  ///< finite, but far worse than guessing
    not_finite,
  };
  /// Of the weights as they are now. Only the next update's loss and gradient can tell.
  Health health();
  void save_what_is_due(std::optional<Index> earlier_best);
  void keep_validated_weights(std::optional<Index> earlier_best);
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
  detail::Stopwatch clock_;
  double earlier_seconds_ = 0;  // before a resume
  Learner learner_;
  Team team_;
  LayerRecorder<float> recorder_;
  ModelUpdate<float> model_update_;
  std::optional<RunLog> log_;
  Batch batch_;
  bool started_ = false;
  std::optional<Index> diverged_step_;
  bool timed_out_ = false;  // known before an update, so that the last one can be logged
  Evaluation validation_;
  double first_loss_ = HUGE_VAL;    // of the whole run
  std::optional<Index> last_step_;  // of this run's last.safetensors
  Index saved_step_ = -1;           // the same, if this process wrote it
};

}  // namespace deepnet::tools
