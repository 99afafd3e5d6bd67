#pragma once

#include <optional>
#include <vector>

#include "tools/config/run_config.hpp"
#include "tools/io/folder_lock.hpp"
#include "tools/io/json.hpp"
#include "tools/store/logs.hpp"
#include "tools/store/outputs.hpp"
#include "tools/store/snapshot_list.hpp"

namespace deepnet::tools {

/// A run's folder, held by one trainer at a time. Killed at any point, it can be put back as it was when
/// last.safetensors was saved, though with any better weights found since. It keeps an earlier run's
/// snapshots until it has a healthy one.
class RunFolder {
 public:
  /// The names of snapshots, as in SnapshotList.
  static constexpr const char* kLast = "last";
  static constexpr const char* kBest = "best";
  static constexpr const char* kAverage = "average";
  static constexpr const char* kDiverged = "diverged";

  /// Refuses the config's save-dir if a file of someone else's has one of our names. Changes nothing on disk.
  explicit RunFolder(const RunConfig& config);
  /// Makes the folder if need be, and locks it.
  void claim() { lock_.take(); }

  static Path last_in(const Path& folder) { return folder / "last.safetensors"; }
  /// The config that a run recorded in this folder, if one did.
  static std::optional<Path> recorded_config(const Path& folder);
  /// Throws if the folder has a config.toml that cannot be read, which may be the run's own, edited.
  static void check_config(const Path& folder);
  /// That config. A run must have recorded one.
  static RunConfig read_config(const Path& folder);
  /// Its summary.json, if it has one.
  static std::optional<Json> read_summary(const Path& folder);
  /// Whether the run there has yet to save last.safetensors. If so, any snapshots may be an earlier run's.
  static bool awaits_snapshot(const Path& folder);
  static bool can_resume(const Path& folder) {
    return !awaits_snapshot(folder) && std::filesystem::exists(last_in(folder));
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
  void remove_logs() const;
  /// Removes the summary, and what was logged or kept for averaging after `step`.
  void rewind(Index step) const;
  /// The same for the logs alone. Those of the layers may end sooner.
  void truncate_logs(Index step, Index layers_step) const;
  /// Takes back what was logged at `step` only because the run, under `config`, ended there. So a run that
  /// goes on has the logs of an unbroken one.
  void unlog_last_update(const RunConfig& config, Index step) const;
  void record_config(const std::string& toml) const;
  void write_summary(const Json& summary) const;
  /// For a run that has ended and keeps no snapshots.
  void finish_without_snapshot() const;

  /// As they are on disk now.
  SnapshotList snapshots() const { return SnapshotList(path_); }
  /// To be called when last.safetensors has been saved: removes the snapshots that it outdates.
  void saved_last(Index average_last) const;
  /// The best of this run, and not of one that it is replacing.
  std::optional<SnapshotList::Entry> best() const;

  /// What the weights of the validation at `step` are called, when they are kept for averaging.
  static std::string kept_name(Index step) { return fmt::format("update-{}", step); }
  /// The newest `count` of them.
  std::vector<Path> newest_kept(Index count) const;
  /// Removes the others, except those up to `saved_step`, which last.safetensors counts on.
  void prune_kept(Index count, Index saved_step) const;

 private:
  /// The steps of the weights that are kept for averaging, in order.
  static std::vector<Index> kept_steps(const SnapshotList& own);
  /// The files with the names of snapshots, whoever wrote them.
  std::vector<Path> named_as_snapshots() const;
  void clear_logs() const;

  Path path_;
  FolderLock lock_;
  Outputs outputs_{Outputs::Overwrite::never};
  std::optional<Permissions> summary_permissions_;  // it is removed while a run goes on
};

}  // namespace deepnet::tools
