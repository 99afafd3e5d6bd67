#pragma once

#include <vector>

#include "tools/store/file_kind.hpp"

namespace deepnet::tools {

/// The one rule for whether an output may replace a file. A command names all its inputs and outputs here
/// before it writes anything.
///
/// An output replaces an empty file or one of its own kind, and with --overwrite any other. It never replaces
/// an input, another output or a snapshot. Only a run's own snapshots replace each other: see RunFolder.
class Outputs {
 public:
  enum class Overwrite {
    never,  ///< in a run's or a sweep's folder, where --overwrite is for the run and not for others' files
    unset,
    no,  ///< said so, as by overwrite=False: nothing is replaced
    yes,
  };
  explicit Outputs(Overwrite overwrite) : overwrite_(overwrite) {}
  static Outputs with_flag(std::optional<bool> overwrite) {
    if (!overwrite) return Outputs(Overwrite::unset);
    return Outputs(*overwrite ? Overwrite::yes : Overwrite::no);
  }

  /// A folder stands for the run or sweep in it. An empty path is passed over, here and in writes().
  void reads(const Path& input);
  bool is_input(const Path& path) const;
  /// Throws a UsageError unless the rule allows this output, and an Error if its folder is missing or
  /// read-only. A file that holds `content` already loses nothing.
  void writes(const Path& output, FileKind kind, std::string_view content = "");
  /// Why the rule does not allow it; empty if it does.
  std::string objection(const Path& output, FileKind kind, std::string_view content = "") const;

 private:
  Overwrite overwrite_;
  std::vector<Path> inputs_, outputs_;
};

}  // namespace deepnet::tools
