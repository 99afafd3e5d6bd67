#pragma once

#include "models/files/atomic_file.hpp"

namespace deepnet::tools {

/// Replaces a whole file at once. A new one gets `permissions`, or else the usual ones.
void write_file(const Path& path, std::string_view content, std::optional<Permissions> permissions = {});

void make_folder(const Path& folder);

/// runs/NAME, or runs/NAME-2 and so on if that is taken. It is made at once, so that no other process takes
/// it, and removed again if it stays empty.
class NewFolder {
 public:
  explicit NewFolder(const std::string& name);
  NewFolder(const NewFolder&) = delete;
  NewFolder& operator=(const NewFolder&) = delete;
  ~NewFolder();

  const Path& path() const { return path_; }

 private:
  Path path_, absolute_;
  bool made_parent_ = false;
};

}  // namespace deepnet::tools
