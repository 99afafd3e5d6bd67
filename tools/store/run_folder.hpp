#pragma once

#include <optional>
#include <vector>

#include "tools/config/run_config.hpp"
#include "tools/io/outputs.hpp"
#include "tools/io/run_logs.hpp"

namespace deepnet::tools {

/// A run's folder, held by one trainer at a time. Killed at any point, it can be put back as it was when
/// last.safetensors was saved, and it keeps an earlier run's snapshots until it has a healthy one.
class RunFolder {
 public:
  static constexpr const char* kLast = "last.safetensors";
  static constexpr const char* kBest = "best.safetensors";
  static constexpr const char* kAverage = "average.safetensors";
  static constexpr const char* kDiverged = "diverged.safetensors";
  static constexpr const char* kSublayers = "sublayers.csv";
  static constexpr const char* kTensors = "tensors.csv";

  /// Refuses the config's save-dir if a file of someone else's has one of our names. Changes nothing on disk.
  explicit RunFolder(const RunConfig& config);
  /// Makes the folder if need be, and locks it.
  void claim() { lock_.take(); }

  /// runs/NAME, or runs/NAME-2 and so on if that is taken.
  static Path unused(const std::string& name);
  /// The config that a run recorded in this folder, if one did.
  static std::optional<Path> recorded_config(const Path& folder);
  /// That config. A run must have recorded one.
  static RunConfig read_config(const Path& folder);
  /// Whether the run there has yet to save last.safetensors. If so, any snapshots may be an earlier run's.
  static bool awaits_snapshot(const Path& folder);
  static bool can_resume(const Path& folder) {
    return !awaits_snapshot(folder) && std::filesystem::exists(folder / kLast);
  }
  /// Whether its snapshots are an earlier run's, which the run in the logs has yet to replace.
  static bool is_replacing(const Path& folder);

  const Path& path() const { return path_; }
  Path operator/(const std::string& name) const { return path_ / name; }
  /// Whether it has logs, a summary or a snapshot.
  bool holds_results() const;
  /// Whether it has results, or a recorded config that is not this run's input.
  bool holds_run() const;
  /// A diverged one does not count.
  bool holds_snapshot() const;

  /// Records a new run's config, and removes an earlier run's logs and summary. Its snapshots stay until
  /// saved_last().
  void start_afresh(const std::string& toml) const;
  /// Removes a run that no other will replace. If it has snapshots, they and its config stay.
  void discard() const;
  /// Removes what was logged or kept after `step`, and brings back the best snapshot of that time.
  void rewind(Index step, std::optional<Index> best_step) const;
  /// Takes back what was logged at `step` only because the run, under `config`, ended there. So a run that
  /// goes on has the logs of an unbroken one.
  void unlog_ending(const RunConfig& config, Index step) const;
  void record_config(const std::string& toml) const;
  /// For a run that has ended and keeps no snapshots.
  void finish_without_snapshot() const;

  /// To be called when last.safetensors has been saved: removes the snapshots that it outdates.
  void saved_last(Index average_last) const;
  /// Before a new best replaces the one of update `step`, which last.safetensors still counts on.
  void set_best_aside(Index step) const;

  /// Where the weights of the validation at `step` are kept for averaging.
  Path kept_weights(Index step) const { return numbered("update", step); }
  /// The newest `count` of them.
  std::vector<Path> newest_kept(Index count) const;
  /// Removes the others, except those up to `saved_step`, which last.safetensors counts on.
  void prune_kept(Index count, Index saved_step) const;

 private:
  Path numbered(const char* name, Index step) const {
    return path_ / fmt::format("{}-{}.safetensors", name, step);
  }
  /// The steps that have such a file, in order.
  std::vector<Index> steps_of(const char* name) const;
  std::vector<Path> snapshots() const;
  void clear_logs() const;

  Path path_;
  FolderLock lock_;
  Outputs outputs_{Outputs::Overwrite::never};
};

}  // namespace deepnet::tools
