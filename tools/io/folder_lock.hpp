#pragma once

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Keeps other trainers out of a folder, until it is destroyed or this process ends. A forked child does not
/// inherit it.
class FolderLock {
 public:
  /// Locks at once if the folder has been locked before, and changes nothing on disk.
  explicit FolderLock(const Path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Locks it in any case, making the folder and its lock file if need be.
  void take();

  static constexpr const char* kFileName = ".lock";

 private:
  Path folder_;
  std::optional<File> file_;
};

}  // namespace deepnet::tools
