#pragma once

#include <optional>

#include "models/files/file.hpp"

namespace deepnet::tools {

using detail::File;
using detail::Path;

/// Replaces a whole file at once.
void write_file(const Path& path, std::string_view content);

void make_folder(const Path& folder);

/// Keeps other processes out of a folder, until it is destroyed or this one ends.
class FolderLock {
 public:
  /// Locks at once if the folder has been locked before, and changes nothing on disk.
  explicit FolderLock(const Path& folder);
  /// Locks it in any case, making the folder and its lock file if need be.
  void take();

  static constexpr const char* kFileName = ".lock";

 private:
  Path folder_;
  std::optional<File> file_;
};

}  // namespace deepnet::tools
