#pragma once

#include "tools/diagnose/diagnosis.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/store/watch_record.hpp"

namespace deepnet::tools {

/// The run folder of a model that PyTorch trains and measures.
class WatchedRun {
 public:
  /// Of layers.csv, after the step, the stack and the layer.
  static constexpr std::array kColumns{"grad_norm",        "weight_norm",      "update_norm",  "output_rms",
                                       "output_grad_norm", "token_similarity", kWithoutDropout};
  /// By name. What was not measured is left out.
  using Figures = std::map<std::string, double>;

  /// An empty `save_dir` makes a new folder under runs/. `done` is the updates that a resumed run has made.
  WatchedRun(const std::string& save_dir, WatchRecord record, bool overwrite, Index done);

  const Path& path() const { return folder_->path(); }
  void note_optimizer(const std::string& name);
  /// The encoder's layers come first.
  void write_layers(Index step, const std::vector<Figures>& layers);
  /// A row for each of the steps from `first_step` on.
  void write_metrics(Index first_step, const std::vector<Figures>& rows);
  /// Writes the summary. A run of no updates has no diagnosis, and leaves no folder.
  std::optional<Diagnosis> finish(bool interrupted);

 private:
  WatchRecord record_;
  std::optional<RunFolder> folder_;
  std::optional<File> metrics_, layers_;
};

}  // namespace deepnet::tools
