#pragma once

#include <optional>
#include <vector>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// A run's folder, held by one trainer at a time.
class RunFolder {
 public:
  /// Makes the folder if need be, and locks it.
  explicit RunFolder(Path path);

  static bool holds_run(const Path& path);
  /// runs/NAME, or runs/NAME-2 and so on if that is taken.
  static Path unused(const std::string& name);

  const Path& path() const { return path_; }
  Path operator/(const std::string& name) const { return path_ / name; }
  /// Where the weights of the validation at `step` are kept for averaging.
  Path kept_weights(Index step) const { return path_ / fmt::format("update-{}.safetensors", step); }
  /// The steps that have such a file, in order.
  std::vector<Index> kept_steps() const;

  /// Removes what a run writes, and nothing else.
  void clear() const;
  /// Removes what was logged or kept after `step`.
  void rewind(Index step) const;

 private:
  Path path_;
  File lock_;
};

}  // namespace deepnet::tools
