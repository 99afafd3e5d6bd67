#pragma once

#include "tools/store/model_file.hpp"

namespace deepnet::tools {

/// The snapshots of a run that can be asked for by name.
enum class SnapshotKind { last, best, average };
inline const Names<SnapshotKind> kSnapshotKinds{"last", "best", "average"};

inline Setting snapshot_setting(std::optional<SnapshotKind>& kind) {
  return {"snapshot", choice(kind, kSnapshotKinds),
          "Which of a run's weights to use: last, best or average; by default those that validated best"};
}

/// snapshots.json: the snapshots that a run has written, each known by its size and its checksum. The run
/// replaces or removes no other file, whatever that is called.
class SnapshotList {
 public:
  static constexpr const char* kFileName = "snapshots.json";

  struct Entry {
    std::string name;  ///< such as "best" or "update-500"
    Index step = 0;
    /// Of its validation; higher is better. For `last`, that of the latest validation before it was saved.
    std::optional<double> merit{};
    std::string file{};
    Index bytes = 0;
    std::uint32_t checksum = 0;
  };

  explicit SnapshotList(Path folder);

  const std::vector<Entry>& entries() const { return entries_; }
  /// Null if the run has none of that name.
  const Entry* find(const std::string& name) const;
  /// NAME.safetensors, unless the run has had to put its own beside a user's file of that name.
  Path path_of(const std::string& name) const;
  /// Last, unless the best is newer or is known to be better.
  SnapshotKind preferred() const;

  /// Killed at any point, the list still has the file that is there.
  void save(Entry entry, const ModelFile& content);
  void set_merit(const std::string& name, double merit);
  void remove(const std::string& name);
  void write() const;

 private:
  Path place_for(const std::string& name) const;

  Path folder_;
  std::vector<Entry> entries_;
};

/// N, if the name is update-N.
std::optional<Index> kept_step(std::string_view name);
/// Whether a run gives one of its snapshots this file name.
bool is_named_as_snapshot(const Path& path);

}  // namespace deepnet::tools
